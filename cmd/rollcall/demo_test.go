package main

import (
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo"
)

func TestStoriesPassWhateverTheUsersAWS(t *testing.T) {
	for _, name := range []string{"AWS_PROFILE", "AWS_REGION", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CA_BUNDLE"} {
		t.Setenv(name, "% rubbish")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for line, want := range map[string]struct {
		counts int
		says   []string
		// interruptAfter is zero for a story that is not tried with a Ctrl-C.
		interruptAfter time.Duration
	}{
		"demo":          {8, []string{"FAULT", "started again", "12 of 12 are InService"}, 2 * time.Second},
		"demo drain":    {6, []string{"STUCK", "deployment_limits", "CURE", "TRAP", "STOPPED"}, 2 * time.Second},
		"demo replace":  {7, []string{"WASTE", "deploy green", "terminate i-"}, time.Second},
		"demo redeploy": {6, []string{"says: drifted", "FAILED", "It is refused"}, time.Second},
		"demo patch":    {5, []string{"has not joined", "replace the other 1"}, 0},
		"demo batch":    {6, []string{"wait for its jobs"}, 0},
		"demo canary":   {4, []string{"undo: send 50%", "ALARM"}, time.Second},
		"demo lambda":   {6, []string{"smoke test"}, 0},
	} {
		t.Run(line, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				out := shell{T: t}.expect(exitDone, line+" --json", want.says...)
				if result := decode[demo.Result](t, out.stdout); !result.Passed || len(result.Counts) != want.counts {
					t.Errorf("got %+v", result)
				}
				if want.interruptAfter > 0 {
					shell{T: t, interruptAfter: want.interruptAfter}.expect(exitFailed, line, "interrupted")
				}
			})
		})
	}
}
