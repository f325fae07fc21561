// Package ec2instance reads and tags EC2 instances.
package ec2instance

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"rollcall/internal/cloud"
)

// Client calls EC2.
type Client struct{ api *ec2.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{ec2.NewFromConfig(cfg)} }

// Machine is an EC2 instance. The zero Machine is one that EC2 does not know.
type Machine struct {
	ID, AMI string
	// Launched is its last start. Created is its first, or zero if EC2 does not show that.
	Launched, Created time.Time
	Tags              cloud.Tags
	state             types.InstanceStateName
}

// Up reports whether it runs, or is about to.
func (m Machine) Up() bool {
	return m.state == types.InstanceStateNameRunning || m.state == types.InstanceStateNamePending
}

// Gone reports whether it has been terminated. A stopped instance is not gone:
// CodeDeploy still selects it by tag.
func (m Machine) Gone() bool {
	return m.state == "" || m.state == types.InstanceStateNameTerminated || m.state == types.InstanceStateNameShuttingDown
}

// ShuttingDown reports whether it is being terminated. It keeps its tags until that is done.
func (m Machine) ShuttingDown() bool { return m.state == types.InstanceStateNameShuttingDown }

// ScalingGroup is the name of its Auto Scaling group, or "".
func (m Machine) ScalingGroup() string { return m.Tags.Get("aws:autoscaling:groupName") }

// Describe returns the instances by id. It asks with a filter, because a list
// of ids fails whole when one of them is unknown.
func (c *Client) Describe(ctx context.Context, ids []string) (map[string]Machine, error) {
	found := make(map[string]Machine, len(ids))
	for chunk := range slices.Chunk(ids, 200) {
		if err := c.collect(ctx, found, types.Filter{Name: aws.String("instance-id"), Values: chunk}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Tagged returns the instances that are not gone and have a tag with this key and
// value. The value may hold EC2's wildcards. An empty key stands for any instance.
func (c *Client) Tagged(ctx context.Context, key, value string) (map[string]Machine, error) {
	filters := []types.Filter{{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}}}
	switch {
	case key != "" && value != "":
		filters = append(filters, types.Filter{Name: aws.String("tag:" + key), Values: []string{value}})
	case key != "":
		filters = append(filters, types.Filter{Name: aws.String("tag-key"), Values: []string{key}})
	}
	found := map[string]Machine{}
	return found, c.collect(ctx, found, filters...)
}

// Tag gives an instance a tag. It is safe to repeat.
func (c *Client) Tag(ctx context.Context, id string, tag cloud.Tag) error {
	_, err := c.api.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: &tag.Key, Value: &tag.Value}}})
	return err
}

func (c *Client) collect(ctx context.Context, found map[string]Machine, filters ...types.Filter) error {
	in := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)}
	for pages := ec2.NewDescribeInstancesPaginator(c.api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				m := newMachine(instance)
				found[m.ID] = m
			}
		}
	}
	return nil
}

func newMachine(in types.Instance) Machine {
	m := Machine{ID: aws.ToString(in.InstanceId), AMI: aws.ToString(in.ImageId), Launched: aws.ToTime(in.LaunchTime)}
	if in.State != nil {
		m.state = in.State.Name
	}
	// The primary network interface is attached at the first launch, and never detached.
	for _, nic := range in.NetworkInterfaces {
		if a := nic.Attachment; a != nil && aws.ToInt32(a.DeviceIndex) == 0 && aws.ToInt32(a.NetworkCardIndex) == 0 {
			m.Created = aws.ToTime(a.AttachTime)
		}
	}
	for _, tag := range in.Tags {
		m.Tags = append(m.Tags, cloud.Tag{Key: aws.ToString(tag.Key), Value: aws.ToString(tag.Value)})
	}
	return m
}
