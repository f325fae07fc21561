package scenario

import (
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// stoppedHost makes an instance that the tag selects, that never had code, and that is off.
func (s shop) stoppedHost() string {
	return read(s.scene, func() string {
		id := s.EC2.Launch(ec2.Spec{Tags: webTag}).ID
		s.bare[id] = true
		s.EC2.FinishBoot(id)
		s.EC2.Stop(id)
		return id
	})
}

// Rule 3. At the group's own pace the stopped instance goes first, the leader stops the catch-up, and so on for ever.
func TestBreakAStoppedInstanceStarvesNewHosts(t *testing.T) {
	for name, c := range map[string]struct {
		flags []flag
		setUp func(shop)
	}{
		"after a failed release": {nil, func(s shop) { doubts["a release failed half way"](s); s.stoppedHost() }},
		"parallel off":           {[]flag{inBatches}, func(s shop) { s.stoppedHost() }},
		"second scale-out, if a stopped catch-up does not count": {nil, func(s shop) {
			s.Do(func() { s.CodeDeploy.Switches.PartialSuccessOutdated = true })
			s.stoppedHost()
			s.inService(5*time.Minute, s.launchHeld("first", 1, s.web.Serving))
			s.idle(5 * time.Minute)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			playShop(t, oneAtATime, func(s shop) {
				c.setUp(s)
				s.inService(30*time.Minute, s.launchHeld("green", 1, s.web.Serving))
			}, c.flags...)
		})
	}
}

// Rule 2. These hosts are InService and serve web, though they have never been ready.
func TestBreakServingHostsThatWereNeverReadyAreInstalledOnAtOnce(t *testing.T) {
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

// Rule 6. A release of the first application breaks hosts that are held for the later ones.
func TestBreakAReleaseFailsOnAHeldHost(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api, s.logs)
		s.failOn("v2", anyHost)
		h := s.launchHeld("web", 2, s.servesAll)
		s.installing(s.api)
		s.release("v2")
		time.Sleep(10 * time.Minute)
		if early := read(s.scene, func() []string { return h.early }); len(early) > 0 {
			t.Errorf("%v entered service after a release had failed on them", early)
		}
	}, then("api", "logs"))
}

// Rule 6. The hook is completed while a release has the application stopped.
func TestBreakAReleaseIsInstallingOnAHeldHost(t *testing.T) {
	playStack(t, func(s stack) {
		s.released(s.api)
		h := s.launchHeld("web", 2, func(id string) bool { return s.web.Serving(id) && s.api.Serving(id) })
		s.installing(s.api)
		time.Sleep(40 * time.Second)
		s.release("v2")
		s.inService(20*time.Minute, h)
	}, then("api"))
}

// Rule 6. The host is unproven, so the hook is completed, and its ready check is never run.
func TestBreakABrokenHostReturnsFromTheWarmPoolPastItsReadyCheck(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.checkPassesIf(s.web.Serving)
		s.failOn("v2", anyHost)
		h := s.launchHeld("green", 1, s.web.Serving)
		s.inService(3*time.Minute, h)
		s.release("v2")
		s.idle(5 * time.Minute)
		s.Do(func() { h.WarmPool = autoscaling.WarmPool{Size: 1, Running: true, Reuse: true}; h.ScaleTo(0) })
		time.Sleep(3 * time.Minute)
		s.Do(func() { h.WarmPool.Size = 0; h.ScaleTo(1) })
		s.inService(15*time.Minute, h)
	}, readyCheck)
}

// Rule 3. The catch-up waits an hour for the host whose agent never ran, and the next host waits for the catch-up.
func TestBreakASilentAgentDelaysLaterHosts(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.LongAgentTimeout = true })
		ids := s.launch("green", 2)
		s.Do(func() { s.CodeDeploy.StopAgent(ids[0]) })
		s.ready(6*time.Minute, "v1", ids[1])
		s.ready(20*time.Minute, "v1", s.grow("green", 1)...)
	})
}

// launch.md: a node that has had no CodeDeploy agent for --ready-timeout is abandoned.
func TestBreakAHeldHostWhoseAgentDiesIsNotReplaced(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.LongAgentTimeout = true })
		h := s.launchHeld("green", 1, s.web.Serving)
		s.reach(time.Minute, roster.Deploying, h.ids...)
		s.Do(func() { s.CodeDeploy.StopAgent(h.ids[0]) })
		s.abandoned(35*time.Minute, s.roster().Fleet, h.ids[0])
	})
}
