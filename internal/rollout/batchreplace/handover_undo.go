package batchreplace

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
)

// giveBack returns the queues to the old environment. It disables the new one to drain it, unless some queue is to keep that.
func (h *handover) giveBack(ctx context.Context, r *rollout.Run) error {
	gained := slices.DeleteFunc(append([]string{}, h.Named...), func(name string) bool { return h.Had[name] != nil })
	undo := swap{work: &h.work, from: h.Green, to: h.Environment, undo: true, only: gained}
	var shared bool
	err := h.reach(ctx, r, "look", func(_ context.Context, v view) (rollout.Move, error) {
		shared = slices.ContainsFunc(v.queuesOf(h.Green), func(q awsbatch.Queue) bool { return !undo.mayTouch(q) })
		return reached, nil
	})
	switch {
	case err != nil:
		return err
	case shared:
		return inTurn(ctx, r, undo.revive, h.restoreOrders, undo.stepAside)
	}
	h.Attached = true
	return undo.takeBack(ctx, r)
}

// restoreOrders puts the old environment back into the queues that had both.
func (h *handover) restoreOrders(ctx context.Context, r *rollout.Run) error {
	return h.reach(ctx, r, "restore", func(_ context.Context, v view) (rollout.Move, error) {
		for _, q := range v.queuesOf(h.Green) {
			switch had := h.Had[q.Name]; {
			case !had.Has(h.Environment):
			case !q.Status.Settled():
				return rollout.Await("the queue %s is %s", q.Name, q.Status), nil
			case q.Order.Has(h.Environment), q.Order.Full():
			case slices.Equal(q.Order, had.Without(h.Environment)):
				return h.setOrder(q, had), nil
			default:
				return h.setOrder(q, q.Order.Ahead(h.Green, h.BlueARN)), nil
			}
		}
		return reached, nil
	})
}

// stepAside takes the queues off an environment that stays enabled. It goes last in each, until their jobs on it have ended.
func (s swap) stepAside(ctx context.Context, r *rollout.Run) error {
	if err := s.reach(ctx, r, "reorder", inOrder(s.covered, s.behind)); err != nil {
		return err
	}
	if err := r.Wait(ctx, "jobs", s.Timeout, s.look(s.unused)); err != nil {
		return err
	}
	return s.reach(ctx, r, "detach", s.detached)
}

// behind is the goal that each queue tries the environment that takes over first.
func (s swap) behind(_ context.Context, v view) (rollout.Move, error) {
	for _, q := range s.queues(v) {
		others := q.Order
		if others.Has(s.to) {
			others = others.Without(s.to)
		}
		switch want := others.Ahead(s.from, v.environments[s.to].ARN); {
		case !q.Status.Settled():
			return rollout.Await("the queue %s is %s", q.Name, q.Status), nil
		case !others.Full() && !slices.Equal(q.Order, want):
			return s.setOrder(q, want), nil
		}
	}
	return reached, nil
}

// unused is the goal that none of the queues has a job on the old environment. A task's ARN names its cluster.
func (s swap) unused(ctx context.Context, v view) (rollout.Move, error) {
	cluster := "/" + cloud.LastPart(v.environments[s.from].Cluster) + "/"
	for _, q := range s.queues(v) {
		jobs, err := s.batch.Jobs(ctx, q.Name, types.JobStatusStarting, types.JobStatusRunning)
		if err != nil || slices.ContainsFunc(jobs, func(j awsbatch.Job) bool { return strings.Contains(j.Task, cluster) }) {
			return rollout.Await("the queue %s still has jobs on %s", q.Name, s.from), err
		}
	}
	return rollout.Move{Confirm: quietFor}, nil
}
