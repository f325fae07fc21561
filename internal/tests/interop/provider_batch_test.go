//go:build interop

package interop

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
)

// arriving submits jobs until the function that it returns is called, which requires that none was lost.
func arriving(t *testing.T, sb *sandbox.Sandbox) (noneLost func()) {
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
	return func() {
		sb.Do(func() { stopped = true })
		await(t, sb, func() bool { return !slices.ContainsFunc(jobs, func(j *batch.Job) bool { return !j.Ended() }) })
		sb.Do(func() {
			if lost := slices.IndexFunc(jobs, func(j *batch.Job) bool { return j.Status != batch.Succeeded }); lost >= 0 || slices.Contains(sb.Batch.Outages, sample.Queue) {
				t.Errorf("job %d of %d was lost; outages: %v", lost, len(jobs), sb.Batch.Outages)
			}
			t.Logf("%d jobs succeeded", len(jobs))
		})
	}
}

func TestInteropBatchChangesWhileJobsArrive(t *testing.T) {
	t.Parallel()
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	tf := NewTofu(t, "packaging/terraform/examples/batch", Route(t, Moto(t), sb.API(), "batch", "ecs", "ec2", "dynamodb"))
	tf.set(`subnet_ids=["subnet-0a"]`, `security_group_ids=["sg-0a"]`, "instance_profile_arn="+sample.InstanceRole,
		"ami_id="+sample.OldAMI, "canary_job_definition=work")
	tf.converges()

	noneLost := arriving(t, sb)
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

	noneLost()
	tf.says(tf.Must("destroy", "-auto-approve"), "3 destroyed")
}

func TestInteropSpotAndOnDemandShareAQueue(t *testing.T) {
	t.Parallel()
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	tf := NewTofu(t, "packaging/terraform/examples/batch-spot", Route(t, Moto(t), sb.API(), "batch", "ecs", "ec2", "dynamodb"))
	tf.set(fmt.Sprintf(`instances={ types = ["m5"], profile_arn = %q, subnet_ids = ["subnet-0a"], security_group_ids = ["sg-0a"] }`, sample.InstanceRole))
	apply := func(spot, onDemand string) {
		t.Helper()
		tf.set(fmt.Sprintf("ami_ids={ SPOT = %q, EC2 = %q }", spot, onDemand))
		tf.converges()
		sb.Do(func() {
			var amis []string
			for _, p := range sb.Batch.Queue(sample.Queue).Places {
				if e := sb.Batch.Environment(p.Environment); e.State == batch.Enabled {
					amis = append(amis, e.AMI)
				}
			}
			if !slices.Equal(amis, []string{spot, onDemand}) || len(sb.Batch.Environments()) != 2 {
				t.Fatalf("the queue runs on %v, of %d environments", amis, len(sb.Batch.Environments()))
			}
		})
	}
	apply(sample.OldAMI, sample.OldAMI)
	noneLost := arriving(t, sb)
	apply(sample.NewAMI, sample.OldAMI)
	apply(sample.NewAMI, sample.NewAMI)
	apply("ami-0later", "ami-0later")
	noneLost()
}
