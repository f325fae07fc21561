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
