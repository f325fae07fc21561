package codedeployrelease_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/tests/rollouttest"
)

// The alarms are read in the same way for every kind, and this one needs the least set-up for twenty targets.
func TestTwentyBakesStayWithinCloudWatchsQuota(t *testing.T) {
	const rollouts, quota, bake = 20, 9, 90 * time.Second
	synctest.Test(t, func(t *testing.T) {
		sb := rollouttest.Sandbox(t)
		var all sync.WaitGroup
		for i := range rollouts {
			name := fmt.Sprint("web-", i)
			sb.Do(func() {
				sb.CloudWatch.RateLimited = true
				sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: name, Desired: 1}).FinishBoots()
				sb.CodeDeploy.CreateGroup(spec{Application: "shop", Name: name, AutoScalingGroups: []string{name}})
			})
			all.Go(func() {
				r := codedeployrelease.Release{Revision: "s3://releases/v1.zip"}
				r.Fleet = roster.Fleet{Application: "shop", Group: name}
				guards := journal.Safeguards{Bake: bake, Alarms: []string{sample.Alarm}}
				engine := kinds.NewEngine(rollout.Options{AWS: sb.Config(), Table: rollouttest.Table, Safeguards: guards})
				if _, err := engine.Start(t.Context(), r); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(bake / 3)
		sb.ForgetCalls()
		time.Sleep(bake / 2)
		if rate := float64(len(sb.Calls("cloudwatch:DescribeAlarms"))) / (bake / 2).Seconds(); rate > quota || rate < 1 {
			t.Errorf("they make %.1f calls a second", rate)
		}
		all.Wait()
	})
}
