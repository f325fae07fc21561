package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"rollcall/internal/fleet/store"
)

// Stop is a way to stop a rollout.
type Stop string

// The ways. Each overrules those before it.
const (
	// Abort undoes it.
	Abort Stop = "abort"
	// RollBack also rejects what it ships. Past the commit point, it has the rollout get out of the way.
	RollBack Stop = "rollback"
	// Leave closes it as it stands.
	Leave Stop = "leave"
)

var stops = []Stop{"", Abort, RollBack, Leave}

// Orders are what people have asked of a rollout. They are stored beside its journal, which only the process that runs it may write.
type Orders struct {
	Stop       Stop   `json:"stop,omitempty"`
	StoppedBy  string `json:"stopped_by,omitempty"`
	ApprovedBy string `json:"approved_by,omitempty"`
}

// With adds later orders. Of two that are the same, the first stands.
func (o Orders) With(later Orders) Orders {
	if slices.Index(stops, later.Stop) > slices.Index(stops, o.Stop) {
		o.Stop, o.StoppedBy = later.Stop, later.StoppedBy
	}
	o.ApprovedBy = cmp.Or(o.ApprovedBy, later.ApprovedBy)
	return o
}

// Cover reports whether other orders would add nothing.
func (o Orders) Cover(other Orders) bool { return o.With(other) == o }

// OrdersOf reads the orders in a journal's record.
func OrdersOf(record store.Record) (o Orders) {
	_ = json.Unmarshal([]byte(record.Note), &o) // whoever gave an order that cannot be read gets no answer, and is told so
	return o
}

// Order adds to a rollout's orders, whoever runs it.
func (h History) Order(ctx context.Context, id string, o Orders) error {
	for change := (store.Change{Key: Key(id), Part: store.Note}); ; {
		note, err := json.Marshal(OrdersOf(store.Record{Note: change.Old}).With(o))
		if err != nil {
			return err
		}
		change.New = string(note)
		found, err := h.Table.Swap(ctx, change)
		if !errors.Is(err, store.ErrConflict) || found.Note == change.Old {
			return err
		}
		change.Old = found.Note
	}
}
