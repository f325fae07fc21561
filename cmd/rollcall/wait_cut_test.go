package main

import (
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
)

// inMidRelease runs a test half-way through the first installs of a release to hosts that were ready.
func inMidRelease(t *testing.T, revision string, allAtOnce bool, test func(shell, *sandbox.Sandbox, *codedeploy.Deployment)) {
	atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
		web, _, settings := twoApplications(sb)
		defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
		s.gateOnWeb(sb, exitDone, "")
		var d *codedeploy.Deployment
		var err error
		sb.Do(func() {
			web.Config = codedeploy.OneAtATime
			if allAtOnce {
				web.Config = codedeploy.AllAtOnce
			}
			d, err = web.Release(revision)
		})
		must(s, err)
		time.Sleep(30 * time.Second)
		test(s, sb, d)
	})
}

func TestWaitRefusesHostsWhoseInstallAStopCutShort(t *testing.T) {
	for count, allAtOnce := range map[string]bool{"0 of 2": true, "1 of 2": false} {
		inMidRelease(t, "v2", allAtOnce, func(s shell, sb *sandbox.Sandbox, d *codedeploy.Deployment) {
			sb.Do(d.Stop)
			time.Sleep(5 * time.Minute)
			sb.ForgetCalls()
			s.gateOnWeb(sb, exitNo, "--timeout 2m", count, "in the middle of the install", "release a revision that works")
			if reads := len(sb.Calls("codedeploy:BatchGetDeploymentTargets")); reads != 1 {
				s.Errorf("the skipped targets took %d reads", reads)
			}

			var err error
			sb.Do(func() { _, err = d.Group.Release("v1") })
			must(s, err)
			s.gateOnWeb(sb, exitDone, "", "2 of 2")
		})
	}
}

func TestWaitSeesAnInstallThroughToItsEnd(t *testing.T) {
	for revision, status := range map[string]int{"v2": exitDone, "bad": exitNo} {
		inMidRelease(t, revision, true, func(s shell, sb *sandbox.Sandbox, d *codedeploy.Deployment) {
			s.gateOnWeb(sb, status, "--timeout 2m", d.ID+" is installing on it")
		})
	}
}
