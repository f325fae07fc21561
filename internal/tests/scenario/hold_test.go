package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/testmode"
)

const complete = "autoscaling:CompleteLifecycleAction"

var launchHook = autoscaling.Hook{Name: "rollcall-launch", Transition: autoscaling.Launching, Timeout: 2 * time.Minute}

// held is an Auto Scaling group that has rollcall's launch hook.
type held struct {
	*autoscaling.Group
	ids []string
	// early holds the instances that entered service while they were not fit to.
	early []string
}

// launchHeld makes the group. fit says whether an instance may enter service, and runs with the world held.
func (s *scene) launchHeld(name string, n int, fit func(id string) bool, change ...func(*autoscaling.GroupSpec)) *held {
	spec := autoscaling.GroupSpec{
		Name: name, Desired: n, Stagger: time.Second, Template: ec2.Spec{Tags: webTag}, Hooks: []autoscaling.Hook{launchHook},
	}
	for _, apply := range change {
		apply(&spec)
	}
	h := &held{}
	s.Do(func() {
		s.AutoScaling.Observe(func(m *autoscaling.Member) {
			if m.Group.Name == name && m.State == autoscaling.InService && !fit(m.Instance.ID) {
				h.early = append(h.early, m.Instance.ID)
			}
		})
		h.Group = s.AutoScaling.CreateGroup(spec)
		h.ids = h.InstanceIDs()
	})
	return h
}

func anyHost(string) bool { return true }

// inService waits for the group's desired capacity, and checks that none came early or by a time-out.
func (s *scene) inService(limit time.Duration, h *held) (ids []string) {
	s.t.Helper()
	s.holds(limit, h.Name+" to be in service", func() bool {
		ids = h.InstanceIDs(autoscaling.InService)
		return len(ids) == h.Desired
	})
	s.Do(func() {
		if len(h.early) > 0 {
			s.t.Errorf("%v entered service early", h.early)
		}
		for _, end := range s.AutoScaling.EndedActions() {
			if end.Expired {
				s.t.Errorf("the hook %s timed out on %s", end.Hook, end.Instance)
			}
		}
	})
	return ids
}

func (s *scene) wantHeld(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		if !read(s, func() bool { m := s.AutoScaling.Member(id); return m != nil && m.HeldBy(launchHook.Name) }) {
			s.t.Fatalf("%s is not held: %+v", id, s.fleet.Status(id))
		}
	}
}

func (s *scene) wantProblem(id, words string) {
	s.t.Helper()
	s.until(time.Minute, id+" to name "+words, func() bool {
		return strings.Contains(strings.Join(s.fleet.Status(id).Problems, "\n"), words)
	})
}

// abandoned waits until an instance is gone, and returns what the table still says of it.
func (s *scene) abandoned(limit time.Duration, fleet roster.Fleet, id string) roster.NodeStatus {
	s.t.Helper()
	s.holds(limit, id+" to be terminated", func() bool { return s.EC2.Instance(id).State == ec2.Terminated })
	records := shop{scene: s}.roster()
	records.Fleet = fleet
	node, err := records.Node(s.t.Context(), id)
	status := fleet.StatusOf(node, roster.Ledger{}, time.Now())
	if err != nil || !status.Abandoned || status.State != roster.Failed {
		s.t.Fatalf("%s is on record as %+v (%v)", id, status, err)
	}
	return status
}

func TestHeldHostsEnterServiceWithTheirCodeInOneInstallTime(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.serving(2)
		h := s.launchHeld("green", 12, s.web.Serving)
		s.inService(2*time.Minute, h) // the last boots after 51 s, and an install takes 60
		s.settle(1)
		s.ForgetCalls()
		time.Sleep(10 * time.Minute)
		s.wantCalls(len(s.Calls("dynamodb:UpdateItem")))
	})
}

func TestWithNoHookOnlyTheLeaderAsksAutoScaling(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.ready(3*time.Minute, "v1", s.launch("green", 12)...)
		s.settle(1)
		s.wantCalls(0, "autoscaling:DescribeAutoScalingInstances", "autoscaling:DescribeLifecycleHooks", complete)
	})
}

