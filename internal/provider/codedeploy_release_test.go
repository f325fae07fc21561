package provider_test

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/tests/terraformtest"
)

var shopWeb = codedeployrelease.Options{Fleet: roster.Fleet{Application: "shop", Group: "web"}}

// fleet is two instances that have never had a release.
type fleet struct {
	core
	*terraformtest.Resource
	web   *codedeploy.Group
	hosts []string
}

func addFleet(c core) fleet {
	f := fleet{core: c, Resource: c.tf.Resource("codedeploy_release", block{"application": "shop", "group": "web"})}
	c.Do(func() {
		hosts := c.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 2})
		hosts.FinishBoots()
		f.hosts = hosts.InstanceIDs()
		f.web = c.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: "shop", Name: "web", AutoScalingGroups: []string{"web"}, Fails: sample.FailsIfBad,
		})
	})
	return f
}

func (f fleet) ship(key string) {
	f.Helper()
	f.Config["revision"] = "s3://releases/" + key
	f.Converges()
	f.serves(key)
}

func (f fleet) serves(key string) {
	f.Helper()
	f.Do(func() {
		for _, id := range f.hosts {
			if f.web.Installed(id) != key || !f.web.Serving(id) {
				f.Errorf("%s has %q, want %s", id, f.web.Installed(id), key)
			}
		}
	})
}

func TestAFleetThroughAMonthOfReleases(t *testing.T) {
	inSandbox(t, func(c core) {
		f := addFleet(c)
		c.ForgetCalls()
		f.ship("v1.zip")
		f.ship("v2.zip")
		f.cli.Run(func() rollout.Request {
			return codedeployrelease.Rollback{Options: shopWeb}
		}, journal.Succeeded)
		f.Config["timeout"] = "30m"
		f.Converges("stays rolled back")
		f.serves("v1.zip")

		f.Config["revision"] = "s3://releases/bad.zip"
		f.expect(f.Apply(), "ERROR", "start.sh", "Serving now: s3://releases/v1.zip.", "set retry = ")
		f.refused(f.Resource)
		f.ship("v3.zip")

		f.Do(func() { must(f.web.Release("theirs.zip")) })
		time.Sleep(time.Minute)
		f.Converges("past rollcall")
		f.serves("v3.zip")

		f.Forget()
		f.expect(f.Import("shop/web"))
		delete(f.Config, "timeout")
		f.expect(f.Plan(), "no changes")
		f.Config["revision"] = "s3://releases/v4.rar"
		f.expect(f.Plan(), "ERROR", `AttributeName("revision")`, "no known bundle type")
		f.covered(policy.CodeDeployRelease)
	})
}
