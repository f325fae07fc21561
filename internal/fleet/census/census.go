// Package census reads whole fleets from the table, for those who watch them.
// It never writes.
package census

import (
	"context"
	"errors"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
)

// Snapshot is one fleet's records.
type Snapshot struct {
	Fleet  roster.Fleet
	Nodes  []roster.Node
	Lease  store.Lease
	Ledger roster.Ledger
	// Unreadable is set if the lease or its ledger is damaged or newer.
	Unreadable error
}

// Read reads one fleet. An unreadable record is no error, so that it hides no other.
func Read(ctx context.Context, table *store.Table, fleet roster.Fleet) (Snapshot, error) {
	nodes, err := (&roster.Roster{Fleet: fleet, Table: table}).Nodes(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	return WithLease(ctx, table, fleet, nodes)
}

// WithLease completes a snapshot whose nodes have been read.
func WithLease(ctx context.Context, table *store.Table, fleet roster.Fleet, nodes []roster.Node) (Snapshot, error) {
	s := Snapshot{Fleet: fleet, Nodes: nodes}
	if !fleet.HasRollCall() {
		return s, nil
	}
	records := &roster.Roster{Fleet: fleet, Table: table}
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

// ReadAll reads every fleet that a daemon has joined.
func ReadAll(ctx context.Context, table *store.Table) ([]Snapshot, error) {
	fleets, err := roster.Fleets(ctx, table)
	if err != nil {
		return nil, err
	}
	snapshots := make([]Snapshot, len(fleets))
	for i, fleet := range fleets {
		if snapshots[i], err = Read(ctx, table, fleet); err != nil {
			return nil, err
		}
	}
	return snapshots, nil
}
