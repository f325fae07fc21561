package codedeploy

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
)

// DefaultInstallTime is how long one install takes.
const DefaultInstallTime = 30 * time.Second

// GroupSpec describes a deployment group.
type GroupSpec struct {
	Application, Name string
	// AutoScalingGroups must exist. Change them with Attach and Detach.
	AutoScalingGroups []string
	// TagFilters select an instance if any matches; TagSet, if one in each list does.
	TagFilters []TagFilter
	TagSet     [][]TagFilter
	// OnPremises says that it also selects servers outside EC2. The sandbox has none.
	OnPremises bool
	BlueGreen  bool
	// ECS, if set, takes the place of instances.
	ECS *ECSSpec
	// Config defaults to OneAtATime.
	Config       string
	AutoRollback bool
	// IgnoreOutdated turns follow-on deployments off.
	IgnoreOutdated bool
	InstallTime    time.Duration
	// TrafficTime, if set, gives it a load balancer. BlockTraffic and AllowTraffic each take this long.
	TrafficTime time.Duration
	// Alarms stop its in-place deployments while they ring.
	Alarms []string
	// FilesInImage fails an instance's first install if it may not touch existing files.
	FilesInImage bool
	// Fails says how an install fails, or returns nil. It runs with the world held.
	Fails func(instanceID, revision string) *Failure
}

// TagFilter matches a tag. An empty key or value matches any, and a value may hold * and ?.
type TagFilter struct{ Key, Value string }

// Group is a deployment group.
type Group struct {
	GroupSpec
	ID string
	// Revision is that of the last successful deployment, or empty.
	Revision string

	s           *Service
	hooks       map[string]string // by Auto Scaling group
	hosts       map[string]*host
	deployments []*Deployment
	active      *Deployment // launch deployments aside
	succeeded   *Deployment // the one that set Revision
}

// host is one instance's history in one group.
type host struct {
	recorded      string // the revision that CodeDeploy believes it has
	installed     string // the revision on its disk
	installedBy   string
	healthy       bool
	serving       bool // its last install succeeded, and no other has begun
	missedRelease bool // it was launched during one
}

// CreateGroup adds a deployment group, and its application if that is new.
func (s *Service) CreateGroup(spec GroupSpec) *Group {
	g := &Group{GroupSpec: spec, ID: s.w.UUID(), s: s, hooks: map[string]string{}, hosts: map[string]*host{}}
	if g.ECS != nil {
		g.Config, g.BlueGreen = cmp.Or(g.Config, ECSAllAtOnce), true
	}
	g.Config, g.InstallTime = cmp.Or(g.Config, OneAtATime), cmp.Or(g.InstallTime, DefaultInstallTime)
	g.AutoScalingGroups = nil
	for _, name := range spec.AutoScalingGroups {
		g.Attach(name)
	}
	s.groups = append(s.groups, g)
	return g
}

// Deployments returns the group's deployments, oldest first.
func (g *Group) Deployments() []*Deployment { return g.deployments }

// Installed is the revision really on an instance's disk, or empty.
func (g *Group) Installed(instanceID string) string { return g.host(instanceID).installed }

// Serving reports whether an instance is up and runs the application.
func (g *Group) Serving(instanceID string) bool {
	return g.host(instanceID).serving && g.s.ec2.Instance(instanceID).Up
}

// LastInstallFile is the content of the agent's <group id>_last_successful_install
// file on an instance, or empty if there is none. The agent writes it before the
// application starts, so the deployment that it names may have failed.
func (g *Group) LastInstallFile(instanceID string) string {
	if id := g.host(instanceID).installedBy; id != "" {
		return "/opt/codedeploy-agent/deployment-root/" + g.ID + "/" + id
	}
	return ""
}

func (g *Group) host(id string) *host {
	if g.hosts[id] == nil {
		g.hosts[id] = &host{}
	}
	return g.hosts[id]
}

// fleet is the instances that the group selects now.
func (g *Group) fleet() []string {
	var ids []string
	for _, i := range g.s.ec2.Instances() {
		if i.State != ec2.Terminated && g.selects(i) {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

func (g *Group) selects(i *ec2.Instance) bool {
	if m := g.s.scaling.Member(i.ID); m != nil {
		if m.State == autoscaling.InService && g.hooks[m.Group.Name] != "" {
			return true
		}
		if g.s.Switches.TagSkipsPending && (m.State == autoscaling.Pending || m.State == autoscaling.PendingWait) {
			return false
		}
	}
	tags := i.TagsAsOf(g.s.w.Now().Add(-g.s.Switches.TagLag))
	if len(g.TagSet) == 0 {
		return matchesAny(g.TagFilters, tags)
	}
	return !slices.ContainsFunc(g.TagSet, func(list []TagFilter) bool { return !matchesAny(list, tags) })
}

func matchesAny(filters []TagFilter, tags map[string]string) bool {
	for _, f := range filters {
		for key, value := range tags {
			if (f.Key == "" || f.Key == key) && (f.Value == "" || wire.Wildcard(f.Value, value)) {
				return true
			}
		}
	}
	return false
}

// ForgetTargets erases the targets of past deployments, while instances stay
// current: the case of proof that is out of reach.
func (g *Group) ForgetTargets() {
	for _, d := range g.Deployments() {
		if !d.Active() {
			d.Targets, d.byInstance = nil, nil
		}
	}
}
