package main

import (
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

var (
	shopAPI   = roster.Fleet{Application: "shop", Group: "api"}
	byTurnTag = []codedeploy.TagFilter{{Key: "rollcall:shop/api", Value: "due"}}
)

// addLaterGroup adds shop/api as it was set up before there were turn tags.
func addLaterGroup(sb *sandbox.Sandbox, ids []string) (api *codedeploy.Group) {
	sb.Do(func() {
		api = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "api", TagFilters: byGroupTag})
		api.SeedRelease("v1", time.Hour, ids...)
	})
	return api
}

func startDaemonsOfTwoGroups(sb *sandbox.Sandbox) *daemons.Fleet {
	settings := sample.Settings("rollcall")
	settings.CodeDeploy.Then = []roster.Fleet{shopAPI}
	return daemons.Start(sb, daemons.Options{Config: settings})
}

func (s shell) recordTwoGroups(p roster.Presence, ids ...string) {
	s.Helper()
	p.Order, p.Parallel = []roster.Fleet{shopWeb, shopAPI}, true
	s.record(shopWeb, p, ids...)
	s.record(shopAPI, p, ids...)
}

func TestDoctorExaminesEveryGroupOfAHostsList(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		_, _, ids := addTaggedWeb(sb)
		s.recordTwoGroups(roster.Presence{}, ids...)
		s.diagnoses("--asg web", "missing_deployment_group")
		s.diagnoses("--codedeploy-application shop --codedeploy-group web", "missing_deployment_group")

		var api *codedeploy.Group
		sb.Do(func() { api = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "api"}) })
		s.diagnoses("--asg web", "unselected_group")
		s.notes("--asg web", "no_revision", "unordered_group", "no_launch_hook")

		sb.Do(func() {
			api.TagFilters = byGroupTag
			api.SeedRelease("v1", time.Hour, ids...)
		})
		s.expect(exitDone, "doctor --asg web", "deployment group shop/web, deployment group shop/api")

		// The first read is of the subject's own group, whose denial is an error.
		reads := 0
		sb.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "GetDeploymentGroup", Failure: gateway.Deny, When: func(gateway.Call) bool {
			reads++
			return reads > 1
		}})
		s.expect(exitDone, "doctor --asg web", "deployment group shop/api: not_examined")
		s.expect(exitFailed, "doctor --asg web", "codedeploy:GetDeploymentGroup")
	})
}

func TestDoctorLeadsThroughTheUpgradeToTurnTags(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, hosts, ids := addTaggedWeb(sb)
		api := addLaterGroup(sb, ids)
		newPolicy := sb.Inject(gateway.Fault{Operation: "CreateTags", Failure: gateway.Deny})
		defer startDaemonsOfTwoGroups(sb).Close()
		time.Sleep(time.Minute)
		s.expect(exitDone, "doctor --asg web", "apply the host policy, then upgrade the daemons", "the key rollcall:shop/api and the value due")
		s.notes("--asg web", "unordered_group", "tag_problem", "no_launch_hook")

		// The filter has come before the policy.
		sb.Do(func() { api.TagFilters = byTurnTag })
		s.diagnoses("--asg web", "missing_turn_tag", "tag_problem")

		newPolicy()
		sb.Do(func() { hosts.PutHook(advisedHook) })
		time.Sleep(10 * time.Minute)
		s.diagnoses("--asg web")
		s.notes("--asg web")
		wantCodeBeforeService(s, sb, hosts, web, api)
	})
}

func TestDoctorOnHostsThatWillNeverTagThemselves(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		_, _, ids := addTaggedWeb(sb)
		api := addLaterGroup(sb, ids)
		s.recordTwoGroups(roster.Presence{}, ids[0])
		s.record(shopAPI, roster.Presence{Joined: time.Now(), Parallel: true}, ids[1])
		const flags = "--codedeploy-application shop --codedeploy-group api"
		s.expect(exitDone, "doctor "+flags, "it is the first group of "+ids[1])

		sb.Do(func() { api.TagFilters = byTurnTag })
		s.expect(exitNo, "doctor "+flags, "missing_turn_tag", ids[0], ids[1])
		sb.Do(func() {
			for _, id := range ids {
				sb.EC2.Instance(id).Tags["rollcall:shop/api"] = "due"
			}
		})
		s.diagnoses(flags)
		s.notes(flags)
	})
}

func TestDoctorOnAHostOnItsWayAndOneOutOfOrder(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		_, _, ids := addTaggedWeb(sb)
		api := addLaterGroup(sb, nil)
		sb.Do(func() {
			api.TagFilters = byTurnTag
			sb.EC2.Instance(ids[0]).Tags["rollcall:shop/api"] = "due"
		})
		s.recordTwoGroups(roster.Presence{Joined: time.Now()}, ids...)
		r := roster.Roster{Table: store.Open(s.aws, "rollcall"), Fleet: shopAPI}
		early := roster.Verdict{State: roster.Ready, Incarnation: "first", OutOfOrder: true}
		must(s, r.WriteVerdict(s.Context(), roster.Node{ID: ids[0]}, early, time.Now()))
		s.diagnoses("--asg web")
		s.notes("--asg web", "out_of_order", "no_launch_hook")
	})
}
