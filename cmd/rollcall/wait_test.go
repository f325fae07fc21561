package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

// addWeb makes a group of two that is attached too late for the launch hook.
func addWeb(sb *sandbox.Sandbox, spec codedeploy.GroupSpec) (group *codedeploy.Group, ids []string) {
	sb.Do(func() {
		web := sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 2})
		web.FinishBoots()
		spec.Application, spec.Name, spec.AutoScalingGroups = "shop", "web", []string{"web"}
		group, ids = sb.CodeDeploy.CreateGroup(spec), web.InstanceIDs()
	})
	return group, ids
}

func startDaemons(sb *sandbox.Sandbox) *daemons.Fleet {
	return daemons.Start(sb, daemons.Options{Config: sample.Settings("rollcall")})
}

func (s shell) expectAtOnce(status int, line string, phrases ...string) {
	s.Helper()
	if took := s.expect(status, line, phrases...).took; took > 5*time.Second {
		s.Errorf("rollcall %s waited %s of virtual time", line, took)
	}
}

func TestWaitFollowsAScaleOut(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.AutoScaling.Group("web").ScaleTo(6) })
		out := s.expect(exitDone, "wait --asg web --json", "3 of 6 ready", "not yet InService")
		if d := decode[gate.Decision](s, out.stdout); d.Outcome != gate.Passed || d.Ready != 6 || len(d.Members) != 6 {
			s.Errorf("got %+v", d)
		}
		stopped := a.Daemons.IDs()[0]
		a.Daemons.Stop(stopped)
		s.expectAtOnce(exitDone, "wait --asg web", "6 of 6") // it has proof, and still serves
		others := a.Daemons.IDs()
		others = slices.DeleteFunc(others, func(id string) bool { return id == stopped })
		a.Do(func() { a.CodeDeploy.Groups()[0].SeedRelease("missed", 0, others...) })
		s.expect(exitNo, "wait --asg web --timeout 20s", "not ready after 20s: 5 of 6", stopped, "rollcalld was stopped")
		s.interruptAfter = time.Second
		s.expect(exitFailed, "wait --asg web", "interrupted")
	})
}

func TestWaitAndErrors(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		s.expectAtOnce(exitNo, "wait --asg wbe", "no such Auto Scaling group")
		s.expectAtOnce(exitFailed, "wait --asg web --table other", "rollcall init")
		a.Inject(gateway.Fault{Caller: sandbox.Operator, Service: "codedeploy", Failure: gateway.Deny, Times: 1})
		s.expectAtOnce(exitFailed, "wait --asg web", "codedeploy:GetDeploymentGroup")
		a.Inject(gateway.Fault{Caller: sandbox.Operator, Service: "autoscaling", Failure: gateway.Throttle, Times: 7})
		s.expect(exitDone, "wait --asg web", "retrying: ")
		a.Inject(gateway.Fault{Caller: sandbox.Operator, Failure: gateway.ErrorBefore})
		s.expect(exitNo, "wait --asg web --timeout 1m", "the last look failed")
	})
}

func TestWaitOnAFirstApply(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		group, _ := addWeb(sb, codedeploy.GroupSpec{InstallTime: 10 * time.Minute})
		defer startDaemons(sb).Close()
		s.expectAtOnce(exitNo, "wait --asg web", "--allow-no-revision")
		if out := s.expect(exitDone, "wait --asg web --allow-no-revision", "2 of 2", "no code yet"); strings.Contains(out.stdout, "ready") {
			s.Errorf("hosts with no code are called ready:\n%s", out.stdout)
		}
		var err error
		sb.Do(func() { _, err = group.Release("one") })
		must(s, err)
		s.expect(exitDone, "wait --asg web", "0 of 2", "2 of 2")
	})
}

func TestWaitRefusesBlueGreen(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addWeb(sb, codedeploy.GroupSpec{BlueGreen: true})
		defer startDaemons(sb).Close()
		s.expectAtOnce(exitNo, "wait --asg web --allow-no-revision", "blue/green")
	})
}

