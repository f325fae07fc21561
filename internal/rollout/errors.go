package rollout

import (
	"fmt"
	"time"

	"rollcall/internal/usage"
)

// stopError is an error that chooses how the rollout stops.
type stopError struct {
	status Status
	error
}

func (e stopError) Unwrap() error { return e.error }

// Pause stops the rollout as it stands, for a person to resume or abort.
func Pause(format string, args ...any) error { return stopError{Paused, fmt.Errorf(format, args...)} }

// Abandon ends the rollout with nothing undone, as when someone else has taken
// its target somewhere else.
func Abandon(format string, args ...any) error {
	return stopError{Abandoned, fmt.Errorf(format, args...)}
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
	if j.Committed || j.Undoing != "" {
		return "finish it with " + usage.Resume(j.ID)
	}
	return "carry on with " + usage.Resume(j.ID) + ", or undo it with " + usage.Abort(j.ID)
}

// Error means that a rollout began and did not succeed. Its journal says how it stands.
type Error struct {
	Journal *Journal
	words   string
	// cause is nil if the failure came in an earlier run, of which only words are stored.
	cause error
}

func (e *Error) Error() string { return e.words }
func (e *Error) Unwrap() error { return e.cause }

func (j *Journal) errorf(cause error, format string, args ...any) error {
	return &Error{Journal: j, words: "rollout " + j.ID + " " + fmt.Sprintf(format, args...), cause: cause}
}
