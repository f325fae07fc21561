package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

func (r *Run) steps() []Step {
	steps, _ := StepsOf(r.journal, r.work.Steps()) // a stored rollout's were checked on reading it
	return steps
}

// run takes the rollout as far as it will go.
func (r *Run) run(interrupt context.Context) error {
	if !r.journal.Phase.PastCommit() && r.orders.Stop != journal.Leave {
		rang := r.rangUnwatched()
		_ = r.obey() // so that the first write has any new phase, which is all that the error would say
		if rang != "" {
			r.journal.Trouble, r.journal.Blame = journal.Alarmed, text.Head(rang, maxEntry)
		}
	}
	if err := r.Save(); err != nil {
		return err
	}
	r.session.running.Store(r.locks)
	defer r.session.running.Store(nil)
	r.tell(journal.Opened, "")

	if r.journal.Phase.Undoes() {
		return r.undo(interrupt, nil)
	}
	return r.advance(interrupt)
}

func (r *Run) advance(interrupt context.Context) error {
	steps := r.steps()
	failure := r.forward(steps)
	switch {
	case failure == nil:
		return r.end(journal.Succeeded, "")
	case errors.Is(failure, errTurnedBack):
		return r.undo(interrupt, nil)
	}
	r.noteFailure(failure)
	if r.halts(failure) || !r.turnBack(steps, failure) {
		return r.stop(interrupt, failure)
	}
	return r.undo(interrupt, failure)
}

// turnBack chooses how much a failure undoes. It reports false if nothing can be undone.
func (r *Run) turnBack(steps []Step, failure error) bool {
	j, step := r.journal, steps[r.step]
	// A rollback that is committed only by its undo's refusal may yet fail or be displaced. Its undo decides again.
	beforeCommit := step.Commit && j.Steps[r.step].State != journal.Done
	switch stage := stageOf(steps, r.step); {
	case stage > 0:
		j.Phase, j.Stage = journal.UndoingStage, steps[stage].Name
	case j.Phase == journal.Committed && !beforeCommit:
		return false
	default:
		j.Phase = journal.Failing
		// An alarm says nothing against an earlier release. It rings for the one that is being left.
		excused := j.Trouble == journal.Alarmed && j.Change != nil && j.Change.Direction != record.Forward
		if blame, found := errors.AsType[blameError](failure); found && !excused {
			j.Blame = text.Head(cloud.Explain(blame), maxEntry)
		}
	}
	j.Cause = text.Head(step.Name+": "+cloud.Explain(failure), maxReason)
	return true
}

// undo takes back the whole rollout, and ends it; or one stage, and pauses.
// The failure is nil if it came in an earlier run, or if there was none.
func (r *Run) undo(interrupt context.Context, failure error) error {
	j, steps := r.journal, r.steps()
	first := 0
	if j.Phase == journal.UndoingStage {
		first = slices.IndexFunc(steps, func(s Step) bool { return s.Name == j.Stage })
	}
	if first < 0 {
		return r.stop(interrupt, Pause("its journal names no step %q: mend the record", j.Stage))
	}
	r.tell(journal.UndoBegan, j.Cause)
	err := r.backward(steps, first)
	if err == nil {
		err = r.obey()
	}
	switch {
	case errors.Is(err, ErrCommitted) && r.session.overruled: // the abort has come too late, and whoever asked is told so
		j.Phase, j.Cause, j.StoppedBy, r.session.overruled = journal.Committed, "", "", false
		return r.advance(interrupt)
	case errors.Is(err, ErrCommitted):
		cause := fmt.Errorf("%s; but a rollback does not return to the version that it has left, so %w", j.Cause, err)
		j.Phase, j.Cause, j.Blame, j.StoppedBy = journal.Committed, "", "", ""
		return r.stop(interrupt, cause)
	case err != nil:
		return r.stop(interrupt, fmt.Errorf("%s; then, undoing %s: %w", j.Cause, steps[r.step].Name, err))
	case j.Phase == journal.UndoingStage:
		for i := first; i < len(j.Steps); i++ {
			j.Steps[i].State = journal.Pending
		}
		stop := Pause
		if j.RolledBack || r.superseded {
			stop = Abandon
		}
		cause := stop("%s. The batch under way was undone, and those before are kept", j.Cause)
		j.Phase, j.Stage, j.Cause = journal.Committed, "", ""
		j.Marks.DeletePrefix(quietPrefix) // or the next try would fail for the same alarm
		return r.stop(interrupt, cause)
	}
	r.inspect()
	if err := r.end(j.Phase.UndoneAs(), j.Cause); err != nil {
		return err
	}
	return r.failure(failure, j.Reason)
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
		r.inStage = stageOf(steps, r.step) > 0
		if record.State != journal.Done {
			if record.State != journal.Begun {
				record.State, record.Started = journal.Begun, now()
			}
			// This one write also holds the last step's result.
			if err := r.perform(step.Says, step.do); err != nil {
				return err
			}
			if step.Commit { // an order that is given before this is in time
				r.orders = r.orders.With(r.readOrders(r.locks.ctx))
				if err := r.obey(); err != nil {
					return err
				}
			}
			record.State, record.Ended = journal.Done, now()
			r.tell(journal.StepEnded, "")
		}
		if step.Commit {
			r.journal.Phase = journal.Committed
		}
	}
	return r.confirm()
}

func (s Step) do(ctx context.Context, r *Run) error {
	if s.Exposes {
		if err := r.expose(ctx); err != nil {
			return err
		}
	}
	err := s.Do(ctx, r)
	if err == nil && s.Commit {
		err = r.confirmQuiet(ctx)
	}
	return err
}

// confirm makes sure that the result is still in place. The steps may have been done hours ago.
func (r *Run) confirm() error {
	if len(r.journal.Steps) == 0 {
		return nil
	}
	r.journal.Phase, r.inStage = journal.Committed, false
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
		if !record.State.HadEffect() || r.step < downTo {
			continue
		}
		if step.Undo == nil {
			record.State = journal.Undone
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
		record.State = journal.Undone
		r.tell(journal.StepEnded, "")
	}
	return nil
}

// perform journals the intent, and acts. An order interrupts that, and it then starts again unless the order says otherwise.
func (r *Run) perform(says string, act func(context.Context, *Run) error) error {
	for told := false; ; {
		if err := r.obey(); err != nil {
			return err
		}
		if err := r.Save(); err != nil {
			return err
		}
		if r.orders != r.journal.Heard {
			continue
		}
		if !told {
			told, r.waiting = true, ""
			r.tell(journal.StepBegan, says)
		}
		ctx, ordered := r.listen()
		if err := r.persist(ctx, act); !ordered() || err == nil || is[blameError](err) {
			return err
		}
	}
}

// persist acts, again and again through an outage.
func (r *Run) persist(ctx context.Context, act func(context.Context, *Run) error) error {
	retry := pace.Backoff{Min: r.session.engine.opts.Poll, Max: 8 * r.session.engine.opts.Poll}
	var failingSince time.Time
	for ctx.Err() == nil {
		began := time.Now()
		err := act(ctx, r)
		if err == nil {
			r.journal.Marks.DeletePrefix(toldPrefix)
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
