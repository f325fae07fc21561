package main

import (
	"testing"

	"rollcall/internal/demo/sample"
)

func TestBatchReplace(t *testing.T) {
	const replace = "batch replace --environment crunch "
	inSample(t, func(s shell, _ *sample.Account) {
		s.expect(exitDone, replace+"--ami "+sample.NewAMI+" --dry-run", "wait for its jobs")
		s.expect(exitDone, replace+"--ami "+sample.NewAMI+" --canary work", `image_id_override = "`+sample.NewAMI)
		s.expect(exitDone, replace+"--ami "+sample.NewAMI, "already has")
		s.expect(exitDone, replace+"--tag cost=a=b", "in place", `"cost" = "a=b"`)
		s.expect(exitDone, "rollouts list --target crunch", "batch-replace")

		s.expect(exitUsage, replace, "say what to change")
		s.expect(exitUsage, replace+"--ami latest", "not an AMI's id")
		s.expect(exitUsage, replace+"--tag team", "KEY=VALUE")
		s.expect(exitUsage, replace+"--instance-tag aws:x=1", "AWS's own")
		s.expect(exitUsage, replace+"--tag a=1 --tag a=2", "twice")
		s.expect(exitUsage, "batch replace --tag a=1", "--environment")
	})
}

func TestBatchHandover(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		const handover = "batch handover --environment crunch-2 --queue jobs --canary work"
		s.expect(exitUsage, "batch handover --environment crunch-2", "--queue is required")
		s.expect(exitFailed, handover, "no compute environment crunch-2")
		a.Do(func() {
			_, err := a.Batch.AddEnvironment(sample.EnvironmentRequest("crunch-2", sample.NewAMI))
			must(s, err)
		})
		s.Log(s.expect(exitDone, handover+" --dry-run", "disable crunch, and wait for its jobs").both)
		s.expect(exitDone, handover, "succeeded")
		s.expect(exitDone, handover, "nothing is left to hand over")
		s.expect(exitDone, "rollouts list --target jobs", "batch-handover")
		s.expect(exitDone, "iam-policy batch-handover --environment crunch --queue jobs", "compute-environment/crunch*")
		a.Do(func() {
			if places := a.Batch.Queue(sample.Queue).Places; len(places) != 1 || a.Batch.Environment(places[0].Environment).AMI != sample.NewAMI {
				s.Errorf("the queue has %v", places)
			}
		})
	})
}
