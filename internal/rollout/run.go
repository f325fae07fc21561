package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// outagePatience is how long a step is retried through errors that may pass.
	outagePatience = 3 * time.Minute
	// These keep a journal far below DynamoDB's 400 KB.
	maxLog, maxEntry, maxReason = 100, 1000, 4000
)

// Run is a rollout under way, as its steps see it.
type Run struct {
	session *Session
	locks   *locks
	journal *Journal
	work    Work
	step    int
	// stored is the record as the table holds it, and doubtful a later version
	// whose write went unconfirmed.
	stored, unconfirmed string
	waiting             string
}

// ID is the rollout's id.
func (r *Run) ID() string { return r.journal.ID }

// Started is when the rollout first began.
func (r *Run) Started() time.Time { return r.journal.Started }

func (s *Session) newRun(ls *locks, j *Journal, work Work) *Run {
	return &Run{session: s, locks: ls, journal: j, work: work, step: -1}
}

// journalError is a failure to write the journal. Without one nothing may be
// done, not even an undo.
type journalError struct{ error }

func (e journalError) Unwrap() error { return e.error }

// Save stores the work's state. Call it between deciding on something that an
// undo must know of and doing it.
func (r *Run) Save() error {
	// An interrupt must not cost the record of what was just done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.locks.ctx), leaseTTL)
	defer cancel()
	var err error
	if r.work != nil {
		if r.journal.State, err = json.Marshal(r.work); err != nil {
			return journalError{err}
		}
	}
	r.journal.Writes++
	body, err := json.Marshal(r.journal)
	for retry := (pace.Backoff{Min: 200 * time.Millisecond, Max: 2 * time.Second}); err == nil; {
		if err = r.write(ctx, string(body)); !cloud.Transient(err) || pace.Sleep(ctx, retry.Next()) != nil {
			break
		}
		err = nil
	}
	if err != nil {
		return journalError{fmt.Errorf("write the journal: %w", err)}
	}
	return nil
}

// write is a compare-and-swap, so a process that has lost its leases without
// knowing it cannot write over its successor.
func (r *Run) write(ctx context.Context, body string) error {
	if err := r.locks.check(); err != nil {
		return err
	}
	change := store.Change{Key: journalKey(r.journal.ID), Part: store.Body, Old: r.stored, New: body}
	found, err := r.session.engine.table.Swap(ctx, change)
	if errors.Is(err, store.ErrConflict) && r.unconfirmed != "" && found.Body == r.unconfirmed {
		change.Old = r.unconfirmed
		_, err = r.session.engine.table.Swap(ctx, change)
	}
	if err != nil {
		r.unconfirmed = body
		return err
	}
	r.stored, r.unconfirmed = body, ""
	return nil
}

// Record shows a line, and stores it in the rollout's history.
func (r *Run) Record(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(r.journal.Log, func(e Entry) bool { return e.Text == text.Head(note, maxEntry) }) {
		r.log(note)
		r.Show(note)
	}
}

// Show shows a line, and does not store it.
func (r *Run) Show(line string) { r.tell(Shown, line) }

// ShowWaiting shows what the step is busy with, in place of what it showed before. It is not stored.
func (r *Run) ShowWaiting(waiting string) {
	if waiting != r.waiting {
		r.waiting = waiting
		r.tell(Waiting, waiting)
	}
}

func (r *Run) log(line string) {
	j := r.journal
	j.Log = append(j.Log, Entry{now(), text.Head(line, maxEntry)})
	j.Log = j.Log[max(len(j.Log)-maxLog, 0):]
}

func (r *Run) tell(kind EventKind, words string) {
	r.session.tell(Event{Kind: kind, Journal: r.journal, Step: r.step, Text: words})
}

// run takes the rollout as far as it will go.
func (r *Run) run(interrupt context.Context) error {
	if err := r.Save(); err != nil {
		return err
	}
	r.session.running.Store(r.locks)
	defer r.session.running.Store(nil)
	r.tell(Opened, "")

	j := r.journal
	steps, _ := stepsOf(j, r.work.Steps(), r.session.engine.shared) // a stored rollout's were checked on reading it
	var failure error
	if j.Undoing == "" {
		if failure = r.forward(steps); failure == nil {
			return r.end(Succeeded, "")
		}
		if j.Committed || r.halts(failure) {
			return r.stop(interrupt, failure)
		}
		j.Undoing, j.Cause = Failed, text.Head(steps[r.step].Name+": "+cloud.Explain(failure), maxReason)
	}
	r.tell(UndoBegan, j.Cause)
	if err := r.backward(steps); err != nil {
		return r.stop(interrupt, fmt.Errorf("%s; then, undoing %s: %w", j.Cause, steps[r.step].Name, err))
	}
	if err := r.end(j.Undoing, j.Cause); err != nil {
		return err
	}
	return j.errorf(failure, "was undone: %s", j.Reason)
}

