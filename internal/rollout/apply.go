package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/pace"
)

// Apply reaches a goal, and returns how it then stands. It first ends any rollout that an earlier Apply left
// unfinished. The error is nil only if the goal is in place, or is withheld because history speaks against it.
func (e *Engine) Apply(ctx context.Context, d Declaration) (Assessment, error) {
	a, err := e.ready(ctx, d)
	if err != nil {
		return a, err
	}
	if a.Failed != nil {
		return a, Decline("this gets no new attempt, because " + a.Refusal())
	}
	requests := a.Requests(a.Terms)
	for i, req := range requests {
		if err := e.startInTurn(ctx, req, a.attempt); err != nil {
			if i > 0 {
				a, _ = e.Assess(ctx, d) // only to say what serves after the first
			}
			return a, err
		}
	}
	if len(requests) == 0 {
		return a, nil
	}
	if a, err = e.Assess(ctx, d); err != nil {
		err = fmt.Errorf("it is in place, but reading the result failed: %w", err)
	}
	return a, err
}

// ready assesses the declaration once nothing is unfinished, and nothing is moving.
func (e *Engine) ready(ctx context.Context, d Declaration) (Assessment, error) {
	limit := cmp.Or(d.Timeout, DefaultTimeout)
	deadline, waited := time.Now().Add(limit), time.Time{}
	for {
		a, err := e.Assess(ctx, d)
		switch {
		case err != nil:
		case a.Unfinished != nil:
			err = e.end(ctx, a)
			deadline = time.Now().Add(limit)
		case a.settled.After(time.Now()) && !a.settled.Equal(waited):
			waited, err = a.settled, e.newSession().awaitEarlier(ctx, a.settled)
		case a.Unsettled == "":
			return a, nil
		case time.Now().After(deadline):
			err = &DeadlineError{limit, a.Target + " has not settled: " + a.Unsettled}
		default:
			err = pace.Sleep(ctx, e.opts.Poll)
		}
		if err != nil {
			return a, err
		}
	}
}

// end finishes an unfinished rollout if it is still wanted or cannot be undone, and otherwise undoes it.
// One that a person began is theirs to end.
func (e *Engine) end(ctx context.Context, a Assessment) error {
	j, to := a.Unfinished, abort
	wanted := j.Attempt == a.attempt && !j.Phase.Undoes()
	if j.Attempt == "" {
		return fmt.Errorf("rollout %s (%s, by %s) has not ended: wait for it, or %s", j.ID, j.Kind, j.Operator, j.NextMoves())
	}
	if wanted || j.Phase.PastCommit() {
		to = resume
	}
	j, err := e.takeUp(ctx, j.ID, to)
	if j != nil && j.Status.Finished() && !wanted {
		return nil
	}
	return err
}

// startInTurn waits for this operator's other rollouts, as when one apply replaces two services that share their hosts.
func (e *Engine) startInTurn(ctx context.Context, req Request, attempt string) error {
	for {
		_, err := e.start(ctx, req, attempt)
		if held, isHeld := errors.AsType[*HeldError](err); !isHeld || held.Operator != e.opts.Operator {
			return err
		}
		if err := pace.Sleep(ctx, e.opts.Poll); err != nil {
			return err
		}
	}
}
