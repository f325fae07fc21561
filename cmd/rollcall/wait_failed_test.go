package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/testmode"
)

// gateOnWeb runs a wait, and requires that just the members which serve every application pass.
func (s shell) gateOnWeb(sb *sandbox.Sandbox, status int, flags string, phrases ...string) gate.Decision {
	s.Helper()
	d := decode[gate.Decision](s, s.expect(status, "wait --asg web --json "+flags, phrases...).stdout)
	sb.Do(func() {
		for _, m := range d.Members {
			serves := !slices.ContainsFunc(sb.CodeDeploy.Groups(), func(g *codedeploy.Group) bool { return !g.Serving(m.ID) })
			if m.Passes != serves {
				s.Errorf("%s passes: %t, but serves: %t: %+v", m.ID, m.Passes, serves, m)
			}
		}
	})
	return d
}

func operatorCalls(sb *sandbox.Sandbox, service string) int {
	return len(slices.DeleteFunc(sb.Calls(), func(c gateway.Call) bool { return c.Caller != sandbox.Operator || c.Service != service }))
}

func TestWaitRefusesHostsThatAReleaseFailedOn(t *testing.T) {
	testmode.Long(t)
	for _, age := range []time.Duration{time.Minute, 5 * time.Hour} {
		inSample(t, func(s shell, a *sample.Account) {
			a.Do(func() { a.CodeDeploy.Groups()[0].Config = codedeploy.AllAtOnce })
			bad := s.release(a, "bad")
			time.Sleep(age)
			a.Daemons.Stop(a.Daemons.IDs()[0])
			s.expectAtOnce(exitNo, "wait --asg web", "0 of 3", bad, "| listen tcp", "fix: release a revision that works")
			s.gateOnWeb(a.Sandbox, exitNo, "", "gave_up")

			s.release(a, sample.Revision)
			s.gateOnWeb(a.Sandbox, exitDone, "", "3 of 3")
		})
	}
}

func TestWaitRefusesAHostThatASuccessfulReleaseFailedOn(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.CodeDeploy.Groups()[0].Config = codedeploy.AllAtOnce })
		broken := a.Daemons.IDs()[1]
		s.release(a, "bad", broken)
		time.Sleep(time.Minute)
		a.Do(func() {
			a.CodeDeploy.Groups()[0].LoseHook("web")
			a.AutoScaling.Group("web").ScaleTo(4)
		})
		time.Sleep(10 * time.Minute) // a catch-up succeeds for the new host
		s.gateOnWeb(a.Sandbox, exitNo, "", "3 of 4", "failed on "+broken, "replace the instances")

		a.Do(func() { must(s, a.AutoScaling.Member(broken).Terminate(false)) })
		s.gateOnWeb(a.Sandbox, exitDone, "", "4 of 4")
	})
}

func TestWaitPassesAHostThatACatchUpHasMended(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.CodeDeploy.Groups()[0].Config = codedeploy.AllAtOnce })
		s.release(a, "bad", a.Daemons.IDs()[1])
		time.Sleep(time.Minute)
		s.gateOnWeb(a.Sandbox, exitNo, "")
		a.Do(func() {
			web := a.CodeDeploy.Groups()[0]
			web.Fails = nil
			web.LoseHook("web")
			a.AutoScaling.Group("web").ScaleTo(4)
		})
		time.Sleep(time.Minute)
		s.gateOnWeb(a.Sandbox, exitDone, "", "4 of 4")
	})
}

func TestWaitOutlastsAnAutomaticRollback(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() {
			web := a.CodeDeploy.Groups()[0]
			web.Config, web.AutoRollback, web.InstallTime = codedeploy.AllAtOnce, true, 20*time.Minute
			a.CodeDeploy.Switches.ReadLag = 5 * time.Second
		})
		bad := s.release(a, "bad")
		for running := true; running; time.Sleep(100 * time.Millisecond) {
			a.Do(func() {
				running = slices.ContainsFunc(a.CodeDeploy.Deployments(), func(d *codedeploy.Deployment) bool { return d.ID == bad && d.Active() })
			})
		}
		s.gateOnWeb(a.Sandbox, exitDone, "", "0 of 3", "3 of 3")
		s.wantInstalled(a.Sandbox, sample.Revision)
	})
}

