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
	"rollcall/internal/sandbox/dynamodb"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// mishaps are what can befall a member's entry in the directory.
var mishaps = map[string]func(s shell, sb *sandbox.Sandbox, id string){
	"lost": unlist,
	"damaged": func(s shell, sb *sandbox.Sandbox, id string) {
		var err error
		sb.Do(func() {
			entry := sb.DynamoDB.Get("rollcall", roster.Directory, "node#"+id)
			entry["body"] = dynamodb.String("{")
			err = sb.DynamoDB.Put("rollcall", entry)
		})
		must(s, err)
	},
}

func unlist(_ shell, sb *sandbox.Sandbox, id string) {
	sb.Do(func() { sb.DynamoDB.Delete("rollcall", roster.Directory, "node#"+id) })
}

func TestWaitFindsUnlistedDaemonsOnceTheyListThemselves(t *testing.T) {
	for name, befall := range mishaps {
		t.Run(name, func(t *testing.T) {
			inSample(t, func(s shell, a *sample.Account) {
				ids := a.Daemons.IDs()
				unlistAll := func() {
					for _, id := range ids {
						befall(s, a.Sandbox, id)
					}
				}
				unlistAll()
				s.expect(exitNo, "wait --asg web --timeout 15s", "0 of 3", "restart rollcalld")
				s.expectAtOnce(exitDone, "wait --asg web "+namedWeb, "3 of 3")
				s.expect(exitDone, "wait --asg web --poll 20s", "3 of 3") // the default timeout outlasts the mending

				time.Sleep(2 * time.Minute)
				unlistAll()
				a.Daemons.Stop(ids[0])
				a.Daemons.Run(ids[0])
				s.expect(exitDone, "wait --asg web --timeout 15s", "3 of 3")
			})
		})
	}
}

func TestWaitPassesAStoppedUnlistedDaemonOnceItRunsAgain(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		id := a.Daemons.IDs()[0]
		a.Daemons.Stop(id)
		unlist(s, a.Sandbox, id)
		s.expect(exitNo, "wait --asg web --timeout 15s", "2 of 3", "restart rollcalld")
		a.Daemons.Run(id)
		s.expect(exitDone, "wait --asg web --timeout 15s", "3 of 3")
	})
}

// The odd host has the code of its sibling's deployment group, so it would pass if it were taken to have no daemon.
func TestWaitDoesNotTakeAnUnlistedDaemonForNone(t *testing.T) {
	for name, befall := range mishaps {
		for _, group := range []string{"", "api"} {
			t.Run(name+" "+group, func(t *testing.T) {
				atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
					web, ids := addWeb(sb, codedeploy.GroupSpec{})
					sb.Do(func() {
						web.SeedRelease("v1", time.Hour, ids...)
						api := sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "api", AutoScalingGroups: []string{"web"}})
						api.SeedRelease("v1", time.Hour, ids...)
					})
					sibling := func(i *ec2.Instance) bool { return i.ID == ids[0] }
					defer daemons.Start(sb, daemons.Options{Config: sample.Settings("rollcall"), Wanted: sibling}).Close()
					odd := &roster.Roster{Table: store.Open(sb.Config(), "rollcall")}
					if group != "" {
						odd.Fleet = roster.Fleet{Application: "shop", Group: group}
					}
					s.expect(exitDone, "wait --asg web", "2 of 2")

					failing := roster.Presence{Incarnation: "a", Heartbeat: time.Now(), Answered: true}
					failing.Check.Phase = roster.CheckFailed
					_, err := odd.WritePresence(s.Context(), roster.Node{ID: ids[1]}, failing)
					must(s, err)
					must(s, odd.ListMember(s.Context(), ids[1]))
					befall(s, sb, ids[1])
					s.expect(exitNo, "wait --asg web --timeout 15s", "1 of 2")
				})
			})
		}
	}
}

// These daemons have no proof whose loss would tell them.
func TestDaemonsThatSawNoTableListThemselvesInItsSuccessor(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.AddECS("rollcall")
		s.expect(exitDone, "wait --asg api-hosts")
		a.Do(func() { a.DynamoDB.DropTable("rollcall") })
		time.Sleep(90 * time.Second)
		a.Do(func() { a.DynamoDB.MakeTable("rollcall") })
		s.expect(exitDone, "wait --asg api-hosts --timeout 1m")
	})
}

func TestWaitSaysWhyItCannotRuleOutAnUnlistedDaemon(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour, ids...) })
		sibling := func(i *ec2.Instance) bool { return i.ID == ids[0] }
		defer daemons.Start(sb, daemons.Options{Config: sample.Settings("rollcall"), Wanted: sibling}).Close()
		lift := sb.Inject(gateway.Fault{Operation: "ListApplications", Failure: gateway.Deny})
		s.expect(exitFailed, "wait --asg web", ids[1], "codedeploy:ListApplications")
		s.expect(exitDone, "wait --asg web "+namedWeb, "2 of 2")
		lift()
		s.expect(exitDone, "wait --asg web", "2 of 2")
	})
}
