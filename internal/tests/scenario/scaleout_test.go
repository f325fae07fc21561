package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// unknowns is every behaviour of CodeDeploy that is not documented, turned the
// other way.
var unknowns = codedeploy.Switches{
	RevisionRequired: true, OutdatedAgainstGroup: true, NoRevisionFailsLater: true, EmptyCatchUpSucceeds: true,
	CurrentListedAsSkipped: true, TagSkipsPending: true, TargetsFixedAtCall: true, FailedReleaseStaysCurrent: true,
	PartialSuccessOutdated: true, RollbackOnlyTargets: true, EmptyRollbackIgnored: true, ListUnordered: true,
	ShortPages: true, ReadLag: 4 * time.Second, BatchMissingFails: true, LastExcludesLaunch: true, EarlyTargetMissing: true,
	UntriedStayPending: true, MinHealthyOverTargets: true, LaunchBlocksCreate: true, FollowOnOnlyForLaunches: true,
	StoppedTargetsFail: true, CreatorInCamelCase: true,
}

// bothWays plays a story under CodeDeploy's likelier behaviours, and under the others.
func bothWays(t *testing.T, spec codedeploy.GroupSpec, story func(shop), flags ...flag) {
	t.Parallel()
	t.Run("likely", func(t *testing.T) { playShop(t, spec, story, flags...) })
	t.Run("otherwise", func(t *testing.T) {
		playShop(t, spec, func(s shop) {
			s.Do(func() { s.CodeDeploy.Switches, s.DynamoDB.Switches.ShortPages = unknowns, true })
			story(s)
		}, flags...)
	})
}

func TestReplacedGroupGetsOneDeployment(t *testing.T) {
	spec := allAtOnce
	spec.AutoRollback = true
	playShop(t, spec, func(s shop) {
		ids := s.replace("green", 12)
		s.ready(2*time.Minute, "v1", ids...)
		s.settle(1)
		s.wantCalls(1, create)
		if d := s.catchUps()[0]; len(d.Targets) != 12 || d.AutoRollback {
			s.t.Errorf("%d targets, automatic rollback %t", len(d.Targets), d.AutoRollback)
		}
		s.wantMetric(1, "rollcall_rounds_total", "succeeded")
		s.wantMetric(0, "rollcall_lease_held")

		// Settled, each node makes one write a minute and no other call.
		time.Sleep(10 * time.Second)
		s.ForgetCalls()
		time.Sleep(time.Minute + 7*time.Second)
		writes := len(s.Calls("dynamodb:UpdateItem"))
		if all := len(s.Calls()); all != writes || writes < 12 || writes > 24 {
			s.t.Errorf("%d calls, of which %d writes", all, writes)
		}
	})
}

func TestThrottledCodeDeployIsNoFailure(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.RateLimited = true })
		s.Inject(gateway.Fault{Operation: "CreateDeployment", Failure: gateway.Throttle, Times: 2})
		ids := s.replace("green", 3)
		s.ready(5*time.Minute, "v1", ids...)
		s.settle(1)
		s.wantMetric(0, "rollcall_rounds_total", "failed")
	})
}

// Short pages make a survey longer than the rate limit's burst. So it ends only with
// retries, of which long throttling would use up the SDK's usual quota. And it leaves
// nothing of the limit for a CreateDeployment that follows at once.
func TestRoundEndsAfterLongThrottling(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		s.Do(func() {
			s.CodeDeploy.Switches.RateLimited, s.CodeDeploy.Switches.ShortPages = true, true
			for age := 12; age > 0; age-- {
				s.web.SeedRelease("v1", time.Duration(age)*time.Minute)
			}
		})
		lift := s.Inject(gateway.Fault{Service: "codedeploy", Failure: gateway.Throttle})
		ids := s.replace("green", 1)
		time.Sleep(20 * time.Minute)
		lift()
		s.ready(5*time.Minute, "v1", ids...)
	})
}

func TestLaunchHookNeedsNoCall(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		s.replace("blue", 0)
		s.ready(3*time.Minute, "v1", s.grow("blue", 4)...)
		s.settle(0)
		s.wantCalls(0, create)
	})
}

