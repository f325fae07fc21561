package probes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

const holdSeconds = 1800

func (t *trial) scaling() *autoscaling.Client { return autoscaling.NewFromConfig(t.AWS) }

// members lists the group's instances in one state, or in any.
func (t *trial) members(ctx context.Context, in ...types.LifecycleState) (ids []string, _ error) {
	out, err := t.scaling().DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{Name}})
	if err != nil {
		return nil, err
	}
	if len(out.AutoScalingGroups) == 0 {
		return nil, errors.New("there is no Auto Scaling group " + Name)
	}
	for _, i := range out.AutoScalingGroups[0].Instances {
		if len(in) == 0 || slices.Contains(in, i.LifecycleState) {
			ids = append(ids, *i.InstanceId)
		}
	}
	return ids, nil
}

// awaitHosts waits for a whole group. The ECS agent starts after user-data, so a host that has joined has both agents.
func (t *trial) awaitHosts(ctx context.Context) error {
	err := t.await(ctx, "the probes' hosts to join their cluster", func() (_ bool, err error) {
		if t.hosts, err = t.members(ctx); err != nil {
			return false, err
		}
		joined, err := t.containerInstances(ctx)
		joined = slices.DeleteFunc(joined, func(c ecstypes.ContainerInstance) bool {
			return !c.AgentConnected || !slices.Contains(t.hosts, *c.Ec2InstanceId)
		})
		return len(t.hosts) == Hosts && len(joined) == Hosts, err
	})
	if err != nil {
		return err
	}
	return t.tag(ctx, FailTag, "no", t.hosts...)
}

func (t *trial) terminate(ctx context.Context, host string) error {
	_, err := t.scaling().TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &host, ShouldDecrementDesiredCapacity: new(false)})
	return err
}

func (t *trial) awaitGone(ctx context.Context, host string) error {
	return t.await(ctx, "the end of "+host, func() (bool, error) {
		members, err := t.members(ctx)
		return !slices.Contains(members, host), err
	})
}

// hold puts a hook on the group, which is named for the probe.
func (t *trial) hold(ctx context.Context, transition string) error {
	_, err := t.scaling().PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: new(Name), LifecycleHookName: &t.name, LifecycleTransition: new("autoscaling:EC2_INSTANCE_" + transition),
		HeartbeatTimeout: new(int32(holdSeconds)), DefaultResult: new("CONTINUE"),
	})
	return err
}

// held waits until a hook holds an instance, and returns that.
func (t *trial) held(ctx context.Context, in types.LifecycleState) (host string, _ error) {
	err := t.await(ctx, "an instance in "+string(in), func() (bool, error) {
		ids, err := t.members(ctx, in)
		if len(ids) > 0 {
			host = ids[0]
		}
		return host != "", err
	})
	return host, err
}

// letGo fails if the hook has let go by itself, which spoils what a probe has seen.
func (t *trial) letGo(ctx context.Context, host string) error {
	_, err := t.scaling().CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: new(Name), LifecycleHookName: &t.name, InstanceId: &host, LifecycleActionResult: new("CONTINUE"),
	})
	return err
}

func replaceAfterWait(ctx context.Context, t *trial) (f Finding, _ error) {
	err := t.hold(ctx, "TERMINATING")
	if err == nil {
		err = t.terminate(ctx, t.hosts[0])
	}
	if err == nil {
		_, err = t.held(ctx, types.LifecycleStateTerminatingWait)
	}
	if err != nil {
		return f, err
	}
	isReplaced := func() (bool, error) {
		members, err := t.members(ctx)
		return slices.ContainsFunc(members, func(id string) bool { return !slices.Contains(t.hosts, id) }), err
	}
	early, err := t.happens(ctx, isReplaced)
	if err = errors.Join(err, t.letGo(ctx, t.hosts[0])); err == nil {
		err = t.await(ctx, "a replacement", isReplaced) // or a group that cannot launch would pass for a yes
	}
	if err != nil {
		return f, err
	}
	return found(!early, "a replacement was launched while the hook held the old instance: %t", early)
}

func tagPending(ctx context.Context, t *trial) (f Finding, _ error) {
	err := t.hold(ctx, "LAUNCHING")
	if err == nil {
		oneMore := autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new(Name), DesiredCapacity: new(int32(Hosts + 1))}
		_, err = t.scaling().SetDesiredCapacity(ctx, &oneMore)
	}
	if err != nil {
		return f, err
	}
	pending, err := t.held(ctx, types.LifecycleStatePendingWait)
	if err == nil {
		err = t.choose(ctx, "yes", t.hosts[0], pending)
	}
	if err != nil {
		return f, err
	}
	o, err := t.deploy(ctx, request{revision: First, config: allAtOnce})
	switch err = errors.Join(err, t.letGo(ctx, pending)); {
	case err != nil:
		return f, err
	case !o.tried(t.hosts[0]):
		return f, fmt.Errorf("deployment %s left out the instance in service too", o.id)
	}
	return found(!o.tried(pending), "the deployment tried the held instance: %t", o.tried(pending))
}
