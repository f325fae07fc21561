package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

// atFullLength is inEmpty with boots and installs that take their whole time.
func atFullLength(t *testing.T, test func(shell, *sandbox.Sandbox)) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New(sandbox.Options{})
		defer sb.Close()
		sb.Do(func() { sb.DynamoDB.MakeTable("rollcall") })
		test(shell{T: t, aws: sb.Config()}, sb)
	})
}

// twoApplications is a held group of two, with shop/web by tag and shop/api by turn tag.
func twoApplications(sb *sandbox.Sandbox) (web, api *codedeploy.Group, settings config.Config) {
	addHeldWeb(sb, 2)
	fails := func(_, revision string) *codedeploy.Failure {
		return map[string]*codedeploy.Failure{"bad": {Script: "start.sh", LogTail: "boom"}}[revision]
	}
	sb.Do(func() {
		web = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "web", TagFilters: inWeb, Fails: fails, InstallTime: time.Minute})
		api = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: "shop", Name: "api", Fails: fails, InstallTime: time.Minute, TagFilters: []codedeploy.TagFilter{{Key: "rollcall:shop/api", Value: "due"}},
		})
		web.SeedRelease("v1", time.Hour)
		api.SeedRelease("v1", time.Hour)
	})
	settings = sample.Settings("rollcall")
	settings.CodeDeploy.Then = []roster.Fleet{{Application: "shop", Group: "api"}}
	return web, api, settings
}

func TestBreakWaitPassesHostsThatAReleaseHasTakenDown(t *testing.T) {
	for _, how := range []string{"stopped in mid-install", "still installing, and about to fail"} {
		t.Run(how, func(t *testing.T) {
			atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
				web, _, settings := twoApplications(sb)
				defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
				id := s.gateOnWeb(sb, exitDone, "").Members[0].ID
				var d *codedeploy.Deployment
				sb.Do(func() { web.Config = codedeploy.AllAtOnce; d, _ = web.Release("bad") })
				time.Sleep(30 * time.Second)
				if how == "stopped in mid-install" {
					sb.Do(d.Stop)
					time.Sleep(5 * time.Minute)
				}
				sb.Do(func() { s.Logf("%s serves: %t", id, web.Serving(id)) })
				s.expect(exitNo, "wait --asg web --timeout 2m")
			})
		})
	}
}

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
