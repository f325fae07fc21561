package batchreplace_test

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestALateResumeGivesEachWriteItsOwnWait(t *testing.T) {
	for _, operation := range []string{"CreateComputeEnvironment", "UpdateJobQueue", "UpdateComputeEnvironment"} {
		t.Run(operation, func(t *testing.T) {
			play(t, func(s *scene) {
				s.Do(func() { s.every = 10 * time.Minute })
				s.addQueue("second", sample.Environment)
				j := s.CancelAfter(s.replacing, s.Sandbox, operation, 500*time.Millisecond)
				time.Sleep(25 * time.Minute)
				s.Resume(j, journal.Succeeded)
				s.finished(s.t)
			})
		})
	}
}

func TestBlueIsNotDeletedOnceGreenHasBroken(t *testing.T) {
	play(t, func(s *scene) {
		j := s.Cancel(s.replacing, "delete")
		s.Do(func() { s.Batch.Environments()[1].Break("its role is gone") })
		s.Resume(j, journal.Paused, "its role is gone", "crunch is kept")
		if len(s.Calls("batch:DeleteComputeEnvironment")) > 0 {
			s.t.Error("an environment was deleted")
		}
	})
}

func TestAnEnvironmentThatSomeoneEnablesAgainIsNamed(t *testing.T) {
	play(t, func(s *scene) {
		j := s.Cancel(s.replacing, "detach")
		s.Do(func() { s.blue.State = batch.Enabled })
		s.Resume(j, journal.Paused, "someone else has enabled crunch again")
		s.Resume(j, journal.Succeeded)
		s.finished(s.t)
	})
}

func TestThePointerIsRemembered(t *testing.T) {
	play(t, func(s *scene) {
		s.Run(s.replacing, journal.Succeeded)
		back := s.ask
		back.AMI, back.Parameter = sample.OldAMI, ""
		deny := s.Inject(gateway.Fault{Service: "ssm", Failure: gateway.Deny})
		s.Run(func() rollout.Request { return back }, rollouttest.Refused, "earlier rollouts kept the pointer", "ssm:GetParameter")
		deny()
		s.Run(func() rollout.Request { return back }, journal.Succeeded)
		s.endsOn(s.t, sample.OldAMI)
	})
}
