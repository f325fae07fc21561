package roster

import (
	"context"
	"errors"
	"time"

	"rollcall/internal/fleet/store"
)

// DrainTurns is the record through which the hosts of one Auto Scaling group take turns to drain.
// Its times are by the table's clock.
type DrainTurns struct {
	// Taken lists the newest turns. Once a host drains, its own record says so.
	Taken []DrainTurn `json:"taken,omitempty"`
	// FullUntil is set by a host that found no room, and spares the others from reading every record until then.
	FullUntil time.Time `json:"full_until,omitzero"`

	key  store.Key
	body string // as read, for compare-and-swap
}

// DrainTurn is one host's turn.
type DrainTurn struct {
	Instance string    `json:"instance"`
	At       time.Time `json:"at"`
}

// DrainTurns reads a group's record, which may be empty.
func (r *Roster) DrainTurns(ctx context.Context, scalingGroup string) (DrainTurns, error) {
	record, err := r.Table.Record(ctx, store.Key{Partition: r.Fleet.Partition(), Name: "turns#" + scalingGroup})
	if err != nil {
		return DrainTurns{}, err
	}
	return decodeDrainTurns(record)
}

// WriteDrainTurns stores a changed copy of what was read. With store.ErrConflict it returns what it found instead.
func (r *Roster) WriteDrainTurns(ctx context.Context, t DrainTurns) (DrainTurns, error) {
	change := store.Change{Key: t.key, Part: store.Body, Old: t.body, New: encode(t), Expires: r.Table.Clock.Now().Add(keepFor)}
	record, err := r.Table.Swap(ctx, change)
	if !errors.Is(err, store.ErrConflict) {
		return t, err
	}
	found, unreadable := decodeDrainTurns(record)
	if unreadable != nil {
		return found, unreadable
	}
	return found, err
}

func decodeDrainTurns(record store.Record) (DrainTurns, error) {
	if record.Unreadable != nil {
		return DrainTurns{}, record.Unreadable
	}
	t, err := decode[DrainTurns](record.Key, record.Body)
	if t == nil {
		return DrainTurns{key: record.Key}, err
	}
	t.key, t.body = record.Key, record.Body
	return *t, nil
}
