package fleet_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
)

// contract is what must hold on any DynamoDB.
var contract = map[string]func(*rig){
	"create_twice":            createTwice,
	"missing_table":           missingTable,
	"foreign_table":           foreignTable,
	"swap":                    swap,
	"listing_over_a_megabyte": longListing,
	"lease_writes":            leaseWrites,
	"handover":                handover,
	"lost_race":               lostRace,
	"takeover":                takeover,
	"presence_and_verdict":    presenceAndVerdict,
	"directory":               directory,
	"unreadable_nodes":        unreadableNodes,
	"unreadable_leases":       unreadableLeases,
	"format_1":                format1,
}

func TestContract(t *testing.T) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { inSandbox(t, func(r *rig, _ *sandbox.Sandbox) { test(r) }) })
	}
}

func createTwice(r *rig) {
	created, err := r.table.Create(r.Context(), time.Second)
	r.ok(err)
	r.equal("created again", created, false)
	out, err := r.db.DescribeTimeToLive(r.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: &r.name})
	r.ok(err)
	r.equal("expiry attribute", aws.ToString(out.TimeToLiveDescription.AttributeName), "expires")
}

func missingTable(r *rig) {
	absent := store.Open(r.cfg, "absent")
	_, read := absent.Lease(r.Context(), leaseKey)
	_, list := absent.Records(r.Context(), "a", "b")
	_, write := absent.Swap(r.Context(), store.Change{Key: nodeKey, Part: store.Body, New: "{}"})
	for _, err := range []error{read, list, write, absent.Check(r.Context())} {
		missing, _ := errors.AsType[*store.MissingTableError](err)
		r.equal(fmt.Sprint(err), missing, &store.MissingTableError{Table: "absent", Region: "us-east-1"})
	}
}

func foreignTable(r *rig) {
	id, at := aws.String("id"), aws.String("at")
	_, err := r.db.CreateTable(r.Context(), &dynamodb.CreateTableInput{
		TableName: aws.String("orders"), BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: id, KeyType: "HASH"}, {AttributeName: at, KeyType: "RANGE"}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: id, AttributeType: "S"}, {AttributeName: at, AttributeType: "S"}},
	})
	r.ok(err)
	if _, err := store.Open(r.cfg, "orders").Create(r.Context(), time.Second); err == nil || !strings.Contains(err.Error(), "--table") {
		r.Fatalf("got %v, want advice to choose another table", err)
	}
}

func swap(r *rig) {
	for _, step := range []struct {
		why           string
		part          store.Part
		from, to      string
		err           error
		body, andNote string
	}{
		{"a first write", store.Body, "", "1", nil, "1", ""},
		{"its repeat", store.Body, "", "1", nil, "1", ""},
		{"the other part", store.Note, "", "n", nil, "1", "n"},
		{"a second write", store.Body, "1", "2", nil, "2", "n"},
		{"the first write, landing late", store.Body, "", "1", store.ErrConflict, "2", "n"},
	} {
		got, err := r.table.Swap(r.Context(), store.Change{Key: nodeKey, Part: step.part, Old: step.from, New: step.to})
		r.is(err, step.err)
		r.equal(step.why, got, store.Record{Key: nodeKey, Body: step.body, Note: step.andNote})
	}
}

func longListing(r *rig) {
	for _, name := range []string{"n#3", "n#1", "n#5", "n#2", "n#4", "m#1", "o#1"} {
		r.putRaw(keyed(store.Key{Partition: "p", Name: name}, item{"format": num("1"), "body": str(strings.Repeat("x", 270_000))}))
	}
	r.putRaw(keyed(store.Key{Partition: "p2", Name: "n#6"}, item{"format": num("1")}))
	records, err := r.table.Records(r.Context(), "p", "n#")
	r.ok(err)
	var names []string
	for _, record := range records {
		names = append(names, record.Key.Name)
	}
	r.equal("names", names, []string{"n#1", "n#2", "n#3", "n#4", "n#5"})
}

func leaseWrites(r *rig) {
	at := func(owner string, epoch, beat int64) store.Lease {
		return store.Lease{Owner: owner, Holder: "i-" + owner, Epoch: epoch, Beat: beat, TTL: ttl}
	}
	take := func(seen, next store.Lease) error { return r.table.TakeLease(r.Context(), leaseKey, seen, next) }
	keep := func(next store.Lease) error { return r.table.KeepLease(r.Context(), leaseKey, next.Owner, next) }

	r.is(keep(at("a", 1, 1)), store.ErrConflict) // a renewal makes no record
	r.ok(take(store.Lease{}, at("a", 1, 0)))
	r.ok(take(store.Lease{}, at("a", 1, 0))) // a resend
	r.is(take(store.Lease{}, at("b", 1, 0)), store.ErrConflict)
	r.ok(keep(at("a", 1, 2)))
	r.ok(keep(at("a", 1, 2)))
	r.is(keep(at("a", 1, 1)), store.ErrConflict)                // landing late
	r.is(keep(at("b", 1, 9)), store.ErrConflict)                // not the owner
	r.is(take(at("a", 1, 0), at("b", 2, 0)), store.ErrConflict) // renewed since it was seen
	r.ok(take(at("a", 1, 2), at("a", 2, 0)))
	r.is(keep(at("a", 1, 9)), store.ErrConflict) // the same owner, but a stale epoch
	r.equal("lease", r.lease(), at("a", 2, 0))
}

