package presence

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

var proof = roster.Verdict{State: roster.Ready, Reason: "installed", Incarnation: "boot-1", GroupID: "g-1", Deployment: "d-1"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(t *testing.T) Options {
	return Options{
		Roster:   &roster.Roster{Fleet: roster.Fleet{Application: "shop", Group: "web"}, Table: &store.Table{}},
		Instance: "i-1", Boot: "boot-1", StateDir: t.TempDir(),
		Loop: new(health.Monitor).Loop("heartbeat", time.Hour, hclog.NewNullLogger()),
	}
}

func fixture(t *testing.T) []byte {
	content, err := os.ReadFile("testdata/node.json")
	must(t, err)
	return content
}

// provenOptions has a state folder in which an earlier run left its proof.
func provenOptions(t *testing.T) Options {
	o := options(t)
	must(t, os.WriteFile(filepath.Join(o.StateDir, "node.json"), fixture(t), 0o600))
	return o
}

func TestProofIsSavedInFormat1(t *testing.T) {
	o := options(t)
	r := New(o)
	r.Answer("boot-1")
	r.Observe(roster.Node{ID: "i-1", Verdict: &proof})
	must(t, r.Save())
	if got, err := os.ReadFile(filepath.Join(o.StateDir, "node.json")); string(got) != string(fixture(t)) {
		t.Errorf("saved %s (%v)", got, err)
	}
}

func TestSavedProofHoldsOnlyForItsInstanceBootAndGroup(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Options)
		holds  bool
	}{
		"a restart":           {func(*Options) {}, true},
		"a reboot":            {func(o *Options) { o.Boot = "boot-2" }, false},
		"baked into an image": {func(o *Options) { o.Instance = "i-2" }, false},
		"another group":       {func(o *Options) { o.Roster.Fleet.Group = "api" }, false},
	} {
		o := provenOptions(t)
		c.change(&o)
		if v := New(o).View(); v.Proven() != c.holds || v.Answered() != c.holds || v.ProofStored {
			t.Errorf("%s: got %+v, want proof and answer to be %v", name, v, c.holds)
		}
	}
}

func TestProofOutlastsItsRecordButNotItsGroup(t *testing.T) {
	for name, c := range map[string]struct {
		verdict *roster.Verdict
		holds   bool
	}{
		"the record has gone":      {nil, true},
		"an older verdict":         {&roster.Verdict{State: roster.Waiting, Incarnation: "boot-1", GroupID: "g-1"}, true},
		"the group was made again": {&roster.Verdict{State: roster.Waiting, Incarnation: "boot-1", GroupID: "g-2"}, false},
	} {
		r := New(provenOptions(t))
		r.Observe(roster.Node{ID: "i-1", Verdict: c.verdict})
		if got := r.View().Proven(); got != c.holds {
			t.Errorf("%s: proven is %v", name, got)
		}
	}
}

func TestAReturnToServiceStartsANewLife(t *testing.T) {
	o := provenOptions(t)
	r := New(o)
	r.SetTargetState(instance.InService)
	r.SetTargetState(instance.Standby)
	r.SetTargetState("") // a failed read
	if v := r.View(); v.Presence.Away != "Standby" || v.Incarnation() != "boot-1" {
		t.Fatalf("on standby: got %+v", v.Presence)
	}
	must(t, r.Save())

	r = New(o) // it returns while the daemon is down
	r.SetTargetState(instance.InService)
	r.Answer("boot-1")
	r.Observe(roster.Node{ID: "i-1", Verdict: &proof})
	v := r.View()
	if v.Incarnation() == "boot-1" || v.Presence.Away != "" || v.Answered() || v.Proven() {
		t.Errorf("the last life still counts: %+v", v.Presence)
	}
	must(t, r.Save())
	if got := New(o).View().Incarnation(); got != v.Incarnation() {
		t.Errorf("after a restart: life %q, want %q", got, v.Incarnation())
	}
}

func TestRunKeepsTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New(sandbox.Options{})
		defer sb.Close()
		o := options(t)
		o.Roster.Table = store.Open(sb.Config(), "rollcall")
		o.Registry = prometheus.NewRegistry()
		_, err := o.Roster.Table.Create(t.Context(), time.Second)
		must(t, err)
		record := func() roster.Node {
			synctest.Wait()
			node, err := o.Roster.Node(t.Context(), "i-1")
			must(t, err)
			return node
		}

		lift := sb.Inject(gateway.Fault{Failure: gateway.Drop})
		r := New(o)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go r.Run(ctx)
		time.Sleep(10 * time.Minute)
		if r.View().Registered {
			t.Error("registered during an outage")
		}
		lift()
		time.Sleep(time.Minute)
		r.Answer("boot-1")
		if !record().Answered() || !r.View().Registered {
			t.Error("the answer was not written at once")
		}

		must(t, o.Roster.WriteVerdict(t.Context(), record(), proof, time.Now()))
		sb.ForgetCalls()
		time.Sleep(30 * time.Minute)
		heartbeats := len(slices.DeleteFunc(sb.Calls(), func(c gateway.Call) bool { return !bytes.Contains(c.Body, []byte("heartbeat")) }))
		if heartbeats < 27 || heartbeats > 33 || !r.View().ProofStored {
			t.Errorf("got %d heartbeats in 30 minutes and %+v; want one a minute, which brings the verdict", heartbeats, r.View())
		}
		if others := len(sb.Calls()) - heartbeats; others < 4 || others > 6 {
			t.Errorf("got %d other calls, want one to the directory about every five minutes", others)
		}

		stop()
		if node := record(); !node.Presence.Stopped || !node.Proven() {
			t.Errorf("after a stop: got %+v and %+v", node.Presence, node.Verdict)
		}
	})
}
