package batchswap

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/compute"
	"rollcall/internal/rollout"
)

// queuesOf reads afresh, since a queue may be added or edited at any time.
func (w *work) queuesOf(ctx context.Context, environment string) ([]compute.Queue, error) {
	all, err := w.batch.Queues(ctx)
	return slices.DeleteFunc(all, func(q compute.Queue) bool { return !q.Lists(environment) }), err
}

func full(q compute.Queue) bool { return len(q.Environments) >= compute.MaxEnvironments }

// checkRoom refuses a queue that can neither take another environment nor do without this one.
func (w *work) checkRoom(ctx context.Context, q compute.Queue, leaving string) error {
	if !full(q) {
		return nil
	}
	if !w.AllowFullQueue {
		return fmt.Errorf("queue %s already has three environments, so a fourth cannot join; with --allow-full-queue the other two carry its jobs while %s drains", q.Name, leaving)
	}
	for _, name := range q.Environments {
		if e, err := w.batch.Environment(ctx, name); err != nil || name != leaving && e.Working() {
			return err
		}
	}
	return fmt.Errorf("queue %s is full, and %s is its only working environment", q.Name, leaving)
}

// attach passes over a full queue, which gets the newcomer at detach.
func (s swap) attach(ctx context.Context, r *rollout.Run) error {
	return s.reorder(ctx, r, "attach", func(q compute.Queue) ([]string, error) {
		switch at := slices.Index(q.Environments, s.from); {
		case at < 0 || q.Lists(s.to):
			return q.Environments, nil
		case full(q):
			return q.Environments, s.checkRoom(ctx, q, s.from)
		default:
			return slices.Insert(slices.Clone(q.Environments), at, s.to), nil
		}
	})
}

func (s swap) detach(ctx context.Context, r *rollout.Run) error {
	// The rollout may have lain interrupted since the drain, while someone enabled it.
	e, err := s.batch.Environment(ctx, s.from)
	if err == nil && e.Enabled {
		err = s.drain(ctx, r)
	}
	if err == nil {
		err = s.checkNewcomer(ctx, r)
	}
	if err != nil {
		return err
	}
	return s.reorder(ctx, r, "detach", func(q compute.Queue) ([]string, error) {
		names := slices.Clone(q.Environments)
		switch at := slices.Index(names, s.from); {
		case at < 0:
		case q.Lists(s.to):
			names = slices.Delete(names, at, at+1)
		default:
			names[at] = s.to
		}
		return names, nil
	})
}

// takeOver is a whole swap but for the creation and the deletion. It is the way back.
func (s swap) takeOver(ctx context.Context, r *rollout.Run) error {
	if err := s.drain(ctx, r); err != nil {
		return err
	}
	return s.detach(ctx, r)
}

// reorder writes until each queue of either environment reads back as wanted.
func (s swap) reorder(ctx context.Context, r *rollout.Run, name string, want func(compute.Queue) ([]string, error)) error {
	return settle(ctx, r, name, func(ctx context.Context) (waiting string, _ error) {
		queues, err := s.batch.Queues(ctx)
		if err != nil {
			return "", err
		}
		for _, q := range queues {
			names, err := want(q)
			switch {
			case err != nil:
			case q.Changing() && (q.Lists(s.from) || q.Lists(s.to)):
				waiting = "queue " + q.String()
			case !slices.Equal(names, q.Environments):
				waiting, err = "updating queue "+q.Name, s.rewrite(ctx, r, q, names)
			}
			if err != nil {
				return "", err
			}
		}
		return waiting, nil
	})
}

func (w *work) rewrite(ctx context.Context, r *rollout.Run, q compute.Queue, names []string) error {
	if w.Ranks[q.Name] == nil {
		w.Ranks[q.Name] = q.Ranks
		r.Note("queue %s has come to use %s since the plan, so it is moved too", q.Name, w.Environment)
		if err := r.Save(); err != nil {
			return err
		}
	}
	return w.batch.Reorder(ctx, q, names, w.Ranks[q.Name])
}
