package asg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"rollcall/internal/cloud"
)

// Hook is a lifecycle hook.
type Hook struct {
	Name        string
	Terminating bool
	Timeout     time.Duration
	// Continues says that its default result is CONTINUE. ABANDON also cancels
	// the instance's other hooks.
	Continues bool
}

// ShortestTimeout is the least that AWS allows. It stands in for the time-out of a hook that may not be read.
const ShortestTimeout = 30 * time.Second

// Limit is the longest that the hook can hold an instance, heartbeats or not.
func (h Hook) Limit() time.Duration { return min(100*h.Timeout, 48*time.Hour) }

// Hooks lists a group's hooks.
func (c *Client) Hooks(ctx context.Context, group string) ([]Hook, error) {
	out, err := c.api.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if err != nil {
		return nil, err
	}
	var hooks []Hook
	for _, h := range out.LifecycleHooks {
		hooks = append(hooks, Hook{
			Name:        aws.ToString(h.LifecycleHookName),
			Terminating: strings.HasSuffix(aws.ToString(h.LifecycleTransition), "_TERMINATING"),
			Timeout:     time.Duration(aws.ToInt32(h.HeartbeatTimeout)) * time.Second,
			Continues:   aws.ToString(h.DefaultResult) == string(Continue),
		})
	}
	return hooks, nil
}

// Held reports whether a hook holds the instance.
func (l Lifecycle) Held() bool { return strings.HasSuffix(string(l), ":Wait") }

// BeforeHooks reports whether a departing instance has yet to reach its hooks. It
// first leaves its load balancers, which can take minutes.
func (l Lifecycle) BeforeHooks() bool {
	return l == InService || l == "Pending" || l == "Terminating" || l == "Warmed:Pending" || l == "Warmed:Terminating"
}

// Locate returns an instance's group and state, both empty if it is in none.
func (c *Client) Locate(ctx context.Context, instance string) (group string, state Lifecycle, err error) {
	out, err := c.api.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: []string{instance}})
	if err != nil || len(out.AutoScalingInstances) == 0 {
		return "", "", err
	}
	found := out.AutoScalingInstances[0]
	return aws.ToString(found.AutoScalingGroupName), Lifecycle(aws.ToString(found.LifecycleState)), nil
}

// Action is one hook's hold on one instance.
type Action struct{ Group, Hook, Instance string }

// ErrNoAction means that the hook does not hold the instance: not yet, not any
// more, or never. Only the instance's state tells which.
var ErrNoAction = errors.New("no lifecycle action is open")

// Heartbeat restarts the action's time-out.
func (c *Client) Heartbeat(ctx context.Context, a Action) error {
	_, err := c.api.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &a.Group, LifecycleHookName: &a.Hook, InstanceId: &a.Instance,
	})
	return actionError(err)
}

// Result is how an action is completed.
type Result string

// The results. Abandon terminates an instance that is launching, and cuts its other hooks short.
const (
	Continue Result = "CONTINUE"
	Abandon  Result = "ABANDON"
)

// Complete ends the action.
func (c *Client) Complete(ctx context.Context, a Action, result Result) error {
	_, err := c.api.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &a.Group, LifecycleHookName: &a.Hook, InstanceId: &a.Instance, LifecycleActionResult: aws.String(string(result)),
	})
	return actionError(err)
}

func actionError(err error) error {
	if cloud.Is(err, "ValidationError") {
		return fmt.Errorf("%w: %w", ErrNoAction, err)
	}
	return err
}