func TestLostLaunchHookIsCaughtUp(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		s.serving(2)
		s.Do(func() { s.web.LoseHook("blue") })
		// The old instances have no daemon, and must not cost the longest wait.
		s.ready(100*time.Second, "v1", s.grow("blue", 2)...)
		s.settle(1)
	})
}

func TestSomeonesReleaseCoversTheNodes(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 3)
		s.release("v2")
		s.ready(3*time.Minute, "v2", ids...)
		s.settle(0)
		s.wantCalls(0, create)
	})
}

func TestFollowOnCoversNodesThatMissedARelease(t *testing.T) {
	playShop(t, codedeploy.GroupSpec{InstallTime: time.Minute}, func(s shop) {
		s.serving(2)
		s.Do(func() { s.web.LoseHook("blue") })
		s.release("v2")
		time.Sleep(10 * time.Second)
		s.ready(5*time.Minute, "v2", s.grow("blue", 1)...)
		s.wantCalls(0, create)
	})
}

func TestGroupAttachedLate(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		ids := s.launch("green", 3)
		s.reach(time.Minute, roster.Unselected, ids...)
		s.wantReason(ids[0], "green is not attached", "deadlock")
		time.Sleep(4 * time.Minute)
		s.wantCalls(0, create)
		s.Do(func() { s.web.Attach("green") })
		s.ready(90*time.Second, "v1", ids...)
		s.settle(1)
	})
}

func TestSelectionByTag(t *testing.T) {
	spec := allAtOnce
	spec.TagSet = [][]codedeploy.TagFilter{byWebTag, {{Key: "app"}, {Value: "other"}}}
	bothWays(t, spec, func(s shop) {
		ids := s.launch("green", 4)
		loner := read(s.scene, func() string { return s.EC2.Launch(ec2.Spec{Tags: webTag, BootTime: 20 * time.Second}).ID })
		outsider := read(s.scene, func() string { return s.EC2.Launch(ec2.Spec{Tags: map[string]string{"app": "db"}}).ID })
		s.ready(2*time.Minute, "v1", append(ids, loner)...)
		s.reach(time.Minute, roster.Unselected, outsider)
		if n := len(s.catchUps()); n != 1 {
			s.t.Errorf("%d catch-ups", n)
		}
	})
}

func TestTaggedNodeHeldByAnotherHook(t *testing.T) {
	spec := allAtOnce
	spec.TagFilters = byWebTag
	bothWays(t, spec, func(s shop) {
		hook := autoscaling.Hook{Name: "theirs", Transition: autoscaling.Launching, Timeout: 6 * time.Minute, Default: autoscaling.Continue}
		s.Do(func() {
			s.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "green", Template: ec2.Spec{Tags: webTag}, Hooks: []autoscaling.Hook{hook}})
		})
		s.ready(8*time.Minute, "v1", s.grow("green", 1)...)
		if read(s.scene, func() bool { return s.CodeDeploy.Switches.TagSkipsPending }) {
			s.settle(2) // one that left it out, and one when it was InService
		} else {
			s.settle(1)
		}
	})
}

func TestLateJoinerGetsTheNextRound(t *testing.T) {
	spec := allAtOnce
	spec.InstallTime = 90 * time.Second
	bothWays(t, spec, func(s shop) {
		ids := s.replace("green", 2)
		s.Do(func() { s.web.LoseHook("green") })
		s.until(time.Minute, "the first deployment", func() bool { return len(s.catchUps()) == 1 })
		time.Sleep(10 * time.Second)
		late := s.grow("green", 2)
		s.ready(5*time.Minute, "v1", append(ids, late...)...)
		s.settle(2)
		s.wantMetric(2, "rollcall_rounds_total", "succeeded")
	})
}

func TestShortfallIsAwaited(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		first := s.replace("green", 1)
		group := read(s.scene, func() *autoscaling.Group { return s.AutoScaling.Group("green") })
		s.Do(func() { s.web.LoseHook("green"); group.LimitLaunches(0); group.ScaleTo(2) })
		time.Sleep(time.Minute)
		s.wantReason(first[0], "1 not launched yet")
		s.Do(func() { group.LimitLaunches(-1) })
		s.ready(3*time.Minute, "v1", first...)
		s.ready(5*time.Second, "v1", read(s.scene, func() []string { return group.InstanceIDs() })...)
		s.settle(1)
	})
}