func TestWaitSeesAReleaseThatFailsBetweenItsLooksAtCodeDeploy(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() {
			a.CodeDeploy.Groups()[0].Config = codedeploy.AllAtOnce
			a.AutoScaling.Group("web").LimitLaunches(0)
			a.AutoScaling.Group("web").ScaleTo(4)
		})
		time.AfterFunc(2*time.Minute, func() {
			looked := make(chan struct{})
			a.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "GetDeploymentGroup", Times: 1, After: func(gateway.Call) { close(looked) }})
			<-looked
			s.release(a, "bad")
			time.Sleep(3 * time.Second)
			a.Do(func() { a.AutoScaling.Group("web").ScaleTo(3) })
		})
		s.gateOnWeb(a.Sandbox, exitNo, "", "gave_up")
	})
}

func TestWaitRefusesAFailedReleaseOfALaterApplication(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		var api *codedeploy.Group
		sb.Do(func() {
			web.SeedRelease("v1", time.Hour, ids...)
			api = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
				Application: "shop", Name: "api", TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "web"}},
				Fails: func(_, revision string) *codedeploy.Failure {
					return map[string]*codedeploy.Failure{"bad": {Script: "api.sh"}}[revision]
				},
			})
			api.SeedRelease("v1", time.Hour, ids...)
		})
		settings := sample.Settings("rollcall")
		settings.CodeDeploy.Then = []roster.Fleet{{Application: "shop", Group: "api"}}
		defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
		release := func(g *codedeploy.Group, revision string) (id string) {
			sb.Do(func() {
				d, err := g.Release(revision)
				must(s, err)
				id = d.ID
			})
			time.Sleep(time.Minute)
			return id
		}
		s.gateOnWeb(sb, exitDone, "")
		release(api, "bad")
		s.gateOnWeb(sb, exitNo, "", "1 of 2", "of shop/api failed on", "api.sh")
		s.gateOnWeb(sb, exitNo, "--deployment "+release(web, "v2"), "of shop/api failed on")
		release(api, "v1")
		s.gateOnWeb(sb, exitDone, "")
	})
}

func TestWaitRefusesAFailedReleaseOnHostsWithNoDaemon(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour, ids...) })
		s.release(&sample.Account{Sandbox: sb}, "bad")
		time.Sleep(time.Minute)
		s.gateOnWeb(sb, exitNo, namedWeb, "gave_up", "address already in use")
		s.release(&sample.Account{Sandbox: sb}, "v1")
		s.gateOnWeb(sb, exitDone, namedWeb)
	})
}

func TestWaitReadsOnlyTheHistoryThatMatters(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() {
			for day := 300; day > 0; day-- {
				web.SeedRelease(fmt.Sprint("v", day), time.Duration(day)*24*time.Hour, ids...)
			}
		})
		defer startDaemons(sb).Close()
		time.Sleep(time.Minute)
		sb.ForgetCalls()
		s.gateOnWeb(sb, exitDone, "")
		if calls := operatorCalls(sb, "codedeploy"); calls > 10 {
			s.Errorf("a wait made %d calls to CodeDeploy", calls)
		}
	})
}

func TestWaitDoesNotTakeAnUnreadHistoryForAGoodOne(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.CodeDeploy.Groups()[0].Config = codedeploy.AllAtOnce })
		s.release(a, "bad")
		time.Sleep(5 * time.Minute)
		a.Do(func() {
			for range 150 { // each costs a call, and one look may make 100
				a.CodeDeploy.Groups()[0].SeedRelease(sample.Revision, 0, a.Spare)
			}
		})
		s.gateOnWeb(a.Sandbox, exitNo, "", "still reading", "gave_up")
	})
}