// Each keeps a held host from its code, and returns what brings it once the host is InService.
var obstacles = map[string]func(s shop) (remove func()){
	"the group has no revision": func(s shop) func() {
		s.Do(func() { s.web.Revision = "" })
		return func() { s.release("v1") }
	},
	"the deployment group does not exist yet": func(s shop) func() {
		s.Do(func() { s.web.Name = "unmade" })
		return func() { s.Do(func() { s.web.Name = "web" }) }
	},
	"Terraform attaches the group once it is in service": func(s shop) func() {
		s.Do(func() { s.web.TagFilters = nil })
		return func() { s.Do(func() { s.web.Attach("green") }) }
	},
	"it is attached too late for CodeDeploy's hook": func(s shop) func() {
		s.Do(func() {
			s.web.TagFilters = nil
			s.After(20*time.Second, func() { s.web.Attach("green") })
		})
		return func() {}
	},
	"catch-ups leave held hosts out": func(s shop) func() {
		s.Do(func() { s.CodeDeploy.Switches.TagSkipsPending = true })
		return func() {}
	},
	"and each is stopped for an instance that is off": func(s shop) func() {
		s.Do(func() {
			s.CodeDeploy.Switches.TagSkipsPending = true
			s.EC2.Stop(s.EC2.Launch(ec2.Spec{Tags: webTag}).ID)
		})
		return func() {}
	},
}

func TestAHoldNeverDeadlocks(t *testing.T) {
	for name, obstruct := range obstacles {
		t.Run(name, func(t *testing.T) {
			bothWays(t, oneAtATime, func(s shop) {
				remove := obstruct(s)
				ids := s.inService(2*time.Minute, s.launchHeld("green", 3, anyHost))
				remove()
				s.ready(5*time.Minute, "v1", ids...)
				s.wantNoAttempts(ids...)
			})
		})
	}
}

func TestAnOldWordOfNoRevisionReleasesNobody(t *testing.T) {
	playNewShop(t, oneAtATime, func(s shop) {
		first := s.launch("first", 1)[0]
		s.reach(time.Minute, roster.NoRevision, first)
		s.Do(func() { s.AutoScaling.Group("first").Delete() })
		s.Do(func() { s.web.SeedRelease("v1", 0) })
		s.inService(3*time.Minute, s.launchHeld("green", 2, s.web.Serving))
	})
}

func TestAFailedHostIsReplacedAndLeavesItsLog(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		h := s.launchHeld("green", 3, s.web.Serving)
		s.failOn("v1", func(id string) bool { return id == h.ids[0] })
		s.holds(2*time.Minute, "the healthy hosts", func() bool { return len(h.InstanceIDs(autoscaling.InService)) == 2 })
		s.abandoned(10*time.Minute, s.roster().Fleet, h.ids[0])
		s.inService(3*time.Minute, h)

		// A leader tidies the table, and spares that record.
		time.Sleep(3 * time.Hour)
		s.Do(func() { h.ScaleTo(4) })
		s.inService(3*time.Minute, h)
		if status := s.abandoned(0, s.roster().Fleet, h.ids[0]); !strings.Contains(status.Failure.LogTail, "full") {
			s.t.Errorf("its log is gone: %+v", status)
		}
	})
}

func TestAHostWhoseAgentNeverRunsIsReplaced(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		h := s.launchHeld("green", 1, s.web.Serving)
		s.Do(func() { s.CodeDeploy.StopAgent(h.ids[0]) })
		time.Sleep(29 * time.Minute)
		s.wantHeld(h.ids...)
		if status := s.abandoned(3*time.Minute, s.roster().Fleet, h.ids[0]); !strings.Contains(status.Reason, "agent is not running") {
			s.t.Errorf("got %+v", status)
		}
		s.inService(3*time.Minute, h)
	})
}

func TestAHoldOutlastsRestartsAndOthersFaults(t *testing.T) {
	spec := oneAtATime
	spec.Alarms = []string{"load"}
	playShop(t, spec, func(s shop) {
		s.Do(func() { s.CloudWatch.SetState("load", cloudwatch.Alarm) })
		h := s.launchHeld("green", 3, s.web.Serving)
		s.reach(2*time.Minute, roster.Retrying, h.ids...)
		s.fleet.Kill(h.ids[0])
		s.fleet.Stop(h.ids[1])
		s.Do(func() { s.EC2.Reboot(h.ids[2]) })
		restore := s.Inject(gateway.Fault{Service: "dynamodb", Failure: gateway.Drop})
		time.Sleep(30 * time.Second)
		s.fleet.Run(h.ids[0])
		s.fleet.Run(h.ids[1])
		time.Sleep(10 * time.Minute)
		restore()
		time.Sleep(40 * time.Minute)
		s.wantHeld(h.ids...)
		s.Do(func() { s.CloudWatch.SetState("load", cloudwatch.OK) })
		if ids := s.inService(4*time.Minute, h); !slices.Equal(ids, h.ids) {
			s.t.Errorf("%v were replaced by %v", h.ids, ids)
		}
	})
}

