package rollout

import (
	"encoding/json"
	"slices"
	"time"

	"rollcall/internal/fleet/store"
)

// Status is where a rollout stands.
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

// StepState is how far a step has got.
type StepState string

// The states. A Begun step may or may not have had its effect.
const (
	Pending StepState = "pending"
	Begun   StepState = "begun"
	Done    StepState = "done"
	Undone  StepState = "undone"
)

func (s StepState) hadEffect() bool { return s == Begun || s == Done }

// edition numbers the rules by which a rollout is planned and judged. The first release wrote none.
const edition = 2

// Journal is one rollout's record, and afterwards its entry in history.
type Journal struct {
	ID string `json:"id,omitempty"`
	Intent
	Summary
	Operator string `json:"operator"`
	Job
	Status  Status    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Safeguards are what it must pass before it commits. Checked and Approved say which it has.
	Safeguards     Safeguards `json:"safeguards,omitzero"`
	Checked        bool       `json:"checked,omitempty"`
	AwaitsApproval bool       `json:"awaits_approval,omitempty"`
	Approved       bool       `json:"approved,omitempty"`
	// Committed says that it can only go forward.
	Committed bool `json:"committed"`
	// Undoing is the status that it will end in once its steps are undone, and
	// Cause is why.
	Undoing Status `json:"undoing,omitempty"`
	Cause   string `json:"cause,omitempty"`
	// Repeats names the step back to which a committed rollout is being undone, to pause there. Cause is why.
	Repeats string `json:"repeats,omitempty"`
	// Details say more about a failure than its reason does.
	Details []string `json:"details,omitempty"`
	// Blame is the evidence, if there is any, that what it shipped is itself bad.
	Blame string `json:"blame,omitempty"`
	// Serves is what callers got when it last stopped or ended.
	Serves string `json:"serves,omitempty"`
	// Leftovers are what it leaves to tidy, if it is closed as it stands.
	Leftovers []string     `json:"leftovers,omitempty"`
	Steps     []StepRecord `json:"steps"`
	Log       []Entry      `json:"log,omitempty"`

	// Attempt is set if a Declaration began it, and is the same for the same inputs and version.
	Attempt string `json:"attempt,omitempty"`
	Edition int    `json:"edition,omitempty"`
	// Answered says that it stopped with no write of unknown outcome still on its way.
	Answered bool `json:"answered,omitempty"`
	// Settled is when AWS's reads show all that a finished rollout wrote.
	Settled time.Time `json:"settled,omitzero"`
	// Marks holds the stored deadlines, the calls that may have been sent, and the pauses that a person has seen.
	Marks []Mark `json:"marks,omitempty"`
	// State belongs to the rollout's kind.
	State json.RawMessage `json:"state,omitempty"`
	// Writes makes each version of the record differ from all earlier ones.
	Writes int `json:"writes,omitempty"`
}

// Intent is what a rollout was asked to do, and to what.
type Intent struct {
	Kind string `json:"kind"`
	// Target names what it changes, for people and for history.
	Target string `json:"target"`
	// Arguments is the request in a canonical form. A command with the same kind,
	// target and arguments resumes an unfinished rollout.
	Arguments string     `json:"arguments,omitempty"`
	Resources []Resource `json:"resources"`
}

func (i Intent) same(other Intent) bool {
	return i.Kind == other.Kind && i.Target == other.Target && i.Arguments == other.Arguments
}

// Summary is a plan in words.
type Summary struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Notes are what the operator should know before it runs.
	Notes []string `json:"notes,omitempty"`
}

// Warning starts a note that tells of a risk.
const Warning = "warning: "

// StepRecord is a step's line in the journal.
type StepRecord struct {
	Name    string    `json:"name"`
	Says    string    `json:"says"`
	Commit  bool      `json:"commit,omitempty"`
	State   StepState `json:"state"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Baked is how much of the bake time it has been watched for.
	Baked time.Duration `json:"baked_ns,omitempty"`
}

// Entry is something that happened to a rollout.
type Entry struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Mark is a named time that outlasts a crash.
type Mark struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

func (j *Journal) mark(name string) (time.Time, bool) {
	if i := slices.IndexFunc(j.Marks, func(m Mark) bool { return m.Name == name }); i >= 0 {
		return j.Marks[i].At, true
	}
	return time.Time{}, false
}

func (j *Journal) setMark(name string, at time.Time) {
	j.unmark(func(m Mark) bool { return m.Name == name })
	j.Marks = append(j.Marks, Mark{name, at})
}

func (j *Journal) unmark(match func(Mark) bool) { j.Marks = slices.DeleteFunc(j.Marks, match) }

// FromFirstRelease reports whether the first release wrote it, which kept no Blame.
func (j *Journal) FromFirstRelease() bool { return j.Edition == 0 }

// needsCheck reports whether it cannot go on without the check's command.
func (j *Journal) needsCheck() bool { return j.Safeguards.Check && !j.Checked && j.Undoing == "" }

// Reached reports whether a step has at least begun, and has not been undone.
func (j *Journal) Reached(step string) bool {
	return slices.ContainsFunc(j.Steps, func(r StepRecord) bool { return r.Name == step && r.State.hadEffect() })
}

// ReadState decodes the kind's own state.
func ReadState[S any](j *Journal) (*S, error) {
	return store.Decode[S](journalKey(j.ID), string(j.State))
}

// Public returns the journal without the parts that are only for resuming it.
func (j Journal) Public() Journal {
	j.Marks, j.State, j.Writes, j.Edition, j.Answered, j.Settled, j.Attempt = nil, nil, 0, 0, false, time.Time{}, ""
	return j
}
