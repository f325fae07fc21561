package ecscluster

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Census tells whether a whole cluster has emptied, at a cost that does not grow with the tasks that it still runs.
type Census struct {
	cluster *Cluster
	// stopped holds the tasks that need never be described again.
	stopped map[string]bool
}

// Census makes no call.
func (c *Cluster) Census() *Census { return &Census{c, map[string]bool{}} }

// Left returns the ARNs of some tasks that have yet to stop, and whether there may be more. It returns none only if there are none.
func (c *Census) Left(ctx context.Context) (arns []string, more bool, _ error) {
	running := &ecs.ListTasksInput{Cluster: c.cluster.name, DesiredStatus: types.DesiredStatusRunning}
	for pages := ecs.NewListTasksPaginator(c.cluster.api, running); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, false, err
		}
		if len(page.TaskArns) > 0 {
			return page.TaskArns, pages.HasMorePages(), nil
		}
	}
	// A task that ECS wants stopped may still be running.
	ending, err := c.cluster.list(ctx, ecs.ListTasksInput{}, types.DesiredStatusStopped)
	if err != nil {
		return nil, false, err
	}
	tasks, err := c.cluster.Tasks(ctx, slices.DeleteFunc(ending, func(arn string) bool { return c.stopped[arn] }))
	for _, t := range tasks {
		c.stopped[t.ARN] = t.Stopped()
		if !t.Stopped() {
			arns = append(arns, t.ARN)
		}
	}
	return arns, false, err
}
