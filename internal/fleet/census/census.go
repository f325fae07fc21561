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
	records := &roster.Roster{Fleet: fleet, Table: table}
	s := Snapshot{Fleet: fleet}
	var err error
	if s.Nodes, err = records.Nodes(ctx); err != nil || !fleet.HasRollCall() {
		return s, err
	}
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