func TestAReplyToTheCompletionIsLost(t *testing.T) {
	for _, failure := range []gateway.Failure{gateway.HangUp, gateway.Drop, gateway.Throttle} {
		t.Run(string(failure), func(t *testing.T) {
			playShop(t, oneAtATime, func(s shop) {
				s.Inject(gateway.Fault{Operation: "CompleteLifecycleAction", Failure: failure, Times: 7})
				id := s.inService(3*time.Minute, s.launchHeld("green", 1, s.web.Serving))[0]
				s.until(time.Minute, "the hold to be forgotten", func() bool {
					status := s.fleet.Status(id)
					return status.Ready && !status.Held && len(status.Problems) == 0
				})
			})
		})
	}
}

func TestCodeDeploysOwnHookBesideOurs(t *testing.T) {
	for name, filters := range map[string][]codedeploy.TagFilter{"attached": nil, "attached and tagged": byWebTag} {
		t.Run(name, func(t *testing.T) {
			spec := oneAtATime
			spec.TagFilters = filters
			bothWays(t, spec, func(s shop) {
				passesAt := time.Now().Add(5 * time.Minute)
				s.checkPassesIf(func(string) bool { return time.Now().After(passesAt) })
				h := s.launchHeld("green", 0, func(id string) bool { return s.web.Serving(id) && time.Now().After(passesAt) })
				s.Do(func() { s.web.Attach("green"); h.ScaleTo(3) })
				s.inService(6*time.Minute, h)
				s.settle(0)
			}, readyCheck)
		})
	}
}

func TestALostHostsLaunchDeploymentHoldsUpNoOtherHost(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.LongAgentTimeout, s.web.TagFilters = true, nil })
		// The first host launches before the group is attached, and so misses CodeDeploy's hook.
		h := s.launchHeld("green", 1, anyHost)
		s.holds(time.Minute, "the first host to be held", func() bool { return h.Members()[0].HeldBy(launchHook.Name) })
		s.Do(func() { s.web.Attach("green"); h.ScaleTo(2) })
		s.holds(time.Minute, "the second host's launch deployment", func() bool {
			return slices.ContainsFunc(s.web.Deployments(), func(d *codedeploy.Deployment) bool { return d.Status == codedeploy.InProgress })
		})
		s.Do(func() { s.EC2.Terminate(h.InstanceIDs()[1]) })
		s.ready(4*time.Minute, "v1", h.ids...)
	})
}

func TestAnotherHookStillHoldsAHostThatWeHaveReleased(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		theirs := autoscaling.Hook{Name: "theirs", Transition: autoscaling.Launching}
		h := s.launchHeld("green", 1, s.web.Serving, func(g *autoscaling.GroupSpec) { g.Hooks = append(g.Hooks, theirs) })
		s.ready(2*time.Minute, "v1", h.ids...)
		time.Sleep(5 * time.Minute)
		s.wantCalls(1, complete)
		s.Do(func() { s.AutoScaling.Member(h.ids[0]).Complete(theirs.Name, autoscaling.Continue) })
		s.inService(0, h)
	})
}

func TestTheWarmPool(t *testing.T) {
	for name, pool := range map[string]autoscaling.WarmPool{
		"stopped": {Size: 1}, "running": {Size: 1, Running: true}, "reused": {Size: 1, Running: true, Reuse: true},
	} {
		t.Run(name, func(t *testing.T) {
			playShop(t, oneAtATime, func(s shop) {
				checked := map[string]time.Time{}
				s.checkPassesIf(func(id string) bool { checked[id] = time.Now(); return true })
				fit := func(id string) bool {
					return s.web.Installed(id) == s.web.Revision && time.Since(checked[id]) < time.Minute
				}
				h := s.launchHeld("green", 0, fit, func(g *autoscaling.GroupSpec) { g.WarmPool = pool })
				id := h.ids[0]
				s.Do(func() { s.booting[id] = true })
				time.Sleep(5 * time.Minute)
				s.wantHeld(id)
				s.Do(func() { s.booting[id] = false })
				parked := func() bool {
					return slices.Contains(h.InstanceIDs(autoscaling.WarmedStopped, autoscaling.WarmedRunning), id)
				}
				s.holds(10*time.Second, "it to enter the pool", parked)

				s.Do(func() { h.WarmPool.Size = 0; h.ScaleTo(1) })
				s.inService(3*time.Minute, h)
				if !pool.Reuse {
					return
				}
				s.Do(func() { h.ScaleTo(0) })
				s.holds(time.Minute, "it to return to the pool", parked)
				s.Do(func() { s.web.SeedRelease("v2", 0) })
				time.Sleep(5 * time.Minute)
				s.Do(func() { h.ScaleTo(1) })
				s.inService(3*time.Minute, h)
			}, readyCheck)
		})
	}
}

