package ecsreplace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
)

// investigateEvery spares ECS's read limit while a drain is stuck.
const investigateEvery = 30 * time.Second

func (w *work) setStatus(ctx context.Context, hs []host, status ecscluster.Status) error {
	for _, arn := range arns(hs) {
		if err := w.cluster.SetStatus(ctx, arn, status); err != nil {
			return err
		}
	}
	return nil
}

// drainOld lifts the fence only once the old hosts take no tasks anyway.
func (w *work) drainOld(ctx context.Context, r *rollout.Run) error {
	if err := w.setStatus(ctx, w.Old, ecscluster.Draining); err != nil {
		return err
	}
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	return w.awaitEmpty(ctx, r, w.Old, nil)
}

func (w *work) move(ctx context.Context, r *rollout.Run) error {
	if !w.surged {
		if _, err := w.watchGroup(ctx, r); err != nil {
			return err
		}
	}
	if err := w.setStatus(ctx, w.Old, ecscluster.Draining); err != nil {
		return err
	}
	return w.awaitEmpty(ctx, r, w.Old, w.guard(r))
}

// undrainOld leaves alone a host that has begun to terminate meanwhile.
func (w *work) undrainOld(ctx context.Context, _ *rollout.Run) error {
	g, err := w.asg.Group(ctx, w.Group)
	if err != nil {
		return err
	}
	return w.setStatus(ctx, slices.DeleteFunc(slices.Clone(w.Old), func(h host) bool { return !live(g, h.Instance) }), ecscluster.Active)
}

func live(g asg.Group, id string) bool {
	m, _ := g.Member(id)
	return m.Lifecycle.Counted()
}

// awaitEmpty waits for draining hosts, one after the other, and says what holds them.
func (w *work) awaitEmpty(ctx context.Context, r *rollout.Run, hs []host, guard func(context.Context) error) error {
	cluster, left, began := w.cluster, arns(hs), time.Now()
	var (
		onHost *ecscluster.HostTasks
		clues  ecscluster.Clues
	)
	return r.Wait(ctx, "empty", w.Release.Limit, func(ctx context.Context) (string, error) {
		if guard != nil {
			if err := guard(ctx); err != nil {
				return "", err
			}
		}
		for ; len(left) > 0; left, onHost = left[1:], nil {
			if onHost == nil {
				onHost, clues = cluster.TasksOn(left[0]), ecscluster.Clues{}
			}
			h, err := cluster.Host(ctx, left[0])
			if err != nil {
				return "", err
			}
			if h.Status == ecscluster.Inactive || h.Status == ecscluster.Unseen { // it showed when it was chosen
				continue
			}
			if h.Status != ecscluster.Draining {
				// Either the read lags, and ECS may refuse a repeat, or someone has undone it.
				if err := cluster.SetStatus(ctx, h.ARN, ecscluster.Draining); err != nil {
					return h.Instance + " is not DRAINING yet: " + cloud.Explain(err), nil
				}
				return h.Instance + " is not DRAINING yet", nil
			}
			tasks, err := onHost.Left(ctx)
			if err != nil {
				return "", err
			}
			if len(tasks) == 0 {
				continue
			}
			if time.Since(clues.Now) > r.Scaled(investigateEvery) {
				clues, _ = cluster.Investigate(ctx, h, tasks, began, time.Now()) // fewer clues only make for a vaguer cause
			}
			blocker := clues.Explain(tasks[0])
			for _, t := range tasks {
				if b := clues.Explain(t); b.Cause.Stuck() {
					blocker = b
				}
			}
			return fmt.Sprintf("%s still runs %s", h.Instance, blocker), nil
		}
		return "", nil
	})
}
