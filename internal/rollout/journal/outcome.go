package journal

import (
	"cmp"
	"fmt"
	"strings"

	"rollcall/internal/usage"
)

// NextMoves gives the commands that finish an unfinished rollout.
func (j *Journal) NextMoves() string {
	resume := usage.Resume(j.ID)
	if j.NeedsCheck() {
		resume = usage.Resume(j.ID + " " + usage.Check.String() + " COMMAND")
	}
	moves := "carry on with " + resume + ", or undo it with " + usage.Abort(j.ID)
	if j.Phase == AwaitingApproval {
		return "approve it with " + resume + ", or undo it with " + usage.Abort(j.ID)
	}
	if j.Phase != Forward {
		moves = "finish it with " + usage.Resume(j.ID)
	}
	if j.Status == Paused {
		moves += "; if that cannot work, " + usage.Leave(j.ID) + " closes it as it stands"
	}
	return moves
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

// Failure words how a rollout stands, and what to do next.
func (j *Journal) Failure(cause error, why string) *Error {
	how, next := "is "+string(j.Status), j.NextMoves()
	switch j.Status {
	case Failed, Aborted:
		how, next = "was undone", "fix the cause, and run it again"
		if j.Blame != "" && j.Change.Rejectable() {
			next = fmt.Sprintf("ship a fix. This version is now rejected; to try it again, pass %s %s", usage.Retry, j.ID)
		}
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
	return j.Failure(nil, cmp.Or(j.Reason, "nobody is running it"))
}
