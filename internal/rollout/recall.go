package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

// startingFor is how long a rollback waits for a process that holds its target and has no rollout yet.
const startingFor = 2 * time.Minute

// recalling is what a rollback knows of the target's other rollouts.
type recalling struct {
	// began is when it first looked, and newest the last rollout that it has seen, if there is one.
	began  time.Time
	newest string
}

// errOvertaken means that the target has had a rollout since a rollback last looked.
var errOvertaken = errors.New("another rollout has come first")

func (l *loop) newestRollout(ctx context.Context) (*journal.Journal, error) {
	j, err := l.engine.History().Newest(ctx, l.target)
	if is[*store.UnreadableError](err) { // the plan names it
		return nil, nil
	}
	return j, err
}

// toRecall returns the rollout that a rollback must deal with first, and how: one that is unfinished, or has ended since it began.
func (l *loop) toRecall(ctx context.Context) (*journal.Journal, direction, error) {
	j, err := l.newestRollout(ctx)
	isNews := j != nil && !l.began.IsZero() && j.ID != l.newest
	l.began, l.newest = cmp.Or(l.began, time.Now()), cmp.Or(j, &journal.Journal{}).ID
	if j == nil || (j.Status.Finished() && !isNews) {
		return nil, "", err
	}
	result, err := l.resultOf(ctx, j, false)
	switch {
	case err != nil, cmp.Or(l.request.Rollback.Alias, result.Alias) != result.Alias:
	case result.Direction == record.Forward:
		return j, rollBack, nil
	case j.Status == journal.Running, j.Status == journal.Succeeded, result.Direction == record.Back && !j.Status.Finished():
		return j, join, nil
	}
	return nil, "", err // the leases decide
}

// recall stops what is under way. It returns a journal if that was all that the rollback asked for, or if it went wrong.
func (l *loop) recall(ctx context.Context) (*journal.Journal, error) {
	j, to, err := l.toRecall(ctx)
	if j == nil {
		return nil, err
	}
	if err := l.checkName(ctx, j); err != nil {
		return nil, err
	}
	l.tell(journal.Event{Kind: journal.Shown, Target: l.target, Step: -1, Text: recallWords(j, to)})
	if j, err = l.takeUp(ctx, j.ID, to); j == nil || !j.Status.Finished() {
		return j, err
	}
	undone := j.Status == journal.Aborted || j.Status == journal.Failed
	tookItBack := (to == rollBack && undone) || (to == join && j.Status == journal.Succeeded)
	if tookItBack && (!l.request.Rollback.Named || j.Same(l.intent)) {
		return j, nil
	}
	l.last = j
	return nil, nil
}

func recallWords(j *journal.Journal, to direction) string {
	if to == join {
		return fmt.Sprintf("rollout %s goes back to %s already, so this follows it", j.ID, j.To)
	}
	return fmt.Sprintf("this stops rollout %s, and takes back what it ships: %s", j.ID, j.To)
}

// previewRecall turns another rollout's journal into the plan of a dry run.
func (l *loop) previewRecall(ctx context.Context, j *journal.Journal, to direction) (*journal.Journal, error) {
	if err := l.checkName(ctx, j); err != nil {
		return nil, err
	}
	j.Status, j.Reason = journal.Planned, "this would follow the unfinished rollout "+j.ID+", which goes back already"
	if to == rollBack {
		j.Reason = "this would stop the unfinished rollout " + j.ID + ", and take back what it ships"
		j.Summary, j.Steps = journal.Summary{From: j.To, To: j.From}, []journal.StepRecord{}
	}
	return j, nil
}

// checkName refuses a mistyped release before the rollback stops anything.
func (l *loop) checkName(ctx context.Context, stopped *journal.Journal) error {
	if planner, names := l.planner.(Naming); names && l.request.Rollback.Named {
		return planner.CheckName(ctx, stopped.ID)
	}
	return nil
}

// checkNewest is for when the leases are held. Two people who roll back at once must not go two releases back.
func (l *loop) checkNewest(ctx context.Context) error {
	j, err := l.newestRollout(ctx)
	if j != nil && j.ID != l.newest {
		return errOvertaken
	}
	return err
}

// overtaken reports whether a rollback has met a rollout of its target that it has yet to see.
func (l *loop) overtaken(err error) bool {
	held, isHeld := errors.AsType[*HeldError](err)
	switch {
	case l.request.Rollback == nil || !isHeld || held.Unanswered:
		return errors.Is(err, errOvertaken)
	case held.Rollout == nil:
		return time.Since(l.began) < startingFor
	}
	return held.Rollout.Target == l.target && held.Rollout.ID != l.newest && time.Since(l.began) < startingFor
}
