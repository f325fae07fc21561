package codedeploy

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
)

// Status is the state of a deployment, a target or a lifecycle event.
type Status string

// The statuses of deployments. Only ECS ones are ever Ready.
const (
	Created    Status = "Created"
	Pending    Status = "Pending"
	InProgress Status = "InProgress"
	Succeeded  Status = "Succeeded"
	Failed     Status = "Failed"
	Skipped    Status = "Skipped"
	Ready      Status = "Ready"
	Stopped    Status = "Stopped"
)

// Creator says who made a deployment.
type Creator string

// The creators.
const (
	ByUser     Creator = "user"
	ByLaunch   Creator = "autoscaling"
	ByFollowOn Creator = "CodeDeployAutoUpdate"
	ByRollback Creator = "codeDeployRollback"
)

const (
	disallow = "DISALLOW"
	// createdTime is how long it takes to build the list of targets.
	createdTime = time.Second
	maxDuration = 8 * time.Hour
	maxTargets  = 1000
)

// Deployment installs one revision on its targets.
type Deployment struct {
	ID, Revision, Description, Config string
	Group                             *Group
	Creator                           Creator
	OutdatedOnly, AutoRollback        bool
	FileExists                        string
	IgnoreStopFailures, IgnoreAlarms  bool
	Status                            Status
	ErrorCode                         string
	CreateTime, StartTime, EndTime    time.Time
	Targets                           []*Target

	swap             *swap // for ECS
	errorMessage     string
	stopCode         string   // set once it has been told to stop
	only             []string // the candidates, if not the group's fleet
	byInstance       map[string]*Target
	queue            []*Target
	fleet            int
	batch            int // how many hosts may be out of service at once
	running          int
	failures, passes int
	ended            func()

	root, rollbackOf, rolledBackBy string
	followOns                      []string
}

// Active reports whether the deployment has yet to end.
func (d *Deployment) Active() bool {
	return d.Status == Created || d.Status == InProgress || d.Status == Ready
}

// Target returns an instance's part in the deployment, or nil.
func (d *Deployment) Target(instanceID string) *Target { return d.byInstance[instanceID] }

// Release starts a deployment of a revision to the whole group, as a pipeline would.
func (g *Group) Release(revision string) (*Deployment, error) {
	d := &Deployment{Group: g, Creator: ByUser, Revision: revision, Config: g.Config, AutoRollback: g.AutoRollback}
	if g.succeeded != nil {
		d.FileExists, d.IgnoreStopFailures = g.succeeded.FileExists, g.succeeded.IgnoreStopFailures
	}
	return d, d.submit()
}

// SeedRelease records a release that succeeded age ago on the given instances,
// which are then at least that old. Seed the oldest first.
func (g *Group) SeedRelease(revision string, age time.Duration, instanceIDs ...string) *Deployment {
	d := &Deployment{Group: g, Creator: ByUser, Revision: revision, Config: g.Config}
	d.register()
	d.Status, d.EndTime = Succeeded, g.s.w.Now().Add(-age)
	d.CreateTime = d.EndTime.Add(-g.s.w.Scaled(g.InstallTime))
	d.StartTime = d.CreateTime
	for _, id := range instanceIDs {
		t := d.addTarget(id)
		t.Status, t.updated = Succeeded, d.EndTime
		*g.host(id) = host{recorded: revision, installed: revision, installedBy: d.ID, healthy: true, serving: true}
		if i := g.s.ec2.Instance(id); i != nil && i.Created.After(d.CreateTime) {
			i.Created = d.CreateTime
		}
	}
	g.Revision, g.succeeded = revision, d
	return d
}

