package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/inspect/status"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/testmode"
)

const (
	namedWeb = "--codedeploy-application shop --codedeploy-group web"
	// refusal is how the output of a failing ready check must be shown.
	refusal = `| \x1b[2Jconnection refused`
)

var inWeb = []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "web"}}

// startChecking runs daemons whose ready check passes where healthy says so.
func startChecking(sb *sandbox.Sandbox, settings config.Config, healthy func(id string) bool) *daemons.Fleet {
	settings.Launch.ReadyCheck, settings.Launch.ReadyTimeout = "curl -f localhost", 2*time.Minute
	return daemons.Start(sb, daemons.Options{Config: settings, ReadyCheck: func(_ context.Context, id string) (string, error) {
		if healthy(id) {
			return "", nil
		}
		return fmt.Sprintf("%s\r\n\x1b[2Jconnection refused\n", time.Now()), errors.New("exit status 7")
	}})
}

// addHeldWeb makes a group with rollcall's launch hook.
func addHeldWeb(sb *sandbox.Sandbox, size int) {
	sb.Do(func() {
		sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{
			Name: "web", Desired: size, Max: size,
			Hooks: []autoscaling.Hook{{Name: "rollcall-launch", Transition: autoscaling.Launching, Timeout: 2 * time.Minute}},
		})
	})
}

// addBadRevision makes a deployment group whose revision fails, and mend gives it one that works.
func addBadRevision(sb *sandbox.Sandbox, name string) (group *codedeploy.Group, mend func()) {
	sb.Do(func() {
		group = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: "shop", Name: name, TagFilters: inWeb, Fails: func(_, revision string) *codedeploy.Failure {
				return map[string]*codedeploy.Failure{"bad": {Script: "start.sh", LogTail: "java: not found\n"}}[revision]
			},
		})
		group.SeedRelease("bad", time.Hour)
	})
	return group, func() { sb.Do(func() { group.SeedRelease("good", 0) }) }
}

func abandonments(sb *sandbox.Sandbox) (ids []string) {
	sb.Do(func() {
		for _, end := range sb.AutoScaling.EndedActions() {
			if end.Result == autoscaling.Abandon {
				ids = append(ids, end.Instance)
			}
		}
	})
	return ids
}

func (s shell) wantAbandoned(sb *sandbox.Sandbox, d gate.Decision, outcome gate.Outcome, least int) {
	s.Helper()
	if d.Outcome != outcome || len(d.Abandoned) < least {
		s.Errorf("got %+v, want %s with %d abandoned", d, outcome, least)
	}
	for _, a := range d.Abandoned {
		if !slices.Contains(abandonments(sb), a.ID) {
			s.Errorf("%s was not abandoned", a.ID)
		}
	}
}

func TestNoWayOfWaitingPassesAFailingReadyCheck(t *testing.T) {
	for name, settings := range map[string]config.Config{"with the group": sample.Settings("rollcall"), "without": config.Default()} {
		t.Run(name, func(t *testing.T) {
			inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
				web, ids := addWeb(sb, codedeploy.GroupSpec{})
				var release string
				sb.Do(func() { release = web.SeedRelease("v1", time.Hour, ids...).ID })
				var mended atomic.Bool
				fleet := startChecking(sb, settings, func(id string) bool { return id == ids[0] || mended.Load() })
				defer fleet.Close()
				time.Sleep(5 * time.Second)
				eachWay := func(status int, flags string, phrases ...string) {
					for _, way := range []string{"", namedWeb, "--deployment " + release, "--allow-no-revision"} {
						if out := s.expect(status, "wait --asg web "+flags+" "+way, phrases...); strings.ContainsAny(out.both, "\x1b\r") {
							s.Errorf("control characters reached the terminal: %q", out.both)
						}
					}
				}
				eachWay(exitNo, "--timeout 10s", "not ready after", "1 of 2", "checking: "+ids[1], refusal)
				s.expect(exitDone, "status", "Nothing needs attention", "1 of 2 ready, 1 checking", refusal)
				if out := s.expect(exitNo, "wait --asg web"); strings.Count(out.stderr, refusal) != 1 {
					s.Errorf("a pipeline is not shown the output just once:\n%s", out.stderr)
				}
				eachWay(exitNo, "", "the ready check of "+ids[1]+" did not pass in time", "exit status 7", refusal)
				s.expect(exitNo, "wait --asg web --json", `"check_output":"`)
				s.expect(exitDone, "status", "Needs attention", refusal)

				fleet.Stop(ids[1])
				eachWay(exitNo, "--timeout 10s", "before its ready check had passed")
				mended.Store(true)
				fleet.Run(ids[1])
				time.Sleep(2 * time.Minute)
				eachWay(exitDone, "", "2 of 2")
			})
		})
	}
}

