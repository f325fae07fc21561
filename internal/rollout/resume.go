package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// direction is what is asked of an unfinished rollout.
type direction string

const (
	resume  direction = "resumed"
	abort   direction = "aborted"
	abandon direction = "abandoned"
)

// Resume carries an unfinished rollout on, in the direction that it was going.
func (e *Engine) Resume(ctx context.Context, id string) (*journal.Journal, error) {
	return e.takeUp(ctx, id, resume)
}

// Abort undoes an unfinished rollout. The error is nil if that is done.
func (e *Engine) Abort(ctx context.Context, id string) (*journal.Journal, error) {
	return e.takeUp(ctx, id, abort)
}

// Abandon closes an unfinished rollout as it stands, and frees its resources.
func (e *Engine) Abandon(ctx context.Context, id string) (*journal.Journal, error) {
	return e.takeUp(ctx, id, abandon)
}

func (e *Engine) takeUp(ctx context.Context, id string, to direction) (*journal.Journal, error) {
	j, err := e.History().Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if j.Status.Finished() {
		return j, alreadyEnded(j, to)
	}
	s := e.newSession()
	defer s.close()
	s.target, s.approves = j.Target, to == resume
	ls, err := s.acquire(ctx, j.Resources)
	if err != nil {
		return nil, err
	}
	defer ls.release()
	defer func() { _ = s.storeRecords(ls.ctx, "") }() // the next reader catches up from the journals
	return s.reopen(ctx, ls, id, to)
}

// alreadyEnded is nil if the rollout ended as asked, so that the commands can be repeated.
func alreadyEnded(j *journal.Journal, to direction) error {
	asked := map[direction][]journal.Status{resume: {journal.Succeeded}, abort: {journal.Aborted, journal.Failed}, abandon: {journal.Abandoned}}
	if slices.Contains(asked[to], j.Status) {
		return nil
	}
	return fmt.Errorf("rollout %s has already ended: its status is %s", j.ID, j.Status)
}

// reopen reads the journal again, now that nobody else can be writing it.
func (s *Session) reopen(ctx context.Context, ls *locks, id string, to direction) (*journal.Journal, error) {
	e := s.engine
	j, stored, err := e.History().GetStored(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case j.Status.Finished():
		return j, alreadyEnded(j, to)
	case to == abort && j.Phase.PastCommit():
		return nil, fmt.Errorf("rollout %s: %w; %s", id, ErrCommitted, j.NextMoves())
	case to == resume && j.NeedsCheck() && e.opts.Check == "":
		return nil, usage.Errorf("rollout %s has a check, whose command is never stored: %s", id, j.NextMoves())
	}
	if j.Phase == journal.AwaitingApproval {
		j.Phase, j.Approved = journal.Forward, s.approves
	}
	r := s.newRun(ls, j, nil)
	r.stored = stored
	if j.Status == journal.Paused {
		// A person has looked, so waits start afresh.
		j.Marks.DeletePrefix(deadlinePrefix)
	}
	s.writes.mayLandUntil(time.Now())
	if !j.Answered {
		s.writes.mayLandUntil(time.Now().Add(s.scaled(landWithin)))
	}
	j.Status, j.Reason, j.Answered = journal.Running, "", false
	r.log(strings.TrimSpace(string(to) + " by " + e.opts.Operator + " " + e.opts.Job.URL))
	work, err := s.restore(j)
	if err == nil {
		r.work = work
	}
	switch {
	case to == abandon:
		return j, r.end(journal.Abandoned, "abandoned by "+e.opts.Operator+", with nothing undone")
	case err != nil:
		return nil, fmt.Errorf("%w, or close it with %s", err, usage.Leave(id))
	case to == abort && !j.Phase.Undoes():
		j.Phase, j.Trouble, j.Cause = journal.Aborting, "", "aborted by "+e.opts.Operator
	}
	j.Serves, j.Leftovers = "", nil
	if !j.Phase.Undoes() {
		j.Trouble, j.Details = "", nil
	}
	err = r.run(ctx)
	if to == abort && j.Status.Finished() && j.Status != journal.Abandoned {
		err = nil
	}
	return j, err
}

func (s *Session) restore(j *journal.Journal) (work Work, err error) {
	if work, err = s.engine.opts.Restore(s, j); err != nil {
		return nil, fmt.Errorf("%w: mend the record", err)
	}
	if work == nil {
		return nil, unknownKind(j)
	}
	if _, known := StepsOf(j, work.Steps()); !known {
		return nil, fmt.Errorf("rollout %s has other steps than this rollcall gives it: use the version that began it", j.ID)
	}
	return work, nil
}

func unknownKind(j *journal.Journal) error {
	return fmt.Errorf("rollout %s is of the kind %q, which needs a newer rollcall: use that", j.ID, j.Kind)
}
