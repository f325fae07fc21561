package codedeployrelease

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// stallLookEvery spaces out the looks at whom a deployment waits for, since an install takes minutes.
const stallLookEvery = 15 * time.Second

// follow waits for the leg's last deployment, and judges it. The deadline starts again whenever an instance finishes.
func (w *work) follow(ctx context.Context, r *rollout.Run, l *leg) error {
	last, done := l.last(), -1
	for !last.Judged {
		nextStallLook := time.Now().Add(r.Scaled(stallLookEvery))
		err := r.Wait(ctx, "deployment", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
			d, err := w.history.Reread(ctx, last.ID)
			switch {
			case err != nil || d == nil:
				return rollout.Await("CodeDeploy does not show %s yet", last.ID), err
			case d.Ended():
				return rollout.Move{}, w.judge(ctx, l, last)
			case done >= 0 && d.Done() > done:
				done = d.Done()
				return rollout.Move{}, nil
			case time.Now().After(nextStallLook):
				if gone, err := w.awaitsOnlyGone(ctx, d.ID); gone != nil || err != nil {
					return w.endingStall(r, last, gone), err
				}
				nextStallLook = time.Now().Add(r.Scaled(stallLookEvery))
			}
			done = d.Done()
			return rollout.Await("deployment %s is %s, with %s done", d.ID, d.Status, text.Count(done, "instance")), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitsOnlyGone returns the instances that a deployment waits for, if they have all been terminated. CodeDeploy would wait for an hour.
func (w *work) awaitsOnlyGone(ctx context.Context, id string) (gone []string, _ error) {
	idle, err := w.codeDeploy.Awaited(ctx, id)
	if idle.Silent != nil || slices.ContainsFunc(idle.Down, func(m ec2instance.Machine) bool { return !m.Gone() }) {
		return nil, err
	}
	for _, m := range idle.Down {
		gone = append(gone, m.ID)
	}
	return gone, err
}

func (w *work) endingStall(r *rollout.Run, s *sent, gone []string) rollout.Move {
	move := w.stopping(s.ID)
	stop := move.Write
	move.Says += ", which waits only for the terminated " + text.Some(gone, 3)
	move.Confirm, move.Write = rollout.StaleFor, func(ctx context.Context) error {
		s.Stalled = true
		if err := r.Save(); err != nil {
			return err
		}
		return stop(ctx)
	}
	return move
}
