package roster

import (
	"errors"
	"testing"
	"time"

	"rollcall/internal/fleet/store"
)

var shop = &Roster{Fleet: Fleet{Application: "shop", Group: "web"}}

func FuzzNode(f *testing.F) {
	const (
		presence = `{"version":"1","heartbeat":"2030-01-02T03:04:05Z","life":"a","answered":true}`
		draining = `{"heartbeat":"2030-01-02T03:04:05Z","life":"a","drain":{"final":true,"blockers":[{"task":"t"}]}}`
		verdict  = `{"state":"ready","life":"a","group_id":"g","retry_at":"2030-01-02T03:04:05+01:00","failure":{"deployment":"d-1"}}`
	)
	for _, body := range []string{"", "null", presence, presence[:40], draining} {
		for _, note := range []string{"", "{}", verdict, `{"state":"ready","life":"b"}`, `{"state":"ready","attempts":"x"}`} {
			f.Add(body, note)
		}
	}
	f.Fuzz(func(t *testing.T, body, note string) {
		n := decodeNode(store.Record{Key: shop.nodeKey("i-1"), Body: body, Note: note})
		state := shop.Fleet.StatusOf(n, Ledger{}, time.Date(2030, 1, 2, 3, 5, 0, 0, time.UTC)).State
		if n.Unreadable != nil {
			if _, typed := errors.AsType[*store.UnreadableError](n.Unreadable); !typed || n.Presence != nil || n.Verdict != nil || state != Unreadable {
				t.Fatalf("an unreadable record gave %+v, which is %s", n, state)
			}
			return
		}
		if state == "" || state == Ready && (!n.Proven() || n.Presence.Leaving()) {
			t.Errorf("%+v with %+v is %q", n.Presence, n.Verdict, state)
		}
		first := rewritten(n)
		if again := decodeNode(first); again.Unreadable != nil || rewritten(again) != first || again.Proven() != n.Proven() {
			t.Errorf("%+v came back as %+v", first, again)
		}
	})
}

func rewritten(n Node) store.Record {
	record := store.Record{Key: shop.nodeKey(n.ID)}
	if n.Presence != nil {
		record.Body = encode(*n.Presence)
	}
	if n.Verdict != nil {
		record.Note = encode(*n.Verdict)
	}
	return record
}

func FuzzLedger(f *testing.F) {
	for _, payload := range []string{
		"", "null", "[]", `{"rounds":1,"round":{"token":"t","sends":"x"}}`, `{"state":"refused","reason":"blue/green"}`,
		`{"round":{"token":"t","started_at":"2030-01-02T03:04:05+24:00"}}`,
		`{"rounds":2,"round":{"number":2,"started_at":"2030-01-02T03:04:05Z","token":"t","for":["i-1"]},"last":{"outcome":"done"},"stray_until":"2030-01-02T03:04:05+01:00"}`,
	} {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		ledger, err := shop.ParseLedger(store.Lease{Payload: payload})
		if err != nil {
			if ledger != (Ledger{}) {
				t.Fatalf("got %+v with error %v", ledger, err)
			}
			return
		}
		// What one leader accepts and writes back, its successor must be able to read.
		again, err := shop.ParseLedger(store.Lease{Payload: ledger.Payload()})
		if err != nil || again.Payload() != ledger.Payload() || ledger.Round != nil && again.Round.Token != ledger.Round.Token {
			t.Errorf("%s came back as %s, %v", ledger.Payload(), again.Payload(), err)
		}
	})
}
