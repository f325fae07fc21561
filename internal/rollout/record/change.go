package record

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/text"
)

// Direction is how a rollout's version stands to those before it.
type Direction string

// The directions.
const (
	Forward Direction = "forward"
	// Back asks for an earlier release, and holds nothing against the later ones.
	Back Direction = "back"
	// Rollback is a person's, and rejects what it takes back.
	Rollback Direction = "rollback"
)

// Change is what a rollout was decided to do. Its journal keeps it.
type Change struct {
	// Alias tells apart the targets that share a function.
	Alias     string    `json:"alias,omitempty"`
	From      Version   `json:"from,omitzero"`
	To        Version   `json:"to,omitzero"`
	Direction Direction `json:"direction"`
	// Lifts names the rollouts whose rejections a person has overruled.
	Lifts []string `json:"lifts,omitempty"`
	// Passed has what each release changed that a rollback to a named one goes past. They may have left the record.
	Passed []Release `json:"passed,omitempty"`
	// Trigger stands for the change of Terraform's triggers that it answers.
	Trigger string `json:"trigger,omitempty"`
}

// Rejectable reports whether the rollout changes anything that its failure could count against.
func (c *Change) Rejectable() bool { return c != nil && !c.To.changedSince(c.From).isZero() }

// Result is what a rollout has done.
type Result struct {
	Change
	Rollout, Operator string
	Ended             time.Time
	Declared          bool
	// Served says that To came to serve. Evidence, if there is any, is why To is bad, and Faulty names the containers that it points to.
	Served   bool
	Evidence string
	Faulty   []string
	// Undone says that it left the target as it had found it.
	Undone bool
	// Undecided says that the build which ran it kept no record. What that shipped again counted as good.
	Undecided bool

	// OnlyHosts says that it moved what served to new hosts, and FreshHosts that it shipped something onto new hosts.
	OnlyHosts  bool
	FreshHosts bool
	PreDeploy  PreDeploy
	Pointers   Values
	Copies     []string
	Encryption s3artifact.Encryption
	Label      string
}

// PreDeploy is how far a rollout's pre-deploy task got.
type PreDeploy struct{ Planned, MayHaveRun, Passed bool }

// maxEvidence keeps a rejection small, since it stays for good.
const maxEvidence = 200

// Add takes a finished rollout into account.
func (r *Record) Add(result Result) {
	result.From.Origin, result.To.Origin = r.OriginOf(result.From.Origin), r.OriginOf(result.To.Origin)
	r.Releases = r.releasesWith(result.From)
	for _, arn := range result.Copies {
		r.Copies = r.Copies.With(arn)
	}
	if result.Served {
		r.addRelease(result)
	}
	if result.Evidence != "" { // a rollback may have stopped it between two batches
		r.addFailure(result)
	}
	r.Releases = r.Releases[max(len(r.Releases)-Depth-1, 0):]
	r.notePreDeploy(result)
	r.note(result)
}

func (r *Record) notePreDeploy(result Result) {
	task := result.PreDeploy
	if task.MayHaveRun && len(r.Releases) > 0 {
		r.Releases[len(r.Releases)-1].PreDeployed = result.Rollout
	}
	// A new service gets a rollout that changes nothing, only for its task.
	onlyForTask := result.Declared && r.Last.Rollout == "" && result.To.Is(result.From)
	switch {
	case task.Planned && !task.Passed && (onlyForTask || !result.To.SameCode(result.From)):
		r.Unprepared = Release{Version: Version{Code: result.To.Code}, Rollout: result.Rollout}
	case task.Passed, result.Served && !result.OnlyHosts:
		r.Unprepared = Release{}
	}
}

// AddOfAlias notes, in a function's own record, a rollout whose versions are in the record of an alias.
// $LATEST and the pointer belong to the function, so a zip that was taken out of them is rejected for it too, until an alias serves it.
func (r *Record) AddOfAlias(result Result) {
	if !slices.Contains(r.Aliases, result.Alias) {
		r.Aliases = append(r.Aliases, result.Alias)
	}
	r.note(result)

	result.From, result.To = Version{Code: result.From.Code}, Version{Code: result.To.Code}
	switch {
	case result.Served:
		r.lift(result.To, func(Rejection) bool { return true })
		if result.Direction == Rollback {
			r.rejectLeft(result, result.From)
		}
	case result.Evidence != "":
		r.addFailure(result)
	}
}

