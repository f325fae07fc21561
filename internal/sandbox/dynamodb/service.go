// Package dynamodb is the sandbox's DynamoDB: on-demand tables with a string
// partition key and a string sort key, and no indexes.
//
// Time to live is recorded but never sweeps, since AWS may take days over it.
// A test that wants an item swept calls [Service.Delete].
package dynamodb

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Switches choose among behaviours that AWS allows itself.
type Switches struct {
	// ShortPages ends each page of a Query or Scan after two items, and gives
	// even the last of them a LastEvaluatedKey, so that an empty page follows.
	ShortPages bool
}

// Service is DynamoDB. Its methods need the world held.
type Service struct {
	wire.JSON
	Switches Switches

	world  *world.World
	tables map[string]*table
}

// New returns a DynamoDB with no tables.
func New(w *world.World) *Service {
	s := &Service{world: w, tables: map[string]*table{}}
	s.JSON = wire.JSON{Version: "1.0", Operations: map[string]wire.JSONOperation{
		"CreateTable":        wire.Op(s.createTable),
		"DescribeTable":      wire.Op(s.describeTable),
		"ListTables":         wire.Op(s.listTables),
		"UpdateTimeToLive":   wire.Op(s.updateTimeToLive),
		"DescribeTimeToLive": wire.Op(s.describeTimeToLive),
		"GetItem":            wire.Op(s.getItem),
		"PutItem":            wire.Op(s.putItem),
		"UpdateItem":         wire.Op(s.updateItem),
		"DeleteItem":         wire.Op(s.deleteItem),
		"Query":              wire.Op(s.query),
		"Scan":               wire.Op(s.scan),
	}}
	return s
}

// MakeTable adds a table as rollcall needs it: the string keys pk and sk, and TTL on expires.
func (s *Service) MakeTable(name string) {
	t := s.addTable(name, "pk", "sk")
	t.active, t.ttlAttribute = true, "expires"
}

// DropTable removes a table and all that it holds.
func (s *Service) DropTable(name string) { delete(s.tables, name) }

// Put stores an item as it is, checking only its key. It costs no units.
func (s *Service) Put(tableName string, item Item) error {
	t, err := s.table(tableName)
	if err != nil {
		return err
	}
	k, err := t.keyOf(item)
	if err == nil {
		t.set(k, item.clone())
	}
	return err
}

// Get returns the latest version of an item, or nil.
func (s *Service) Get(tableName, pk, sk string) Item {
	t, ok := s.tables[tableName]
	if !ok {
		return nil
	}
	return t.get(key{pk, sk}, true).clone()
}

// Items returns all of a table's items, in key order.
func (s *Service) Items(tableName string) []Item {
	t, ok := s.tables[tableName]
	if !ok {
		return nil
	}
	var items []Item
	for _, r := range t.rows {
		if r.latest != nil {
			items = append(items, r.latest.clone())
		}
	}
	return items
}

// Delete removes an item, if it is there.
func (s *Service) Delete(tableName, pk, sk string) {
	if t, ok := s.tables[tableName]; ok {
		t.set(key{pk, sk}, nil)
	}
}

// Usage is the capacity that one partition key consumed in one second.
type Usage struct {
	Second      time.Time
	Read, Write float64
}

// Usage returns the seconds in which a partition key consumed anything, oldest
// first. The record reaches back at least an hour.
func (s *Service) Usage(tableName, pk string) []Usage {
	t, ok := s.tables[tableName]
	if !ok {
		return nil
	}
	return slices.Clone(t.usage[pk])
}

func invalid(format string, args ...any) *wire.Error {
	return wire.Errorf("ValidationException", format, args...)
}
