package main

import (
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo"
)

func TestDemoRedeploy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := shell{T: t}.expect(exitDone, "demo redeploy --json", "says: drifted", "FAILED", "which was undone")
		if result := decode[demo.Result](t, out.stdout); !result.Passed || len(result.Counts) != 6 {
			t.Errorf("got %+v", result)
		}
		shell{T: t, interruptAfter: time.Second}.expect(exitFailed, "demo redeploy", "interrupted")
	})
}
