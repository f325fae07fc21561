package batchreplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

const (
	// quietFor is how far apart two empty readings must be: a job can land just after a disable.
	quietFor = time.Minute
	// maxListed keeps the reason for a pause readable.
	maxListed = 20
)

// drain disables the old environment and waits until nothing runs on it. All the
// while it checks that the queues are served without it.
func (s swap) drain(ctx context.Context, r *rollout.Run) error {
	var live []string
	var queues []awsbatch.Queue
	empty := func(ctx context.Context, v view) (_ rollout.Move, err error) {
		queues = v.queuesOf(s.from)
		var more bool
		if live, more, err = s.liveTasks(ctx, v.environments[s.from]); more {
			return rollout.Await("jobs still on %s: over %d", s.from, len(live)), err
		} else if len(live) > 0 {
			return rollout.Await("jobs still on %s: %d", s.from, len(live)), err
		}
		return rollout.Move{Confirm: quietFor}, err
	}
	disabled := inOrder(s.unshared, s.covered, s.attached, s.disabled(r))
	if err := s.reach(ctx, r, "disable", s.ifThere(disabled)); err != nil {
		return err
	}
	err := r.Wait(ctx, "drain", s.Timeout, s.look(s.ifThere(func(ctx context.Context, v view) (rollout.Move, error) {
		if move, err := disabled(ctx, v); !move.Reached() || err != nil {
			return move, err
		}
		return empty(ctx, v)
	})))
	if late, ok := errors.AsType[*rollout.DeadlineError](err); ok {
		return rollout.Pause("%w; no job was stopped. Still running: %s", late, s.list(ctx, live, queues))
	}
	return err
}

// disabled is the goal that the old environment takes no more jobs.
func (s swap) disabled(r *rollout.Run) goal {
	return func(ctx context.Context, v view) (rollout.Move, error) {
		e := v.environments[s.from]
		move, err := s.inState(s.from, awsbatch.Disabled)(ctx, v)
		switch {
		case move.Reached():
			s.Disabled = e.UUID
		case move.Write != nil && s.Disabled != "" && s.Disabled == e.UUID:
			err = rollout.Suspect(r.PauseOnce(s.from, "someone else has enabled %s again; a resume disables and drains it", s.from))
		}
		return move, err
	}
}

// liveTasks asks ECS, because jobs do not name their environment, and Batch lists
// array children and nodes only under their parents.
func (w *work) liveTasks(ctx context.Context, e awsbatch.Environment) (arns []string, more bool, err error) {
	if e.Cluster == "" {
		return nil, false, nil
	}
	if w.censuses[e.Cluster] == nil {
		w.censuses[e.Cluster] = ecscluster.In(w.ecs, e.Cluster).Census()
	}
	if arns, more, err = w.censuses[e.Cluster].Left(ctx); cloud.Is(err, "ClusterNotFoundException") {
		err = nil
	}
	return arns, more, err
}

// list names tasks by their jobs where it can.
func (w *work) list(ctx context.Context, tasks []string, queues []awsbatch.Queue) string {
	jobs := map[string]awsbatch.Job{}
	for _, q := range queues {
		found, _ := w.batch.Jobs(ctx, q.Name, types.JobStatusStarting, types.JobStatusRunning) // a task's own id will do
		for _, j := range found {
			jobs[j.Task] = j
		}
	}
	var names []string
	for _, t := range tasks {
		if j, ok := jobs[t]; ok {
			names = append(names, fmt.Sprintf("job %s (%s)", j.Name, j.ID))
		} else {
			names = append(names, "task "+cloud.LastPart(t))
		}
	}
	return cmp.Or(text.Some(names, maxListed), "none seen")
}
