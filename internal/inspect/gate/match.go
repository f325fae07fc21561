package gate

import (
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/newest"
)

// rosters is the fleets' records, arranged for finding a member's.
type rosters struct {
	index   roster.Index
	ledgers map[roster.Fleet]roster.Ledger
	// newest holds each instance's latest record. A daemon whose settings changed leaves one behind in its former fleet.
	newest map[string]Record
}

func arrange(snapshots []roster.Snapshot) rosters {
	t := rosters{index: roster.Link(snapshots), ledgers: map[roster.Fleet]roster.Ledger{}, newest: map[string]Record{}}
	for _, s := range snapshots {
		t.ledgers[s.Fleet] = s.Ledger
		for _, n := range s.Nodes {
			if other, seen := t.newest[n.ID]; !seen || newest.Newer(n.Presence, other.Node.Presence) {
				t.newest[n.ID] = Record{Fleet: s.Fleet, Node: n}
			}
		}
	}
	return t
}

// match gives each member its records. The named fleet, or else the only fleets that the other members
// are in, stand in for a member that has no daemon, or one whose settings lack them.
func match(members []asg.Member, snapshots []roster.Snapshot, named roster.Fleet) map[string][]Record {
	t := arrange(snapshots)
	expected := t.expected(members, named)
	lists := t.longLists(members)
	records := map[string][]Record{}
	for _, m := range members {
		own := t.fleetsOf(m.ID)
		judged, listed := t.newest[m.ID]
		switch {
		case own != nil && fits(own, named):
			records[m.ID] = t.records(m.ID, own)
		case own != nil:
			records[m.ID] = append(t.assumed(m.ID, expected, own), t.records(m.ID, own)...)
		case listed && !named.HasRollCall() && !slices.Contains(expected, judged.Fleet):
			records[m.ID] = t.records(m.ID, withFurther([]roster.Fleet{judged.Fleet}, lists))
		case expected != nil:
			records[m.ID] = t.records(m.ID, withFurther(expected, lists))
		default:
			records[m.ID] = t.records(m.ID, []roster.Fleet{{}})
		}
	}
	return records
}

// fits reports whether a daemon's fleets are deployment groups, and include the named one if there is one.
func fits(own []roster.Fleet, named roster.Fleet) bool {
	if named.HasRollCall() {
		return slices.Contains(own, named)
	}
	return own[0].HasRollCall()
}

// fleetsOf returns the fleets that an instance's daemon is in, or nil if it has no daemon.
func (t rosters) fleetsOf(id string) []roster.Fleet {
	r := t.newest[id]
	switch {
	case r.Node.Presence == nil:
		return nil
	case len(r.Node.Order()) > 0:
		return r.Node.Order()
	}
	return []roster.Fleet{r.Fleet}
}

// expected returns the deployment groups that every member should have, or nil if nothing says which.
func (t rosters) expected(members []asg.Member, named roster.Fleet) []roster.Fleet {
	var orders [][]roster.Fleet
	for _, m := range members {
		if own := t.fleetsOf(m.ID); own != nil && fits(own, named) {
			orders = append(orders, own)
		}
	}
	switch orders = slices.CompactFunc(orders, slices.Equal); {
	case len(orders) == 1:
		return orders[0]
	case named.HasRollCall():
		return []roster.Fleet{named}
	}
	return nil
}

// longLists returns the lists of the members' daemons that have several deployment groups, each once.
func (t rosters) longLists(members []asg.Member) (lists [][]roster.Fleet) {
	for _, m := range members {
		own := t.fleetsOf(m.ID)
		known := slices.ContainsFunc(lists, func(list []roster.Fleet) bool { return slices.Equal(list, own) })
		if len(own) > 1 && !known {
			lists = append(lists, own)
		}
	}
	return lists
}

// withFurther adds the groups that any daemon lists beside the first. A member with no record must not pass on less than its siblings.
func withFurther(fleets []roster.Fleet, lists [][]roster.Fleet) []roster.Fleet {
	all := slices.Clone(fleets)
	for _, list := range lists {
		if !slices.Contains(list, fleets[0]) {
			continue
		}
		for _, fleet := range list {
			if !slices.Contains(all, fleet) {
				all = append(all, fleet)
			}
		}
	}
	return all
}

func (t rosters) records(id string, fleets []roster.Fleet) (records []Record) {
	for _, fleet := range fleets {
		n := t.index[fleet][id]
		n.ID = id
		records = append(records, Record{Fleet: fleet, Node: n, Ledger: t.ledgers[fleet]})
	}
	return records
}

// assumed gives a member the records of an instance with no daemon, in the expected fleets that are not its own.
func (t rosters) assumed(id string, expected, own []roster.Fleet) []Record {
	lacking := slices.DeleteFunc(slices.Clone(expected), func(f roster.Fleet) bool { return slices.Contains(own, f) })
	records := t.records(id, lacking)
	for i := range records {
		records[i].NotInSettings = true
		records[i].Node.Presence = nil // any is from earlier settings
	}
	return records
}
