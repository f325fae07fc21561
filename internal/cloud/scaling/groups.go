// Package scaling is what rollcall knows about Auto Scaling groups.
package scaling

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Client calls Auto Scaling.
type Client struct{ api *autoscaling.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{autoscaling.NewFromConfig(cfg)} }

// Lifecycle is an instance's state in its group. AWS keeps adding to the list.
type Lifecycle string

// The states that rollcall tells apart.
const (
	InService   Lifecycle = "InService"
	PendingWait Lifecycle = "Pending:Wait"
)

// Pending reports whether the instance is on its way into service.
func (l Lifecycle) Pending() bool { return strings.HasPrefix(string(l), "Pending") }

// Counted reports whether the instance counts towards desired capacity.
func (l Lifecycle) Counted() bool { return l == InService || l.Pending() }

// Member is an instance in a group.
type Member struct {
	ID        string
	Lifecycle Lifecycle
	// Weight is its share of capacity: 1, unless the group weights its types.
	Weight int
}

// Group is an Auto Scaling group.
type Group struct {
	Name     string
	Desired  int
	Members  []Member
	Deleting bool
}

// Shortfall is the desired capacity that has not been launched yet.
func (g Group) Shortfall() int {
	missing := g.Desired
	for _, m := range g.Members {
		if m.Lifecycle.Counted() {
			missing -= m.Weight
		}
	}
	if g.Deleting {
		return 0
	}
	return max(missing, 0)
}

// Groups describes the named groups, leaving out those that do not exist.
func (c *Client) Groups(ctx context.Context, names ...string) ([]Group, error) {
	var groups []Group
	// With no names there is no chunk, and so no call that would list every group.
	for chunk := range slices.Chunk(names, 50) {
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.api, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, g := range page.AutoScalingGroups {
				groups = append(groups, newGroup(g))
			}
		}
	}
	return groups, nil
}

func newGroup(in types.AutoScalingGroup) Group {
	g := Group{Name: aws.ToString(in.AutoScalingGroupName), Desired: int(aws.ToInt32(in.DesiredCapacity)), Deleting: aws.ToString(in.Status) != ""}
	for _, i := range in.Instances {
		weight, err := strconv.Atoi(aws.ToString(i.WeightedCapacity))
		if err != nil {
			weight = 1
		}
		g.Members = append(g.Members, Member{ID: aws.ToString(i.InstanceId), Lifecycle: Lifecycle(i.LifecycleState), Weight: weight})
	}
	return g
}
