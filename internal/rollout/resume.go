package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// direction is what is asked of an unfinished rollout.
type direction string

const (
	resume   direction = "resumed"
	approve  direction = "approved"
	abort    direction = "aborted"
	rollBack direction = "rolled back"
	abandon  direction = "abandoned"
	// join sees a rollout to its end, whoever runs it. It approves nothing.
	join direction = "joined"
	// supersede is for a committed rollout that Terraform no longer asks for. It keeps its finished stages, and runs no more.
	supersede direction = "superseded"
)

// done is history's word for it.
func (to direction) done() string {
	if to == join {
		to = resume
	}
	return string(to)
}

// Resume carries an unfinished rollout on, in the direction that it was going. It approves one that waits for that.
func (e *Engine) Resume(ctx context.Context, id string) (*journal.Journal, error) {
	return e.takeUp(ctx, id, resume)
}

// Approve lets a rollout commit that waits for that. The error is nil if it then succeeds.
func (e *Engine) Approve(ctx context.Context, id string) (*journal.Journal, error) {
	return e.takeUp(ctx, id, approve)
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
	s := e.newSession()
	defer s.close()
	return s.takeUp(ctx, id, to)
}

// answerWithin is far longer than a process takes to read its orders.
const answerWithin = 30 * time.Second

// takeUp has the process that runs a rollout do what is asked, and follows it. If none does, it does that itself.
func (s *Session) takeUp(ctx context.Context, id string, to direction) (*journal.Journal, error) {
	history, asked := s.engine.History(), time.Now()
	for {
		j, err := history.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if j.Status.Finished() {
			return j, alreadyEnded(j, to)
		}
		if err := refusal(j, to); err != nil {
			return nil, err
		}
		if to == resume && j.Phase == journal.AwaitingApproval {
			to = approve
		}
		s.target = j.Target
		orders := s.orders(to)
		if j.Status == journal.Running && !j.Orders.Cover(orders) { // at once, since telling a live process from a dead one takes seconds
			if err := history.Order(ctx, id, orders); err != nil {
				return nil, err
			}
		}
		ended, err := s.runItself(ctx, j, to)
		held, isHeld := errors.AsType[*HeldError](err)
		if !isHeld || to == resume {
			return ended, err
		}
		if err := s.follow(ctx, id, orders, held, asked); err != nil {
			return nil, err
		}
	}
}

func (s *Session) runItself(ctx context.Context, j *journal.Journal, to direction) (*journal.Journal, error) {
	ls, err := s.acquire(ctx, j.Resources)
	if err != nil {
		return nil, err
	}
	defer ls.release()
	defer func() { _ = s.storeRecords(ls.ctx, "") }() // the next reader catches up from the journals
	return s.reopen(ctx, ls, j.ID, to)
}

// follow shows a rollout that another process runs, for as long as that goes by the orders.
func (s *Session) follow(ctx context.Context, id string, orders journal.Orders, held *HeldError, asked time.Time) error {
	j, err := s.engine.History().Get(ctx, id)
	switch {
	case err != nil || j.Status.Finished():
		return err
	case j.Status != journal.Running || !j.Heard.Cover(orders):
		if time.Since(asked) > answerWithin {
			held.Unanswered = true
			return held
		}
		return pace.Sleep(ctx, leastOrdersGap)
	case orders.Stop == journal.Abort && j.Phase.PastCommit():
		return nil
	}
	if j, err = s.engine.History().Follow(ctx, j, s.Poll(), s.tell); j == nil {
		return err
	}
	return nil
}

func (s *Session) orders(to direction) journal.Orders {
	operator := s.engine.opts.Operator
	if to == approve {
		return journal.Orders{ApprovedBy: operator}
	}
	if stop, stops := map[direction]journal.Stop{abort: journal.Abort, rollBack: journal.RollBack, abandon: journal.Leave}[to]; stops {
		return journal.Orders{Stop: stop, StoppedBy: operator}
	}
	return journal.Orders{}
}

