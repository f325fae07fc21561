// Package journal is the stored form of a rollout, and the ways to read it: list, search and follow.
// It runs nothing. The engine in package rollout writes it.
package journal

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Journal is one rollout's record, and afterwards its entry in history.
// The fields that JSON leaves out are only for resuming it, and Encode stores them.
type Journal struct {
	ID string `json:"id,omitempty"`
	Intent
	Summary
	Owner    Owner  `json:"owner"`
	Operator string `json:"operator"`
	Job
	Status Status `json:"status"`
	Phase  Phase  `json:"phase"`
	// Trouble is the sort of thing that last stopped it or had it undone, and Reason the words for that.
	Trouble Trouble   `json:"trouble,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Safeguards are what it must pass before it commits. CheckPassed and Approved say which it has.
	Safeguards  Safeguards `json:"safeguards,omitzero"`
	CheckPassed bool       `json:"checked,omitempty"`
	Approved    bool       `json:"approved,omitempty"`
	// StoppedBy is who had it undone or closed. RolledBack says that they did so by a rollback.
	StoppedBy  string `json:"stopped_by,omitempty"`
	RolledBack bool   `json:"rolled_back,omitempty"`
	// Cause is why its steps are being undone. Stage names the first step of a stage that is undone by itself.
	Cause string `json:"cause,omitempty"`
	Stage string `json:"repeats,omitempty"`
	// Details say more about a failure than its reason does.
	Details []string `json:"details,omitempty"`
	// Blame is the evidence, if there is any, that what it shipped is itself bad.
	Blame string `json:"blame,omitempty"`
	// Serves is what callers got when it last stopped or ended.
	Serves string `json:"serves,omitempty"`
	// Lasting says what it has done that no undo takes back, such as a migration.
	Lasting string `json:"lasting,omitempty"`
	// Leftovers are what it leaves to tidy, if it is closed as it stands.
	Leftovers []string     `json:"leftovers,omitempty"`
	Steps     []StepRecord `json:"steps"`
	Log       []Entry      `json:"log,omitempty"`

	Progress `json:"-"`
	// Orders are those that stood beside it when it was read, and Alarms is a reading that its reader has taken.
	Orders Orders  `json:"-"`
	Alarms Reading `json:"-"`
}

// Progress is the part of a journal that only the engine reads.
type Progress struct {
	// Change is what it was decided to do. It is nil if the build that last wrote the journal kept no release record.
	Change *record.Change `json:"change,omitempty"`
	// Heard are the orders that it has gone by.
	Heard Orders `json:"heard,omitzero"`
	// NoLogs says that no container's log is to be shown, whoever resumes it.
	NoLogs bool `json:"no_logs,omitempty"`
	// Answered says that it stopped with no write of unknown outcome still on its way.
	Answered bool `json:"answered,omitempty"`
	// Settled is when AWS's reads show all that a finished rollout wrote.
	Settled time.Time `json:"settled,omitzero"`
	// Marks holds the stored deadlines, the calls that may have been sent, and the pauses that a person has seen.
	Marks Marks `json:"marks,omitempty"`
	// State belongs to the rollout's kind.
	State json.RawMessage `json:"state,omitempty"`
	// Writes makes each version of the journal differ from all earlier ones.
	Writes int `json:"writes,omitempty"`
}

// Owner is the interface that began a rollout. An apply ends only the rollouts that Terraform owns.
type Owner string

// The owners.
const (
	CLI       Owner = "cli"
	Terraform Owner = "terraform"
)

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

// Same reports whether both come from the same command.
func (i Intent) Same(other Intent) bool {
	return i.Kind == other.Kind && i.Target == other.Target && i.Arguments == other.Arguments
}

// Summary is a plan in words.
type Summary struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Notes are what the operator should know before it runs, and Warnings are its risks.
	Notes    []string `json:"-"`
	Warnings []string `json:"-"`
}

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
	// Needs is the flag of a command that it has yet to run. That is never stored, so a resume must give it again.
	Needs usage.Flag `json:"needs,omitempty"`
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

// Marks has each name once.
type Marks []Mark

// Get reports whether the mark is set, and to when.
func (all Marks) Get(name string) (time.Time, bool) {
	if i := slices.IndexFunc(all, func(m Mark) bool { return m.Name == name }); i >= 0 {
		return all[i].At, true
	}
	return time.Time{}, false
}

// Set replaces any mark of that name.
func (all *Marks) Set(name string, at time.Time) {
	all.Delete(name)
	*all = append(*all, Mark{name, at})
}

// Delete removes the marks that have these names.
func (all *Marks) Delete(names ...string) {
	*all = slices.DeleteFunc(*all, func(m Mark) bool { return slices.Contains(names, m.Name) })
}

// DeletePrefix removes the marks whose names begin so.
func (all *Marks) DeletePrefix(prefix string) {
	*all = slices.DeleteFunc(*all, func(m Mark) bool { return strings.HasPrefix(m.Name, prefix) })
}

// NeedsCheck reports whether it cannot go on without the check's command.
func (j *Journal) NeedsCheck() bool { return j.Safeguards.Check && !j.CheckPassed && !j.Phase.Undoes() }

// Served reports whether what it shipped came to serve, whatever happened afterwards.
func (j *Journal) Served() bool {
	return j.Status == Succeeded || (j.Status == Abandoned && j.Phase.PastCommit())
}

// Reached reports whether a step has at least begun, and has not been undone.
func (j *Journal) Reached(step string) bool {
	return slices.ContainsFunc(j.Steps, func(r StepRecord) bool { return r.Name == step && r.State.HadEffect() })
}

// ReadState decodes the kind's own state.
func ReadState[S any](j *Journal) (*S, error) {
	return store.Decode[S](Key(j.ID), string(j.State))
}
