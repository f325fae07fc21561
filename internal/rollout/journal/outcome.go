package journal

import (
	"cmp"
	"fmt"
	"strings"

	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// NextMoves gives the commands that finish an unfinished rollout.
func (j *Journal) NextMoves() string {
	if j.Phase == AwaitingApproval {
		return j.approvalMoves()
	}
	if j.AsksForAbort() {
		return "find that out, and end this rollout with " + usage.Abort(j.ID) + ". Then start another, without that step if it has passed"
	}
	moves := "carry on with " + usage.Resume(j.ID+j.commandsNeeded()) + ", or undo it with " + usage.Abort(j.ID)
	if j.Phase != Forward {
		moves = "finish it with " + usage.Resume(j.ID)
	}
	if j.Status == Paused {
		moves += "; if that cannot work, " + usage.Leave(j.ID) + " closes it as it stands"
	}
	return moves
}

// AsksForAbort reports whether no resume can take it further.
func (j *Journal) AsksForAbort() bool {
	return j.Trouble == Forgotten && j.Phase == Forward && j.Status == Paused
}

// commandsNeeded gives the flags that a resume must have.
func (j *Journal) commandsNeeded() (flags string) {
	for _, s := range j.Steps {
		if s.Needs != "" {
			flags += " " + s.Needs.String() + " COMMAND"
		}
	}
	if j.NeedsCheck() {
		flags += " " + usage.Check.String() + " COMMAND"
	}
	return flags
}

// AfterCommit is the advice for someone who wanted to undo a rollout that is past its commit point.
func (j *Journal) AfterCommit() string {
	next := j.NextMoves()
	if j.Status == Running {
		next = "let it end, or close it as it stands with " + usage.Leave(j.ID)
	}
	if j.Change != nil && j.Change.Direction != record.Rollback && j.Change.To.Code != nil {
		next = "a rollback takes it back, and does not wait for it. Otherwise " + next
	}
	return next
}

// approvalMoves says to approve only where the alarms are known to be quiet.
func (j *Journal) approvalMoves() string {
	undo := "undo it with " + usage.Abort(j.ID)
	switch {
	case j.Alarms.Trouble != "":
		return j.Alarms.Trouble + ", so " + undo
	case len(j.Safeguards.Alarms) > 0 && !j.Alarms.Taken:
		return "see what its alarms say with " + usage.Show(j.ID) + ", or " + undo
	}
	return "approve it with " + usage.ApproveRollout(j.ID) + ", or " + undo
}

// Error means that a rollout began and did not succeed. Its journal says how it stands.
type Error struct {
	Journal *Journal
	// Summary says what happened, and Next what to do.
	Summary, Next string
	// Log may hold secrets. So it is not among the words of Error, and is only ever shown.
	Log Excerpt
	// cause is nil if the failure came in an earlier run, of which only words are stored.
	cause error
}

// Excerpt is the end of a log. With no Lines, the Title says why there are none.
type Excerpt struct {
	Title string
	Lines []string
}

func (e *Error) Error() string {
	sentences := []string{e.Summary}
	if e.Journal.Lasting != "" {
		sentences = append(sentences, "Note: "+e.Journal.Lasting)
	}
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
	case Failed:
		how, next = "was undone", "fix the cause, and run it again"
	case Aborted:
		how, next = "was undone", "ask "+cmp.Or(j.StoppedBy, "whoever stopped it")+" before you run it again"
	case Abandoned:
		how, next = "ended with nothing undone", "if it is still wanted, run it again"
	default:
	}
	if j.Status.Finished() && j.Blame != "" && j.Change.Rejectable() {
		next = fmt.Sprintf("ship a fix. This version is now rejected; to try it again, pass %s %s", usage.Retry, j.ID)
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
