package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Group describes one group, which must exist.
func (c *Client) Group(ctx context.Context, name string) (Group, error) {
	groups, err := c.Groups(ctx, name)
	if err != nil {
		return Group{}, err
	}
	if len(groups) == 0 {
		return Group{}, fmt.Errorf("there is no Auto Scaling group %q", name)
	}
	return groups[0], nil
}

// Sizes are the numbers to set. Those left nil stay as they are.
type Sizes struct{ Min, Max, Desired *int }

// Resize sets absolute numbers, so it is safe to repeat.
func (c *Client) Resize(ctx context.Context, group string, s Sizes) error {
	narrow := func(n *int) *int32 {
		if n == nil {
			return nil
		}
		return aws.Int32(int32(*n))
	}
	_, err := c.api.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &group, MinSize: narrow(s.Min), MaxSize: narrow(s.Max), DesiredCapacity: narrow(s.Desired),
	})
	return err
}

// SetTemplate has the group launch a version. A mixed instances policy is sent back whole, as it was read.
func (c *Client) SetTemplate(ctx context.Context, g Group, to Template) error {
	spec := &types.LaunchTemplateSpecification{LaunchTemplateId: &to.ID, Version: &to.Version}
	in := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &g.Name, LaunchTemplate: spec}
	if g.Mixed {
		in.LaunchTemplate, in.MixedInstancesPolicy = nil, &types.MixedInstancesPolicy{
			InstancesDistribution: g.policy.InstancesDistribution,
			LaunchTemplate:        &types.LaunchTemplate{LaunchTemplateSpecification: spec, Overrides: g.policy.LaunchTemplate.Overrides},
		}
	}
	_, err := c.api.UpdateAutoScalingGroup(ctx, in)
	return err
}

// Protect sets or lifts scale-in protection.
func (c *Client) Protect(ctx context.Context, group string, ids []string, on bool) error {
	for batch := range slices.Chunk(ids, 50) {
		if _, err := c.api.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
			AutoScalingGroupName: &group, InstanceIds: batch, ProtectedFromScaleIn: &on,
		}); err != nil {
			return err
		}
	}
	return nil
}

// Suspend stops one process. It takes no list, since an empty one means all.
func (c *Client) Suspend(ctx context.Context, group, process string) error {
	_, err := c.api.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: &group, ScalingProcesses: []string{process},
	})
	return err
}

// Resume restarts one process.
func (c *Client) Resume(ctx context.Context, group, process string) error {
	_, err := c.api.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: []string{process}})
	return err
}

// Launch starts instances in one subnet. The token makes it safe to repeat.
func (c *Client) Launch(ctx context.Context, group, subnet string, count int, token string) error {
	out, err := c.api.LaunchInstances(ctx, &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: &group, SubnetIds: []string{subnet}, RequestedCapacity: aws.Int32(int32(count)), ClientToken: &token,
	})
	if err != nil {
		return err
	}
	var failures []error
	for _, e := range out.Errors {
		failures = append(failures, fmt.Errorf("launch in %s: %s: %s", subnet, aws.ToString(e.ErrorCode), aws.ToString(e.ErrorMessage)))
	}
	return errors.Join(failures...)
}

// Terminate ends one instance through the group's hooks. It leaves the desired capacity alone, so it is safe to repeat.
func (c *Client) Terminate(ctx context.Context, instance string) error {
	_, err := c.api.TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instance, ShouldDecrementDesiredCapacity: aws.Bool(false)})
	return err
}

// Busy reports whether a write was refused only because the group is doing something else.
func Busy(err error) bool { return cloud.Is(err, "ScalingActivityInProgress", "ResourceContention") }

// LaunchFailure returns the newest complaint among the group's activities since a
// time, or "". Failed launches show nowhere else.
func (c *Client) LaunchFailure(ctx context.Context, group string, since time.Time) (string, error) {
	out, err := c.api.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: &group, MaxRecords: aws.Int32(20),
	})
	if err != nil {
		return "", err
	}
	for _, a := range out.Activities {
		failed := a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled
		if failed && !aws.ToTime(a.StartTime).Before(since.Add(-time.Minute)) {
			return aws.ToString(a.StatusMessage), nil
		}
	}
	return "", nil
}

// Refreshing reports whether an instance refresh is under way.
func (c *Client) Refreshing(ctx context.Context, group string) (bool, error) {
	out, err := c.api.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &group})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(out.InstanceRefreshes, func(r types.InstanceRefresh) bool {
		ended := []types.InstanceRefreshStatus{"Successful", "Failed", "Cancelled", "RollbackFailed", "RollbackSuccessful"}
		return !slices.Contains(ended, r.Status)
	}), nil
}
