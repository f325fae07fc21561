package e2e

import (
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// TestMeasurePreDeploy gives the most that the step adds to its task's own time, with each call taking 50 ms.
func TestMeasurePreDeploy(t *testing.T) {
	const runs = 20
	show := measurement(t, "PreDeployVirtual", runs)
	var step, whole time.Duration
	for i := range runs {
		takes := time.Minute + time.Duration(i)*rollout.DefaultPoll/runs
		without, _, _ := deploySite(t, "", takes)
		with, inStep, own := deploySite(t, "migrate", takes)
		step, whole = max(step, inStep-own), max(whole, with-without-own)
	}
	polls := func(d time.Duration) float64 { return float64(d) / float64(rollout.DefaultPoll) }
	show(polls(step), "polls-in-step")
	show(polls(whole), "polls-in-rollout")
}

func deploySite(t *testing.T, command string, takes time.Duration) (whole, step, task time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		sb := rollouttest.SandboxAt(t, 1)
		var site *sample.Setup
		sb.Do(func() {
			site = sample.AddSite(sb, sample.Options{})
			sb.ECS.JobOf = func([]string) ecs.Job { return ecs.Job{Takes: takes, Log: []string{"migrating"}} }
			sb.ECR.Repository(sample.SiteImage).Push("latest", "site 2")
		})
		sb.Inject(gateway.Fault{Delay: 50 * time.Millisecond})
		request := ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.Site}}}
		request.Images, request.PreDeploy.Command = []string{sample.SiteImage}, command
		operator := rollouttest.Operator{T: t, AWS: sb.Config(), Poll: rollout.DefaultPoll, SettleScale: 1}
		j := operator.Run(func() rollout.Request { return request }, journal.Succeeded)
		whole, step = j.Ended.Sub(j.Started), j.Steps[1].Ended.Sub(j.Steps[1].Started)
		sb.Do(func() {
			for _, ran := range site.Cluster.OneOffs() {
				task = ran.StoppedAt.Sub(ran.History[0].At)
			}
		})
	})
	return whole, step, task
}
