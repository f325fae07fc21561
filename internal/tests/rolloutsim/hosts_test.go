package rolloutsim

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// pool is a whole group that is patched: a shared cluster, hosts behind a load balancer, or a CodeDeploy fleet with the real daemon.
type pool struct {
	*run
	*sample.Pool
	ask hostsreplace.Replace
	// web is nil unless it is a fleet.
	web *codedeploy.Group
	// amis are in the order of their pushes.
	amis []version
	// scaled is the capacity that someone last asked for.
	scaled, minimum int
}

func onPool(s *scene) {
	shape := pick(s, "cluster", "cluster", "balanced", "fleet")
	r := newRun(s, func(r *run) target { return newPool(r, shape) })
	if shape == "fleet" {
		s.t.Cleanup(daemons.Start(s.Sandbox, daemons.Options{Config: sample.Settings(rollouttest.Table)}).Close)
		time.Sleep(10 * time.Second)
	}
	r.play()
}

func newPool(r *run, shape string) *pool {
	p := &pool{run: r, amis: []version{"ami-first"}}
	o := sample.PoolOptions{Hosts: pick(r, 1, 2, 3), Max: 9, AMI: "ami-first", Balanced: shape == "balanced"}
	if shape == "cluster" {
		o.Services, o.Tasks, o.Balanced = 2, min(o.Hosts, 2), r.chance(50)
	}
	p.Pool, p.minimum = sample.AddPool(r.Sandbox, o), o.Hosts
	p.ask.Group, p.ask.BatchSize, p.ask.Timeout = p.Group.Name, pick(r, 0, 0, 2), 40*time.Second
	flawed := func(i *ec2.Instance) bool { return r.flawed[version(i.AMI)] }
	switch p.Group.Ailing = flawed; {
	case shape == "fleet":
		p.ask.Timeout = timeout
		p.web = r.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: sample.Application, Name: sample.DeploymentGroup,
			TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: p.Group.Name}},
			Fails: func(id, _ string) *codedeploy.Failure {
				return map[bool]*codedeploy.Failure{true: {Script: "start.sh"}}[flawed(r.EC2.Instance(id))]
			},
		})
		p.web.SeedRelease(sample.Revision, time.Hour, p.Group.InstanceIDs()...)
	case shape == "cluster" && o.Hosts == 1: // there is no other host for a task to settle on
		p.ask.AllowOutage, r.ECS.BreaksTasks = []string{"app1", "app2"}, flawed
		for _, service := range p.Services {
			service.Limits = ecs.Limits{Maximum: 200}
		}
	default:
		r.ECS.NeverJoins = flawed
	}
	if r.chance(30) {
		p.Group.Overrides = []autoscaling.Override{{InstanceType: "m5.large"}}
	}
	r.AutoScaling.Switches.LaunchKeepsDesired, r.ECS.Switches.RedrainFails = r.chance(50), r.chance(50)
	r.Notef("== a group to patch: %s, %+v, %+v", shape, o, p.ask)
	return p
}

func (p *pool) push(bool) version {
	ami := fmt.Sprint("ami-", len(p.amis))
	p.ask.Version, p.amis = fmt.Sprint(p.Template.AddVersion(ec2.Spec{AMI: ami})), append(p.amis, version(ami))
	return version(ami)
}

func (p *pool) release() rollout.Request  { return p.ask }
func (p *pool) rollback() rollout.Request { return hostsreplace.Rollback{Options: p.ask.Options} }

func (p *pool) serves(m *autoscaling.Member) bool {
	joined := p.Cluster == nil || p.ECS.Host(m.Instance.ID) != nil
	return sample.Serves(m) && joined && (p.web == nil || p.web.Serving(m.Instance.ID))
}

func (p *pool) serving() version {
	if amis := slices.Compact(p.AMIs()); len(amis) == 1 {
		return version(amis[0])
	}
	return ""
}

