// Package newest tells an instance's present records from those that earlier settings of its daemon left behind.
package newest

import (
	"slices"

	"rollcall/internal/fleet/roster"
)

// Newer reports whether p was written after other. Either may be nil.
func Newer(p, other *roster.Presence) bool {
	switch {
	case p == nil || other == nil:
		return p != nil
	case p.Heartbeat.Equal(other.Heartbeat): // a restart can take less than a tick of the table's clock
		return other.Stopped
	}
	return p.Heartbeat.After(other.Heartbeat)
}

// Only leaves out each record of a daemon that has since written a newer one, which does not list that fleet.
func Only(snapshots []roster.Snapshot) []roster.Snapshot {
	roster.Link(snapshots) // a quiet record's own heartbeat says nothing of its age
	latest := map[string]*roster.Presence{}
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			if Newer(n.Presence, latest[n.ID]) {
				latest[n.ID] = n.Presence
			}
		}
	}
	kept := slices.Clone(snapshots)
	for i, s := range kept {
		kept[i].Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(n roster.Node) bool {
			return superseded(n.Presence, s.Fleet, latest[n.ID])
		})
	}
	return kept
}

func superseded(p *roster.Presence, in roster.Fleet, latest *roster.Presence) bool {
	if p == nil || p == latest {
		return false
	}
	return Newer(latest, p) && !slices.Contains(latest.Order, in)
}
