//go:build interop

package interop

import (
	"net/url"
	"slices"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/ec2"
)

func TestInteropADeadAMILeavesTheOldHostsAndAGoodOneReplacesThem(t *testing.T) {
	t.Parallel()
	e := newFleetExample(t, "patching")
	first, dead, good := e.image(0), e.image(1), e.image(2)
	var pool *sample.Pool
	e.repeat = func(operation string, form url.Values) {
		switch ami := form.Get("LaunchTemplateData.ImageId"); {
		case operation == "CreateLaunchTemplate":
			pool = sample.AddPool(e.sb, sample.PoolOptions{Hosts: 2, Max: 3, Services: 2, AMI: ami})
		case operation == "CreateLaunchTemplateVersion" && ami == dead: // moto takes only AMIs that it knows
			pool.Template.AddVersion(ec2.Spec{AMI: ec2.DeadAMI})
		case operation == "CreateLaunchTemplateVersion":
			pool.Template.AddVersion(ec2.Spec{AMI: ami})
		case operation == "UpdateAutoScalingGroup" && form.Has("LaunchTemplate.Version"):
			t.Error("Terraform sets the group's version")
		}
	}
	allOn := func(ami string) (hosts []string) {
		t.Helper()
		e.sb.Do(func() {
			next, _ := pool.Group.Next()
			if hosts = pool.Group.InstanceIDs(); next.AMI != ami || !slices.Equal(pool.AMIs(), []string{ami, ami}) {
				t.Errorf("the hosts have %v, and the group launches %s; want %s", pool.AMIs(), next.AMI, ami)
			}
			if outages := slices.Concat(pool.Services[0].Outages, pool.Services[1].Outages); len(outages) > 0 {
				t.Errorf("outages: %v", outages)
			}
		})
		return hosts
	}

	e.set("size=2", "ami_id="+first, "timeout=10s")
	e.converges()
	before := allOn(first)

	e.set("ami_id=" + dead)
	e.fails("apply -auto-approve", "has not joined cluster prod", "Serving now: version 1", "set retry =")
	if after := allOn(first); !slices.Equal(before, after) {
		t.Errorf("the hosts are %v; they were %v", after, before)
	}

	e.set("ami_id="+good, "timeout=5m")
	e.converges()
	allOn(good)
	e.reimports("rollcall_host_rollout.this", "pool")

	e.rollcall(buildRollcall(t), "hosts", "rollback", "--asg=pool")
	e.settled("stays rolled back")
	allOn(first)
}
