package gate

import (
	"context"
	"maps"
	"slices"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
)

const (
	// lookUpsPerLook bounds the reads that one look spends on members whose fleet is unknown.
	lookUpsPerLook = 5
	// A Query returns about ten records for the price of one GetItem.
	recordsPerRead = 10
	// smallRoster is a number of records that are never worth reading one by one.
	smallRoster = 100
)

// recordReader finds and reads the members' records. What a look costs depends on
// the members, and not on how many other fleets or dead instances the table holds.
type recordReader struct {
	table *store.Table
	// named is the fleet that the request gave.
	named roster.Fleet
	// sizes holds the fleets that members are in, with the number of records in each.
	sizes map[roster.Fleet]int
	// listed holds the members whose fleet the directory gave.
	listed map[string]bool
	// turn says which members to ask about next.
	turn int
	// putOff says that the last read did not ask about every member that was lost.
	putOff bool
}

func newRecordReader(table *store.Table, named roster.Fleet) *recordReader {
	r := &recordReader{table: table, named: named, sizes: map[roster.Fleet]int{}, listed: map[string]bool{}}
	if named.HasRollCall() {
		r.sizes[named] = 0
	}
	return r
}

// read returns the fleets that hold members, with the records of those members and of their blockers.
// A full read asks the directory about every member that is lost.
func (r *recordReader) read(ctx context.Context, members []string, full bool) ([]roster.Snapshot, error) {
	r.putOff = false
	snapshots, err := r.locate(ctx, members, full)
	if err != nil {
		return nil, err
	}
	// A host with several deployment groups has a record in each.
	var further []roster.Fleet
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			for _, f := range n.Order() {
				if _, known := r.sizes[f]; !known && slices.Contains(members, n.ID) {
					further, r.sizes[f] = append(further, f), 0
				}
			}
		}
	}
	more, err := r.readFleets(ctx, members, further)
	return append(snapshots, more...), err
}

func (r *recordReader) locate(ctx context.Context, members []string, full bool) ([]roster.Snapshot, error) {
	snapshots, err := r.readFleets(ctx, members, slices.Collect(maps.Keys(r.sizes)))
	if err != nil {
		return nil, err
	}
	// A daemon whose settings were changed leaves a silent record in its former fleet.
	located, now := map[string]bool{}, r.table.Clock.Now()
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			located[n.ID] = located[n.ID] || !n.Silent(now)
		}
	}
	lost := slices.DeleteFunc(slices.Clone(members), func(id string) bool { return located[id] })
	if len(lost) == 0 {
		return snapshots, nil
	}
	fleets, err := r.lookUp(ctx, lost, full)
	if err != nil {
		return nil, err
	}
	more, err := r.readFleets(ctx, members, fleets)
	return append(snapshots, more...), err
}

// sure reports whether a member's stopped record is known to be its newest.
func (r *recordReader) sure(id string) bool {
	return r.named.HasRollCall() || r.listed[id]
}

// lookUp returns the further fleets that the directory gives for the lost members.
func (r *recordReader) lookUp(ctx context.Context, lost []string, full bool) (fleets []roster.Fleet, err error) {
	count := len(lost)
	if !full && count > lookUpsPerLook {
		count, r.putOff = lookUpsPerLook, true
	}
	for range count {
		r.turn++
		id := lost[r.turn%len(lost)]
		fleet, err := roster.FleetOf(ctx, r.table, id)
		if err != nil {
			return nil, err
		}
		if fleet == nil {
			continue
		}
		r.listed[id] = true
		if _, known := r.sizes[*fleet]; !known {
			fleets, r.sizes[*fleet] = append(fleets, *fleet), 0
		}
	}
	return fleets, nil
}

// try has later reads take in those of the fleets that hold a member. It reports whether any of them is new.
func (r *recordReader) try(ctx context.Context, members []string, fleets []roster.Fleet) (found bool, _ error) {
	fleets = slices.DeleteFunc(fleets, func(f roster.Fleet) bool { _, known := r.sizes[f]; return known })
	snapshots, err := r.readFleets(ctx, members, fleets)
	return len(snapshots) > 0, err
}

// readFleets leaves out the fleets that turn out to hold no member.
func (r *recordReader) readFleets(ctx context.Context, members []string, fleets []roster.Fleet) (snapshots []roster.Snapshot, err error) {
	isMember := map[string]bool{}
	for _, id := range members {
		isMember[id] = true
	}
	for _, fleet := range fleets {
		nodes, size, err := r.readNodes(ctx, fleet, members)
		if err != nil {
			return nil, err
		}
		if _, known := r.sizes[fleet]; !known && !slices.ContainsFunc(nodes, func(n roster.Node) bool { return isMember[n.ID] }) {
			continue
		}
		r.sizes[fleet] = size
		s, err := roster.SnapshotOf(ctx, r.table, fleet, nodes)
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, s)
	}
	return snapshots, nil
}

// readNodes reads the whole roster, unless the last such read showed that single reads cost less.
func (r *recordReader) readNodes(ctx context.Context, fleet roster.Fleet, members []string) (nodes []roster.Node, size int, err error) {
	records := &roster.Roster{Fleet: fleet, Table: r.table}
	if size = r.sizes[fleet]; size <= max(smallRoster, recordsPerRead*len(members)) {
		nodes, err = records.Nodes(ctx)
		return nodes, len(nodes), err
	}
	wanted := slices.Clone(members)
	for i := 0; i < len(wanted); i++ {
		n, err := records.Node(ctx, wanted[i])
		if err != nil {
			return nil, size, err
		}
		if v := n.Verdict; v != nil && v.BlockedBy != "" && !slices.Contains(wanted, v.BlockedBy) {
			wanted = append(wanted, v.BlockedBy)
		}
		if n.Presence != nil || n.Verdict != nil || n.Unreadable != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes, size, nil
}
