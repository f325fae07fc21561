package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/shell"
)

const (
	// healthEvery spares AWS's read limits during a long bake. Alarms are read at every poll.
	healthEvery = 10 * time.Second
	// unhealthyFor is how long a bake waits for health to come back.
	unhealthyFor = 10 * time.Minute
	// unwatchedAfter is how far beyond the poll two looks may be apart, for the time between them to count.
	unwatchedAfter = 10 * time.Second
	// saveBakeEvery is the most of a bake that a crash can lose.
	saveBakeEvery = time.Minute
)

// Provable is the Work of a kind that has a step which Exposes.
type Provable interface {
	// Health is the goal that what was shipped is well. An error fails the rollout.
	Health(*Run) Look
	// Facts are variables for the check, as NAME=VALUE.
	Facts() []string
}

// prove is the last step before the commit point. It begins again from its first unfinished part.
func prove(ctx context.Context, r *Run) error {
	j, work := r.journal, r.work.(Provable)
	health := work.Health(r)
	if err := r.Bake(ctx, health); err != nil {
		return err
	}
	if j.Safeguards.Check && !j.CheckPassed {
		if err := r.runCheck(ctx, work.Facts()); err != nil {
			return err
		}
		j.CheckPassed = true
	}
	if j.Safeguards.Approve && !j.Approved {
		return r.awaitApproval(ctx)
	}
	// The approval may have taken hours, so read the health again.
	return r.Wait(ctx, "last look", unhealthyFor, health)
}

// awaitApproval pauses a command, and keeps an apply waiting. The approval is an order, and so starts the step again.
func (r *Run) awaitApproval(ctx context.Context) error {
	j := r.journal
	if err := r.confirmQuiet(ctx); err != nil {
		return err
	}
	j.Phase, j.Alarms = journal.AwaitingApproval, journal.Reading{Taken: true}
	if !r.session.Declared() {
		return Pause("it waits for approval")
	}
	if err := r.Save(); err != nil {
		return err
	}
	r.tell(journal.AwaitsApproval, "")
	limit := cmp.Or(r.session.request.Timeout, DefaultTimeout)
	err := r.Wait(ctx, "approval", limit, func(context.Context) (Move, error) { return Await("waiting for approval"), nil })
	if is[*DeadlineError](err) {
		return Pause("nobody has approved it in %s", limit)
	}
	j.Alarms = journal.Reading{}
	return err
}

// Bake waits until the present step has been watched, and healthy, for the rollout's bake time.
// Only the time between two good looks counts.
func (r *Run) Bake(ctx context.Context, health Look) error {
	record, total, poll := &r.journal.Steps[r.step], r.journal.Safeguards.Bake, r.session.Poll()
	var counted, checked, wellAt, saved time.Time
	return r.Wait(ctx, "bake", 0, func(ctx context.Context) (Move, error) {
		now, since := time.Now(), counted
		counted = time.Time{}
		if wellAt.IsZero() {
			wellAt, saved = now, now
		}
		if since.IsZero() || now.Sub(checked) >= r.Scaled(healthEvery) || record.Baked+now.Sub(since) >= total {
			switch move, err := health(ctx); {
			case err == nil && !move.Reached() && now.Sub(wellAt) > unhealthyFor:
				return Move{}, fmt.Errorf("it has not been healthy for %s: %s", unhealthyFor, move.Says)
			case err != nil || !move.Reached():
				return move, err
			}
			checked, wellAt = now, now
		}
		// The wall clock also shows a machine that has slept.
		if gap := max(now.Sub(since), now.Round(0).Sub(since.Round(0))); gap <= poll+unwatchedAfter && !r.blindAt.After(since) {
			record.Baked += now.Sub(since)
		}
		counted = now
		if record.Baked >= total {
			return Move{}, nil
		}
		if now.Sub(saved) >= saveBakeEvery {
			saved = now
			if err := r.Save(); err != nil {
				return Move{}, err
			}
		}
		return Move{Says: journal.Baking(total - record.Baked)}, nil
	})
}

// runCheck goes on watching the alarms while the command runs.
func (r *Run) runCheck(ctx context.Context, facts []string) error {
	j := r.journal
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		output []string
		result error
	)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		output, result = runCommand(ctx, r.session.engine.opts.Check, append(facts,
			"ROLLCALL_ROLLOUT_ID="+j.ID, "ROLLCALL_KIND="+j.Kind, "ROLLCALL_TARGET="+j.Target, "ROLLCALL_FROM="+j.From, "ROLLCALL_TO="+j.To))
	}()
	began := time.Now()
	err := r.Wait(ctx, "check", 0, func(context.Context) (Move, error) {
		select {
		case <-ended:
			return Move{}, nil
		default:
		}
		if time.Since(began) > DefaultTimeout {
			return Move{}, &DeadlineError{DefaultTimeout, "the check has not ended"}
		}
		return Await("running the check"), nil
	})
	cancel()
	<-ended
	for _, line := range output {
		r.Show("check: " + line) // shown only, since it may hold secrets
	}
	switch {
	case err != nil || result == nil:
		return err
	case errors.Is(result, shell.ErrNotRun):
		return Pause("%w", result)
	}
	return Blame(fmt.Errorf("the check failed: %w", result))
}