// refusal is nil if an unfinished rollout can be taken in a direction.
func refusal(j *journal.Journal, to direction) error {
	switch {
	case to == abort && j.Phase.PastCommit():
		return fmt.Errorf("rollout %s: %w; %s", j.ID, ErrCommitted, j.AfterCommit())
	case to == approve && j.Phase != journal.AwaitingApproval && !j.Approved:
		return fmt.Errorf("rollout %s does not wait for approval: see how it stands with %s", j.ID, usage.Show(j.ID))
	}
	return nil
}

// alreadyEnded is nil if the rollout ended as asked, so that the commands can be repeated.
func alreadyEnded(j *journal.Journal, to direction) error {
	asked := map[direction][]journal.Status{
		resume: {journal.Succeeded}, approve: {journal.Succeeded}, join: {journal.Succeeded},
		abort: {journal.Aborted, journal.Failed}, abandon: {journal.Abandoned},
	}
	if to == rollBack || slices.Contains(asked[to], j.Status) {
		return nil
	}
	return fmt.Errorf("rollout %s has already ended: its status is %s", j.ID, strings.TrimSuffix(string(j.Status)+": "+j.Reason, ": "))
}

// reopen reads the journal again, now that nobody else can be writing it.
func (s *Session) reopen(ctx context.Context, ls *locks, id string, to direction) (*journal.Journal, error) {
	e := s.engine
	j, stored, err := e.History().GetStored(ctx, id)
	if err != nil {
		return nil, err
	}
	if j.Status.Finished() {
		return j, alreadyEnded(j, to)
	}
	if err := refusal(j, to); err != nil {
		return nil, err
	}
	r := s.newRun(ls, j, nil)
	r.stored, r.own, r.superseded = stored, s.orders(to), to == supersede
	r.orders = j.Heard.With(j.Orders).With(r.own)
	if r.orders.Stop == "" && j.NeedsCheck() && e.opts.Check == "" {
		return nil, usage.Errorf("rollout %s has a check, whose command is never stored: %s", id, j.NextMoves())
	}
	left := j.Leftovers
	r.takeUp()
	if to != approve {
		r.log(strings.TrimSpace(to.done() + " by " + e.opts.Operator + " " + e.opts.Job.URL))
	}
	r.work, err = s.restore(j)
	switch {
	case to == abandon:
		if r.work != nil {
			r.inspect()
		}
		j.Leftovers = left // which is all that is known of a kind that this build lacks
		return j, r.end(journal.Abandoned, r.obey().Error())
	case err != nil:
		return nil, fmt.Errorf("%w, or close it with %s", err, usage.Leave(id))
	}
	if planner, amends := s.planner.(Amending); amends {
		planner.Amend(r.work)
	} else if e.opts.Amend != nil {
		e.opts.Amend.Amend(r.work)
	}
	err = r.run(ctx)
	if j.Status.Finished() && alreadyEnded(j, to) == nil {
		err = nil
	}
	return j, err
}

// takeUp makes a stored rollout a running one again.
func (r *Run) takeUp() {
	j, s := r.journal, r.session
	if j.Phase == journal.AwaitingApproval {
		j.Phase = journal.Forward
	}
	if j.Status == journal.Paused {
		// A person has looked, so waits start afresh.
		j.Marks.DeletePrefix(deadlinePrefix)
	}
	s.writes.mayLandUntil(time.Now())
	if !j.Answered {
		s.writes.mayLandUntil(time.Now().Add(s.scaled(landWithin)))
	}
	j.Status, j.Reason, j.Answered, j.Serves, j.Leftovers = journal.Running, "", false, "", nil
	j.Lasting = ""
	j.NoLogs = j.NoLogs || s.request.NoLogs || s.engine.opts.NoLogs
	if !j.Phase.Undoes() {
		j.Trouble, j.Details = "", nil
	}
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
