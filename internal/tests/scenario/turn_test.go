package scenario

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/testmode"
)

func byTurnTag(name string) []codedeploy.TagFilter {
	return []codedeploy.TagFilter{{Key: "rollcall:shop/" + name, Value: "due"}}
}

func (s stack) servesAll(id string) bool {
	return s.web.Serving(id) && s.api.Serving(id) && s.logs.Serving(id)
}

func TestAStreamOfHostsStarvesNone(t *testing.T) {
	testmode.Long(t)
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		h := s.launchHeld("web", 1, s.servesAll)
		for range 15 {
			time.Sleep(time.Minute)
			s.Do(func() {
				for _, m := range h.Members() {
					if m.State != autoscaling.InService && time.Since(m.Instance.Created) > 10*time.Minute {
						s.t.Errorf("%s still waits", m.Instance.ID)
					}
				}
				h.ScaleTo(h.Desired + 1)
			})
		}
		s.wantInOrder(s.inService(10*time.Minute, h), s.web, s.api, s.logs)
	}, then("api", "logs"))
}

func TestATagThatIsSlowToShowCostsNoAttemptAndEndsNoHold(t *testing.T) {
	for name, lags := range map[string][2]time.Duration{"in EC2": {time.Minute, 0}, "in CodeDeploy": {0, 90 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			playStack(t, func(s stack) {
				s.released(s.api, s.logs)
				s.Do(func() { s.EC2.Switches.TagLag, s.CodeDeploy.Switches.TagLag = lags[0], lags[1] })
				ids := s.inService(9*time.Minute, s.launchHeld("web", 3, s.servesAll))
				s.wantInOrder(ids, s.web, s.api, s.logs)
			}, then("api", "logs"))
		})
	}
}

// Each keeps one host from the later groups, and returns what lets it go on.
var hindrances = map[string]func(s stack, id string) (lift func()){
	"its daemon is silent": func(s stack, id string) func() {
		s.installing(s.web)
		s.fleet.Kill(id)
		return func() { s.fleet.Run(id) }
	},
	"it may not tag itself": func(s stack, id string) func() {
		lift := s.Inject(gateway.Fault{Operation: "CreateTags", Caller: id, Failure: gateway.Deny})
		return func() {
			s.wantProblem(id, "allow the IAM action ec2:CreateTags")
			s.wantReason(id, "shop/api", "ec2:CreateTags")
			lift()
		}
	},
	"it fails the first": func(s stack, id string) func() {
		s.failOn("v1", func(other string) bool { return other == id })
		return func() {
			s.wantWaitingFor(id, "web", roster.Failed)
			if read(s.scene, func() bool { return s.api.Installed(id) != "" }) {
				s.t.Error("it got the second all the same")
			}
			s.release("v2")
		}
	},
}

func TestOneHostHoldsUpNoOther(t *testing.T) {
	for name, hinder := range hindrances {
		t.Run(name, func(t *testing.T) {
			playStack(t, func(s stack) {
				s.released(s.api, s.logs)
				ids := s.launch("web", 3)
				lift := hinder(s, ids[0])
				s.reach(5*time.Minute, roster.Ready, ids[1:]...)
				s.wantInOrder(ids[1:], s.web, s.api, s.logs)
				lift()
				s.reach(6*time.Minute, roster.Ready, ids[0])
			}, then("api", "logs"))
		})
	}
}

func (s stack) readyUnder(limit time.Duration, fleet *daemons.Fleet, ids ...string) {
	s.t.Helper()
	s.until(limit, "all to be ready", func() bool {
		return !slices.ContainsFunc(ids, func(id string) bool { return !fleet.Status(id).Ready })
	})
}

func TestOppositeOrdersBothFinish(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		var other string
		s.Do(func() {
			other = s.EC2.Launch(ec2.Spec{Tags: webTag}).ID
			s.bare[other] = true
		})
		reversed := s.otherDaemons([]string{other}, "web", "logs", "api")
		defer reversed.Close()
		ids := s.launch("web", 2)
		s.reach(6*time.Minute, roster.Ready, ids...)
		s.readyUnder(time.Minute, reversed, other)
		s.wantInOrder(ids, s.web, s.api, s.logs)
		s.wantInOrder([]string{other}, s.web, s.logs, s.api)
	}, then("api", "logs"))
}

func TestAGroupThatIgnoresItsTurnTagStillDeploysAndTheHostSaysWhenItCameEarly(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api)
		s.Do(func() { s.api.TagFilters = byWebTag })
		s.Inject(gateway.Fault{Operation: "CreateTags", Failure: gateway.Deny}) // as under the policy of an earlier release
		ids := s.launch("web", 2)
		s.failOn("v1", func(id string) bool { return id == ids[0] })
		s.reach(10*time.Minute, roster.Ready, ids[1])
		s.until(time.Minute, "the early install to be named", func() bool { return s.fleet.Status(ids[0]).OutOfOrder })
		s.wantWaitingFor(ids[0], "web", roster.Failed)
		s.release("v2")
		s.reach(5*time.Minute, roster.Ready, ids[0])
		s.wantReason(ids[0], "out of order", "rollcall:shop/api=due")

		s.Do(func() { s.EC2.Reboot(ids[1]) })
		time.Sleep(time.Minute)
		if s.reach(time.Minute, roster.Ready, ids[1]); s.fleet.Status(ids[1]).OutOfOrder {
			s.t.Error("a host that got them in order says otherwise")
		}
	}, then("api"))
}

