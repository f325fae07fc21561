package record

import (
	"reflect"
	"slices"
)

// earlier finds a version among the releases before the last, or returns -1.
func earlier(releases []Release, wanted Version) int {
	if len(releases) == 0 {
		return -1
	}
	serves := releases[len(releases)-1].Version
	movesHosts := !wanted.sameHosts(serves)
	if !movesHosts {
		wanted.Hosts = nil
	}
	if wanted.Is(serves) {
		return -1
	}
	for i, release := range slices.Backward(releases[:len(releases)-1]) {
		// Hosts that the record never knew are not hosts that have served.
		if release.Is(wanted) && release.ran(wanted, serves) && (!movesHosts || release.Hosts != nil) {
			return i
		}
	}
	return -1
}

// earlierCode finds the release whose code a version returns to while it leaves all else as it is, or returns -1.
func earlierCode(releases []Release, wanted Version) int {
	if len(releases) == 0 {
		return -1
	}
	serves := releases[len(releases)-1].Version
	if wanted.SameCode(serves) || !wanted.sameSettings(serves) || !wanted.sameHosts(serves) {
		return -1
	}
	for i, release := range slices.Backward(releases[:len(releases)-1]) {
		if release.SameCode(wanted) && release.ran(wanted, serves) {
			return i
		}
	}
	return -1
}

// ran reports whether the release is known to have had all the code that a version would bring. A tag alone is no proof.
func (r Release) ran(wanted, serves Version) bool {
	_, brought := serves.split(wanted.Code)
	_, others := r.withKnownCode().split(brought)
	return others == nil
}

// PreDeployedSince returns the rollouts that have run a pre-deploy task since an earlier version was released.
func (r *Record) PreDeployedSince(v Version) (rollouts []string) {
	at := earlier(r.Releases, v)
	if at < 0 {
		at = earlierCode(r.Releases, v)
	}
	for _, release := range r.Releases[at+1:] {
		if release.PreDeployed != "" && !release.Is(v) {
			rollouts = append(rollouts, release.PreDeployed)
		}
	}
	return rollouts
}

// Scope is how much a rollback takes back.
type Scope int

// The scopes.
const (
	CodeAndSettings Scope = iota
	// OwnChanges leaves the settings as they are if someone else has changed them, unless they are rejected.
	OwnChanges
	CodeAlone
)

// WayBack is where a rollback goes.
type WayBack struct {
	To Release
	// Undone is the release that came after it.
	Undone Release
	// CodeOnly says that the settings stay as they are.
	CodeOnly bool
}

// Previous returns the newest earlier release that is not rejected. A move of hosts alone is no step to take back.
func (r *Record) Previous(serves Version, scope Scope) (back WayBack, found bool) {
	releases := r.releasesWith(serves)
	back.CodeOnly = scope == CodeAlone
	for i := len(releases) - 1; i > 0; i-- {
		back.To, back.Undone = releases[i-1], releases[i]
		theirs := back.Undone.Rollout == "" && !back.Undone.sameSettings(back.To.Version)
		if scope == OwnChanges && theirs && r.Against(Version{Settings: back.Undone.Settings}) == nil {
			back.CodeOnly = true
		}
		result := back.To.Version
		result.Hosts = nil
		if back.CodeOnly {
			result.Settings, result.Revision, result.Origin = serves.Settings, serves.Revision, serves.Origin
		}
		if !result.Is(serves) && len(r.Against(result)) == 0 {
			return back, true
		}
	}
	return WayBack{}, false
}

// TakenBackByHand reports whether someone has put an earlier release back, past rollcall. A rollback then stays on that
// one, and rejects those after it. The last of them is what it goes from.
func (r *Record) TakenBackByHand(serves Version) (back WayBack, from Version, found bool) {
	at := len(r.releasesWith(serves)) - 1
	if serves.isZero() || at >= len(r.Releases)-1 || r.Against(serves) != nil {
		return WayBack{}, Version{}, false
	}
	return WayBack{To: r.Releases[at], Undone: r.Releases[at+1]}, r.Releases[len(r.Releases)-1].Version, true
}

// Move is a release that changed the hosts alone.
type Move struct {
	Rollout string
	// From is what the hosts were, if they differed, and After the rollout that released the code and the settings, if one did.
	From  Values
	After string
}

// LastMovedHosts reports whether the last change of what serves was of the hosts alone.
func (r *Record) LastMovedHosts(serves Version) (_ Move, found bool) {
	releases := r.releasesWith(serves)
	last := len(releases) - 1
	first := last
	for serves.Hosts = nil; first > 0 && releases[first-1].Is(serves); {
		first--
	}
	switch {
	case first < last:
		return Move{Rollout: releases[last].Rollout, From: releases[last-1].Hosts, After: releases[first].Rollout}, true
	case r.Last.OnlyHosts && r.LastIs(serves):
		return Move{Rollout: r.Last.Rollout, After: releases[last].Rollout}, true
	}
	return Move{}, false
}

// maxPassed keeps a rollback's journal small. The oldest are kept, since those in the record are rejected in any case.
const maxPassed = 200

// Passed returns what some rollouts have released, each as its change, for a rollback that goes past them all.
func Passed(results []Result) (changes []Release) {
	for _, result := range results {
		if result.Served && result.Direction == Forward && len(changes) < maxPassed {
			changes = append(changes, Release{Version: result.To.changedSince(result.From), Rollout: result.Rollout})
		}
	}
	return changes
}

// takeBack rejects what each release after the one at an index changed. It returns where the rollback has arrived, or -1.
func (r *Record) takeBack(result Result, at int) int {
	for _, passed := range result.Passed {
		r.rejectLeft(result, passed.Version)
	}
	if at < 0 && !result.To.SameCode(result.From) { // only the code went back
		for i, release := range r.Releases {
			if release.SameCode(result.To) {
				at = i
			}
		}
	}
	kept := at + 1
	if at < 0 {
		kept = r.releasesBefore(result)
	}
	for i := max(kept, 1); i < len(r.Releases); i++ {
		r.rejectLeft(result, r.Releases[i].changedSince(r.Releases[i-1].Version))
	}
	if at < 0 {
		r.rejectLeft(result, result.From.changedSince(result.To))
		r.Releases = r.Releases[:kept]
	}
	return at
}

// releasesBefore counts those that are older than where a rollback has gone, when that is not in the record.
func (r *Record) releasesBefore(result Result) int {
	if result.Undecided { // its journal does not say
		return 0
	}
	later := func(release Release) bool { return result.Passed != nil && release.Rollout >= result.Passed[0].Rollout }
	if i := slices.IndexFunc(r.Releases, later); i >= 0 {
		return i
	}
	return len(r.Releases)
}

// rejectLeft rejects a change as far as a rollback has really taken it back. Hosts stay as they are.
func (r *Record) rejectLeft(result Result, change Version) {
	change.Hosts = nil
	_, change.Code = result.To.split(change.Code)
	rejected := slices.ContainsFunc(r.Rejections, func(old Rejection) bool { return reflect.DeepEqual(old.Change, change) })
	if !change.isZero() && !result.To.has(change) && !rejected {
		r.Rejections = append(r.Rejections, Rejection{Rollout: result.Rollout, Why: RolledBack, Change: change})
	}
}
