package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/lease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
)

// inspectWithin is short, because a job that is being cancelled has only seconds.
const inspectWithin = 3 * time.Second

// inspect notes what serves, if that can be read.
func (r *Run) inspect() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.locks.ctx), inspectWithin)
	defer cancel()
	seen, _ := r.work.Inspect(context.WithValue(ctx, looking{}, true)) // it only improves the message
	r.journal.Serves, r.journal.Lasting = seen.Serves, seen.Lasting
}

// stop records why the rollout goes no further, if it still may write.
func (r *Run) stop(interrupt context.Context, cause error) error {
	j := r.journal
	if theirs := r.stoppedElsewhere(); theirs != nil {
		*j = *theirs
		r.session.tell(journal.Event{Kind: journal.Stopped, Target: j.Target, Journal: j, Step: -1, Followed: true})
		return j.Failure(cause, cmp.Or(j.Reason, j.Cause))
	}
	r.inspect()
	chosen, _ := errors.AsType[stopError](cause)
	if chosen.status == journal.Abandoned {
		if err := r.end(journal.Abandoned, cloud.Explain(cause)); err != nil {
			return err
		}
		return j.Failure(cause, j.Reason)
	}
	if chosen.subject != "" {
		j.Marks.Set(toldPrefix+chosen.subject, now())
	}
	j.Status, j.Reason = r.whyStopped(interrupt, cause)
	j.Reason, j.Leftovers = text.Head(j.Reason, maxReason), leftovers(r.steps(), j.Steps)
	if j.Phase == journal.AwaitingApproval && j.Status != journal.Paused && !r.session.Declared() {
		j.Phase = journal.Forward
	}
	j.Answered = !time.Now().Before(r.session.writes.landedBy())
	why := j.Reason
	r.log(string(j.Status) + ": " + j.Reason)
	// If this fails the record says Running, which resumes just the same.
	if (is[journalError](cause) || r.Save() != nil) && j.Status == journal.Paused {
		why += ". That could not be stored, so history shows it as interrupted"
	}
	r.tell(journal.Stopped, j.Reason)
	return r.failure(cause, why)
}

// stoppedElsewhere returns the stored journal if this process has lost the rollout to someone who stopped it, as when it was frozen.
func (r *Run) stoppedElsewhere() *journal.Journal {
	if !errors.Is(r.locks.check(), lease.ErrLost) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.locks.ctx), inspectWithin)
	defer cancel()
	stored, err := r.session.engine.History().Get(ctx, r.ID())
	if err != nil || stored.StoppedBy == "" || stored.Writes <= r.journal.Writes {
		return nil
	}
	return stored
}

func (r *Run) whyStopped(interrupt context.Context, cause error) (journal.Status, string) {
	switch lost := r.locks.check(); {
	case interrupt.Err() != nil:
		return journal.Interrupted, "stopped by " + r.session.engine.opts.Operator
	case cloud.BadCredentials(cause):
	case cloud.BadCredentials(lost):
		cause = lost
	case errors.Is(lost, lease.ErrLost):
		return journal.Interrupted, "its leases could not be renewed: " + cloud.Explain(lost)
	}
	return journal.Paused, cloud.Explain(cause)
}

func (r *Run) end(status journal.Status, reason string) error {
	j := r.journal
	j.Status, j.Reason, j.Ended, j.Marks = status, text.Head(reason, maxReason), now(), nil
	j.Settled = r.session.readableAt().UTC().Truncate(time.Millisecond)
	if status != journal.Abandoned {
		j.Leftovers = nil
	} else if r.work != nil {
		j.Leftovers = leftovers(r.steps(), j.Steps)
	}
	if work, holdsSome := r.work.(Confidential); holdsSome {
		work.Forget()
	}
	err := r.Save()
	if err == nil && j.Phase.Undoes() && r.Hurried() && !j.RolledBack { // that write has brought a rollback to light
		r.noteStop()
		err = r.Save()
	}
	if err != nil {
		j.Status, j.Ended = journal.Interrupted, time.Time{}
		r.tell(journal.Stopped, cloud.Explain(err))
		return j.Failure(err, "it has done its work, but could not "+cloud.Explain(err))
	}
	r.tell(journal.Ended, j.Reason)
	return nil
}