func (r *Record) note(result Result) {
	r.Through = result.Rollout
	if len(result.Pointers) > 0 {
		pointers := Values{}
		maps.Copy(pointers, r.Pointers)
		maps.Copy(pointers, result.Pointers)
		r.Pointers = pointers
	}
	r.Undone = Undo{}
	if result.Undone && result.Direction == Forward {
		r.Undone = Undo{result.Rollout, result.Ended}
	}
	if result.Served {
		r.Last = Served{
			Rollout: result.Rollout, Operator: result.Operator, Ended: result.Ended, Direction: result.Direction,
			OnlyHosts: result.OnlyHosts,
			Left:      Version{Revision: result.From.Revision, Origin: result.From.Origin},
			Alias:     result.Alias, Encryption: cmp.Or(result.Encryption, r.Last.Encryption),
			Declared: r.Last.Declared || result.Declared, Trigger: cmp.Or(result.Trigger, r.Last.Trigger),
		}
	}
}

// maxUnread is as many as a message names.
const maxUnread = 3

// Skip notes a rollout that cannot be read. No rollback may go past it, since it may have been one itself.
func (r *Record) Skip(rollout string) {
	r.Through, r.Releases = rollout, nil
	r.Unread = append(r.Unread[max(len(r.Unread)-maxUnread+1, 0):], rollout)
}

func (r *Record) addFailure(result Result) {
	change := result.To.changedSince(result.From)
	named := slices.DeleteFunc(slices.Clone(change.Code), func(a Artifact) bool { return !slices.Contains(result.Faulty, a.Name) })
	if len(named) > 0 {
		change.Code = named
	}
	if change.isZero() {
		return
	}
	// The new rejection takes the place of a retried one, unless that was of something else.
	r.Rejections = slices.DeleteFunc(r.Rejections, func(old Rejection) bool {
		return slices.Contains(result.Lifts, old.Rollout) && reflect.DeepEqual(old.Change, change)
	})
	r.Rejections = append(r.Rejections, Rejection{result.Rollout, Failed, text.Head(result.Evidence, maxEvidence), change})
}

func (r *Record) addRelease(result Result) {
	retried := r.lift(result.To, func(old Rejection) bool { return result.Undecided || slices.Contains(result.Lifts, old.Rollout) })

	at := earlier(r.Releases, result.To)
	switch code := earlierCode(r.Releases, result.To); {
	case result.Direction == Rollback && (at >= 0 || !retried): // a retried label that has left the record lies ahead
		at = r.takeBack(result, at)
	case result.Direction == Back && at < 0 && code >= 0:
		r.Releases = r.Releases[:code+1]
	}
	serving, _ := r.Serving()
	switch {
	case result.To.isZero():
	case at >= 0:
		r.Releases = r.Releases[:at+1]
		r.Releases[at].Version = result.To.filledFrom(r.Releases[at].Version)
	case len(r.Releases) > 0 && serving.Is(result.To):
		r.Releases[len(r.Releases)-1].Version = result.To.filledFrom(serving.Version)
	default:
		r.Releases = append(r.Releases, Release{Version: result.To, Rollout: result.Rollout, FreshHosts: result.FreshHosts})
	}
}

// lift ends the overruled rejections of a version that has come to serve, and reports whether there were any.
// Code that the version does not have is still untried, and stays rejected.
func (r *Record) lift(served Version, overruled func(Rejection) bool) (lifted bool) {
	var standing []Rejection
	for _, old := range r.Rejections {
		if overruled(old) && served.has(old.Change) {
			lifted = true
			if _, old.Change.Code = served.split(old.Change.Code); old.Change.Code == nil {
				continue
			}
		}
		standing = append(standing, old)
	}
	r.Rejections = standing
	return lifted
}