func TestInstanceThatNeverAnswers(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 3)
		s.Do(func() { s.CodeDeploy.StopAgent(ids[2]) })
		time.Sleep(3 * time.Minute)
		s.wantCalls(0, create)
		s.wantReason(ids[0], "waiting for "+ids[2])
		// The others need not wait for CodeDeploy to give up on it.
		s.ready(90*time.Second, "v1", ids[:2]...)
		time.Sleep(6 * time.Minute)
		s.reach(0, roster.NoAgent, ids[2])
		s.wantCalls(1, create)

		s.Do(func() { s.CodeDeploy.StartAgent(ids[2]) })
		s.ready(2*time.Minute, "v1", ids[2])
		s.settle(2)
	})
}

func TestInstanceDiesInMidDeployment(t *testing.T) {
	playShop(t, codedeploy.GroupSpec{IgnoreOutdated: true}, func(s shop) {
		ids := s.replace("green", 2)
		s.Do(func() { s.AutoScaling.Group("green").LimitLaunches(0) })
		victim := s.installing(ids...)
		survivor := ids[1-slices.Index(ids, victim)]
		s.Do(func() { s.EC2.Terminate(victim) })
		// The dead target holds the group for an hour, through which the lease is kept.
		time.Sleep(59 * time.Minute)
		s.wantCalls(1, create)
		s.wantCalls(0, stop)
		s.wantReason(survivor, "waits only for instances that are gone: "+victim)
		s.until(10*time.Minute, "the next round", func() bool { return len(s.catchUps()) == 2 })
		s.wantNoAttempts(survivor)
		s.ready(time.Minute, "v1", survivor)
		s.settle(2)
	}, inBatches, leaveStalled)
}

func TestWarmPool(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.Do(func() {
			s.AutoScaling.CreateGroup(autoscaling.GroupSpec{
				Name: "warm", Max: 1, WarmPool: autoscaling.WarmPool{Size: 1, Running: true, Reuse: true},
			})
			s.web.Attach("warm")
			s.web.LoseHook("warm")
		})
		s.until(2*time.Minute, "a warm daemon", func() bool { return len(s.fleet.IDs()) == 1 })
		id := s.fleet.IDs()[0]
		s.reach(time.Minute, roster.Away, id)
		time.Sleep(time.Minute)
		s.wantCalls(0, "codedeploy:GetDeploymentGroup")

		scale := func(n int) {
			s.Do(func() { s.AutoScaling.Group("warm").LimitLaunches(n); s.AutoScaling.Group("warm").ScaleTo(n) })
		}
		scale(1)
		s.ready(2*time.Minute, "v1", id)

		// It misses a release while back in the pool, so its old proof must not stand.
		scale(0)
		s.reach(2*time.Minute, roster.Away, id)
		time.Sleep(time.Minute)
		s.Do(func() { s.web.SeedRelease("v2", 0) })
		scale(1)
		s.ready(3*time.Minute, "v2", id)
	})
}

func TestNoRevisionYet(t *testing.T) {
	playNewShop(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 2)
		s.reach(time.Minute, roster.NoRevision, ids...)
		time.Sleep(4 * time.Minute)
		s.release("v1")
		s.ready(time.Minute, "v1", ids...)
		s.settle(0)
		s.wantCalls(0, create)
	})
}

func TestBlueGreenGroupIsRefused(t *testing.T) {
	playShop(t, codedeploy.GroupSpec{BlueGreen: true}, func(s shop) {
		ids := s.replace("green", 2)
		s.reach(time.Minute, roster.Refused, ids...)
		time.Sleep(4 * time.Minute)
		s.wantCalls(0, create)
		s.wantReason(ids[1], "blue/green", "needs an in-place group")

		s.Do(func() { s.web.BlueGreen = false })
		s.ready(2*time.Minute, "v1", ids...)
		s.settle(1)
	})
}

