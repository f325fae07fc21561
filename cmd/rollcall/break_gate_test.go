package main

import (
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

func TestBreakWaitPassesALiveDaemonThatHasNoRecord(t *testing.T) {
	remake := func(sb *sandbox.Sandbox) {
		sb.Do(func() { sb.DynamoDB.DropTable("rollcall"); sb.DynamoDB.MakeTable("rollcall") })
	}
	t.Run("table made anew, failing check", func(t *testing.T) {
		atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
			web, _ := addWeb(sb, codedeploy.GroupSpec{})
			sb.Do(func() { web.SeedRelease("v1", time.Hour) })
			defer startChecking(sb, sample.Settings("rollcall"), func(string) bool { return false }).Close()
			s.expect(exitNo, "wait --asg web "+namedWeb, "did not pass in time")
			remake(sb)
			s.expect(exitNo, "wait --asg web --timeout 3m "+namedWeb)
		})
	})
	t.Run("table made anew, failed second application", func(t *testing.T) {
		atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
			_, api, settings := twoApplications(sb)
			sb.Do(func() { sb.AutoScaling.Group("web").DeleteHook("rollcall-launch"); api.SeedRelease("bad", 0) })
			defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
			s.expect(exitNo, "wait --asg web "+namedWeb, "shop/api")
			remake(sb)
			s.expect(exitNo, "wait --asg web --timeout 3m "+namedWeb)
		})
	})
	t.Run("one host cannot reach the table, failing check, no flags", func(t *testing.T) {
		atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
			web, ids := addWeb(sb, codedeploy.GroupSpec{})
			sb.Do(func() { web.SeedRelease("v1", time.Hour, ids...) })
			sb.Inject(gateway.Fault{Service: "dynamodb", Caller: ids[1], Failure: gateway.Deny})
			defer startChecking(sb, sample.Settings("rollcall"), func(id string) bool { return id == ids[0] }).Close()
			time.Sleep(5 * time.Minute)
			s.expect(exitNo, "wait --asg web --timeout 1m")
		})
	})
}

func TestBreakStatusAndDoctorPassEmptySettings(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour) })
		defer startOn(sb, config.Default(), ids...).Close()
		time.Sleep(time.Minute)
		s.expect(exitNo, "wait --asg web --timeout 30s", "0 of 2")
		if out := s.expect(exitDone, "status --asg web").stdout; strings.Contains(out, "Nothing needs attention") {
			s.Errorf("no host has code, and status says:\n%s", out)
		}
		s.expect(exitNo, "doctor --asg web")
	})
}

func TestBreakStatusCallsRunningDaemonsStoppedOnceAnApplicationIsOffTheList(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		_, _, settings := twoApplications(sb)
		before := daemons.Start(sb, daemons.Options{Config: settings})
		s.gateOnWeb(sb, exitDone, "")
		before.Close()
		defer startDaemons(sb).Close()
		time.Sleep(2 * time.Hour)
		s.expect(exitDone, "status --asg web", "Nothing needs attention")
	})
}
