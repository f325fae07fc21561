package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/status"
	"rollcall/internal/rollout/journal"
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
		a.Inject(gateway.Fault{Caller: sandbox.Operator, Failure: gateway.ErrorBefore, Times: 10}) // all of the SDK's own attempts
		time.AfterFunc(50*time.Second, func() { a.Do(func() { a.AutoScaling.Group("web").ScaleTo(4) }) })
		out := s.expect(exitDone, "status --watch", "retrying: ", "3 of 3 nodes", "4 of 4 nodes")
		if n := strings.Count(out.stdout, "revision: "); n != 1 || strings.Contains(out.stdout, "\x1b") {
			s.Errorf("a pipeline got an unchanged row %d times, or an escape:\n%q", n, out.stdout)
		}
		a.Do(func() { a.AutoScaling.Group("web").ScaleTo(30) })
		s.terminal = true
		s.expect(exitDone, "status --watch --all", "\x1b[2J", "shop/web", "more lines")
	})
}

func TestStatusGroupsAndNarrows(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.AddECS("rollcall")
		time.Sleep(10 * time.Second)
		s.expect(exitDone, "status", "Nothing needs attention", "revision: s3://releases/shop-1.zip", "cluster prod: 2 of 2",
			"group api-hosts: 1 of 1", "group worker-hosts: 1 of 1")
		for flags, want := range map[string]int{"--asg web": 3, "--asg api-hosts": 1, "--cluster prod": 2, "--cluster prod --asg web": 0} {
			got := 0
			for _, f := range decode[status.Report](s, s.expect(exitDone, "status --json "+flags).stdout).Fleets {
				got += len(f.Nodes)
			}
			if got != want {
				s.Errorf("%s gave %d nodes, want %d", flags, got, want)
			}
		}
		s.expect(exitDone, "status --asg wbe", "No node of wbe")
		s.expect(exitUsage, "status --cluster arn:aws:ecs:us-east-1:999999999999:cluster/prod", "999999999999")
		a.Inject(gateway.Fault{Service: "ec2", Caller: sandbox.Operator, Failure: gateway.Deny})
		s.expect(exitFailed, "status --asg web", "cannot tell which nodes are in web")
	})
}

func TestStatusShowsAFailedReleaseThoughEveryNodeIsReady(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		id := s.release(a, "bad")
		time.Sleep(time.Minute)
		s.expect(exitDone, "status", "Needs attention", "its latest deployment, "+id+", ended as Failed", "of s3://releases/bad", "3 of 3")
	})
}

func TestStatusListsRoundsWithTheirCause(t *testing.T) {
	inReplacing(t, true, func(s shell, r replacing) {
		bad := r.apply("web-v4", badImage)
		s.expect(exitNo, "wait --asg web-v4")
		r.apply("web-v5", "")
		s.expect(exitDone, "wait --asg web-v5")
		time.Sleep(10 * time.Second)
		s.expect(exitDone, "status --rounds", "the install failed on "+slices.Min(bad))
		rounds := decode[status.Report](s, s.expect(exitDone, "status --rounds --json").stdout).Fleets[0].Rounds
		if len(rounds) < 4 || rounds[0].Number != len(rounds) || rounds[1].Outcome != "failed" || !rounds[0].EndedAt.After(rounds[0].StartedAt) {
			s.Errorf("got %+v", rounds)
		}
	})
}

func TestACancelledReplaceShowsInStatusAndDoctor(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.AddECS("rollcall")
		id := s.cancelReplace()
		abort := "rollcall rollouts abort " + id
		s.expect(exitDone, "status", "Needs attention", "is interrupted", "api-hosts", abort)
		s.expect(exitDone, "status --asg api-hosts --json", `"id":"`+id)
		s.expect(exitNo, "doctor", "unfinished_rollout", abort)
		s.expect(exitNo, "doctor --cluster prod --service api", "unfinished_rollout")
		s.expect(exitDone, "doctor --asg web", "unfinished_rollout (a note")
		s.expect(exitDone, "status --asg web", "Nothing needs attention")
		s.expect(exitDone, strings.TrimPrefix(abort, "rollcall "))
		s.expect(exitDone, "doctor")
		s.expect(exitDone, "status", "Nothing needs attention")
	})
}

func (s shell) cancelReplace() (id string) {
	s.Helper()
	s.interruptAfter = 3 * time.Second
	return decode[journal.Journal](s, s.expect(exitFailed, "ecs replace --cluster prod --service api --task-definition api:2 --json").stdout).ID
}
