package fleet_test

import (
	"encoding/json"
	"os"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
)

func unreadableNodes(r *rig) {
	presence := roster.Presence{Incarnation: "boot", Heartbeat: noon}
	_, err := r.roster.WritePresence(r.Context(), roster.Node{ID: "i-2"}, presence)
	r.ok(err)
	good := str(`{"life":"old"}`)
	for what, it := range map[string]item{
		"newer":            {"format": num("2"), "body": good},
		"no format":        {"body": good},
		"format as text":   {"format": str("1"), "body": good},
		"body as a number": {"format": num("1"), "body": num("7")},
		"body cut short":   {"format": num("1"), "body": str(`{"life":`)},
		"body is null":     {"format": num("1"), "body": str("null")},
		"note cut short":   {"format": num("1"), "body": good, "note": str(`{"sta`)},
	} {
		r.putRaw(keyed(nodeKey, it))
		nodes, err := r.roster.Nodes(r.Context())
		r.ok(err)
		r.equal(what+": nodes", len(nodes), 2)
		r.unreadable(nodes[0].Unreadable, nodeKey, what == "newer")
		r.equal(what+": state", web.StatusOf(nodes[0], roster.Ledger{}, noon).State, roster.Unreadable)
		r.equal(what+": neighbour", nodes[1].Presence, &presence)

		for _, last := range []roster.Node{{ID: "i-1"}, nodes[0]} {
			_, err = r.roster.WritePresence(r.Context(), last, presence)
			r.unreadable(err, nodeKey, what == "newer")
		}
		r.unreadable(r.roster.WriteVerdict(r.Context(), nodes[0], roster.Verdict{State: roster.Ready}, noon), nodeKey, what == "newer")
		r.equal(what+": record", r.raw(nodeKey), it)
	}
}

func unreadableLeases(r *rig) {
	for attribute, value := range (item{"format": num("2"), "epoch": num("0"), "beat": str("x"), "ttl_ms": num("0"), "owner": num("1")}) {
		it := keyed(leaseKey, item{"format": num("1"), "owner": str(""), "epoch": num("3"), "beat": num("1"), "ttl_ms": num("15000")})
		it[attribute] = value
		r.putRaw(it)
		c := r.contender("i-1")
		_, err := r.try(c)
		r.unreadable(err, leaseKey, attribute == "format")
		r.equal("free with a bad "+attribute, c.Free(), false)
		r.is(r.table.TakeLease(r.Context(), leaseKey, store.Lease{}, store.Lease{Owner: "a", Epoch: 1, TTL: ttl}), store.ErrConflict)
		r.equal("record with a bad "+attribute, r.raw(leaseKey), it)
	}
	_, err := r.roster.ParseLedger(store.Lease{Payload: `{"round":`})
	r.unreadable(err, leaseKey, false)
}

// format1 opens records as they are in users' tables. If it fails, fix the code
// or raise store.Format: never edit the fixture.
func format1(r *rig) {
	text, err := os.ReadFile("testdata/format1.json")
	r.ok(err)
	var records []map[string]struct{ S, N string }
	r.ok(json.Unmarshal(text, &records))
	for _, record := range records {
		it := item{}
		for name, v := range record {
			it[name] = str(v.S)
			if v.N != "" {
				it[name] = num(v.N)
			}
		}
		r.putRaw(it)
	}

	fleets, err := roster.Fleets(r.Context(), r.table)
	r.ok(err)
	r.equal("fleets", fleets, []roster.Fleet{web})

	l := r.lease()
	r.equal("lease", l, store.Lease{Owner: "RUN", Holder: "i-1", Epoch: 3, Beat: 8, TTL: ttl, Payload: l.Payload})
	ledger, err := r.roster.ParseLedger(l)
	r.ok(err)
	r.equal("round", ledger.Round, &roster.Round{
		Number: 2, ID: "r2", StartedAt: noon, Sends: 1, Token: "t2", For: []string{"i-2"}, Revision: "rev", Deployment: "d-2",
	})
	r.equal("ledger", []any{ledger.GroupID, ledger.Rounds, ledger.Last.Outcome, ledger.Redundant}, []any{"g-1", 2, "succeeded", 1})

	ready, retrying := r.node("i-1"), r.node("i-2")
	r.equal("presence", ready.Presence, &roster.Presence{
		Version: "v0.1.0", Heartbeat: noon, Incarnation: "boot-1", Answered: true, Installed: "d-1",
	})
	r.equal("standing", web.StatusOf(ready, ledger, noon), roster.NodeStatus{State: roster.Ready, Reason: "installed", Deployment: "d-1"})
	r.equal("presence", retrying.Presence, &roster.Presence{
		Version: "v0.1.0", Heartbeat: noon, Incarnation: "boot-2", Away: "Warmed:Stopped", Stopped: true,
	})
	r.equal("verdict", retrying.Verdict, &roster.Verdict{
		State: roster.Retrying, Reason: "install failed", Incarnation: "boot-2", GroupID: "g-1", Revision: "rev", Deployment: "d-1",
		Attempts: 1, RetryAt: noon.Add(time.Minute), BlockedBy: "i-3", NeedsInService: true,
		Failure: roster.Failure{Deployment: "d-1", Event: "AfterInstall", Script: "setup.sh", Message: "exit 1", LogTail: "no space"},
	})

	// They can be written to as well.
	r.ok(r.roster.WriteVerdict(r.Context(), retrying, roster.Verdict{State: roster.Ready, Incarnation: "boot-2"}, noon))
	r.equal("proven", r.node("i-2").Proven(), true)
}