// submit starts a user's deployment, unless the group is busy.
func (d *Deployment) submit() error {
	g := d.Group
	for _, other := range g.deployments {
		if other.Active() && (other.Creator != ByLaunch || g.s.Switches.LaunchBlocksCreate) {
			return wire.Errorf("DeploymentLimitExceededException", "The Deployment Group '%s' already has an active Deployment '%s'",
				g.Name, other.ID)
		}
	}
	for _, name := range g.AutoScalingGroups {
		if g.s.scaling.Group(name) == nil {
			return wire.Errorf("InvalidAutoScalingGroupException", "The Auto Scaling group %s does not exist", name)
		}
	}
	if g.ECS != nil {
		d.startSwap()
		return nil
	}
	if g.BlueGreen {
		return d.startBlueGreen()
	}
	d.start()
	return nil
}

func (d *Deployment) startBlueGreen() error {
	g, s := d.Group, d.Group.s
	switch mode := s.Switches.OutdatedOnBlueGreen; {
	case d.OutdatedOnly && mode == Refused:
		return wire.Errorf("InvalidUpdateOutdatedInstancesOnlyValueException", "A blue/green deployment cannot update outdated instances only")
	case d.OutdatedOnly && mode == InPlace:
		d.start()
		return nil
	case len(g.AutoScalingGroups) != 1:
		return wire.NotModelled("blue/green deployments other than by copying one Auto Scaling group")
	}
	d.register()
	blue := s.scaling.Group(g.AutoScalingGroups[0])
	spec := blue.GroupSpec
	spec.Name, spec.Hooks = "CodeDeploy_"+g.Name+"_"+d.ID, nil
	d.only = append([]string{}, s.scaling.CreateGroup(spec).InstanceIDs()...)
	d.ended = func() {
		if d.Status == Succeeded {
			g.Detach(blue.Name)
			g.Attach(spec.Name)
		}
	}
	d.start()
	return nil
}

func (d *Deployment) register() {
	g, s := d.Group, d.Group.s
	d.ID = "d-" + s.w.Chars(9, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")
	d.Status, d.CreateTime, d.FileExists = Created, s.w.Now(), cmp.Or(d.FileExists, disallow)
	d.byInstance = map[string]*Target{}
	g.deployments, s.deployments, s.byID[d.ID] = append(g.deployments, d), append(s.deployments, d), d
}

func (d *Deployment) start() {
	g, s := d.Group, d.Group.s
	if d.ID == "" {
		d.register()
	}
	if d.Creator != ByLaunch {
		g.active = d
	}
	s.w.Notef("deployment %s of %q created by %s", d.ID, d.Revision, d.Creator)
	early := s.Switches.TargetsFixedAtCall
	if early {
		d.chooseTargets()
	}
	s.w.Work(createdTime, func() {
		if !early {
			d.chooseTargets()
		}
		d.begin()
	})
}

func (d *Deployment) addTarget(id string) *Target {
	t := &Target{InstanceID: id, Status: Pending, d: d, updated: d.Group.s.w.Now()}
	d.Targets, d.byInstance[id] = append(d.Targets, t), t
	return t
}

func (d *Deployment) chooseTargets() {
	if d.Revision == "" {
		return
	}
	g, switches := d.Group, d.Group.s.Switches
	candidates, current := d.only, d.Revision
	if candidates == nil {
		candidates = g.fleet()
	}
	if switches.OutdatedAgainstGroup {
		current = cmp.Or(g.Revision, current)
	}
	d.fleet = len(candidates)
	for _, id := range candidates {
		if !d.OutdatedOnly || g.host(id).recorded != current {
			d.queue = append(d.queue, d.addTarget(id))
		} else if switches.CurrentListedAsSkipped {
			d.addTarget(id).Status = Skipped
		}
	}
	// Unhealthy hosts go first, then old ones, then current ones.
	rank := func(t *Target) int {
		switch h := g.host(t.InstanceID); {
		case !h.healthy:
			return 0
		case h.recorded != g.Revision:
			return 1
		default:
			return 2
		}
	}
	slices.SortStableFunc(d.queue, func(a, b *Target) int { return rank(a) - rank(b) })
}