func TestWaitFindsAFailingCheckAmongManyHostsWithNoDaemon(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		var ids []string
		sb.Do(func() {
			group := sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 20, Max: 20})
			group.FinishBoots()
			ids = group.InstanceIDs()
			sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "web", TagFilters: inWeb}).SeedRelease("v1", time.Hour, ids...)
		})
		settings := config.Default()
		settings.Launch.ReadyCheck = "false"
		defer daemons.Start(sb, daemons.Options{
			Config: settings, Wanted: func(i *ec2.Instance) bool { return i.ID == ids[15] },
			ReadyCheck: func(context.Context, string) (string, error) { return "", errors.New("exit status 1") },
		}).Close()
		time.Sleep(5 * time.Second)
		s.expect(exitNo, "wait --asg web --timeout 30s "+namedWeb, "0 of 20", "1 checking: "+ids[15])
	})
}

func TestTheReadyCheckComesAfterTheFirstRelease(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addWeb(sb, codedeploy.GroupSpec{})
		defer startChecking(sb, sample.Settings("rollcall"), func(string) bool { return false }).Close()
		s.expect(exitDone, "wait --asg web --allow-no-revision", "2 of 2", "no code yet")
		s.release(&sample.Account{Sandbox: sb}, "v1")
		time.Sleep(5 * time.Second)
		s.expect(exitNo, "wait --asg web --allow-no-revision", "0 of 2", refusal)
	})
}

func TestWaitGivesUpOnAGroupThatKeepsAbandoningHosts(t *testing.T) {
	testmode.Long(t)
	for _, poll := range []string{"2s", "45s"} {
		inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
			addHeldWeb(sb, 2)
			web, _ := addBadRevision(sb, "web")
			defer startDaemons(sb).Close()
			out := s.expect(exitNo, "wait --asg web --poll "+poll, "keeps abandoning new hosts", "fix: correct the revision")
			s.has(out.stdout, "abandoned: ", "| java: not found")
			time.Sleep(30 * time.Second)
			// A host lasts nearly three minutes, so a new wait sees one to three go.
			again, outcome := s.gateOnWeb(sb, exitNo, "--timeout 3m", "java: not found"), gate.TimedOut
			if len(again.Abandoned) == 3 {
				outcome = gate.GaveUp
			}
			s.wantAbandoned(sb, again, outcome, 1)
			for err := errors.New("not tried"); err != nil; time.Sleep(time.Second) {
				sb.Do(func() { _, err = web.Release("good") }) // it is refused while a catch-up runs
			}
			s.gateOnWeb(sb, exitDone, "", "2 of 2")
		})
	}
}

func TestWaitOutlastsAFewFlakyHostsInALargeGroup(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addHeldWeb(sb, 10)
		var flaky []string
		sb.Do(func() { flaky = sb.AutoScaling.Group("web").InstanceIDs()[:4] })
		defer startChecking(sb, config.Default(), func(id string) bool { return !slices.Contains(flaky, id) }).Close()
		s.wantAbandoned(sb, s.gateOnWeb(sb, exitDone, "", "10 of 10"), gate.Passed, 4)
	})
}

func TestWaitDoesNotTakeAScaleInForAbandonment(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addHeldWeb(sb, 6)
		start := time.Now()
		defer startChecking(sb, config.Default(), func(string) bool { return time.Since(start) > time.Minute }).Close()
		time.AfterFunc(20*time.Second, func() {
			sb.Do(func() {
				for _, m := range slices.Clone(sb.AutoScaling.Group("web").Members()[:4]) {
					must(s, m.Terminate(true))
				}
			})
		})
		s.wantAbandoned(sb, s.gateOnWeb(sb, exitDone, "", "2 of 2"), gate.Passed, 0)
	})
}

func TestWaitSaysThatAbandonedHostsHadNoDaemon(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addHeldWeb(sb, 1)
		out := s.expect(exitNo, "wait --asg web --json", "no daemon ever registered it")
		s.wantAbandoned(sb, decode[gate.Decision](s, out.stdout), gate.GaveUp, 3)
	})
}

