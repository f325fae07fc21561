package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/fleet/store"
	"rollcall/internal/usage"
)

// maxStored stays under DynamoDB's 400 KB.
const maxStored = 380 << 10

// Key names a record. It shares the journals' partition, which every rollout's policy allows, and sorts before them all.
func Key(target, alias string) store.Key {
	return store.Key{Partition: store.JournalPartition, Name: strings.TrimSuffix(store.NotAJournal+"record#"+target+":"+alias, ":")}
}

// Stored is a record with the document that a write must replace.
type Stored struct {
	Record
	key      store.Key
	document string
}

// Exists reports whether the table has it.
func (s *Stored) Exists() bool { return s.document != "" }

// Clone returns a copy that can be added to.
func (s *Stored) Clone() *Stored {
	c := *s
	c.Releases, c.Rejections = slices.Clone(s.Releases), slices.Clone(s.Rejections)
	c.Aliases, c.Unread = slices.Clone(s.Aliases), slices.Clone(s.Unread)
	return &c
}

// DamagedError is a record or a label that cannot be read. It is never taken for empty.
type DamagedError struct {
	Table string
	// Keys are the items to delete, the damaged one first.
	Keys  []store.Key
	Cause error
}

func (e *DamagedError) Error() string {
	var commands []string
	for _, key := range e.Keys {
		commands = append(commands, usage.DeleteItem(e.Table, key.Partition, key.Name))
	}
	return fmt.Sprintf("the item %q in the table %s is damaged (%v). Run %s, and rollcall builds it again from the journals",
		e.Keys[0].Name, e.Table, e.Cause, strings.Join(commands, " and "))
}

// read returns a nil value if there is no such item. The other keys are those that must go with a damaged one.
func read[T any](ctx context.Context, table *store.Table, key store.Key, whole func(*T) bool, others ...store.Key) (*T, string, error) {
	item, err := table.Record(ctx, key)
	if err != nil || (item.Body == "" && item.Unreadable == nil) {
		return nil, "", err
	}
	var value *T
	if err = item.Unreadable; err == nil {
		value, err = store.Decode[T](key, item.Body)
	}
	if err == nil && !whole(value) {
		err = &store.UnreadableError{Key: key, Cause: errors.New("a required field is missing")}
	}
	if unreadable, found := errors.AsType[*store.UnreadableError](err); found && !unreadable.Newer {
		err = &DamagedError{table.Name(), append([]store.Key{key}, others...), unreadable.Cause}
	}
	return value, item.Body, err
}

// Read returns an empty record if the table has none.
func Read(ctx context.Context, table *store.Table, key store.Key) (*Stored, error) {
	r, document, err := read(ctx, table, key, (*Record).whole)
	if r == nil || err != nil {
		return &Stored{key: key}, err
	}
	return &Stored{*r, key, document}, nil
}

func (r *Record) whole() bool {
	return r.Through != "" && !slices.ContainsFunc(r.Rejections, func(j Rejection) bool { return j.Rollout == "" || j.Change.isZero() })
}

// Write stores the record, unless someone else has since it was read. One that is too large gives up its oldest releases.
func (s *Stored) Write(ctx context.Context, table *store.Table) error {
	r := s.Record
	document, err := json.Marshal(r)
	for len(document) > maxStored && len(r.Releases) > 2 {
		r.Releases = r.Releases[1:]
		document, err = json.Marshal(r)
	}
	if err != nil || r.Through == "" || string(document) == s.document {
		return err
	}
	_, err = table.Swap(ctx, store.Change{Key: s.key, Part: store.Body, Old: s.document, New: string(document)})
	return err
}
