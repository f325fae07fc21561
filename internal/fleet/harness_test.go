package fleet_test

import (
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
)

const ttl = 15 * time.Second

var (
	web      = roster.Fleet{Application: "shop", Group: "web"}
	leaseKey = store.Key{Partition: "fleet#shop/web", Name: "lease"}
	nodeKey  = store.Key{Partition: "fleet#shop/web", Name: "node#i-1"}
	noon     = time.Date(2040, 1, 2, 12, 0, 0, 0, time.UTC)
)

// rig is a new table, both as rollcall sees it and raw.
type rig struct {
	*testing.T
	cfg    aws.Config
	name   string
	table  *store.Table
	roster *roster.Roster
	db     *dynamodb.Client
}

func newRig(t *testing.T, cfg aws.Config, name string) *rig {
	r := &rig{T: t, cfg: cfg, name: name, table: store.Open(cfg, name), db: dynamodb.NewFromConfig(cfg)}
	r.roster = &roster.Roster{Fleet: web, Table: r.table}
	created, err := r.table.Create(t.Context(), 200*time.Millisecond)
	r.ok(err)
	r.equal("created", created, true)
	return r
}

// inSandbox runs a test in virtual time.
func inSandbox(t *testing.T, test func(*rig, *sandbox.Sandbox)) {
	synctest.Test(t, func(t *testing.T) {
		s := sandbox.New(sandbox.Options{})
		t.Cleanup(s.Close)
		s.Do(func() { s.DynamoDB.Switches.ShortPages = true })
		test(newRig(t, s.Config(), "rollcall"), s)
	})
}

func (r *rig) ok(err error) {
	r.Helper()
	r.is(err, nil)
}

func (r *rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (r *rig) unreadable(err error, key store.Key, newer bool) {
	r.Helper()
	if e, ok := errors.AsType[*store.UnreadableError](err); !ok || e.Key != key || e.Newer != newer {
		r.Fatalf("got error %v, want %v unreadable (newer: %t)", err, key, newer)
	}
}

func (r *rig) lease() store.Lease {
	r.Helper()
	l, err := r.table.Lease(r.Context(), leaseKey)
	r.ok(err)
	return l
}

func (r *rig) node(id string) roster.Node {
	r.Helper()
	n, err := r.roster.Node(r.Context(), id)
	r.ok(err)
	return n
}

func (r *rig) contender(name string) *lease.Contender {
	return lease.NewContender(r.table, leaseKey, name, ttl)
}

func (r *rig) try(c *lease.Contender) (*lease.Held, error) {
	if _, err := c.Look(r.Context()); err != nil {
		return nil, err
	}
	return c.Acquire(r.Context())
}

func (r *rig) acquire(c *lease.Contender) *lease.Held {
	r.Helper()
	held, err := r.try(c)
	r.ok(err)
	return held
}

type item = map[string]types.AttributeValue

func str(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
func num(s string) types.AttributeValue { return &types.AttributeValueMemberN{Value: s} }

func keyed(key store.Key, it item) item {
	it["pk"], it["sk"] = str(key.Partition), str(key.Name)
	return it
}

func (r *rig) putRaw(it item) {
	r.Helper()
	_, err := r.db.PutItem(r.Context(), &dynamodb.PutItemInput{TableName: &r.name, Item: it})
	r.ok(err)
}

func (r *rig) raw(key store.Key) item {
	r.Helper()
	out, err := r.db.GetItem(r.Context(), &dynamodb.GetItemInput{TableName: &r.name, Key: keyed(key, item{}), ConsistentRead: aws.Bool(true)})
	r.ok(err)
	return out.Item
}
