package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// stopError is an error that chooses how the rollout stops.
type stopError struct {
	status journal.Status
	// subject is set for a pause that comes only once.
	subject string
	error
}

func (e stopError) Unwrap() error { return e.error }

// Pause stops the rollout as it stands, for a person to resume or abort.
func Pause(format string, args ...any) error {
	return stopError{status: journal.Paused, error: fmt.Errorf(format, args...)}
}

const toldPrefix = "told/"

// PauseOnce is Pause for someone else's change that the step would override. Once the rollout
// has paused for it, a resume is taken for consent, and until the step ends this returns nil.
func (r *Run) PauseOnce(subject, format string, args ...any) error {
	if _, told := r.journal.Marks.Get(toldPrefix + subject); told {
		return nil
	}
	return stopError{journal.Paused, subject, fmt.Errorf(format, args...)}
}

// Abandon ends the rollout with nothing undone, as when someone else has taken
// its target somewhere else.
func Abandon(format string, args ...any) error {
	return stopError{status: journal.Abandoned, error: fmt.Errorf(format, args...)}
}

// Blame marks a step's failure as evidence that what the rollout ships is itself bad.
func Blame(err error) error { return blameError{err} }

type blameError struct{ error }

func (e blameError) Unwrap() error { return e.error }

// ErrCommitted refuses to abort a rollout that is past its commit point. The Undo of a rollback's commit
// step returns it if callers are already on the good version, which ends the undo and commits the rollout.
var ErrCommitted = errors.New("it is past its commit point, and cannot be undone")

// WithTrouble says what sort of failure an error is.
func WithTrouble(sort journal.Trouble, err error) error { return troubleError{err, sort} }

type troubleError struct {
	error
	sort journal.Trouble
}

func (e troubleError) Unwrap() error { return e.error }

func troubleOf(err error) journal.Trouble {
	switch sorted, found := errors.AsType[troubleError](err); {
	case found:
		return sorted.sort
	case is[blameError](err):
		return journal.Unhealthy
	case is[*DeadlineError](err):
		return journal.Late
	}
	return ""
}

// Decline is a plan's refusal of a request that is sound, but that a check says no to.
type Decline string

func (d Decline) Error() string { return string(d) }

// DeadlineError means that a wait ran out of time.
type DeadlineError struct {
	Limit time.Duration
	// Waiting is what it was last waiting for.
	Waiting string
}

func (e *DeadlineError) Error() string {
	return fmt.Sprintf("still waiting after %s: %s", e.Limit, e.Waiting)
}

// HeldError means that another rollout has a resource.
type HeldError struct {
	Resource journal.Resource
	// Operator is who runs it now, or "" if it is unfinished and nobody does.
	Operator string
	// Rollout is nil if the other has not been journalled yet.
	Rollout *journal.Journal
	// Unanswered says that it was given an order, and has not gone by it.
	Unanswered bool
}

func (e *HeldError) Error() string {
	j := e.Rollout
	switch {
	case e.Unanswered:
		return fmt.Sprintf("%s is held by %s, whose process has not answered in %s. If it is an older rollcall, end it and run this again",
			e.Resource, e.Operator, answerWithin)
	case j == nil:
		return fmt.Sprintf("%s is held by a rollout that %s is starting", e.Resource, e.Operator)
	case e.Operator != "" && j.Phase != journal.AwaitingApproval:
		next := "wait for it, or stop it with " + usage.Abort(j.ID)
		if j.Phase.PastCommit() {
			next = "it is past its commit point, so " + j.AfterCommit()
		}
		return fmt.Sprintf("%s is held by rollout %s (%s %s), which %s is running: %s", e.Resource, j.ID, j.Kind, j.Target, e.Operator, next)
	}
	return fmt.Sprintf("%s is held by the unfinished rollout %s (%s %s, by %s): %s",
		e.Resource, j.ID, j.Kind, j.Target, j.Operator, j.NextMoves())
}

// WithDetails adds to a step's failure the lines that do not belong in its summary.
func WithDetails(err error, details []string) error {
	earlier, _ := errors.AsType[detailedError](err)
	return detailedError{err, slices.Concat(earlier.details, details)}
}

type detailedError struct {
	error
	details []string
}

func (e detailedError) Unwrap() error { return e.error }

// noteFailure keeps a failure's sort, and its details if it has any.
func (r *Run) noteFailure(failure error) {
	j := r.journal
	j.Trouble = troubleOf(failure)
	if detailed, ok := errors.AsType[detailedError](failure); ok {
		j.Details = nil
		for _, line := range detailed.details[:min(len(detailed.details), maxDetails)] {
			j.Details = append(j.Details, text.Head(line, maxDetail))
		}
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
