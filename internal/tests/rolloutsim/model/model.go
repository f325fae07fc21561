// Package model is the simulation's reference for what may ship. It imports nothing of the product, so that the two
// cannot share a mistake.
package model

import (
	"fmt"
	"slices"
)

// Version is what a target serves. Memory and Variable stand for its settings. A part that a target lacks is "".
type Version struct{ Code, Memory, Variable, Hosts string }

func (v Version) String() string {
	return fmt.Sprintf("{%.15s %s %s %s}", v.Code, v.Memory, v.Variable, v.Hosts)
}

// changedFrom has only the parts that a release of v is answerable for: its code if that is new, and otherwise the rest.
func (v Version) changedFrom(before Version) Version {
	if v.Code != before.Code {
		return Version{Code: v.Code}
	}
	ifNew := func(now, was string) string {
		if now == was {
			return ""
		}
		return now
	}
	return Version{
		Memory: ifNew(v.Memory, before.Memory), Variable: ifNew(v.Variable, before.Variable), Hosts: ifNew(v.Hosts, before.Hosts),
	}
}

func (v Version) hasAll(parts Version) bool {
	has := func(part, wanted string) bool { return wanted == "" || part == wanted }
	return has(v.Code, parts.Code) && has(v.Memory, parts.Memory) && has(v.Variable, parts.Variable) && has(v.Hosts, parts.Hosts)
}

type rejection struct {
	by    string
	parts Version
	// rolledBack is the release that a person took back, and zero after a failure.
	rolledBack Version
}

// kept is how many releases a record has before the present one.
const kept = 10

// Record is one target's. It is a value: its methods return a new one.
type Record struct {
	// releases has the present one last.
	releases   []Version
	rejections []rejection
}

// New starts from what served before any rollout.
func New(serving Version) Record { return Record{releases: []Version{serving}} }

// Equal reports whether both have the same releases and rejections.
func (r Record) Equal(other Record) bool {
	return slices.Equal(r.releases, other.releases) && slices.Equal(r.rejections, other.rejections)
}

// Present is what serves.
func (r Record) Present() Version { return r.releases[len(r.releases)-1] }

// Against names each rollout that has rejected a version.
func (r Record) Against(v Version) (rollouts []string) {
	for _, rejected := range r.rejections {
		if v.hasAll(rejected.parts) && !slices.Contains(rollouts, rejected.by) {
			rollouts = append(rollouts, rejected.by)
		}
	}
	return rollouts
}

// Refuses reports whether a rejection stands against a version, which the retry does not name.
func (r Record) Refuses(v Version, retry []string) bool {
	return slices.ContainsFunc(r.Against(v), func(id string) bool { return !slices.Contains(retry, id) })
}

// WasRolledBack reports whether a person has rolled back this very version, and that still stands.
func (r Record) WasRolledBack(v Version) bool {
	return slices.ContainsFunc(r.rejections, func(rejected rejection) bool { return rejected.rolledBack == v })
}

// GoesBack reports whether a version that was not rejected is an earlier release, or changes only the code, to that of one.
func (r Record) GoesBack(v Version) bool {
	codeAlone := r.Present()
	codeAlone.Code = v.Code
	hadCode := slices.ContainsFunc(r.releases, func(release Version) bool { return release.Code == v.Code })
	return v != r.Present() && (slices.Contains(r.releases, v) || (v == codeAlone && hadCode)) && r.Against(v) == nil
}

// Shipped follows a rollout that came to serve. It cannot have without a retry of all that stood against it.
func (r Record) Shipped(v Version) Record {
	releases := slices.Clone(r.releases)
	switch {
	case r.GoesBack(v) && slices.Contains(releases, v):
		for releases[len(releases)-1] != v {
			releases = releases[:len(releases)-1]
		}
	case r.GoesBack(v):
		for releases[len(releases)-1].Code != v.Code {
			releases = releases[:len(releases)-1]
		}
		releases = append(releases, v)
	case v != r.Present():
		releases = append(releases[max(len(releases)-kept, 0):], v)
	}
	lifted := func(rejected rejection) bool { return v.hasAll(rejected.parts) }
	return Record{releases, slices.DeleteFunc(slices.Clone(r.rejections), lifted)}
}

// Failed follows a rollout that failed with evidence. It takes over the rejections that it had retried.
func (r Record) Failed(id string, v Version) Record {
	r.rejections = slices.Clone(r.rejections)
	for i, retried := range r.rejections {
		if v.hasAll(retried.parts) {
			r.rejections[i] = rejection{by: id, parts: retried.parts}
		}
	}
	if parts := v.changedFrom(r.Present()); parts != (Version{}) {
		r.rejections = append(r.rejections, rejection{by: id, parts: parts})
	}
	return r
}

// RolledBack follows a rollback, which passes over rejected releases. It reports false if there is nowhere to go.
func (r Record) RolledBack(id string) (_ Record, possible bool) {
	for len(r.releases) > 1 {
		left := r.Present()
		r.releases = r.releases[:len(r.releases)-1]
		r.rejections = append(slices.Clip(r.rejections), rejection{id, left.changedFrom(r.Present()), left})
		if r.Against(r.Present()) == nil {
			return r, true
		}
	}
	return Record{}, false
}
