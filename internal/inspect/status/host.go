package status

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/gate"
)

// hosts judges an instance by all its records. One with several deployment groups has a record in each one's fleet.
type hosts struct {
	index   roster.Index
	ledgers map[roster.Fleet]roster.Ledger
	now     time.Time
	// misconfigured holds the hosts that lack code which their daemons do not know of, by instance id.
	misconfigured map[string]gate.Misconfigured
}

func hostsOf(snapshots []roster.Snapshot, now time.Time) hosts {
	h := hosts{index: roster.Link(snapshots), ledgers: map[roster.Fleet]roster.Ledger{}, now: now}
	for _, s := range snapshots {
		h.ledgers[s.Fleet] = s.Ledger
	}
	return h
}

// statusOf says where a node of the fleet stands. It is ready only if its host has all its applications, and its check has passed.
func (h hosts) statusOf(fleet roster.Fleet, n roster.Node) roster.NodeStatus {
	s := fleet.StatusOf(n, h.ledgers[fleet], h.now)
	if !slices.Contains(n.Order(), fleet) {
		return s
	}
	if lacking, lacks := h.firstLacking(n); lacks {
		if s.State == roster.Ready {
			s.State, s.Reason = roster.Waiting, "it has this application, and "+h.describe(lacking, n.ID)
		}
		s.WaitsFor = lacking.String()
		return s
	}
	// Only the last group's record tells whether a check that waits has yet to run.
	last := n.Order()[len(n.Order())-1]
	if final := h.statusIn(last, n.ID); s.State == roster.Ready && final.State != roster.Ready {
		s.State, s.Reason, s.CheckOutput = final.State, final.Reason, final.CheckOutput
	}
	return s
}

func (h hosts) statusIn(fleet roster.Fleet, id string) roster.NodeStatus {
	return fleet.StatusOf(h.index[fleet][id], h.ledgers[fleet], h.now)
}

// firstLacking returns the first of a host's several deployment groups whose revision it lacks.
func (h hosts) firstLacking(n roster.Node) (roster.Fleet, bool) {
	for _, fleet := range n.Order() {
		if !h.index[fleet][n.ID].Proven() && h.statusIn(fleet, n.ID).State.InRollCall() {
			return fleet, true
		}
	}
	return roster.Fleet{}, false
}

func (h hosts) describe(lacking roster.Fleet, id string) string {
	if h.index[lacking][id].Presence == nil {
		return "has no record in " + lacking.String()
	}
	return fmt.Sprintf("is %s in %s", h.statusIn(lacking, id).State, lacking)
}

// abandonedIn returns the one fleet under which an abandoned host is listed: that whose record has the log.
func (h hosts) abandonedIn(fleet roster.Fleet, n roster.Node) roster.Fleet {
	var listed []roster.Fleet
	for _, f := range n.Order() {
		record := h.index[f][n.ID]
		if !record.Abandoned() {
			continue
		}
		if !record.Proven() {
			return f
		}
		listed = append(listed, f)
	}
	if len(listed) == 0 {
		return fleet
	}
	return listed[0]
}