func TestADeniedHookCallIsNamedAndHoldsUpNoOtherHost(t *testing.T) {
	for _, operation := range []string{
		"DescribeAutoScalingInstances", "DescribeLifecycleHooks", "RecordLifecycleActionHeartbeat", "CompleteLifecycleAction",
	} {
		t.Run(operation, func(t *testing.T) {
			playShop(t, oneAtATime, func(s shop) {
				h := s.launchHeld("green", 3, s.web.Serving)
				allow := s.Inject(gateway.Fault{Operation: operation, Caller: h.ids[0], Failure: gateway.Deny})
				if operation == "CompleteLifecycleAction" {
					s.reach(2*time.Minute, roster.Ready, h.ids[0])
				}
				s.wantProblem(h.ids[0], "allow the IAM action autoscaling:"+operation)
				s.ready(75*time.Second, "v1", h.ids[1:]...)
				allow()
				s.inService(20*time.Second, h)
			})
		})
	}
}

func TestAHookOfAnotherNameIsLeftAlone(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		h := s.launchHeld("green", 1, anyHost, func(g *autoscaling.GroupSpec) { g.Hooks[0].Timeout = time.Hour })
		s.ready(6*time.Minute, "v1", h.ids...)
		time.Sleep(time.Minute)
		s.wantHeld(h.ids...)
	}, func(c *config.Config) { c.Launch.Hook = "ours" })
}

// An image can start the daemon with the packaged settings, long before user-data writes the real ones.
func TestADaemonWithEmptySettingsLetsNoCodeDeployHostIn(t *testing.T) {
	play(t, config.Default(), func(s *scene) {
		h := s.launchHeld("green", 2, anyHost)
		plain, forgotten := h.ids[0], h.ids[1]
		s.Do(func() { s.booting[plain] = true; s.CodeDeploy.StopAgent(plain) })
		time.Sleep(5 * time.Minute)
		s.wantHeld(h.ids...)
		s.Do(func() { s.booting[plain] = false })
		s.holds(5*time.Second, "the host with no agent", func() bool { return s.AutoScaling.Member(plain).State == autoscaling.InService })
		if status := s.abandoned(30*time.Minute, roster.Fleet{}, forgotten); !strings.Contains(status.Reason, "settings") {
			s.t.Errorf("got %+v", status)
		}
	})
}

func TestHeldHostsGetThroughALowRateLimit(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.AutoScaling.Switches.Rate = 1 })
		asDocumented := func(g *autoscaling.GroupSpec) { g.Hooks[0].Timeout = 10 * time.Minute }
		s.inService(5*time.Minute, s.launchHeld("green", 20, s.web.Serving, asDocumented))
	})
}

func TestOneHostsReadingOfTheHookServesTheOthers(t *testing.T) {
	testmode.Long(t)
	playShop(t, oneAtATime, func(s shop) {
		// At four calls for each host, and one call a second, the hook would time out on the last of these.
		s.Do(func() { s.AutoScaling.Switches.Rate = 1 })
		together := func(g *autoscaling.GroupSpec) { g.Stagger, g.Hooks[0].Timeout = time.Millisecond, 3*time.Minute }
		s.inService(10*time.Minute, s.launchHeld("green", 50, s.web.Serving, together))
	})
}

func TestAnotherGroupsHookIsNotTakenForOnesOwn(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		slow := func(g *autoscaling.GroupSpec) { g.Stagger = 20 * time.Second }
		green := s.launchHeld("green", 3, s.web.Serving, slow)
		time.Sleep(30 * time.Second)
		blue, plain := s.launchHeld("blue", 2, s.web.Serving), s.launch("plain", 2)
		s.until(5*time.Minute, "the hosts with no hook to be ready", func() bool {
			first, second := s.fleet.Status(plain[0]), s.fleet.Status(plain[1])
			if first.Held || second.Held {
				t.Fatalf("a host with no hook says that it is held: %+v, %+v", first, second)
			}
			return first.State == roster.Ready && second.State == roster.Ready
		})
		s.inService(5*time.Minute, green)
		s.inService(5*time.Minute, blue)
	})
}

func TestAHostWhoseAgentDiesIsReplaced(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.LongAgentTimeout = true })
		h := s.launchHeld("green", 1, s.web.Serving)
		s.reach(time.Minute, roster.Deploying, h.ids...)
		s.Do(func() { s.CodeDeploy.StopAgent(h.ids[0]) })
		s.abandoned(35*time.Minute, s.roster().Fleet, h.ids[0])
	})
}
