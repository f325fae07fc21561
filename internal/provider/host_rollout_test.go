package provider_test

import (
	"fmt"
	"slices"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/terraformtest"
)

// pool is two hosts behind a load balancer.
type pool struct {
	core
	*terraformtest.Resource
	hosts *sample.Pool
}

func addPool(c core) pool {
	p := pool{core: c, Resource: c.tf.Resource("host_rollout", block{"scaling_group": "pool", "launch_template_version": "1", "timeout": "30s"})}
	c.Do(func() {
		p.hosts = sample.AddPool(c.Sandbox, sample.PoolOptions{Hosts: 2, Balanced: true, AMI: "ami-1"})
	})
	p.Converges()
	return p
}

// edit changes the template, whose new version is unknown until the apply.
func (p pool) edit(spec ec2.Spec) (version string) {
	p.Do(func() { version = fmt.Sprint(p.hosts.Template.AddVersion(spec)) })
	p.Config["launch_template_version"] = terraformtest.Later(version)
	return version
}

func (p pool) ship(ami string) {
	p.Helper()
	version := p.edit(ec2.Spec{AMI: ami})
	p.expect(p.Apply())
	p.Config["launch_template_version"] = version
	p.expect(p.Plan(), "no changes")
	p.allOn(ami)
}

func (p pool) allOn(ami string) {
	p.Helper()
	p.Do(func() {
		if next, _ := p.hosts.Group.Next(); next.AMI != ami || !slices.Equal(p.hosts.AMIs(), []string{ami, ami}) {
			p.Errorf("the hosts have %v, and the group launches %s; want %s", p.hosts.AMIs(), next.AMI, ami)
		}
	})
}

func TestAGroupThroughMonthsOfPatching(t *testing.T) {
	inSandbox(t, func(c core) {
		c.ForgetCalls()
		p := addPool(c)
		p.ship("ami-2")
		p.cli.Run(func() rollout.Request { return hostsreplace.Rollback{Options: hostsreplace.Options{Group: "pool"}} }, journal.Succeeded)
		p.Config["batch_size"] = 2
		p.Converges("stays rolled back")
		p.edit(ec2.Spec{AMI: "ami-2", UserData: "unrelated"})
		p.expect(p.Apply(), "ERROR", "was rolled back")
		p.allOn("ami-1")

		p.edit(ec2.Spec{AMI: ec2.DeadAMI})
		p.expect(p.Apply(), "ERROR", "not healthy", "Serving now: version 1 (ami-1) on 2 hosts.", "set retry = ")
		p.allOn("ami-1")
		p.ship("ami-3")

		before := len(p.EC2.Instances())
		p.Config["triggers"] = block{"reason": "a leak"}
		p.Converges()
		if launched := len(p.EC2.Instances()) - before; launched != 2 {
			t.Errorf("triggers launched %d hosts", launched)
		}
		p.Do(func() { p.hosts.Group.Max = 2 })
		p.edit(ec2.Spec{AMI: "ami-4"})
		p.expect(p.Apply(), "ERROR", "pass raise_max")
		p.Config["raise_max"] = true
		p.ship("ami-4")
		p.covered(policy.HostsReplace)
	})
}

func TestARevertDoesNotFinishAPausedRolloutFirst(t *testing.T) {
	inSandbox(t, func(c core) {
		p := addPool(c)
		launched := 0
		p.Do(func() {
			p.hosts.Group.Ailing = func(i *ec2.Instance) bool {
				launched = len(slices.DeleteFunc(slices.Clone(p.EC2.Instances()), func(i *ec2.Instance) bool { return i.AMI != "ami-2" }))
				return i.AMI == "ami-2" && launched > 1
			}
		})
		p.edit(ec2.Spec{AMI: "ami-2"})
		p.expect(p.Apply(), "ERROR", "is paused", "rollcall hosts rollback --asg pool")
		if p.ship("ami-1"); launched != 2 {
			t.Errorf("%d hosts of the unwanted AMI were launched", launched)
		}
	})
}