// wantGroupsPace checks that the hosts, which serve web, got api one at a time.
func (s stack) wantGroupsPace(ids []string) {
	s.t.Helper()
	s.Do(func() {
		for _, d := range s.api.Deployments() {
			if d.Config != s.api.Config && slices.ContainsFunc(ids, func(id string) bool { return d.Target(id) != nil }) {
				s.t.Errorf("%s installed on serving hosts with %s", d.ID, d.Config)
			}
		}
		if slices.ContainsFunc(ids, func(id string) bool { return !s.api.Serving(id) }) {
			s.t.Error("some lack the application")
		}
	})
}

func TestAnApplicationIsAddedToServingHostsAtTheGroupsPace(t *testing.T) {
	for name, order := range map[string][]string{
		"last": {"web", "api"}, "first": {"api", "web"}, "last, with no state": {"web", "api"}, "first, with no state": {"api", "web"},
	} {
		t.Run(name, func(t *testing.T) {
			playStack(t, func(s stack) {
				s.released(s.api)
				s.Do(func() { s.api.Config = codedeploy.OneAtATime })
				if order[0] == "api" {
					s.Do(func() { s.api.TagFilters = byWebTag })
				}
				ids := s.launch("web", 6)
				s.reach(3*time.Minute, roster.Ready, ids...)
				upgraded := s.otherDaemons(nil, order[0], order[1])
				defer upgraded.Close()
				for _, id := range ids {
					s.fleet.Stop(id)
					if !strings.HasSuffix(name, "no state") {
						s.must(func() error { return os.CopyFS(upgraded.StateDir(id), os.DirFS(s.fleet.StateDir(id))) })
					}
					upgraded.Run(id)
				}
				s.readyUnder(8*time.Minute, upgraded, ids...)
				s.wantGroupsPace(ids)
			})
		})
	}
}

func TestANewHostsListPutsNoOlderHostAtRisk(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api)
		s.Do(func() { s.api.Config, s.api.TagFilters = codedeploy.OneAtATime, byWebTag })
		old := s.serving(3) // they have no daemon, and no record in either group
		s.reach(10*time.Minute, roster.Ready, s.launch("new", 2)...)
		s.holds(5*time.Minute, "the catch-up to end", func() bool { return !s.api.Deployments()[1].Active() })
		s.wantGroupsPace(old)
	}, then("api"))
}

func TestADaemonThatIsAddedToRunningHostsKeepsTheGroupsPace(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		ids := s.launch("green", 3)
		s.Do(func() {
			for _, id := range ids {
				s.bare[id] = true
			}
		})
		time.Sleep(time.Hour)
		for _, id := range ids {
			s.fleet.Run(id)
		}
		s.ready(5*time.Minute, "v1", ids...)
		s.wantConfigs(codedeploy.OneAtATime)
	})
}

func TestNewHostsGetEveryApplicationTogether(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		s.Do(func() {
			s.web.Config, s.api.Config, s.logs.Config = codedeploy.OneAtATime, codedeploy.OneAtATime, codedeploy.OneAtATime
		})
		s.reach(5*time.Minute, roster.Ready, s.launch("web", 6)...)
		s.reach(5*time.Minute, roster.Ready, s.grow("web", 6)...)
		s.wantCalls(6, create)
	}, then("api", "logs"))
}

func TestEveryRecordComesBackToATableThatIsMadeAnew(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		ids := s.launch("web", 2)
		s.reach(5*time.Minute, roster.Ready, ids...)
		time.Sleep(time.Hour)
		s.Do(func() { s.DynamoDB.DropTable("rollcall"); s.DynamoDB.MakeTable("rollcall") })
		s.until(2*time.Minute, "all six records", func() bool {
			snapshots, err := roster.ReadSnapshots(s.t.Context(), store.Open(s.Config(), "rollcall"))
			var ready []string
			for _, snapshot := range snapshots {
				for _, n := range snapshot.Nodes {
					ready = append(ready, string(snapshot.Fleet.StatusOf(n, snapshot.Ledger, time.Now()).State))
				}
			}
			return err == nil && strings.Count(strings.Join(ready, " "), string(roster.Ready)) == 6
		})
		s.wantCalls(3, create)
	}, then("api", "logs"))
}

func TestHostsThatHaveLongServedOneApplicationGetTheNextAtTheGroupsPace(t *testing.T) {
	for name, launch := range map[string]func(s stack) (ids []string, mend func()){
		"the hook let them in, as the filter was wrong": func(s stack) ([]string, func()) {
			s.Do(func() { s.api.TagFilters = byTurnTag("typo") })
			return s.inService(10*time.Minute, s.launchHeld("web", 3, s.web.Serving)),
				func() { s.Do(func() { s.api.TagFilters = byTurnTag("api") }) }
		},
		"no hook, and the policy came late": func(s stack) ([]string, func()) {
			lift := s.Inject(gateway.Fault{Operation: "CreateTags", Failure: gateway.Deny})
			return s.launch("web", 3), lift
		},
	} {
		t.Run(name, func(t *testing.T) {
			playStack(t, func(s stack) {
				s.released(s.api)
				s.Do(func() { s.api.Config = codedeploy.OneAtATime })
				ids, mend := launch(s)
				time.Sleep(20 * time.Minute)
				mend()
				s.reach(15*time.Minute, roster.Ready, ids...)
				s.wantGroupsPace(ids)
			}, then("api"))
		})
	}
}