// halts reports whether an error stops the rollout where it is. An undo would be
// unwanted, or could not work either.
func (r *Run) halts(err error) bool {
	_, chosen := errors.AsType[stopError](err)
	_, unwritten := errors.AsType[journalError](err)
	return chosen || unwritten || r.locks.ctx.Err() != nil || r.locks.check() != nil || cloud.Transient(err) || cloud.Expired(err)
}

func (r *Run) forward(steps []Step) error {
	for r.step = range steps {
		step, record := steps[r.step], &r.journal.Steps[r.step]
		if record.State == Done {
			continue
		}
		if record.State == Pending {
			record.State, record.Started = Begun, now()
		}
		// This one write also holds the last step's result.
		if err := r.perform(step.Do, step.Says); err != nil {
			return err
		}
		record.State, record.Ended = Done, now()
		r.journal.Committed = r.journal.Committed || step.Commit
		r.tell(StepEnded, "")
	}
	return nil
}

func (r *Run) backward(steps []Step) error {
	for r.step = range slices.Backward(steps) {
		step, record := steps[r.step], &r.journal.Steps[r.step]
		if record.State != Begun && record.State != Done {
			continue
		}
		if step.Undo == nil {
			record.State = Undone
			continue
		}
		if err := r.perform(step.Undo, "undo: "+step.Says); err != nil {
			return err
		}
		record.State = Undone
		r.tell(StepEnded, "")
	}
	return nil
}

// perform journals the intent and acts, again and again through an outage.
func (r *Run) perform(act func(context.Context, *Run) error, says string) error {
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
		if _, chosen := errors.AsType[stopError](err); chosen || !cloud.Transient(err) {
			return err
		}
		if failingSince.IsZero() || time.Since(began) > outagePatience {
			failingSince = time.Now()
		}
		if time.Since(failingSince) > outagePatience {
			return err
		}
		r.ShowWaiting("retrying: " + cloud.Explain(err))
		_ = pace.Sleep(ctx, retry.Next()) // the loop's condition sees an interrupt
	}
	return context.Cause(ctx)
}

// stop records why the rollout goes no further, if it still may write.
func (r *Run) stop(interrupt context.Context, cause error) error {
	j := r.journal
	if v, ok := errors.AsType[stopError](cause); ok && v.status == Abandoned {
		return errors.Join(j.errorf(cause, "ended with nothing undone: %s", cloud.Explain(cause)), r.end(Abandoned, cloud.Explain(cause)))
	}
	j.Status, j.Reason = Paused, text.Head(cloud.Explain(cause), maxReason)
	switch {
	case interrupt.Err() != nil:
		j.Status, j.Reason = Interrupted, "stopped by "+r.session.engine.opts.Operator
	case errors.Is(r.locks.check(), lease.ErrLost):
		j.Status, j.Reason = Interrupted, "its leases could not be renewed"
	}
	if _, unwritten := errors.AsType[journalError](cause); !unwritten {
		r.log(string(j.Status) + ": " + j.Reason)
		_ = r.Save() // if this fails the record says Running, which resumes just the same
	}
	r.tell(Stopped, j.Reason)
	return j.errorf(cause, "is %s: %s; %s", j.Status, j.Reason, j.NextMoves())
}

func (r *Run) end(status Status, reason string) error {
	j := r.journal
	j.Status, j.Reason, j.Ended, j.Marks = status, text.Head(reason, maxReason), now(), nil
	if err := r.Save(); err != nil {
		j.Status, j.Ended = Interrupted, time.Time{}
		r.tell(Stopped, cloud.Explain(err))
		return j.errorf(err, "has done its work, but: %s; %s", cloud.Explain(err), j.NextMoves())
	}
	r.tell(Ended, j.Reason)
	return nil
}
