package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

// stack is a shop whose hosts get web, api and logs. Each install takes a minute.
type stack struct {
	shop
	api, logs *codedeploy.Group
}

func then(groups ...string) flag {
	return func(c *config.Config) {
		for _, name := range groups {
			c.CodeDeploy.Then = append(c.CodeDeploy.Then, roster.Fleet{Application: "shop", Group: name})
		}
	}
}

func playStack(t *testing.T, story func(stack), flags ...flag) {
	spec := codedeploy.GroupSpec{Application: "shop", Config: codedeploy.AllAtOnce, TagFilters: byWebTag, IgnoreOutdated: true, InstallTime: time.Minute}
	playShop(t, spec, func(s shop) {
		add := func(name string) *codedeploy.Group {
			spec.Name, spec.TagFilters = name, byTurnTag(name)
			return read(s.scene, func() *codedeploy.Group { return s.CodeDeploy.CreateGroup(spec) })
		}
		story(stack{s, add("api"), add("logs")})
	}, flags...)
}

func (s stack) released(groups ...*codedeploy.Group) {
	s.Do(func() {
		for _, g := range groups {
			g.SeedRelease("v1", time.Hour)
		}
	})
}

func (s stack) installing(g *codedeploy.Group) {
	s.t.Helper()
	s.holds(10*time.Minute, g.Name+" to be installing", func() bool {
		return slices.ContainsFunc(g.Deployments(), func(d *codedeploy.Deployment) bool { return d.Status == codedeploy.InProgress })
	})
}

// wantInOrder checks that each host serves the groups, and began each install after the one before had ended.
func (s stack) wantInOrder(ids []string, groups ...*codedeploy.Group) {
	s.t.Helper()
	s.Do(func() {
		for _, id := range ids {
			var free time.Time
			for _, g := range groups {
				i := slices.IndexFunc(g.Deployments(), func(d *codedeploy.Deployment) bool { return d.Target(id) != nil })
				if i < 0 || !g.Serving(id) || g.Deployments()[i].CreateTime.Before(free) {
					s.t.Fatalf("%s did not get %s in its turn", id, g.Name)
				}
				free = g.Deployments()[i].Target(id).Ended
			}
		}
	})
}

func (s stack) wantWaitingFor(id, group string, state roster.State) {
	s.t.Helper()
	s.reach(10*time.Minute, state, id)
	if got := s.fleet.Status(id); got.WaitsFor != "shop/"+group {
		s.t.Errorf("%s waits for %q: %s", id, got.WaitsFor, got.Reason)
	}
}

func TestApplicationsComeInOrderWithALateJoiner(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		ids := s.launch("web", 3)
		s.installing(s.api)
		s.wantWaitingFor(ids[0], "api", roster.Deploying)
		ids = append(ids, s.grow("web", 1)...)
		s.reach(6*time.Minute, roster.Ready, ids...)
		s.wantInOrder(ids, s.web, s.api, s.logs)
		s.wantCalls(6, create) // the first three did not wait for it

		time.Sleep(time.Minute)
		s.ForgetCalls()
		time.Sleep(20 * time.Minute)
		if writes := len(s.Calls("dynamodb:UpdateItem")); writes > len(ids)*26 {
			t.Errorf("4 settled nodes made %d writes in 20 minutes", writes)
		}
	}, then("api", "logs"))
}

func TestTheLeaderIsKilledBetweenTwoGroups(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api)
		ids := s.launch("web", 3)
		s.installing(s.web)
		s.holds(2*time.Minute, "web to be installed", func() bool { return s.web.Serving(ids[0]) })
		leaders := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !s.fleet.Status(id).Leader })
		for _, id := range leaders {
			s.fleet.Kill(id)
		}
		time.Sleep(30 * time.Second)
		for _, id := range leaders {
			s.fleet.Run(id)
		}
		s.reach(3*time.Minute, roster.Ready, ids...)
		s.wantInOrder(ids, s.web, s.api)
		s.wantCalls(2, create)
	}, then("api"))
}

func TestHealthyHostsGoOnWhenOneFailsTheSecondApplication(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		ids := s.launch("web", 3)
		s.Do(func() {
			s.api.Fails = func(id, _ string) *codedeploy.Failure {
				return map[string]*codedeploy.Failure{ids[0]: {Script: "start.sh"}}[id]
			}
		})
		s.reach(12*time.Minute, roster.Ready, ids[1:]...)
		s.wantInOrder(ids[1:], s.web, s.api, s.logs)
		s.wantWaitingFor(ids[0], "api", roster.Failed)
		s.wantReason(ids[0], "shop/api", "start.sh")
	}, then("api", "logs"))
}

