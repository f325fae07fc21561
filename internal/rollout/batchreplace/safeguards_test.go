package batchreplace_test

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/cloudwatch"

	"rollcall/internal/sandbox"
	"rollcall/internal/tests/rollouttest"
)

var watched = rollouttest.Case{Name: "watched", Safeguards: rollouttest.Watched, Poll: time.Second,
	SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		s := newScene(t, sb)
		s.Do(func() { s.every, s.Batch.Switches.DetachLosesJobs = 2*time.Minute, true })
		return rollouttest.Scene{Request: s.replacing, Finished: s.finished, Original: s.original}
	}}

func TestSafeguards(t *testing.T) { rollouttest.Guarded(t, "ROLLCALL_TARGET=crunch", watched) }

func TestCrashWhileWatched(t *testing.T) { rollouttest.Crash(t, watched) }

func TestAnAMIThatRangAnAlarmIsRejected(t *testing.T) {
	play(t, func(s *scene) {
		s.Safeguards = rollouttest.Watched
		rollouttest.After(s.Sandbox, "UpdateJobQueue", func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
		s.Run(s.replacing, journal.Failed, "ALARM")
		s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
		s.Retrying(s.replacing, sample.NewAMI+" failed in rollout").Run(s.replacing, journal.Succeeded)
		s.finished(s.t)
	})
}
