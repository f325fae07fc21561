package ecsdeploy_test

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/rollouttest"
)

func watched(o sample.Options) rollouttest.Case {
	return rollouttest.Case{Name: "watched", Safeguards: rollouttest.Watched, Poll: time.Second,
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, o, true)
			next := s.push("next", 0)
			return rollouttest.Scene{
				Request: s.deploying, Finished: func(t *testing.T) { s.runs(t, next) }, Original: func(t *testing.T) { s.runs(t, s.first) },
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