func handover(r *rig) {
	first, rival := r.acquire(r.contender("i-1")), r.contender("i-2")
	r.ok(first.Save("token"))
	_, err := r.try(rival)
	r.is(err, lease.ErrHeld)
	r.ok(first.Release())
	if first.Check() == nil || first.Save("late") == nil {
		r.Fatal("a released lease can still be used")
	}
	second := r.acquire(rival)
	r.ok(first.Release()) // must not free its successor's
	l := r.lease()
	r.equal("holder, epoch, payload, takeover", []any{
		l.Holder, second.Epoch, l.Payload, second.TookOver,
	}, []any{"i-2", int64(2), "token", false})
	r.equal("the lease's expiry", r.raw(leaseKey)["expires"], nil)
}

func lostRace(r *rig) {
	slow := r.contender("i-1")
	_, err := slow.Look(r.Context())
	r.ok(err)
	winner := r.acquire(r.contender("i-2"))
	_, err = slow.Acquire(r.Context())
	r.is(err, lease.ErrHeld)
	r.ok(winner.Save("still mine"))
}

// The dead holder's TTL counts, and not the rival's.
func takeover(r *rig) {
	dead := store.Lease{Owner: "dead", Holder: "i-1", Epoch: 4, TTL: 100 * time.Millisecond, Payload: "token"}
	r.ok(r.table.TakeLease(r.Context(), leaseKey, store.Lease{}, dead))
	rival := r.contender("i-2")
	_, err := r.try(rival)
	r.is(err, lease.ErrHeld)
	time.Sleep(dead.TTL)
	held := r.acquire(rival)
	r.equal("epoch, takeover, payload", []any{held.Epoch, held.TookOver, r.lease().Payload}, []any{int64(5), true, "token"})
}

func presenceAndVerdict(r *rig) {
	unjudged := r.node("i-1")
	presence := roster.Presence{Incarnation: "boot-1", Heartbeat: noon}
	mine, err := r.roster.WritePresence(r.Context(), unjudged, presence)
	r.ok(err)
	r.equal("expiry", r.raw(nodeKey)["expires"], num(strconv.FormatInt(noon.Add(24*time.Hour).Unix(), 10)))

	// The leader and the daemon each write from a reading that the other has outdated.
	verdict := roster.Verdict{State: roster.Ready, Incarnation: "boot-1", Deployment: "d-1"}
	r.ok(r.roster.WriteVerdict(r.Context(), unjudged, verdict, noon))
	presence.Answered = true
	mine, err = r.roster.WritePresence(r.Context(), mine, presence)
	r.ok(err)
	r.equal("both parts", []any{*mine.Presence, *mine.Verdict}, []any{presence, verdict})
	r.is(r.roster.WriteVerdict(r.Context(), unjudged, roster.Verdict{State: roster.Failed}, noon), store.ErrConflict)

	// A restarted daemon has read nothing. Its proof stands until a reboot.
	for _, life := range []string{"boot-1", "boot-2"} {
		presence.Incarnation, presence.Version = life, "v2"
		mine, err = r.roster.WritePresence(r.Context(), roster.Node{ID: "i-1"}, presence)
		r.ok(err)
		r.equal("proven in "+life, mine.Proven(), life == "boot-1")
	}

	_, err = r.db.DeleteItem(r.Context(), &dynamodb.DeleteItemInput{TableName: &r.name, Key: keyed(nodeKey, item{})})
	r.ok(err)
	_, err = r.roster.WritePresence(r.Context(), mine, presence)
	r.ok(err)
	r.equal("presence after expiry", r.node("i-1").Presence, &presence)
}

func directory(r *rig) {
	for _, f := range []roster.Fleet{web, {}, web} {
		r.ok((&roster.Roster{Fleet: f, Table: r.table}).ListFleet(r.Context()))
	}
	fleets, err := roster.Fleets(r.Context(), r.table)
	r.ok(err)
	r.equal("fleets", fleets, []roster.Fleet{{}, web})
}