func TestDaemonOnAServingHost(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		released := s.serving(2)
		// These got their code from the launch hook, one deployment each.
		hooked := s.grow("blue", 3)
		s.Do(func() {
			for _, id := range hooked {
				s.bare[id] = true
			}
		})
		time.Sleep(40 * 24 * time.Hour)
		s.fleet.Run(released[0])
		s.fleet.Run(hooked[1])
		s.ready(10*time.Second, "v1", released[0], hooked[1])
		s.settle(0)

		// Those with no daemon have been proven too, and delay no later round.
		s.Do(func() { s.web.LoseHook("blue") })
		s.ready(100*time.Second, "v1", s.grow("blue", 1)...)
		s.settle(1)
	})
}

func TestRestartAndRebootNeedNoDeployment(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 2)
		s.ready(2*time.Minute, "v1", ids...)
		s.settle(1)

		lift := s.Inject(gateway.Fault{Service: "dynamodb", Failure: gateway.Drop})
		s.fleet.Kill(ids[0])
		s.fleet.Run(ids[0])
		s.ready(2*time.Second, "v1", ids[0])
		lift()

		s.ForgetCalls()
		s.Do(func() { s.EC2.Reboot(ids[1]) })
		s.ready(time.Minute, "v1", ids[1])
		if len(s.Calls("codedeploy:ListDeploymentTargets")) == 0 {
			s.t.Error("the proof was not checked again after the reboot")
		}
		s.settle(1)
	})
}

func TestFailedInstall(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 2)
		s.failOn("v1", func(id string) bool { return id == ids[1] })
		s.reach(2*time.Minute, roster.Retrying, ids[1])
		s.ready(5*time.Second, "v1", ids[0])
		if f := s.fleet.Status(ids[1]).Failure; f.Event != "AfterInstall" || f.Script != "scripts/migrate.sh" || !strings.Contains(f.LogTail, "full") {
			s.t.Errorf("failure %+v", f)
		}

		// A restart earns no new attempts.
		s.fleet.Stop(ids[1])
		s.fleet.Run(ids[1])
		s.reach(6*time.Minute, roster.Failed, ids[1])
		time.Sleep(4 * time.Minute)
		s.settle(3)
		d := s.catchUps()
		if first, second := d[1].CreateTime.Sub(d[0].EndTime), d[2].CreateTime.Sub(d[1].EndTime); first < 29*time.Second || second < 119*time.Second {
			s.t.Errorf("retries came after %s and %s", first, second)
		}
		if strings.Contains(s.log.String(), "\x1b") {
			s.t.Error("a script's escape code reached the log")
		}

		s.release("v2")
		s.ready(3*time.Minute, "v2", ids[1])
		s.settle(3)
	})
}

func TestBrokenHostBlocksNewcomers(t *testing.T) {
	playShop(t, codedeploy.GroupSpec{IgnoreOutdated: true}, func(s shop) {
		s.serving(2)
		s.Do(func() { s.web.LoseHook("blue") })
		ids := s.grow("blue", 2)
		broken, newcomer := ids[0], ids[1]
		s.failOn("v1", func(id string) bool { return id == broken })
		s.reach(10*time.Minute, roster.Blocked, newcomer)
		if got := s.fleet.Status(newcomer).BlockedBy; got != broken {
			s.t.Errorf("blocked by %q, want %s", got, broken)
		}
		s.settle(3)

		s.must(func() error { return s.AutoScaling.Member(broken).Terminate(true) })
		s.ready(4*time.Minute, "v1", newcomer)
		s.settle(4)
	}, inBatches)
}

func TestEmptyCatchUpIsNotRepeated(t *testing.T) {
	bothWays(t, allAtOnce, func(s shop) {
		// CodeDeploy counts the instance as current, but its record cannot be read.
		id := s.serving(1)[0]
		s.Do(func() { s.web.ForgetTargets() })
		s.fleet.Run(id)
		s.reach(time.Minute, roster.Unproven, id)
		time.Sleep(5 * time.Minute)
		s.settle(1)
		s.wantMetric(1, "rollcall_rounds_total", "empty")
		s.release("v2")
		s.ready(3*time.Minute, "v2", id)
	})
}