func TestWaitSaysThatCodeDeploysOwnHookAbandonedHosts(t *testing.T) {
	for _, settings := range []config.Config{sample.Settings("rollcall"), config.Default()} {
		inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
			web, _ := addBadRevision(sb, "web")
			sb.Do(func() {
				group := sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Max: 1})
				web.TagFilters, web.InstallTime = nil, 10*time.Minute
				web.Attach("web")
				group.ScaleTo(1)
			})
			defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
			s.wantAbandoned(sb, s.gateOnWeb(sb, exitNo, "", "CodeDeploy's own launch hook abandoned it", "java: not found"), gate.GaveUp, 3)
		})
	}
}

func TestAHoldThatCannotEndIsNamed(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addHeldWeb(sb, 2)
		lift := sb.Inject(gateway.Fault{Operation: "CompleteLifecycleAction", Failure: gateway.Deny})
		defer startChecking(sb, config.Default(), func(string) bool { return true }).Close()
		const action = "allow the IAM action autoscaling:CompleteLifecycleAction"
		s.expect(exitNo, "wait --asg web --timeout 1m", "0 of 2", action)
		s.expect(exitDone, "status", "Needs attention", action, "the launch hook holds 2")
		lift()
		s.gateOnWeb(sb, exitDone, "")
	})
}

func TestStatusKeepsAbandonedHostsInAFewRows(t *testing.T) {
	testmode.Long(t)
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addHeldWeb(sb, 4)
		_, mendWeb := addBadRevision(sb, "web")
		mendWeb()
		api, mendAPI := addBadRevision(sb, "api")
		turn := roster.Fleet{Application: "shop", Group: "api"}
		sb.Do(func() { api.TagFilters = []codedeploy.TagFilter{{Key: turn.TurnTag().Key, Value: "due"}} })
		settings := sample.Settings("rollcall")
		settings.CodeDeploy.Then = []roster.Fleet{turn}
		fleet := daemons.Start(sb, daemons.Options{Config: settings})
		defer fleet.Close()
		s.expect(exitNo, "wait --asg web", "keeps abandoning", "| java: not found")
		time.Sleep(6 * time.Minute)
		mendAPI()
		s.gateOnWeb(sb, exitDone, "")

		s.terminal = true
		out := s.expect(exitDone, "status", "Needs attention", "shop/api has abandoned", "shop/web: 4 of 4", "shop/api: 4 of 4", "| java: not found")
		if n := strings.Count(out.stdout, "\n"); n > 30 {
			s.Errorf("%d abandoned hosts take %d lines:\n%s", len(abandonments(sb)), n, out.stdout)
		}
		s.terminal = false
		var listed []string
		for _, f := range decode[status.Report](s, s.expect(exitDone, "status --json").stdout).Fleets {
			for _, a := range f.Abandoned {
				listed = append(listed, a.ID)
			}
		}
		if want := abandonments(sb); len(want) < 12 || !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(want))) {
			s.Errorf("it lists %v, want %v", listed, want)
		}
		s.expect(exitDone, "status --all", abandonments(sb)...)

		fleet.Close()
		sb.Do(func() { sb.AutoScaling.Group("web").ScaleTo(0) })
		time.Sleep(time.Hour)
		s.expect(exitDone, "status", "Nothing needs attention", "over an hour ago", "| java: not found")
	})
}

func TestStatusCountsAHostOnlyWithAllItsApplicationsAndItsCheck(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{InstallTime: 10 * time.Minute})
		sb.Do(func() {
			web.SeedRelease("v1", time.Hour)
			// It does not select by its turn tag, so its release comes first.
			api := sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "api", Config: codedeploy.AllAtOnce, TagFilters: inWeb})
			_, err := api.Release("v1")
			must(s, err)
		})
		settings := sample.Settings("rollcall")
		settings.CodeDeploy.Then = []roster.Fleet{{Application: "shop", Group: "api"}}
		var healthy atomic.Bool
		defer startChecking(sb, settings, func(string) bool { return healthy.Load() }).Close()
		for range 60 {
			time.Sleep(500 * time.Millisecond)
			for _, f := range decode[status.Report](s, s.expect(exitDone, "status --json").stdout).Fleets {
				if f.Ready > 0 {
					s.Fatalf("a host whose check has not passed is ready: %+v", f)
				}
			}
		}
		s.expect(exitNo, "wait --asg web", "did not pass in time", refusal)
		healthy.Store(true)
		time.Sleep(2 * time.Minute)
		s.expect(exitDone, "status", "shop/web: 2 of 2", "shop/api: 2 of 2", "out of order: "+strings.Join(slices.Sorted(slices.Values(ids)), ", "))
	})
}
