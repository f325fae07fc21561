//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rollcall/internal/sandbox/batch"

	"rollcall/internal/demo/sample"
)

func TestInteropBatchLeavesThePlanEmpty(t *testing.T) {
	t.Parallel()
	const pointer = "/rollcall/crunch/ami"
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	sb.Do(func() { sb.SSM.Put(pointer, sample.OldAMI) })
	// A drain reads the environment's cluster, and a plan the AMI, so ECS and EC2 go with Batch.
	endpoint := Route(t, Moto(t), sb.API(), "batch", "ssm", "ecs", "ec2", "dynamodb")
	tf := NewTofu(t, "packaging/terraform/examples/batch-pointer", endpoint)
	tf.Env = append(tf.Env, `TF_VAR_subnet_ids=["subnet-0a"]`, `TF_VAR_security_group_ids=["sg-0a"]`,
		"TF_VAR_instance_profile_arn="+sample.InstanceRole)
	tf.Must("apply", "-auto-approve")

	tf.rollcall(buildRollcall(t), "batch", "replace", "--environment=crunch",
		"--ami="+sample.NewAMI, "--instance-tag=team=data", "--parameter="+pointer)
	sb.Do(func() {
		if e := sb.Batch.Environment("crunch"); e == nil || e.AMI != sample.NewAMI {
			t.Errorf("the environment is %+v", e)
		}
	})
	if out, err := tf.Run("plan"); err == nil || !strings.Contains(out, "prevent_destroy") {
		t.Errorf("a plan with the old instance tags was not stopped: %v\n%s", err, out)
	}
	tf.Must("plan", "-detailed-exitcode", `-var=instance_tags={ "Name" = "crunch", "team" = "data" }`)

	// The provider adopts it, as its page advises, while a job runs.
	adopted := NewTofu(t, "packaging/terraform/examples/batch", endpoint)
	adopted.set(`subnet_ids=["subnet-0a"]`, `security_group_ids=["sg-0a"]`, "instance_profile_arn="+sample.InstanceRole,
		"ami_id="+sample.NewAMI, "replaces=crunch")
	check(t, os.Rename(filepath.Join(tf.Dir, "terraform.tfstate"), filepath.Join(adopted.Dir, "terraform.tfstate")))
	var job *batch.Job
	sb.Do(func() {
		sb.Batch.Switches.DetachLosesJobs, sb.Batch.Switches.DeleteKillsJobs = true, true
		sb.Batch.Definitions["long"] = batch.Definition{Runs: time.Minute * sample.Speed}
		job, err = sb.Batch.Submit("long", sample.Queue, "long")
	})
	check(t, err)
	adopted.converges()
	sb.Do(func() {
		if job.Status != batch.Succeeded || sb.Batch.Environment("crunch") != nil {
			t.Errorf("the job is %s, and the old environment %+v", job.Status, sb.Batch.Environment("crunch"))
		}
	})
}
