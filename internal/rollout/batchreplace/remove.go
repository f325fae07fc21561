package batchreplace

import (
	"context"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
)

func (s swap) detach(ctx context.Context, r *rollout.Run) error {
	return s.onceDrained(ctx, r, "detach", inOrder(s.unshared, s.covered, s.detached))
}

// remove deletes the old environment, after whatever is left of draining and detaching it.
func (s swap) remove(ctx context.Context, r *rollout.Run) error {
	return s.onceDrained(ctx, r, "delete", inOrder(s.covered, s.detached, s.deleted))
}

// onceDrained pursues a goal only while the old environment is disabled and runs nothing.
// Someone may have enabled it since the drain, however long ago that was.
func (s swap) onceDrained(ctx context.Context, r *rollout.Run, name string, g goal) error {
	for {
		inUse := false
		err := s.reach(ctx, r, name, s.ifThere(func(ctx context.Context, v view) (rollout.Move, error) {
			e := v.environments[s.from]
			live, _, err := s.liveTasks(ctx, e)
			if inUse = e.State == awsbatch.Enabled || len(live) > 0; inUse || err != nil {
				return reached, err
			}
			return g(ctx, v)
		}))
		if err != nil || !inUse {
			return err
		}
		if err := s.drain(ctx, r); err != nil {
			return err
		}
	}
}

func (s swap) detached(_ context.Context, v view) (rollout.Move, error) {
	for _, q := range v.queues {
		switch mine := q.Order.Has(s.from); {
		case !s.mayTouch(q):
		case (mine || q.Order.Has(s.to)) && !q.Status.Settled():
			return rollout.Await("the queue %s is %s", q.Name, q.Status), nil
		case mine && q.Order.Has(s.to):
			return s.setOrder(q, q.Order.Without(s.from)), nil
		case mine:
			return s.setOrder(q, q.Order.Instead(s.from, v.environments[s.to].ARN)), nil
		}
	}
	return reached, nil
}

// deleted cannot be undone, so the environment that takes over must still work.
func (s swap) deleted(_ context.Context, v view) (rollout.Move, error) {
	switch old, next := v.environments[s.from], v.environments[s.to]; {
	case !old.Status.Settled():
		return rollout.Await("%s is %s", s.from, old.Status), nil
	case !s.undo && next.Name != "" && !next.Status.Settled():
		return rollout.Await("%s is %s", s.to, next.Status), nil
	case !s.undo && !next.Working():
		return reached, rollout.Suspect(rollout.Pause("%w. So %s is kept, disabled and in no queue: mend %s before a resume",
			v.whyNotWorking(s.to), s.from, s.to))
	}
	move := write(rollout.KeyOf("delete", s.from), "deleting "+s.from, func(ctx context.Context) error { return s.batch.Delete(ctx, s.from) })
	move.Confirm = rollout.StaleFor
	return move, nil
}
