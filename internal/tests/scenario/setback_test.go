package scenario

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

func (s shop) setAlarm(state cloudwatch.State) {
	s.Do(func() { s.CloudWatch.SetState("high-load", state) })
}

func TestAnAlarmUsesNoAttempts(t *testing.T) {
	spec := allAtOnce
	spec.Alarms = []string{"quiet", "high-load"}
	for _, lasts := range []time.Duration{200 * time.Second, time.Hour} {
		t.Run(lasts.String(), func(t *testing.T) {
			bothWays(t, spec, func(s shop) {
				ids := s.replace("green", 3)
				s.installing(ids...)
				s.setAlarm(cloudwatch.Alarm)
				time.Sleep(lasts)
				s.reach(20*time.Second, roster.Retrying, ids...)
				s.wantReason(ids[2], "the alarm high-load is ringing", "trying again after")
				s.wantNoAttempts(ids...)
				if n, most := len(s.catchUps()), 4+int(lasts/(2*time.Minute)); n > most {
					s.t.Errorf("%d catch-ups, want at most %d", n, most)
				}
				s.setAlarm(cloudwatch.OK)
				s.ready(3*time.Minute, "v1", ids...)
			})
		})
	}
}

func TestTheWaitAfterAnAlarmOutlastsItsLeader(t *testing.T) {
	spec := allAtOnce
	spec.Alarms = []string{"high-load"}
	playShop(t, spec, func(s shop) {
		s.setAlarm(cloudwatch.Alarm)
		s.replace("green", 2)
		s.until(10*time.Minute, "five catch-ups", func() bool { return len(s.catchUps()) == 5 })
		time.Sleep(10 * time.Second)
		s.fleet.Stop(s.fleet.Leader())
		time.Sleep(100 * time.Second)
		s.wantCalls(5, create)
		s.until(30*time.Second, "the sixth", func() bool { return len(s.catchUps()) == 6 })
	})
}

func TestAFaultOfTheGroupUsesNoAttempts(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.Do(func() { s.CodeDeploy.CreateHostCountConfig("keep-five", 5); s.web.Config = "keep-five" })
		ids := s.replace("green", 2)
		time.Sleep(20 * time.Minute)
		s.reach(20*time.Second, roster.Retrying, ids...)
		s.wantReason(ids[0], "HEALTH_CONSTRAINTS_INVALID")
		s.wantNoAttempts(ids...)
		s.Do(func() { s.web.Config = codedeploy.HalfAtATime })
		s.ready(4*time.Minute, "v1", ids...)
	}, inBatches)
}

// loseOne terminates one of the instances in mid-install, with no replacement, and returns the others.
func (s shop) loseOne(ids []string) (survivors []string) {
	s.t.Helper()
	victim := s.installing(ids...)
	time.Sleep(5 * time.Second)
	s.Do(func() {
		group := s.AutoScaling.Member(victim).Group
		s.EC2.Terminate(victim)
		group.ScaleTo(len(ids) - 1)
	})
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == victim })
}

func (s shop) wantNothingCutShort() {
	s.t.Helper()
	s.Do(func() {
		for _, d := range s.web.Deployments() {
			if slices.ContainsFunc(d.Targets, func(t *codedeploy.Target) bool { return t.CutShort }) {
				s.t.Errorf("the stop of %s cut an install short", d.ID)
			}
		}
	})
}

func TestAStalledCatchUpIsStopped(t *testing.T) {
	for _, config := range []string{codedeploy.OneAtATime, codedeploy.HalfAtATime, codedeploy.AllAtOnce} {
		t.Run(config, func(t *testing.T) {
			spec := oneAtATime
			spec.Config, spec.InstallTime = config, 2*time.Minute
			bothWays(t, spec, func(s shop) {
				survivors := s.loseOne(s.launch("green", 4))
				survivors = append(survivors, s.launch("late", 1)...)
				s.ready(12*time.Minute, "v1", survivors...)
				s.settle(2)
				s.wantCalls(1, stop)
				s.wantNothingCutShort()
				s.wantMetric(1, "rollcall_stalled_stops_total", "ok")
			}, inBatches)
		})
	}
}

func TestAStopThatTakesAnHourIsSentOnce(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.StopWaitsForEvent = true })
		survivors := s.loseOne(s.launch("green", 2))
		time.Sleep(30 * time.Minute)
		s.wantReason(survivors[0], "told to stop")
		s.ready(35*time.Minute, "v1", survivors...)
		s.wantCalls(1, stop)
	}, inBatches)
}

func TestADeniedStopIsNamedAndTheRoundWaits(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		allow := s.Inject(gateway.Fault{Operation: "StopDeployment", Failure: gateway.Deny})
		survivors := s.loseOne(s.launch("green", 3))
		time.Sleep(10 * time.Minute)
		for _, id := range survivors {
			s.wantReason(id, "allow the IAM action codedeploy:StopDeployment")
		}
		s.wantCalls(1, create)
		allow()
		s.ready(5*time.Minute, "v1", survivors...)
	}, inBatches)
}

func TestSomeoneElsesStalledDeploymentIsLeftAlone(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		old := s.serving(2)
		s.release("v2")
		s.loseOne(old)
		id := s.launch("green", 1)[0]
		time.Sleep(20 * time.Minute)
		s.wantReason(id, "waits only for instances that are gone")
		s.ready(45*time.Minute, "v1", id)
		s.wantCalls(0, stop)
	})
}

func TestALiveInstanceWithASilentAgentIsNoStall(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		ids := s.launch("green", 2)
		slow := s.installing(ids...)
		s.Do(func() { s.CodeDeploy.StopAgent(slow) })
		time.Sleep(20 * time.Minute)
		s.Do(func() { s.CodeDeploy.StartAgent(slow) })
		s.ready(3*time.Minute, "v1", ids...)
		s.wantCalls(0, stop)
	})
}

// A tag still selects an instance that a hook holds, and it would go in mid-install.
func TestARoundWaitsForTaggedInstancesToLeave(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		ids := s.launch("green", 2)
		s.Do(func() {
			s.AutoScaling.Group("green").PutHook(autoscaling.Hook{Name: "theirs", Transition: autoscaling.Ending, Timeout: time.Minute})
		})
		s.must(func() error { return s.AutoScaling.Member(ids[0]).Terminate(true) })
		s.ready(4*time.Minute, "v1", ids[1])
		s.settle(1)
	})
}
