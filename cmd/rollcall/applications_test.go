package main

import (
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

func TestWaitAndStatusNameTheApplication(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		var api *codedeploy.Group
		sb.Do(func() {
			web.SeedRelease("v1", time.Hour)
			api = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
				Application: "shop", Name: "api", Config: codedeploy.AllAtOnce, TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "web"}},
				Fails: func(_, revision string) *codedeploy.Failure {
					return map[string]*codedeploy.Failure{"bad": {Script: "start.sh"}}[revision]
				},
			})
		})
		settings := sample.Settings("rollcall")
		settings.CodeDeploy.Then = []roster.Fleet{{Application: "shop", Group: "api"}}
		fleet := daemons.Start(sb, daemons.Options{Config: settings})
		defer fleet.Close()
		s.expect(exitNo, "wait --asg web", "shop/api has no revision yet")
		s.expect(exitDone, "wait --asg web --allow-no-revision", "no code yet")

		sb.Do(func() { api.SeedRelease("bad", 0) })
		s.expect(exitNo, "wait --asg web", "is failed, and will get no more deployments of shop/api")
		s.expect(exitDone, "status", "shop/web: 0 of 2", "is failed in shop/api", "shop/api, Auto Scaling group web:")
		s.expect(exitDone, "status --json", `"waits_for":"shop/api"`)

		var id string
		sb.Do(func() {
			d, err := api.Release("good")
			must(s, err)
			id = d.ID
		})
		s.expect(exitDone, "wait --asg web --deployment "+id, "2 of 2 ready")
		time.Sleep(time.Hour) // the second group's records get no heartbeats
		s.expect(exitDone, "status", "Nothing needs attention", "shop/web: 2 of 2", "shop/api: 2 of 2")
		s.expectAtOnce(exitDone, "wait --asg web --codedeploy-application shop --codedeploy-group api")
		fleet.Kill(ids[0])
		time.Sleep(5 * time.Minute)
		s.expect(exitDone, "status", "shop/web: 1 of 2", "shop/api: 1 of 2")

		sb.Do(func() { api.Attach("web") })
		s.expect(exitNo, "doctor --asg web", "several_launch_hooks", "--codedeploy-then")
		s.expect(exitDone, "iam-policy --codedeploy-application shop --codedeploy-group web --codedeploy-then a,b/c",
			`"fleet#a,b/c"`, "deploymentgroup:a,b/c", "application:a,b", `"fleet#shop/web"`)
		s.expect(exitUsage, "iam-policy --codedeploy-then a/b", "needs --codedeploy-application")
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

func TestAHostLeavesTheFleetsThatItsDaemonNoLongerLists(t *testing.T) {
	moved := sample.Settings("rollcall")
	moved.CodeDeploy.Group = "api"
	for former, after := range map[string]config.Config{"shop/api": sample.Settings("rollcall"), "shop/web": moved} {
		inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
			_, _, settings := twoApplications(sb)
			before := daemons.Start(sb, daemons.Options{Config: settings})
			s.gateOnWeb(sb, exitDone, "")
			before.Close()
			defer daemons.Start(sb, daemons.Options{Config: after}).Close()
			for _, pause := range []time.Duration{time.Minute, 2 * time.Hour} {
				time.Sleep(pause)
				s.expect(exitDone, "status", "Nothing needs attention", "2 of 2 nodes ready", former+": 0 of 0")
				s.expect(exitDone, "status --asg web", "Nothing needs attention")
				s.gateOnWeb(sb, exitDone, "--timeout 5s", "2 of 2")
				if out, _ := s.exec([]string{"doctor", "--asg", "web"}); strings.Contains(out.both, former) {
					s.Errorf("the doctor still examines %s:\n%s", former, out.both)
				}
			}
		})
	}
}
