package rolloutsim

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// fleet is a deployment group whose hosts run the real daemon, with new hosts coming all the while.
type fleet struct {
	*run
	web *codedeploy.Group
	// attached gets its code from CodeDeploy's launch hook, and tagged from the daemons.
	attached, tagged *autoscaling.Group
	first            []string
	ask              codedeployrelease.Release
	pushes           int
}

func onFleet(s *scene, play func(*run)) {
	s.t.Cleanup(daemons.Start(s.Sandbox, daemons.Options{Config: sample.Settings(rollouttest.Table)}).Close)
	r := newRun(s, newFleet)
	if play(r); r.violations == nil {
		r.target.(*fleet).judgeAtRest()
	}
}

func newFleet(r *run) target {
	f, hosts := &fleet{run: r}, ec2.Spec{Tags: map[string]string{"app": "web"}}
	f.attached = r.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "attached", Desired: pick(r, 1, 2, 3), Max: 9, Template: hosts})
	f.tagged = r.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "tagged", Max: 9, Template: hosts})
	f.attached.FinishBoots()
	f.first = f.attached.InstanceIDs()
	f.web = r.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
		Application: sample.Application, Name: sample.DeploymentGroup,
		AutoScalingGroups: []string{"attached"}, TagFilters: []codedeploy.TagFilter{{Key: "app", Value: "web"}},
		Config:       pick(r, codedeploy.OneAtATime, codedeploy.HalfAtATime, codedeploy.AllAtOnce),
		AutoRollback: r.chance(40), IgnoreOutdated: r.chance(50), InstallTime: pick(r, time.Minute, 5*time.Minute), Fails: sample.FailsIfBad,
	})
	f.web.SeedRelease(sample.Revision, time.Hour, f.first...)
	r.CodeDeploy.Switches = codedeploy.Switches{
		TagSkipsPending: r.chance(50), TargetsFixedAtCall: r.chance(50), StopWaitsForEvent: r.chance(50), LaunchBlocksCreate: r.chance(50),
		FollowOnOnlyForLaunches: r.chance(50), StoppedTargetsFail: r.chance(50),
	}
	f.ask.Fleet, f.ask.Timeout = roster.Fleet{Application: sample.Application, Group: sample.DeploymentGroup}, timeout
	r.Notef("== a fleet: %+v, %+v", f.web.GroupSpec, r.CodeDeploy.Switches)
	f.grow(3)
	return f
}

func (f *fleet) grow(hosts int) {
	if hosts == 0 {
		return
	}
	f.Work(f.upTo(time.Hour), func() {
		group := pick(f.run, f.attached, f.tagged)
		group.ScaleTo(group.Desired + 1)
		f.grow(hosts - 1)
	})
}

func (f *fleet) push(flawed bool) version {
	f.pushes++
	key := fmt.Sprintf("v%d.zip", f.pushes)
	if flawed {
		key = "bad-" + key
	}
	f.ask.Revision = "s3://" + codedeploy.Bucket + "/" + key
	return version(key)
}

func (f *fleet) release() rollout.Request  { return f.ask }
func (f *fleet) rollback() rollout.Request { return codedeployrelease.Rollback{Options: f.ask.Options} }

// has lists what the hosts serve, once each. A new host counts only once it serves, unless all do.
func (f *fleet) has(all bool) (revisions []string) {
	for _, i := range f.EC2.Instances() {
		switch {
		case !i.Up:
		case f.web.Serving(i.ID):
			revisions = append(revisions, f.web.Installed(i.ID))
		case all || slices.Contains(f.first, i.ID):
			revisions = append(revisions, "")
		}
	}
	slices.Sort(revisions)
	return slices.Compact(revisions)
}

func (f *fleet) serving() version {
	if has := f.has(false); len(has) == 1 {
		return version(has[0])
	}
	return ""
}

func (f *fleet) missing(v version) string {
	if f.serving() != v || f.web.Revision != string(v) {
		return fmt.Sprintf("there is %s, and not %s", f.original(), v)
	}
	return ""
}

func (f *fleet) original() string {
	return fmt.Sprintf("%q on the hosts, and %s for new ones", f.has(false), f.web.Revision)
}

// judgeAtRest requires every host, however late it came, to end up with the group's revision.
func (f *fleet) judgeAtRest() {
	for range 30 {
		var has []string
		var revision string
		f.Do(func() { has, revision = f.has(true), f.web.Revision })
		if slices.Equal(has, []string{revision}) {
			return
		}
		time.Sleep(20 * time.Second)
	}
	f.Do(func() {
		f.violate("rule 1: ten minutes on, the hosts have %q, and the group %s", f.has(true), f.web.Revision)
	})
}

func (f *fleet) meddle() (what string) {
	loses := f.chance(50)
	f.Do(func() {
		all := f.web.Deployments()
		if last := all[len(all)-1]; last.Status == codedeploy.InProgress && !loses {
			last.Stop()
			what = "stops " + last.ID
		} else if ids := f.attached.InstanceIDs(autoscaling.InService); len(ids) > 1 && !f.CodeDeploy.Switches.StopWaitsForEvent {
			// With that switch, nothing can end CodeDeploy's hour of waiting for it.
			f.EC2.Terminate(ids[0])
			what = "loses " + ids[0]
		}
	})
	return what
}

func (*fleet) untidy(bool) string       { return "" }
func (*fleet) overridden() string       { return "" }
func (*fleet) surplus() bool            { return false }
func (*fleet) mend()                    {}
func (*fleet) harm(gateway.Call) string { return "" }
func (*fleet) gap() time.Duration       { return timeout + 10*time.Second }
