package journal

// Status is whether a rollout runs, or how it has ended.
type Status string

// The statuses. A rollout that was killed stays Running in the table; History
// shows it as Interrupted once nobody renews its leases.
const (
	Running     Status = "running"
	Paused      Status = "paused"
	Interrupted Status = "interrupted"
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"    // and undone
	Aborted     Status = "aborted"   // undone on request
	Abandoned   Status = "abandoned" // ended as it stood, with nothing undone
	// Planned and Unneeded describe results that are never stored.
	Planned  Status = "planned"
	Unneeded Status = "unneeded"
)

// Finished reports whether the rollout has let go of its resources.
func (s Status) Finished() bool { return s != Running && s != Paused && s != Interrupted }

// Phase is which way a rollout is going, whether or not anyone runs it.
type Phase string

// The phases. A finished rollout keeps its last.
const (
	Forward          Phase = "forward"           // it runs its steps, and can be undone
	AwaitingApproval Phase = "awaiting_approval" // only a person's approval takes it on
	Failing          Phase = "failing"           // it is being undone after a failure
	Aborting         Phase = "aborting"          // it is being undone on request
	Committed        Phase = "committed"         // it can only go forward
	UndoingStage     Phase = "undoing_stage"     // a stage behind the commit point is being undone, and it will then pause
)

// Undoes reports whether steps are being undone.
func (p Phase) Undoes() bool { return p == Failing || p == Aborting || p == UndoingStage }

// PastCommit reports whether an abort comes too late.
func (p Phase) PastCommit() bool { return p == Committed || p == UndoingStage }

// UndoneAs is the status in which a whole undo ends, or "" in any other phase.
func (p Phase) UndoneAs() Status {
	switch p {
	case Failing:
		return Failed
	case Aborting:
		return Aborted
	default:
		return ""
	}
}

// Trouble sorts the reasons for which a rollout stops or is undone. Any other is "".
type Trouble string

// The troubles.
const (
	Alarmed    Trouble = "alarm"      // an alarm rang
	Unhealthy  Trouble = "unhealthy"  // what it shipped failed by itself
	Late       Trouble = "deadline"   // a wait ran out of time
	Meddled    Trouble = "changed"    // something else changed what it works on
	Unanswered Trouble = "unanswered" // a call that must not be repeated had no reply
	Forgotten  Trouble = "forgotten"  // AWS no longer knows how something ended that must not be repeated
)

// StepState is how far a step has got.
type StepState string

// The states. A Begun step may or may not have had its effect.
const (
	Pending StepState = "pending"
	Begun   StepState = "begun"
	Done    StepState = "done"
	Undone  StepState = "undone"
)

// HadEffect reports whether there may be something to undo.
func (s StepState) HadEffect() bool { return s == Begun || s == Done }
