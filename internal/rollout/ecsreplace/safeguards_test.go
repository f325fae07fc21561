package ecsreplace_test

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/tests/rollouttest"
)

func watched(o sample.Options, definition string, batchSize int) rollouttest.Case {
	o.Wait = time.Minute
	name := "watched"
	if batchSize > 0 {
		name = "batches"
	}
	return rollouttest.Case{Name: name, Safeguards: rollouttest.Watched, Poll: time.Second,
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, o)
			s.ask.Definition, s.ask.BatchSize = definition, batchSize
			return rollouttest.Scene{Request: s.request, TakeBack: s.takingBack, Finished: s.finished, Original: s.original}
		}}
}

// Each story that fails finds the very same old hosts serving, with no outage.
func TestSafeguards(t *testing.T) {
	for _, c := range controllers {
		for _, definition := range []string{"api:2", ""} {
			t.Run(string(c)+" "+definition, func(t *testing.T) {
				rollouttest.Guarded(t, "ROLLCALL_CLUSTER=prod", watched(sample.Options{Controller: c}, definition, 0))
			})
		}
	}
}

func TestCrashWhileWatched(t *testing.T) {
	rollouttest.Crash(t, watched(sample.Options{Controller: sample.Rolling}, "api:2", 0))
}
