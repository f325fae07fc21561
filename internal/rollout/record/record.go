// Package record is a target's release record: what serves, the releases before it, and what is
// rejected. Decide goes by it to say what may ship, for the command line and for Terraform alike.
//
// A record is the sum of its target's finished rollouts, so it can always be built again from their journals.
package record

import (
	"slices"
	"time"

	"rollcall/internal/cloud/s3artifact"
)

// Depth is how many releases before the present one a record keeps.
const Depth = 10

// Record is one target's.
type Record struct {
	// Through is the newest rollout that it takes into account.
	Through string `json:"through,omitempty"`
	// Releases has the oldest first, and what serves last.
	Releases   []Release   `json:"releases,omitempty"`
	Rejections []Rejection `json:"rejections,omitempty"`
	// Last is the newest rollout that came to serve.
	Last Served `json:"last,omitzero"`
	// Undone is set if the newest rollout was a release, and was undone.
	Undone Undo `json:"undone,omitzero"`
	// Unprepared is code whose pre-deploy task has not passed, if nothing has been released since. It may serve even so.
	Unprepared Release `json:"unprepared,omitzero"`
	// Pointers are the SSM parameters that its rollouts keep, by the name of the artifact. For hosts, it is the version last asked for.
	Pointers Values `json:"pointers,omitempty"`
	// Copies are the task definitions that rollcall has registered.
	Copies Copies `json:"copies,omitempty"`
	// Aliases are those of a function that have a record of their own.
	Aliases []string `json:"aliases,omitempty"`
	// Unread are the rollouts whose journals were damaged when the record was built.
	Unread []string `json:"unread,omitempty"`
}

// Release is a version that has served.
type Release struct {
	Version
	// Rollout is "" if rollcall only found it serving.
	Rollout string `json:"rollout,omitempty"`
	// FreshHosts says that it came onto new hosts, and so goes back onto new hosts.
	FreshHosts bool `json:"fresh_hosts,omitempty"`
	// PreDeployed is the last rollout that ran a pre-deploy task, for it or while it served, or "".
	PreDeployed string `json:"pre_deployed,omitempty"`
}

// Served is what later rollouts need to know of one that came to serve.
type Served struct {
	Rollout   string    `json:"rollout"`
	Operator  string    `json:"operator,omitempty"`
	Ended     time.Time `json:"ended,omitzero"`
	Direction Direction `json:"direction,omitempty"`
	// OnlyHosts says that it moved what served to new hosts.
	OnlyHosts bool `json:"only_hosts,omitempty"`
	// Left is the revision that served before it.
	Left Version `json:"left,omitzero"`
	// Declared says that Terraform has applied to the target, and Trigger is the last that it was given.
	Declared bool   `json:"declared,omitempty"`
	Trigger  string `json:"trigger,omitempty"`
	// Alias and Encryption are the options of a function's release that a rollback takes over.
	Alias      string                `json:"alias,omitempty"`
	Encryption s3artifact.Encryption `json:"encryption,omitzero"`
}

// Undo is the end of a release that failed or was stopped.
type Undo struct {
	Rollout string    `json:"rollout"`
	Ended   time.Time `json:"ended"`
}

// Rejection keeps a change from being shipped again.
type Rejection struct {
	// Rollout made it. A person lifts it by naming that.
	Rollout string `json:"rollout"`
	Why     Why    `json:"why"`
	// Evidence is what failed, in the words of the journal.
	Evidence string `json:"evidence,omitempty"`
	// Change is the code that the release brought, or else the settings and hosts that it changed.
	Change Version `json:"change"`
}

// Why is the ground of a rejection.
type Why string

// The grounds.
const (
	Failed     Why = "failed"
	RolledBack Why = "rolled_back"
	// Forgotten is never stored. The caller knows a rollout that the table lacks, so any version may have been rejected.
	Forgotten Why = "forgotten"
)

// Serving returns the last release, if there is one.
func (r *Record) Serving() (Release, bool) {
	if len(r.Releases) == 0 {
		return Release{}, false
	}
	return r.Releases[len(r.Releases)-1], true
}

// OriginOf returns the user's revision behind one that may be a copy.
func (r *Record) OriginOf(revision string) string {
	i := slices.IndexFunc(r.Releases, func(release Release) bool { return release.Revision == revision && release.Origin != "" })
	if i < 0 {
		return revision
	}
	return r.Releases[i].Origin
}

// Against returns the rejections that a version falls under, each with only the code that it has.
func (r *Record) Against(v Version) (all []Rejection) {
	for _, rejection := range r.Rejections {
		if v.has(rejection.Change) {
			rejection.Change.Code, _ = v.split(rejection.Change.Code)
			all = append(all, rejection)
		}
	}
	return all
}

// LastIs reports whether a version is the last release, on any hosts. If it serves and is not, someone has deployed past rollcall.
func (r *Record) LastIs(v Version) bool {
	last, found := r.Serving()
	v.Hosts = nil
	return found && last.Is(v)
}

// releasesWith returns the releases once what is found to serve is the last of them. Someone may have deployed it past rollcall.
func (r *Record) releasesWith(serves Version) []Release {
	releases := slices.Clone(r.Releases)
	if serves.isZero() {
		return releases
	}
	for i, release := range slices.Backward(releases) {
		if release.Is(serves) {
			releases[i].Version = serves.filledFrom(release.Version)
			return releases[:i+1]
		}
	}
	return append(releases, Release{Version: serves})
}