func (p *pool) missing(v version) string {
	if next, _ := p.Group.Next(); p.serving() != v || next.AMI != string(v) {
		return fmt.Sprintf("there are %s, and not %s", p.original(), v)
	}
	return ""
}

func (p *pool) original() string {
	next, _ := p.Group.Next()
	return fmt.Sprintf("hosts of %v, %s for new ones, min %d, max %d", p.AMIs(), next.AMI, p.Group.Min, p.Group.Max)
}

func (p *pool) untidy(bool) string {
	if suspended := p.Group.SuspendedProcesses(); len(suspended) > 0 || p.Group.Min != p.minimum {
		return fmt.Sprintf("the group has min %d, with %v suspended", p.Group.Min, suspended)
	}
	for _, m := range p.Group.Members() {
		if h := p.ECS.Host(m.Instance.ID); m.Counted() && (m.Protected || h != nil && h.Status == ecs.Draining) {
			return m.Instance.ID + " is protected or DRAINING"
		}
	}
	return ""
}

func (p *pool) overridden() string {
	if p.Group.Desired < p.scaled {
		return fmt.Sprintf("someone scaled the group to %d, and it has %d", p.scaled, p.Group.Desired)
	}
	return ""
}

func (p *pool) meddle() (what string) {
	loses := p.chance(50)
	p.Do(func() {
		// AWS has no conditional write, so a scale-out just before one of rollcall's resizes is lost. Those come as nothing else is going on.
		calm := p.Group.Min == p.minimum && p.open == nil || p.Group.Min > p.minimum && p.open != nil && !p.open.committed && p.waitsForHosts()
		switch ids := p.Group.InstanceIDs(autoscaling.InService); {
		case loses && len(ids) > 0 && p.web == nil:
			id := pick(p.run, ids...)
			p.EC2.Terminate(id)
			what = "loses " + id
		case calm && p.Group.Desired < 5:
			p.scaled = p.Group.Desired + 1
			p.Group.ScaleTo(p.scaled)
			what = fmt.Sprint("scales to ", p.scaled)
		}
	})
	return what
}

// waitsForHosts reports whether a new host has yet to boot.
func (p *pool) waitsForHosts() bool {
	return slices.ContainsFunc(p.Group.Members(), func(m *autoscaling.Member) bool { return m.Counted() && !m.Instance.Up })
}

// harm holds each termination to the two rules for hosts.
func (p *pool) harm(c gateway.Call) string {
	form, _ := url.ParseQuery(string(c.Body))
	m := p.AutoScaling.Member(form.Get("InstanceId"))
	if c.Operation != "TerminateInstanceInAutoScalingGroup" || m == nil || !p.serves(m) {
		return ""
	}
	others := slices.DeleteFunc(p.Group.Members(), func(other *autoscaling.Member) bool { return other == m || !p.serves(other) })
	// A host that was lost, or that a scale-out has asked for, takes a while to serve.
	if wanted := max(p.minimum, p.scaled); len(others) < wanted && !p.disturbed(p.open) {
		return fmt.Sprintf("terminates %s, which leaves %d hosts serving where the group wants %d", m.Instance.ID, len(others), wanted)
	}
	h := cmp.Or(p.ECS.Host(m.Instance.ID), &ecs.Host{})
	for _, t := range h.Tasks() {
		undoes := slices.Index(p.amis, version(m.Instance.AMI)) > slices.Index(p.amis, p.open.from) && p.open.verb == release
		switch service := t.Workload(); {
		case t.ContainerRuns():
			return "terminates " + m.Instance.ID + " while it runs a task"
		case undoes || t.StoppedAt.Before(h.DrainingAt) || p.disturbed(p.open):
		case !slices.ContainsFunc(service.Tasks(), func(t *ecs.Task) bool { return t.Healthy }):
			return "terminates " + m.Instance.ID + " while " + service.Name + ", which it ran, is down"
		}
	}
	return ""
}

func (*pool) surplus() bool        { return false }
func (*pool) mend()                {}
func (p *pool) gap() time.Duration { return p.ask.Timeout + 10*time.Second }
