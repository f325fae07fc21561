package awscodedeploy

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
)

// tagFilter is one of a group's EC2 tag filters.
type tagFilter struct {
	// An empty key or a nil value matches any.
	key   string
	value *regexp.Regexp
	// query is the value for EC2's own filter. It may match more than value does.
	query string
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func newTagSet(filters []types.EC2TagFilter) []tagFilter {
	set := make([]tagFilter, len(filters))
	for i, f := range filters {
		if f.Type != types.EC2TagFilterTypeValueOnly {
			set[i].key = aws.ToString(f.Key)
		}
		if f.Type != types.EC2TagFilterTypeKeyOnly {
			value := aws.ToString(f.Value)
			// Quoted text always compiles: the SDK's JSON decoder yields only valid UTF-8.
			set[i].value = regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(value)) + "$")
			set[i].query = strings.ReplaceAll(value, `\`, "?") // EC2 would read it as an escape
		}
	}
	return set
}

func (f tagFilter) matches(tag cloud.Tag) bool {
	return (f.key == "" || f.key == tag.Key) && (f.value == nil || f.value.MatchString(tag.Value))
}

// SelectsByTag reports whether the group has tag filters at all.
func (g Group) SelectsByTag() bool { return len(g.tagSets) > 0 }

// Matches reports whether the group's tag filters select an instance: some
// filter of every set must match some tag.
func (g Group) Matches(tags cloud.Tags) bool {
	for _, set := range g.tagSets {
		if !slices.ContainsFunc(set, func(f tagFilter) bool { return slices.ContainsFunc(tags, f.matches) }) {
			return false
		}
	}
	return g.SelectsByTag()
}

// Requires reports whether the group selects no instance that lacks the tag, and can select one that has it.
func (g Group) Requires(tag cloud.Tag) bool {
	another := func(f tagFilter) bool { return f.key != tag.Key || !f.matches(tag) }
	onlyThat := func(set []tagFilter) bool { return len(set) > 0 && !slices.ContainsFunc(set, another) }
	return len(g.ScalingGroups) == 0 && slices.ContainsFunc(g.tagSets, onlyThat)
}

// Selects reports whether a deployment would take the instance in. lifecycle is
// its state in its Auto Scaling group, if it has one.
func (g Group) Selects(m ec2instance.Machine, lifecycle asg.Lifecycle) bool {
	return !m.Gone() && (g.Matches(m.Tags) || g.Attaches(m.ScalingGroup()) && lifecycle.Counted())
}

// Selected reports which of the instances the group selects now.
func (c *Client) Selected(ctx context.Context, g Group, ids []string) (map[string]bool, error) {
	members, err := c.members(ctx, g)
	if err != nil {
		return nil, err
	}
	found, err := c.machines.Describe(ctx, ids)
	selected := map[string]bool{}
	for id, m := range found {
		selected[id] = g.Selects(m, members[id])
	}
	return selected, err
}

// Instances lists, by id, every instance that the group selects. It includes members
// on standby, which can return at any moment. One that EC2 does not show yet has only its id.
func (c *Client) Instances(ctx context.Context, g Group) ([]ec2instance.Machine, error) {
	members, err := c.members(ctx, g)
	if err != nil {
		return nil, err
	}
	found, err := c.machines.Describe(ctx, slices.Collect(maps.Keys(members)))
	if err != nil {
		return nil, err
	}
	for id := range members {
		switch m, known := found[id]; {
		case !known:
			found[id] = ec2instance.Machine{ID: id}
		case m.Gone():
			delete(found, id)
		}
	}
	if err := c.addTagged(ctx, g, found); err != nil {
		return nil, err
	}
	return inOrder(found), nil
}

func inOrder(byID map[string]ec2instance.Machine) []ec2instance.Machine {
	return slices.SortedFunc(maps.Values(byID), func(a, b ec2instance.Machine) int { return strings.Compare(a.ID, b.ID) })
}

func (c *Client) members(ctx context.Context, g Group) (map[string]asg.Lifecycle, error) {
	groups, err := c.scaling.Groups(ctx, g.ScalingGroups...)
	members := map[string]asg.Lifecycle{}
	for _, group := range groups {
		for _, m := range group.Members {
			members[m.ID] = m.Lifecycle
		}
	}
	return members, err
}

// addTagged asks only for the first set's filters, since a selected instance matches every set.
func (c *Client) addTagged(ctx context.Context, g Group, found map[string]ec2instance.Machine) error {
	if !g.SelectsByTag() {
		return nil
	}
	for _, f := range g.tagSets[0] {
		tagged, err := c.machines.Tagged(ctx, f.key, f.query)
		if err != nil {
			return err
		}
		for id, m := range tagged {
			if g.Matches(m.Tags) {
				found[id] = m
			}
		}
	}
	return nil
}
