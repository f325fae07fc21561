package ecsdeploy_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
)

func watched(o sample.Options) rollouttest.Case {
	return rollouttest.Case{Name: "watched", Safeguards: rollouttest.Watched, Poll: time.Second,
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, o, true)
			next := s.push("next", 0)
			return rollouttest.Scene{
				Request: s.deploying, TakeBack: s.rollingBack,
				Finished: func(t *testing.T) { s.runs(t, next) }, Original: func(t *testing.T) { s.runs(t, s.first) },
			}
		}}
}

func TestSafeguards(t *testing.T) {
	for _, c := range []sample.Controller{sample.Rolling, sample.BlueGreen, sample.CodeDeploy} {
		t.Run(string(c), func(t *testing.T) {
			rollouttest.Guarded(t, "ROLLCALL_SERVICE=worker", watched(sample.Options{Controller: c}))
		})
	}
}

func TestCrashWhileWatched(t *testing.T) { rollouttest.Crash(t, watched(sample.Options{})) }

func TestAnImageThatRangAnAlarmIsNotShippedAgain(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.Safeguards = rollouttest.Watched
		s.push("next", 0)
		rollouttest.After(s.Sandbox, "UpdateService", func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
		s.Run(s.deploying, journal.Failed, "ALARM")
		s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
		s.Rejected(s.deploying, "errors is in the state ALARM")
		s.runs(s.t, s.first)
	})
}

func TestARollbackDoesNotBakeAndIgnoresAlarms(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("next", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.Safeguards = rollouttest.Watched
		s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
		s.Run(s.rollingBack, journal.Succeeded, "nothing to bake")
		s.runs(s.t, s.first)
	})
}

func TestATaskThatFailsDuringTheBakeUndoesIt(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.Safeguards.Bake = time.Minute
		s.push("next", 0)
		s.Tell = func(e journal.Event) {
			if e.Text == "baking: 30s left" {
				s.Do(func() { s.Service.Tasks()[0].Exit() })
			}
		}
		if j := s.Run(s.deploying, journal.Failed, "1 task failed"); j.Blame == "" {
			s.t.Error("the image is not blamed")
		}
		s.Do(func() { s.Service.Outages = nil }) // its only task crashed
		s.runs(s.t, s.first)
	})
}

func TestAnUndoThatSomeoneDisplacesStillEnds(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		s.Safeguards.Approve = true
		s.push("next", 0)
		j := s.Run(s.deploying, journal.Paused)
		s.Tell = func(e journal.Event) {
			if strings.Contains(e.Text, " ships ") { // the way back
				if err := rollouttest.DeployByHand(s.t.Context(), s.Config(), s.Setup, s.Service.Definition); err != nil {
					s.t.Error(err)
				}
			}
		}
		s.Abort(j, journal.Aborted, "left the service alone")
	})
}

func TestADeadlineAllowsForECSsOwnAlarmBake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, rollouttest.SandboxAt(t, 1), sample.Options{}, true)
		s.Poll, s.ask.Timeout = 10*time.Second, 5*time.Minute
		s.Do(func() {
			s.CloudWatch.Spec(sample.Alarm).Periods = 30
			s.Service.Alarm, s.Service.AlarmBake = sample.Alarm, 30*time.Minute
		})
		next := s.push("next", 0)
		if j := s.Run(s.deploying, journal.Succeeded, "bake under its own alarms 31m"); j.Ended.Sub(j.Started) < 30*time.Minute {
			t.Errorf("it did not wait for ECS's bake: %s", j.Ended.Sub(j.Started))
		}
		s.runs(t, next)
	})
}

func TestEarlySuccessNeedsOnlyItsShareOfTasks(t *testing.T) {
	play(t, sample.Options{Tasks: 2, Hosts: 2, MaxHosts: 2, MemoryMiB: 3072}, true, func(s *scene) {
		s.Do(func() {
			s.Service.EarlySuccess = 50
			s.Service.ScaleTo(4) // two of which have no host
		})
		s.Do(func() { s.Service.Limits.MinimumHealthy = 0 })
		s.Safeguards.Bake = time.Minute
		next := s.push("next", 0)
		s.Run(s.deploying, journal.Succeeded, "early success criteria")
		s.Do(func() {
			running := slices.DeleteFunc(s.Service.Tasks(), func(task *ecs.Task) bool { return task.Digests[sample.Worker] != next })
			if len(running) != 2 {
				s.t.Errorf("%d tasks run the image, want 2", len(running))
			}
		})
	})
}
