package ecssteps

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecslogs"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

const (
	// tailLines are shown of a container that has failed, and maxFollowed of a task as it runs.
	tailLines, maxFollowed = 20, 5000
)

func hasStarted(task ecscluster.Task, container string) bool {
	c := task.Container(container)
	return c.Runtime != "" || c.ExitCode != nil || task.Running()
}

func (s *Deployer) streamOf(ctx context.Context, task ecscluster.Task, container string) (ecslogs.Stream, error) {
	d, err := s.Definitions.Get(ctx, task.Definition)
	if err != nil {
		return ecslogs.Stream{}, fmt.Errorf("cannot tell where %s logs: %w", container, err)
	}
	definition, _ := d.Container(container) // one that AWS has added has no log configuration
	definition.Name = &container
	return ecslogs.Of(definition, task)
}

// withLog has the end of a container's log shown with a failure. The journal gets only where that log is, since ECS soon forgets the task.
func (s *Deployer) withLog(ctx context.Context, r *rollout.Run, failure error, task ecscluster.Task, container string) error {
	if !hasStarted(task, container) {
		return failure
	}
	stream, err := s.streamOf(ctx, task, container)
	if err != nil {
		return rollout.WithDetails(failure, []string{cloud.Explain(err)})
	}
	if r.ShowsLogs() {
		log := stream.Open(s.AWS)
		r.ExplainWith(func(ctx context.Context) journal.Excerpt {
			lines, err := log.Tail(ctx, tailLines)
			switch {
			case lines != nil:
				return journal.Excerpt{Title: fmt.Sprintf("The end of the log of %s, in task %s", container, task.ID()), Lines: lines}
			case err != nil:
				return journal.Excerpt{Title: "The log of " + container + " cannot be read: " + cloud.Explain(err)}
			}
			return journal.Excerpt{Title: "The log of " + container + " has no lines yet"}
		})
	}
	return rollout.WithDetails(failure, []string{"the log of " + container + " is " + stream.String()})
}

// withFailedLog is withLog for the first of a service's tasks that failed by itself. They are given newest first.
func (s *Deployer) withFailedLog(
	ctx context.Context, r *rollout.Run, failure error, service ecsservice.Service, tasks []ecscluster.Task,
) error {
	for _, task := range slices.Backward(tasks) {
		if task.FailedItself() && len(task.Containers) > 0 {
			return s.withLog(ctx, r, failure, task, failedContainer(service, task))
		}
	}
	return failure
}

// failedContainer is the one that ECS points to, or else the one that the load balancer checks.
func failedContainer(service ecsservice.Service, task ecscluster.Task) string {
	if i := slices.IndexFunc(task.Containers, func(c ecscluster.Container) bool { return c.Failed }); i >= 0 {
		return task.Containers[i].Name
	}
	if len(service.LoadBalancers) > 0 {
		return aws.ToString(service.LoadBalancers[0].ContainerName)
	}
	return task.Containers[0].Name
}

// follower shows a container's log as it is written.
type follower struct {
	*Deployer
	run       *rollout.Run
	container string
	begun     bool
	// until is nil while the task is awaited. Its last lines may come after it has stopped.
	until atomic.Pointer[time.Time]
}

// begin does nothing until the container has started, or in Terraform, which shows no progress.
func (f *follower) begin(task ecscluster.Task) {
	if f.begun || !hasStarted(task, f.container) || !f.run.ShowsLogs() || f.Session.Declared() {
		return
	}
	f.begun = true
	f.Session.Background(func(ctx context.Context) {
		if err := f.show(ctx, task); err != nil && ctx.Err() == nil {
			f.Session.Show("its log is not shown: " + cloud.Explain(err))
		}
	})
}

func (f *follower) end() { f.until.Store(new(time.Now().Add(f.run.Scaled(rollout.LogLag)))) }

func (f *follower) show(ctx context.Context, task ecscluster.Task) error {
	stream, err := f.streamOf(ctx, task, f.container)
	if err != nil {
		return err
	}
	for log, shown := stream.Open(f.AWS), 0; ; {
		lines, err := log.Next(ctx)
		for _, line := range lines[:min(len(lines), maxFollowed-shown)] {
			f.Session.Show(f.container + " | " + line)
		}
		until := f.until.Load()
		switch shown += len(lines); {
		case shown > maxFollowed:
			f.Session.Show(fmt.Sprintf("that was %d lines, and the rest are in %s", maxFollowed, stream))
			return nil
		case err != nil && !cloud.Transient(err):
			return err
		case until != nil && time.Now().After(*until):
			return nil
		}
		if err := pace.Sleep(ctx, f.Session.Poll()); err != nil {
			return err
		}
	}
}