func TestOnlyAGroupThatServesNoApplicationIsCalledBroken(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api)
		s.Do(func() {
			s.api.Fails = func(string, string) *codedeploy.Failure { return &codedeploy.Failure{Script: "start.sh"} }
		})
		serving := s.launch("serves-web", 2)
		s.reach(15*time.Minute, roster.Failed, serving...)
		s.failOn("v1", func(id string) bool { return !slices.Contains(serving, id) })
		s.reach(15*time.Minute, roster.Failed, s.launch("serves-nothing", 2)...)

		table := s.roster().Table
		var commands []string
		for _, group := range []string{"web", "api"} {
			snapshot, err := roster.ReadSnapshot(s.t.Context(), table, roster.Fleet{Application: "shop", Group: group})
			if err != nil {
				s.t.Fatal(err)
			}
			all, err := advice.New(s.Config(), table, "").About(s.t.Context(), snapshot)
			if err != nil {
				s.t.Fatal(err)
			}
			for _, a := range all {
				commands = append(commands, a.Command)
			}
		}
		if said := strings.Join(commands, "\n"); strings.Contains(said, "serves-web") || !strings.Contains(said, "serves-nothing") {
			s.t.Errorf("want advice to empty serves-nothing alone, and got:\n%s", said)
		}
	}, then("api"))
}

func TestLaterGroupsWaitForOneThatHasNoRevisionYet(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.logs)
		ids := s.launch("web", 2)
		s.wantWaitingFor(ids[0], "web", roster.Deploying)
		time.Sleep(20 * time.Minute)
		s.wantWaitingFor(ids[0], "api", roster.NoRevision)
		s.wantCalls(1, create)
		s.must(func() error { _, err := s.api.Release("v1"); return err })
		s.reach(3*time.Minute, roster.Ready, ids...)
		s.wantInOrder(ids, s.web, s.api, s.logs)
	}, then("api", "logs"))
}

// otherDaemons runs daemons with another list on some hosts.
func (s stack) otherDaemons(ids []string, first string, more ...string) *daemons.Fleet {
	settings := config.Default()
	settings.CodeDeploy.Application, settings.CodeDeploy.Group = "shop", first
	then(more...)(&settings)
	return daemons.Start(s.Sandbox, daemons.Options{
		Config: settings, Log: s.log.Logger(), Wanted: func(i *ec2.Instance) bool { return slices.Contains(ids, i.ID) },
	})
}

func TestHostsWithDifferentListsShareAGroup(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.logs)
		ids := s.launch("web", 2) // first, since the other host cannot wait for daemons that have not started
		var plain string
		s.Do(func() {
			s.logs.TagFilters = []codedeploy.TagFilter{{Key: "app", Value: "*"}}
			plain = s.EC2.Launch(ec2.Spec{Tags: map[string]string{"app": "other"}}).ID
			s.bare[plain] = true
		})
		others := s.otherDaemons([]string{plain}, "logs")
		defer others.Close()
		s.reach(4*time.Minute, roster.Ready, ids...)
		s.until(time.Minute, "the other host", func() bool { return others.Status(plain).Ready })
		s.wantInOrder(ids, s.web, s.logs)
		s.wantCalls(2, create)
	}, then("logs"))
}

func TestAListIsExtendedOnARunningFleet(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api)
		s.Do(func() { s.api.TagFilters = byWebTag })
		ids := s.launch("web", 3)
		s.reach(3*time.Minute, roster.Ready, ids...)
		time.Sleep(time.Hour)
		upgraded := s.otherDaemons(nil, "web", "api")
		defer upgraded.Close()
		for _, id := range ids {
			s.fleet.Stop(id)
			upgraded.Run(id)
			time.Sleep(20 * time.Second)
		}
		s.until(2*time.Minute, "all to be ready", func() bool {
			return !slices.ContainsFunc(ids, func(id string) bool { return !upgraded.Status(id).Ready })
		})
		s.wantInOrder(ids, s.web, s.api)
		s.wantCalls(2, create)
	})
}
