package main

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/status"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

func TestStatusFoldsTheTerminated(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		s.expect(exitDone, "status", "shop/web: 3 of 3 nodes ready", "leader: none")
		a.Do(func() { a.AutoScaling.Group("web").ScaleTo(2) })
		time.Sleep(10 * time.Second)
		a.Daemons.Stop(a.Daemons.IDs()[0])
		s.expect(exitDone, "status", "1 of 2 nodes ready", "stopped", "1 terminated instance")
		f := decode[status.Report](s, s.expect(exitDone, "status --all --json").stdout).Fleets[0]
		if len(f.Nodes) != 3 || f.Terminated != 0 {
			s.Errorf("--all gave %+v", f)
		}
		a.Inject(gateway.Fault{Service: "ec2", Caller: sandbox.Operator, Failure: gateway.Deny})
		s.expect(exitDone, "status", "ec2:DescribeInstances")
	})
}

func TestStatusShowsDamageAsText(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		ctx, table := s.Context(), store.Open(sb.Config(), "rollcall")
		r := &roster.Roster{Fleet: roster.Fleet{Application: "shop", Group: "web"}, Table: table}
		must(s, r.ListFleet(ctx))
		node, err := r.WritePresence(ctx, roster.Node{ID: "i-1"}, roster.Presence{Heartbeat: time.Now(), Incarnation: "a"})
		must(s, err)
		failure := roster.Failure{Deployment: "d-1", Event: "AfterInstall", Script: "up.sh", LogTail: "one\r\n\x1b[2Jtwo"}
		must(s, r.WriteVerdict(ctx, node, roster.Verdict{State: roster.Failed, Incarnation: "a", Failure: failure}, time.Now()))
		_, err = table.Swap(ctx, store.Change{Key: store.Key{Partition: r.Fleet.Partition(), Name: "node#i-2"}, Part: store.Body, New: "{"})
		must(s, err)
		must(s, table.TakeLease(ctx, r.LeaseKey(), store.Lease{}, store.Lease{
			Owner: "o", Holder: "i-9", Epoch: 1, TTL: time.Minute, Payload: "[",
		}))

		out := s.expect(exitDone, "status", "d-1 failed at AfterInstall in up.sh", "| one\n", "unreadable", "lease: record", "i-9 (stale")
		if strings.ContainsAny(out.stdout, "\x1b\r") {
			s.Errorf("control characters reached the terminal: %q", out.stdout)
		}
	})
}

func TestWatch(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		s.interruptAfter = 70 * time.Second
		first := a.Daemons.IDs()[0]
		a.Inject(gateway.Fault{Caller: sandbox.Operator, Failure: gateway.ErrorBefore, Times: 10}) // all of the SDK's own attempts
		time.AfterFunc(50*time.Second, func() { a.Do(func() { a.AutoScaling.Group("web").ScaleTo(4) }) })
		out := s.expect(exitDone, "status --watch", "retrying: ", "3 of 3 nodes", "4 of 4 nodes")
		if n := strings.Count(out.stdout, first+"  "); n != 1 || strings.Contains(out.stdout, "\x1b") {
			s.Errorf("a pipeline got an unchanged node %d times, or an escape:\n%q", n, out.stdout)
		}
		s.terminal, s.interruptAfter = true, 3*time.Second
		s.expect(exitDone, "status --watch", "\x1b[2Jshop/web", "more lines")
	})
}
