package doctor

import (
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// fewHosts is how many instances a problem names.
const fewHosts = 5

// daemon is what a running daemon says of its host, in the first of its fleets.
type daemon struct {
	roster.Presence
	fleet roster.Fleet
}

func runningDaemons(snapshots []roster.Snapshot, now time.Time) map[string]daemon {
	daemons := map[string]daemon{}
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			if n.Presence != nil && !n.Silent(now) && !n.HasEarlier(s.Fleet) {
				daemons[n.ID] = daemon{*n.Presence, s.Fleet}
			}
		}
	}
	return daemons
}

// list returns the host's deployment groups, in order.
func (d daemon) list() []roster.Fleet {
	if len(d.Order) == 0 && d.fleet.HasRollCall() {
		return []roster.Fleet{d.fleet}
	}
	return d.Order
}

func (d daemon) lists(fleet roster.Fleet) bool { return slices.Contains(d.list(), fleet) }

func (d daemon) unconfigured() bool { return d.fleet.Unconfigured(&d.Presence) }

// old reports whether it is of a release that knows neither the launch hook nor turn tags.
func (d daemon) old() bool { return d.Joined.IsZero() }

// membersWhose returns the group's live members on which a daemon runs that meets a condition.
func (f facts) membersWhose(g groupFacts, meets func(daemon) bool) (ids []string) {
	for _, m := range g.Live() {
		if d, runs := f.daemons[m.ID]; runs && meets(d) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func memberIDs(members []asg.Member) (ids []string) {
	for _, m := range members {
		ids = append(ids, m.ID)
	}
	return ids
}
