package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// startOn runs daemons with these settings on the given instances.
func startOn(sb *sandbox.Sandbox, settings config.Config, ids ...string) *daemons.Fleet {
	return daemons.Start(sb, daemons.Options{Config: settings, Wanted: func(i *ec2.Instance) bool { return slices.Contains(ids, i.ID) }})
}

// reconfigure restarts the instances' daemons with the deployment group in their settings.
func reconfigure(sb *sandbox.Sandbox, before *daemons.Fleet, ids ...string) *daemons.Fleet {
	before.Close()
	return startOn(sb, sample.Settings("rollcall"), ids...)
}

const settingsAdvice = `put application = \"shop\" and group = \"web\" in the codedeploy block`

func TestWaitRefusesEmptySettingsWhereCodeDeployServes(t *testing.T) {
	for _, byTag := range []bool{false, true} {
		inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
			web, ids := addWeb(sb, codedeploy.GroupSpec{})
			sb.Do(func() {
				if byTag {
					web.Detach("web")
					web.TagFilters = []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "web"}}
				}
				web.SeedRelease("v1", time.Hour, ids[0])
			})
			empty := startOn(sb, config.Default(), ids...)
			s.gateOnWeb(sb, exitNo, "", "1 of 2", settingsAdvice)
			if lists := len(sb.Calls("codedeploy:ListApplications")); lists != 1 {
				s.Errorf("one wait listed the applications %d times", lists)
			}
			s.gateOnWeb(sb, exitNo, "--timeout 1m --codedeploy-application shop --codedeploy-group web", settingsAdvice)

			defer reconfigure(sb, empty, ids...).Close()
			s.gateOnWeb(sb, exitDone, "", "2 of 2")
		})
	}
}

func TestWaitJudgesAMemberWithNoGroupByItsSiblings(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour, ids[0]) })
		defer startOn(sb, sample.Settings("rollcall"), ids[0]).Close()
		empty := startOn(sb, config.Default(), ids[1])
		defer empty.Close()
		time.Sleep(5 * time.Second)
		s.gateOnWeb(sb, exitNo, "--timeout 1m", "1 of 2", settingsAdvice)
		if len(sb.Calls("codedeploy:ListApplications")) > 0 {
			s.Error("it searched CodeDeploy, though a sibling names the deployment group")
		}

		s.release(&sample.Account{Sandbox: sb}, "v2")
		s.gateOnWeb(sb, exitDone, "", "2 of 2")
		empty.Stop(ids[1])
		s.gateOnWeb(sb, exitDone, "", "2 of 2")
	})
}

func TestWaitPassesEmptySettingsWhereCodeDeployDoesNotServe(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{TagFilters: []codedeploy.TagFilter{{Key: "other"}}})
		sb.Do(func() {
			web.Detach("web")
			sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "theirs", Name: "hidden"})
		})
		defer startOn(sb, config.Default(), ids...).Close()
		s.expectAtOnce(exitDone, "wait --asg web", "2 of 2")

		for _, operation := range []string{"ListApplications", "ListDeploymentGroups", "GetDeploymentGroup"} {
			lift := sb.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: operation, Failure: gateway.Deny})
			s.expectAtOnce(exitFailed, "wait --asg web", "cannot tell whether CodeDeploy serves", "codedeploy:"+operation)
			lift()
		}
		sb.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "GetDeploymentGroup", Failure: gateway.Deny, Times: 1})
		s.expectAtOnce(exitDone, "wait --asg web", "IAM hides 1")

		sb.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "GetDeploymentGroup", Failure: gateway.Throttle, Times: 30})
		sb.Do(func() { web.Attach("web") })
		if out := s.expect(exitNo, "wait --asg web", "retrying", "shop/web has no revision"); strings.Contains(out.both, "2 of 2") {
			s.Errorf("throttling passed for no deployment group:\n%s", out.both)
		}
	})
}

func TestStatusAndDoctorAgreeWithWaitOnEmptySettings(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour) })
		empty := startOn(sb, config.Default(), ids...)
		time.Sleep(time.Minute)
		s.gateOnWeb(sb, exitNo, "--timeout 30s", "0 of 2")
		s.expect(exitDone, "status --asg web", "Needs attention", "0 of 2", `fix: put application = "shop" and group = "web"`)
		s.diagnoses("--asg web", "empty_settings")

		sb.Do(func() { web.SeedRelease("v2", 0, ids[0]) })
		s.gateOnWeb(sb, exitNo, "--timeout 30s", "1 of 2")
		s.expect(exitDone, "status", "Needs attention", "1 of 2")

		for _, operation := range []string{"ListApplications", "ListDeploymentGroups"} {
			lift := sb.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: operation, Failure: gateway.Deny})
			s.expect(exitDone, "status", "Note: cannot tell", "codedeploy:"+operation)
			s.expect(exitDone, "doctor --asg web", "not_examined (a note", "codedeploy:"+operation)
			lift()
		}

		defer reconfigure(sb, empty, ids...).Close()
		s.gateOnWeb(sb, exitDone, "", "2 of 2")
		sb.ForgetCalls()
		s.expect(exitDone, "status", "Nothing needs attention", "2 of 2")
		s.diagnoses("--asg web")
		if len(sb.Calls("codedeploy:ListApplications")) > 0 {
			s.Error("CodeDeploy was searched, though no daemon has empty settings")
		}
	})
}
