package roster

import (
	"context"
	"errors"
	"strings"

	"rollcall/internal/fleet/store"
)

// Directory is the partition that lists the fleets, so that no reader needs a Scan.
// It also says which fleet each instance is in, so that a gate need not read them all.
const Directory = "fleets"

// Fleets lists every fleet that a daemon has joined.
func Fleets(ctx context.Context, table *store.Table) ([]Fleet, error) {
	records, err := table.Records(ctx, Directory, fleetPrefix)
	fleets := make([]Fleet, len(records))
	for i, record := range records {
		// The key says it all, so even an unreadable entry hides no fleet.
		fleets[i].Application, fleets[i].Group, _ = strings.Cut(strings.TrimPrefix(record.Key.Name, fleetPrefix), "/")
	}
	return fleets, err
}

// ListFleet puts the fleet in the directory.
func (r *Roster) ListFleet(ctx context.Context) error {
	key := store.Key{Partition: Directory, Name: r.Fleet.Partition()}
	_, err := r.Table.Swap(ctx, store.Change{Key: key, Part: store.Body, New: "{}"})
	if errors.Is(err, store.ErrConflict) {
		return nil // it is listed, by another version
	}
	return err
}

func memberKey(instance string) store.Key {
	return store.Key{Partition: Directory, Name: nodePrefix + instance}
}

// ListMember says in the directory that the instance is in this fleet. The entry lasts for a day.
func (r *Roster) ListMember(ctx context.Context, instance string) error {
	change := store.Change{Key: memberKey(instance), Part: store.Body, New: encode(r.Fleet), Expires: r.Table.Clock.Now().Add(keepFor)}
	found, err := r.Table.Swap(ctx, change)
	if errors.Is(err, store.ErrConflict) && found.Unreadable == nil {
		change.Old = found.Body // the daemon's settings have changed
		_, err = r.Table.Swap(ctx, change)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil // it is another version's to write, and must not hold up the node's record
	}
	return err
}

// FleetOf returns the fleet that the directory gives for an instance, or nil.
func FleetOf(ctx context.Context, table *store.Table, instance string) (*Fleet, error) {
	record, err := table.Record(ctx, memberKey(instance))
	if err != nil || record.Unreadable != nil {
		return nil, err
	}
	fleet, _ := decode[Fleet](record.Key, record.Body) // a damaged entry counts as none
	return fleet, nil
}
