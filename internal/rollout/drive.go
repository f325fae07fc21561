package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

func (r *Run) steps() []Step {
	steps, _ := StepsOf(r.journal, r.work.Steps()) // a stored rollout's were checked on reading it
	return steps
}

// run takes the rollout as far as it will go.
func (r *Run) run(interrupt context.Context) error {
	if err := r.Save(); err != nil {
		return err
	}
	r.session.running.Store(r.locks)
	defer r.session.running.Store(nil)
	r.tell(Opened, "")

	j, steps := r.journal, r.steps()
	var failure error
	if j.Repeats != "" {
		return r.stop(interrupt, r.undoPart(steps))
	}
	if j.Undoing == "" {
		if failure = r.forward(steps); failure == nil {
			return r.end(Succeeded, "")
		}
		j.noteDetails(failure)
		if step := steps[r.step]; j.Committed && step.RepeatFrom != "" && !r.halts(failure) {
			j.Repeats, j.Cause = step.RepeatFrom, text.Head(step.Name+": "+cloud.Explain(failure), maxReason)
			return r.stop(interrupt, r.undoPart(steps))
		}
		// A rollback that is committed only by KeepRollback may yet fail or be displaced. Its undo decides again.
		kept := steps[r.step].Commit && j.Steps[r.step].State != Done
		if j.Committed && !kept || r.halts(failure) {
			return r.stop(interrupt, failure)
		}
		j.Committed = false
		j.Undoing, j.Cause = Failed, text.Head(steps[r.step].Name+": "+cloud.Explain(failure), maxReason)
		if blame, ok := errors.AsType[blameError](failure); ok {
			j.Blame = text.Head(cloud.Explain(blame), maxEntry)
		}
	}
	r.tell(UndoBegan, j.Cause)
	switch err := r.backward(steps, 0); {
	case errors.Is(err, ErrCommitted):
		cause := fmt.Errorf("%s; but a rollback does not return to the version that it has left, so %w", j.Cause, err)
		j.Committed, j.Undoing, j.Cause, j.Blame = true, "", "", ""
		return r.stop(interrupt, cause)
	case err != nil:
		return r.stop(interrupt, fmt.Errorf("%s; then, undoing %s: %w", j.Cause, steps[r.step].Name, err))
	}
	r.inspect()
	if err := r.end(j.Undoing, j.Cause); err != nil {
		return err
	}
	return j.failure(failure, j.Reason)
}

// undoPart undoes the steps back to the one that the journal Repeats. Its error is the pause that follows.
func (r *Run) undoPart(steps []Step) error {
	j := r.journal
	from := slices.IndexFunc(steps, func(s Step) bool { return s.Name == j.Repeats })
	if from < 0 {
		return Pause("its journal names no step %q: mend the record", j.Repeats)
	}
	r.tell(UndoBegan, j.Cause)
	if err := r.backward(steps, from); err != nil {
		return fmt.Errorf("%s; then, undoing %s: %w", j.Cause, steps[r.step].Name, err)
	}
	for i := from; i < len(j.Steps); i++ {
		j.Steps[i].State = Pending
	}
	pause := Pause("%s. The steps from %q on were undone, and those before are kept", j.Cause, j.Repeats)
	j.Repeats, j.Cause = "", ""
	return pause
}

// halts reports whether an error stops the rollout where it is. An undo would be
// unwanted, or could not work either.
func (r *Run) halts(err error) bool {
	return is[stopError](err) || is[journalError](err) || r.locks.ctx.Err() != nil || r.locks.check() != nil ||
		cloud.Transient(err) || cloud.BadCredentials(err)
}

func (r *Run) forward(steps []Step) error {
	for r.step = range steps {
		step, record := steps[r.step], &r.journal.Steps[r.step]
		r.repeatable = step.RepeatFrom != ""
		if record.State != Done {
			if record.State != Begun {
				record.State, record.Started = Begun, now()
			}
			// This one write also holds the last step's result.
			if err := r.perform(step.Says, step.do); err != nil {
				return err
			}
			record.State, record.Ended = Done, now()
			r.tell(StepEnded, "")
		}
		r.journal.Committed = r.journal.Committed || step.Commit
	}
	return r.confirm()
}

func (s Step) do(ctx context.Context, r *Run) error {
	if s.Exposes {
		if err := r.expose(ctx); err != nil {
			return err
		}
	}
	return s.Do(ctx, r)
}

// confirm makes sure that the result is still in place. The steps may have been done hours ago.
func (r *Run) confirm() error {
	if len(r.journal.Steps) == 0 {
		return nil
	}
	r.journal.Committed = true
	return r.Wait(r.locks.ctx, "in place", 0, func(ctx context.Context) (Move, error) {
		seen, err := r.work.Inspect(ctx)
		if err == nil && seen.Missing != "" {
			err = Suspect(Abandon("its steps are done, but someone else has changed the result: %s", seen.Missing))
		}
		r.journal.Serves = seen.Serves
		return Move{}, err
	})
}

func (r *Run) backward(steps []Step, downTo int) error {
	// Until this time, an undo could miss a write that lands late, or that a stale read hides.
	// So it is made at once, to spare the callers, and again afterwards.
	r.settled = r.session.readableAt()
	for r.step = range slices.Backward(steps) {
		step, record := steps[r.step], &r.journal.Steps[r.step]
		if !record.State.hadEffect() || r.step < downTo {
			continue
		}
		if step.Undo == nil {
			record.State = Undone
			continue
		}
		err := r.perform("undo: "+step.Says, func(ctx context.Context, r *Run) error {
			if time.Now().Before(r.settled) {
				if err := step.Undo(ctx, r); err != nil {
					return err
				}
				if err := r.AwaitSettled(ctx); err != nil {
					return err
				}
			}
			return step.Undo(ctx, r)
		})
		if err != nil {
			return err
		}
		record.State = Undone
		r.tell(StepEnded, "")
	}
	return nil
}

// perform journals the intent and acts, again and again through an outage.
func (r *Run) perform(says string, act func(context.Context, *Run) error) error {
	if err := r.Save(); err != nil {
		return err
	}
	r.waiting = ""
	r.tell(StepBegan, says)
	ctx := r.locks.ctx
	retry := pace.Backoff{Min: r.session.engine.opts.Poll, Max: 8 * r.session.engine.opts.Poll}
	var failingSince time.Time
	for ctx.Err() == nil {
		began := time.Now()
		err := act(ctx, r)
		if err == nil {
			r.journal.unmark(func(m Mark) bool { return strings.HasPrefix(m.Name, toldPrefix) })
			return r.awaitLanding(ctx)
		}
		if failingSince.IsZero() || time.Since(began) > outagePatience {
			failingSince = time.Now()
		}
		if !mayPass(err) || time.Since(failingSince) > outagePatience {
			return err
		}
		r.ShowWaiting("retrying: " + cloud.Explain(err))
		_ = pace.Sleep(ctx, retry.Next()) // the loop's condition sees an interrupt
	}
	return context.Cause(ctx)
}
