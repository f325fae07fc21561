package main

import (
	"testing"
	"time"

	"rollcall/internal/gate"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/daemons"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/sample"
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
		s.expectAtOnce(exitDone, "wait --asg web --allow-no-revision", "2 of 2")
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
		s.expect(exitNo, line, "1 of 2", ids[1]+"  no_daemon")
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
		sb.Inject(gateway.Fault{Service: "codedeploy", Failure: gateway.Throttle, When: func(c gateway.Call) bool { return c.Caller != sandbox.Operator }})
		var err error
		sb.Do(func() { _, err = group.Release("good") })
		must(s, err)
		s.expect(exitDone, "wait --asg web", "2 of 2")
	})
}
