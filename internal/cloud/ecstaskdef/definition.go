// Package ecstaskdef reads ECS task definitions and makes faithful copies.
package ecstaskdef

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
)

// Client calls ECS.
type Client struct{ api *ecs.Client }

// New makes no call.
func New(api *ecs.Client) *Client { return &Client{api} }

// Definition is one revision.
type Definition struct {
	types.TaskDefinition
	ARN string
	// input is what would register it again, tags included.
	input cloud.Document
}

// Name is the revision as people write it: "api:7".
func (d Definition) Name() string { return cloud.LastPart(d.ARN) }

// WithRevision is the ARN of another revision of its family.
func (d Definition) WithRevision(revision int32) string {
	return fmt.Sprint(strings.TrimSuffix(d.ARN, fmt.Sprint(d.Revision)), revision)
}

// Active reports whether a service may still be given the revision.
func (d Definition) Active() bool { return d.Status == types.TaskDefinitionStatusActive }

// Needs is what one of its tasks asks of a host.
func (d Definition) Needs() ecscluster.Needs { return ecscluster.NeedsOf(d.TaskDefinition) }

// Container returns one by its name.
func (d Definition) Container(name string) (_ types.ContainerDefinition, found bool) {
	i := slices.IndexFunc(d.ContainerDefinitions, func(c types.ContainerDefinition) bool { return aws.ToString(c.Name) == name })
	if i < 0 {
		return types.ContainerDefinition{}, false
	}
	return d.ContainerDefinitions[i], true
}

// Essential names the containers whose exit ends a task. One is so unless it says otherwise.
func (d Definition) Essential() (names []string) {
	for _, c := range d.ContainerDefinitions {
		if c.Essential == nil || *c.Essential {
			names = append(names, aws.ToString(c.Name))
		}
	}
	return names
}

// ErrUnknown means that no such family or revision exists.
var ErrUnknown = errors.New("unknown task definition")

// outputOnly are the members that ECS adds. All others, known or not, are input.
var outputOnly = []string{
	"taskDefinitionArn", "revision", "status", "compatibilities", "requiresAttributes",
	"registeredAt", "registeredBy", "deregisteredAt", "deleteRequestedAt",
}

// Get reads a revision by ARN or FAMILY:REVISION, or a family's latest ACTIVE one.
func (c *Client) Get(ctx context.Context, name string) (Definition, error) {
	var reply cloud.Document
	out, err := c.api.DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{
		TaskDefinition: &name, Include: []types.TaskDefinitionField{types.TaskDefinitionFieldTags},
	}, ecs.WithAPIOptions(cloud.KeepReply(&reply)))
	if cloud.Is(err, "ClientException", "InvalidParameterException") {
		return Definition{}, fmt.Errorf("%w %q: %w", ErrUnknown, name, err)
	}
	if err != nil {
		return Definition{}, err
	}
	d := Definition{TaskDefinition: *out.TaskDefinition, ARN: aws.ToString(out.TaskDefinition.TaskDefinitionArn)}
	if err := reply.Get("taskDefinition", &d.input); err != nil {
		return Definition{}, err
	}
	for _, member := range outputOnly {
		delete(d.input, member)
	}
	type tag struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	var tags []tag
	for _, t := range out.Tags {
		if key := aws.ToString(t.Key); !strings.HasPrefix(strings.ToLower(key), "aws:") {
			tags = append(tags, tag{key, aws.ToString(t.Value)})
		}
	}
	if len(tags) == 0 {
		return d, nil // ECS refuses an empty list
	}
	slices.SortFunc(tags, func(a, b tag) int { return strings.Compare(a.Key, b.Key) })
	return d, d.input.Set("tags", tags)
}

// Register sends a copy once, with the SDK's retries off, and returns its ARN.
func (c *Client) Register(ctx context.Context, draft Draft) (string, error) {
	// The input is only there to pass the SDK's validation.
	out, err := c.api.RegisterTaskDefinition(ctx, &ecs.RegisterTaskDefinitionInput{
		Family: aws.String("-"), ContainerDefinitions: []types.ContainerDefinition{},
	}, ecs.WithAPIOptions(cloud.SendInstead(draft.input)), ecs.WithAPIOptions(cloud.SendOnce))
	if err != nil {
		return "", err
	}
	return aws.ToString(out.TaskDefinition.TaskDefinitionArn), nil
}

// Find returns the ARN of the family's newest ACTIVE revision above after that
// matches the draft, or "".
func (c *Client) Find(ctx context.Context, family string, after int32, draft Draft) (string, error) {
	latest, err := c.Latest(ctx, family)
	for revision := latest; revision > after && err == nil; revision-- {
		var d Definition
		if d, err = c.Get(ctx, fmt.Sprintf("%s:%d", family, revision)); errors.Is(err, ErrUnknown) {
			err = nil
		} else if err == nil && d.Active() && draft.Matches(d) {
			return d.ARN, nil
		}
	}
	return "", err
}

// Latest returns the number of the family's latest ACTIVE revision, or 0.
func (c *Client) Latest(ctx context.Context, family string) (int32, error) {
	d, err := c.Get(ctx, family)
	if errors.Is(err, ErrUnknown) {
		return 0, nil
	}
	return d.Revision, err
}

// Deregister makes a revision INACTIVE. Tasks that run it go on running.
func (c *Client) Deregister(ctx context.Context, arn string) error {
	d, err := c.Get(ctx, arn)
	if err == nil && d.Active() {
		_, err = c.api.DeregisterTaskDefinition(ctx, &ecs.DeregisterTaskDefinitionInput{TaskDefinition: &arn})
	}
	return err
}
