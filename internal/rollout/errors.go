package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// stopError is an error that chooses how the rollout stops.
type stopError struct {
	status Status
	// subject is set for a pause that comes only once.
	subject string
	error
}

func (e stopError) Unwrap() error { return e.error }

// Pause stops the rollout as it stands, for a person to resume or abort.
func Pause(format string, args ...any) error {
	return stopError{status: Paused, error: fmt.Errorf(format, args...)}
}

const toldPrefix = "told/"

// PauseOnce is Pause for someone else's change that the step would override. Once the rollout
// has paused for it, a resume is taken for consent, and until the step ends this returns nil.
func (r *Run) PauseOnce(subject, format string, args ...any) error {
	if _, told := r.journal.mark(toldPrefix + subject); told {
		return nil
	}
	return stopError{Paused, subject, fmt.Errorf(format, args...)}
}

// Abandon ends the rollout with nothing undone, as when someone else has taken
// its target somewhere else.
func Abandon(format string, args ...any) error {
	return stopError{status: Abandoned, error: fmt.Errorf(format, args...)}
}

// Blame marks a step's failure as evidence that what the rollout ships is itself bad.
func Blame(err error) error { return blameError{err} }

type blameError struct{ error }

func (e blameError) Unwrap() error { return e.error }

// KeepRollback is for the Undo of a rollback's commit step, when callers are already on the good
// version. Its error ends the undo and commits the rollout. It is nil only for the abort of a
// rollback that the first release planned, which could be aborted up to its last step.
func (r *Run) KeepRollback() error {
	if r.journal.Undoing == Aborted && r.journal.FromFirstRelease() {
		return nil
	}
	return ErrCommitted
}

// ErrCommitted refuses to abort a rollout that is past its commit point.
var ErrCommitted = errors.New("it is past its commit point, and cannot be undone")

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
	Resource Resource
	// Operator is who runs it now, or "" if it is unfinished and nobody does.
	Operator string
	// Rollout is nil if the other has not been journalled yet.
	Rollout *Journal
}

func (e *HeldError) Error() string {
	j := e.Rollout
	switch {
	case j == nil:
		return fmt.Sprintf("%s is held by a rollout that %s is starting", e.Resource, e.Operator)
	case e.Operator != "":
		return fmt.Sprintf("%s is held by rollout %s (%s %s), which %s is running", e.Resource, j.ID, j.Kind, j.Target, e.Operator)
	}
	return fmt.Sprintf("%s is held by the unfinished rollout %s (%s %s, by %s): %s",
		e.Resource, j.ID, j.Kind, j.Target, j.Operator, j.NextMoves())
}

// NextMoves gives the commands that finish an unfinished rollout.
func (j *Journal) NextMoves() string {
	resume := usage.Resume(j.ID)
	if j.needsCheck() {
		resume = usage.Resume(j.ID + " " + usage.Check.String() + " COMMAND")
	}
	moves := "carry on with " + resume + ", or undo it with " + usage.Abort(j.ID)
	if j.AwaitsApproval {
		return "approve it with " + resume + ", or undo it with " + usage.Abort(j.ID)
	}
	if j.Committed || j.Undoing != "" {
		moves = "finish it with " + usage.Resume(j.ID)
	}
	if j.Status == Paused {
		moves += "; if that cannot work, " + usage.Leave(j.ID) + " closes it as it stands"
	}
	return moves
}

// WithDetails adds to a step's failure the lines that do not belong in its summary.
func WithDetails(err error, details []string) error { return detailedError{err, details} }

type detailedError struct {
	error
	details []string
}

func (e detailedError) Unwrap() error { return e.error }

// noteDetails keeps a failure's details, if it has any.
func (j *Journal) noteDetails(failure error) {
	if detailed, ok := errors.AsType[detailedError](failure); ok {
		j.Details = nil
		for _, line := range detailed.details[:min(len(detailed.details), maxDetails)] {
			j.Details = append(j.Details, text.Head(line, maxDetail))
		}
	}
}

// Error means that a rollout began and did not succeed. Its journal says how it stands.
type Error struct {
	Journal *Journal
	// Summary says what happened, and Next what to do.
	Summary, Next string
	// cause is nil if the failure came in an earlier run, of which only words are stored.
	cause error
}

func (e *Error) Error() string {
	sentences := []string{e.Summary}
	if e.Journal.Serves != "" {
		sentences = append(sentences, "Serving now: "+e.Journal.Serves)
	}
	sentences = append(sentences, "Next: "+e.Next)
	if len(e.Journal.Details) > 0 {
		sentences = append(sentences, "Details: "+strings.Join(e.Journal.Details, "; "))
	}
	return strings.Join(sentences, ". ")
}

func (e *Error) Unwrap() error { return e.cause }

// failure words how a rollout stands, and what to do next.
func (j *Journal) failure(cause error, why string) *Error {
	how, next := "is "+string(j.Status), j.NextMoves()
	switch j.Status {
	case Failed, Aborted:
		how, next = "was undone", "fix the cause, and run it again"
	case Abandoned:
		how, next = "ended with nothing undone", "if it is still wanted, run it again"
	default:
	}
	return &Error{Journal: j, Summary: fmt.Sprintf("rollout %s %s: %s", j.ID, how, strings.TrimRight(why, ". ")), Next: next, cause: cause}
}

// outcome is the error that the stored journal amounts to.
func (j *Journal) outcome() error {
	if j.Status == Succeeded {
		return nil
	}
	return j.failure(nil, cmp.Or(j.Reason, "nobody is running it"))
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
