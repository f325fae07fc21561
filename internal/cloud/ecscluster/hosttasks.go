package ecscluster

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
)

// HostTasks follows the tasks of one host until it is empty. It is for one goroutine.
//
// A host's task counts, and ListTasks by default, leave out a task that is
// stopping, though it may still hold connections. So only each task's own last
// status counts here.
type HostTasks struct {
	cluster *Cluster
	host    string
	left    []Task
	// done holds the tasks that need never be read again: stopped ones and daemons.
	done map[string]bool
	// daemon says of each service seen so far whether it is a daemon service.
	daemon map[string]bool
}

// TasksOn makes no call.
func (c *Cluster) TasksOn(host string) *HostTasks {
	return &HostTasks{cluster: c, host: host, done: map[string]bool{}, daemon: map[string]bool{}}
}

// Left returns the tasks, daemon tasks aside, that have yet to stop. While known
// ones remain it costs one call, and may not show newcomers. An empty result is a full
// count, unless the caller knows of noNewcomers. It lasts if the host was DRAINING before it began.
func (c *HostTasks) Left(ctx context.Context, noNewcomers bool) ([]Task, error) {
	arns := make([]string, len(c.left))
	for i, task := range c.left {
		arns[i] = task.ARN
	}
	left, err := c.unfinished(ctx, arns)
	if err != nil {
		return nil, err
	}
	// Only the lists can say whether a missing task is too new or long gone.
	c.left = left
	if noNewcomers && len(left) == 0 {
		return nil, nil
	}
	if !slices.ContainsFunc(left, func(t Task) bool { return t.Status != Missing }) {
		// In this order, a task that flips between the two lists is still seen.
		arns, err = c.cluster.list(ctx, ecs.ListTasksInput{ContainerInstance: &c.host}, types.DesiredStatusRunning, types.DesiredStatusStopped)
		if err == nil {
			left, err = c.unfinished(ctx, slices.DeleteFunc(arns, func(arn string) bool { return c.done[arn] }))
		}
		if err != nil {
			return nil, err
		}
		c.left = left
	}
	return slices.Clone(c.left), nil
}

// TryReads makes each read of a count once, as far as the host has tasks for that, to learn whether it is allowed.
func (c *Cluster) TryReads(ctx context.Context, host string) error {
	arns, err := c.list(ctx, ecs.ListTasksInput{ContainerInstance: &host}, types.DesiredStatusRunning)
	if err != nil {
		return err
	}
	tasks, err := c.Tasks(ctx, arns[:min(len(arns), 1)])
	if len(tasks) > 0 && tasks[0].Service != "" {
		_, err = c.Services(ctx, []string{tasks[0].Service})
	}
	return err
}

// Knows reports whether a count has seen the task.
func (c *HostTasks) Knows(arn string) bool {
	_, seen := c.done[arn]
	return seen
}

func (c *HostTasks) unfinished(ctx context.Context, arns []string) ([]Task, error) {
	tasks, err := c.cluster.Tasks(ctx, arns)
	if err != nil {
		return nil, err
	}
	var unknown []string
	for _, task := range tasks {
		if _, known := c.daemon[task.Service]; !known && task.Service != "" && !task.Stopped() && !slices.Contains(unknown, task.Service) {
			unknown = append(unknown, task.Service)
		}
	}
	services, err := c.cluster.Services(ctx, unknown)
	// Without that permission daemon tasks are waited for too. ECS stops them last.
	if err != nil && cloud.Classify(err) != cloud.Denied {
		return nil, err
	}
	for _, name := range unknown {
		c.daemon[name] = slices.ContainsFunc(services, func(s types.Service) bool {
			return aws.ToString(s.ServiceName) == name && s.SchedulingStrategy == types.SchedulingStrategyDaemon
		})
	}
	return slices.DeleteFunc(tasks, func(task Task) bool {
		c.done[task.ARN] = task.Stopped() || c.daemon[task.Service]
		return c.done[task.ARN]
	}), nil
}
