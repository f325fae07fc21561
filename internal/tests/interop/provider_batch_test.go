//go:build interop

package interop

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/batch"
)

func TestInteropBatchChangesWhileJobsArrive(t *testing.T) {
	t.Parallel()
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	tf := NewTofu(t, "packaging/terraform/examples/batch", Route(t, Moto(t), sb.API(), "batch", "ecs", "ec2", "dynamodb"))
	tf.set(`subnet_ids=["subnet-0a"]`, `security_group_ids=["sg-0a"]`, "instance_profile_arn="+sample.InstanceRole,
		"ami_id="+sample.OldAMI, "canary_job_definition=work")
	tf.converges()

	var (
		jobs    []*batch.Job
		submit  func()
		stopped bool
	)
	submit = func() {
		job, err := sb.Batch.Submit("work", sample.Queue, "work")
		jobs = append(jobs, job)
		if err != nil {
			t.Error(err)
		} else if !stopped {
			sb.Work(30*time.Second, submit)
		}
	}
	sb.Do(func() {
		sb.Batch.Switches.DetachLosesJobs, sb.Batch.Switches.DeleteKillsJobs = true, true
		sb.Batch.Definitions["work"], sb.Batch.Definitions["fails"] = batch.Definition{Runs: 3 * time.Minute}, batch.Definition{Fails: true}
		submit()
	})
	serving := func(environments int) (e *batch.Environment) {
		t.Helper()
		sb.Do(func() {
			places := sb.Batch.Queue(sample.Queue).Places
			e = sb.Batch.Environment(places[0].Environment)
			if len(places) != 1 || len(sb.Batch.Environments()) != environments {
				t.Errorf("the queue has %v, of %d environments", places, len(sb.Batch.Environments()))
			}
		})
		return e
	}

	first := serving(1)
	tf.set("ami_id="+sample.NewAMI, "canary_job_definition=fails")
	tf.fails("apply -auto-approve", "the canary job", "Serving now: "+first.Name)
	retry := tf.retryAdvised(tf.fails("apply -auto-approve", "is rejected"))
	if serving(2) != first {
		t.Error("a failed handover moved the queue")
	}

	tf.set("canary_job_definition=work")
	tf.fails("apply -auto-approve", "is rejected")
	tf.set("retry=" + retry)
	tf.stopped(syscall.SIGINT, sb, func() bool { return first.State == batch.Disabled })
	inOrder(t, tf.converges(), "rollcall_batch_handover.this: Modifications complete", "aws_batch_compute_environment.this (deposed", "Destroying")
	second := serving(1)

	tf.set(`instance_types=["c6i"]`, `instance_tags={ team = "data" }`)
	tf.converges()
	third := serving(1)
	if second.AMI != sample.NewAMI || third == second {
		t.Errorf("the environments were %s on %s, and then %s", second.Name, second.AMI, third.Name)
	}
	tf.reimports("rollcall_batch_handover.this", "jobs/"+third.Name)

	sb.Do(func() { stopped = true })
	await(t, sb, func() bool { return !slices.ContainsFunc(jobs, func(j *batch.Job) bool { return !j.Ended() }) })
	sb.Do(func() {
		if lost := slices.IndexFunc(jobs, func(j *batch.Job) bool { return j.Status != batch.Succeeded }); lost >= 0 || slices.Contains(sb.Batch.Outages, sample.Queue) {
			t.Errorf("job %d of %d was lost; outages: %v", lost, len(jobs), sb.Batch.Outages)
		}
		t.Logf("%d jobs succeeded", len(jobs))
	})
	tf.says(tf.Must("destroy", "-auto-approve"), "3 destroyed")
}
