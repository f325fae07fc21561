// Package roster is a fleet's records in the table: one per instance, and the
// ledger of its roll call. It also says what those records mean, so that the
// daemon and the CLI always give a node the same state.
package roster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"rollcall/internal/fleet/store"
)

// Fleet is the nodes of one deployment group. The zero Fleet is the nodes that
// have none.
type Fleet struct {
	Application string `json:"application,omitempty"`
	Group       string `json:"group,omitempty"`
}

// HasRollCall reports whether the fleet has a deployment group.
func (f Fleet) HasRollCall() bool { return f != Fleet{} }

func (f Fleet) String() string {
	if !f.HasRollCall() {
		return "(no deployment group)"
	}
	return f.Application + "/" + f.Group
}

// Partition is the fleet's partition key, to which IAM can confine its hosts.
// CodeDeploy allows no slash in either name.
func (f Fleet) Partition() string { return fleetPrefix + f.Application + "/" + f.Group }

const (
	fleetPrefix = "fleet#"
	nodePrefix  = "node#"
	// keepFor is how long a node's record outlives its last write. Proof can be
	// found again, and each dead record slows every read of the roster.
	keepFor = 24 * time.Hour
)

// Roster reads and writes one fleet's records.
type Roster struct {
	Fleet Fleet
	Table *store.Table
}

// LeaseKey names the lease of the fleet's roll call.
func (r *Roster) LeaseKey() store.Key {
	return store.Key{Partition: r.Fleet.Partition(), Name: "lease"}
}

func (r *Roster) nodeKey(id string) store.Key {
	return store.Key{Partition: r.Fleet.Partition(), Name: nodePrefix + id}
}

// Node reads one instance's record, which may be empty.
func (r *Roster) Node(ctx context.Context, id string) (Node, error) {
	record, err := r.Table.Record(ctx, r.nodeKey(id))
	return decodeNode(record), err
}

// Nodes reads the whole roster, in order of instance id.
func (r *Roster) Nodes(ctx context.Context) ([]Node, error) {
	records, err := r.Table.Records(ctx, r.Fleet.Partition(), nodePrefix)
	nodes := make([]Node, len(records))
	for i, record := range records {
		nodes[i] = decodeNode(record)
	}
	return nodes, err
}

// WritePresence replaces the presence in a record that was last seen as last, and
// returns the record. An unreadable record is returned with its error.
func (r *Roster) WritePresence(ctx context.Context, last Node, p Presence) (Node, error) {
	change := store.Change{Key: r.nodeKey(last.ID), Part: store.Body, New: encode(p), Expires: p.Heartbeat.Add(keepFor)}
	if last.Unreadable == nil {
		change.Old = last.body
	}
	record, err := r.Table.Swap(ctx, change)
	found := decodeNode(record)
	conflict := errors.Is(err, store.ErrConflict) && found.Unreadable == nil
	if conflict {
		// It holds an earlier run's presence, or a write whose reply was lost.
		change.Old = record.Body
		record, err = r.Table.Swap(ctx, change)
	}
	node := decodeNode(record)
	if conflict {
		node.Replaced = found.Presence
	}
	if node.Unreadable != nil {
		return node, node.Unreadable
	}
	return node, err
}

// WriteVerdict stores a verdict on a node, or returns store.ErrConflict if it has had
// another since it was read.
func (r *Roster) WriteVerdict(ctx context.Context, n Node, v Verdict, now time.Time) error {
	if n.Unreadable != nil {
		return n.Unreadable
	}
	_, err := r.Table.Swap(ctx, store.Change{Key: r.nodeKey(n.ID), Part: store.Note, Old: n.note, New: encode(v), Expires: now.Add(keepFor)})
	return err
}

// Delete deletes the record of an instance that has gone, unless it has been written since it was read.
func (r *Roster) Delete(ctx context.Context, n Node) error {
	return r.Table.Delete(ctx, r.nodeKey(n.ID), n.expires)
}

func decodeNode(record store.Record) Node {
	n := Node{ID: strings.TrimPrefix(record.Key.Name, nodePrefix), Unreadable: record.Unreadable}
	if n.Unreadable != nil {
		return n
	}
	presence, badBody := decode[Presence](record.Key, record.Body)
	verdict, badNote := decode[Verdict](record.Key, record.Note)
	switch {
	case badBody != nil:
		n.Unreadable = badBody
	case badNote != nil:
		n.Unreadable = badNote
	case presence != nil && presence.Incarnation == "", verdict != nil && verdict.State == "":
		n.Unreadable = &store.UnreadableError{Key: record.Key, Cause: errors.New("a required field is missing")}
	default:
		n.Presence, n.Verdict, n.body, n.note = presence, verdict, record.Body, record.Note
		n.expires = record.Expires
	}
	return n
}

// stored is what a record's JSON may hold.
type stored interface {
	Presence | Verdict | Ledger | Fleet | PastRound | Reservation | DrainTurns
}

// decode returns nil for an empty document.
func decode[T stored](key store.Key, document string) (*T, error) {
	if document == "" {
		return nil, nil
	}
	return store.Decode[T](key, document)
}

func encode[T stored](v T) string {
	document, err := json.Marshal(v)
	if err != nil {
		// Only a year past 9999 gets here. Readers will report the record.
		return fmt.Sprintf("%q", err.Error())
	}
	return string(document)
}
