package main

import (
	"testing"
	"testing/synctest"

	"rollcall/internal/demo"
	"rollcall/internal/sandbox/sample"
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

func TestDemoBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := shell{T: t}.expect(exitDone, "demo batch --json", "wait for its jobs")
		if result := decode[demo.Result](t, out.stdout); !result.Passed || len(result.Counts) != 6 {
			t.Errorf("got %+v", result)
		}
	})
}