func TestWaitProvesInstancesWithNoDaemon(t *testing.T) {
	const line = "wait --asg web --codedeploy-application shop --codedeploy-group web --timeout 2m"
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		group, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { group.SeedRelease("one", time.Minute, ids[0]) })
		s.expect(exitNo, line, "1 of 2", "no_daemon: "+ids[1])
		if looks, polls := len(sb.Calls("codedeploy:GetDeploymentGroup")), len(sb.Calls("autoscaling:DescribeAutoScalingGroups")); looks > polls/2 {
			s.Errorf("%d reads of the deployment group in %d polls: it did not back off", looks, polls)
		}
		sb.Do(func() { group.SeedRelease("two", 0, ids...) })
		s.expectAtOnce(exitDone, line, "2 of 2")
	})
}

func TestWaitGivesUpOnAFailedNodeUntilAReleaseFixesIt(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		group, _ := addWeb(sb, codedeploy.GroupSpec{Config: codedeploy.AllAtOnce, Fails: func(_, revision string) *codedeploy.Failure {
			if revision == "good" {
				return nil
			}
			return &codedeploy.Failure{Script: "start.sh", LogTail: "port in use"}
		}})
		sb.Do(func() { group.SeedRelease("bad", time.Hour) })
		defer startDaemons(sb).Close()
		s.expect(exitNo, "wait --asg web --poll 5s", "is failed, and will get no more", "start.sh", "| port in use")

		// With the daemons cut off from CodeDeploy, only the gate can see the fix.
		sb.Inject(gateway.Fault{
			Service: "codedeploy", Failure: gateway.Throttle, When: func(c gateway.Call) bool { return c.Caller != sandbox.Operator },
		})
		var err error
		sb.Do(func() { _, err = group.Release("good") })
		must(s, err)
		s.expect(exitDone, "wait --asg web", "2 of 2")
	})
}

// callsPerLook runs a gate that cannot pass, and counts the table's calls and read units for each later look.
func callsPerLook(s shell, sb *sandbox.Sandbox) (calls, units float64) {
	s.Helper()
	const looks = 20
	measure := func(timeout string) (calls, units float64) {
		time.Sleep(time.Second)
		from := time.Now().Truncate(time.Second)
		sb.ForgetCalls()
		s.expect(exitNo, "wait --asg web --timeout "+timeout, "3 of 4 ready")
		sb.Do(func() {
			for _, u := range sb.DynamoDB.Usage("rollcall", "fleet#shop/web") {
				if !u.Second.Before(from) {
					units += u.Read
				}
			}
		})
		ours := slices.DeleteFunc(sb.Calls(), func(c gateway.Call) bool { return c.Caller != sandbox.Operator })
		return float64(len(ours)), units
	}
	shortCalls, shortUnits := measure("1s")
	calls, units = measure("41s")
	return (calls - shortCalls) / looks, (units - shortUnits) / looks
}

func TestALookCostsTheSameBesideTheDead(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.AutoScaling.Group("web").LimitLaunches(0); a.AutoScaling.Group("web").ScaleTo(4) })
		table := store.Open(a.Config(), "rollcall")
		for i := range 300 {
			must(s, (&roster.Roster{Fleet: roster.Fleet{Application: "gone", Group: fmt.Sprint(i)}, Table: table}).ListFleet(s.Context()))
		}
		if calls, _ := callsPerLook(s, a.Sandbox); calls > 4 {
			s.Errorf("beside 300 fleets, a look takes %.1f calls", calls)
		}
		web := &roster.Roster{Fleet: roster.Fleet{Application: "shop", Group: "web"}, Table: table}
		for i := range 1000 {
			_, err := web.WritePresence(s.Context(), roster.Node{ID: fmt.Sprint("i-dead", i)}, roster.Presence{
				Incarnation: "a", Heartbeat: time.Now(), Answered: true,
			})
			must(s, err)
		}
		if _, units := callsPerLook(s, a.Sandbox); units > 4 {
			s.Errorf("beside 1,000 dead records, a look takes %.1f read units", units)
		}
	})
}

func TestALostDirectoryEntryIsMended(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.DynamoDB.Delete("rollcall", "fleets", "fleet#shop/web") })
		s.expectAtOnce(exitDone, "wait --asg web")
		time.Sleep(12 * time.Minute)
		s.expect(exitDone, "status", "shop/web: 3 of 3 nodes ready")
	})
}
