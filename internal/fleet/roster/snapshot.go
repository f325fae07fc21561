package roster

import (
	"context"
	"errors"

	"rollcall/internal/fleet/store"
)

// Snapshot is one fleet's records.
type Snapshot struct {
	Fleet  Fleet
	Nodes  []Node
	Lease  store.Lease
	Ledger Ledger
	// Unreadable is set if the lease or its ledger is damaged or newer.
	Unreadable error
}

// ReadSnapshot reads one fleet. An unreadable record is no error, so that it hides no other.
func ReadSnapshot(ctx context.Context, table *store.Table, fleet Fleet) (Snapshot, error) {
	nodes, err := (&Roster{Fleet: fleet, Table: table}).Nodes(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	return SnapshotOf(ctx, table, fleet, nodes)
}

// SnapshotOf completes a snapshot whose nodes have been read.
func SnapshotOf(ctx context.Context, table *store.Table, fleet Fleet, nodes []Node) (Snapshot, error) {
	s := Snapshot{Fleet: fleet, Nodes: nodes}
	if !fleet.HasRollCall() {
		return s, nil
	}
	records := &Roster{Fleet: fleet, Table: table}
	lease, err := table.Lease(ctx, records.LeaseKey())
	if err == nil {
		s.Lease = lease
		s.Ledger, err = records.ParseLedger(lease)
	}
	if unreadable, ok := errors.AsType[*store.UnreadableError](err); ok {
		s.Unreadable, err = unreadable, nil
	}
	return s, err
}

// ReadSnapshots reads every fleet that a daemon has joined.
func ReadSnapshots(ctx context.Context, table *store.Table) ([]Snapshot, error) {
	fleets, err := Fleets(ctx, table)
	if err != nil {
		return nil, err
	}
	snapshots := make([]Snapshot, len(fleets))
	for i, fleet := range fleets {
		if snapshots[i], err = ReadSnapshot(ctx, table, fleet); err != nil {
			return nil, err
		}
	}
	Link(snapshots)
	return snapshots, nil
}
