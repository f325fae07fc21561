// Package autoscaling is the sandbox's EC2 Auto Scaling. Methods assume that
// the world is held.
package autoscaling

import (
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// GroupTag is the tag that names an instance's group.
const GroupTag = "aws:autoscaling:groupName"

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// MetadataTrails shows a departure in metadata some seconds after the Wait
	// state begins. Otherwise it leads that state by the deregistration delay.
	MetadataTrails bool
	// ReplaceAfterWait launches a replacement only once the old instance is gone.
	ReplaceAfterWait bool
	// BadHookNameDiffers gives a wrong hook name an error text of its own.
	BadHookNameDiffers bool
	// TerminateTwice is what a repeated terminate call does.
	TerminateTwice Repeat
	// Rate is the account's calls per second; zero is unlimited.
	Rate float64
	// LaunchKeepsDesired makes LaunchInstances leave the desired capacity alone.
	// What it launched is then surplus, unless that is raised within a minute.
	LaunchKeepsDesired bool
	// PolicyReclaimsSlowly makes a CPU policy take an idle instance back after 15 minutes, not 3.
	PolicyReclaimsSlowly bool
}

// Repeat is the effect of terminating an instance that is already leaving.
type Repeat int

// The effects.
const (
	RepeatRefused Repeat = iota
	RepeatIgnored
	RepeatDecrements
)

// State is a member's lifecycle state.
type State string

// The states. Those that end in Wait last until every hook is done.
const (
	Pending           State = "Pending"
	PendingWait       State = "Pending:Wait"
	InService         State = "InService"
	Standby           State = "Standby"
	Terminating       State = "Terminating"
	TerminatingWait   State = "Terminating:Wait"
	TerminatingGoesOn State = "Terminating:Proceed"
	Retained          State = "Terminating:Retained"
	Terminated        State = "Terminated"
	WarmedPending     State = "Warmed:Pending"
	WarmedPendingWait State = "Warmed:Pending:Wait"
	WarmedStopped     State = "Warmed:Stopped"
	WarmedRunning     State = "Warmed:Running"
)

func (s State) warmed() bool  { return strings.HasPrefix(string(s), "Warmed:") }
func (s State) leaving() bool { return strings.HasPrefix(string(s), "Terminat") }
func (s State) counted() bool { return s == Pending || s == PendingWait || s == InService }

// GroupSpec describes a group.
type GroupSpec struct {
	Name              string
	Min, Max, Desired int
	// Zones defaults to three.
	Zones []string
	// Template is what it launches; its tags are the group's propagated tags.
	Template ec2.Spec
	// LaunchTemplate, if set, replaces all of Template but its tags.
	LaunchTemplate *ec2.LaunchTemplate
	// TemplateVersion is ec2.Latest, a number or, by default, ec2.Default.
	TemplateVersion string
	// Overrides, if set, are those of a mixed instances policy. It launches the first.
	Overrides []Override
	// RetainAbandoned keeps an instance whose terminate hook is abandoned.
	RetainAbandoned bool
	// TargetGroup, if set, gets each instance that enters service. One passes its checks once it has booted, unless Ailing says otherwise.
	TargetGroup *elb.TargetGroup
	Ailing      func(*ec2.Instance) bool
	// Subnets, if set, give the zones.
	Subnets ec2.Subnets
	// ProtectNew protects instances from scale-in as they launch.
	ProtectNew bool
	// HealthCheckType and HealthCheckGracePeriod, in seconds, are only described.
	HealthCheckType        string
	HealthCheckGracePeriod int
	// Stagger makes each instance of one scale-out boot this much after the last.
	Stagger             time.Duration
	DeregistrationDelay time.Duration
	Hooks               []Hook
	WarmPool            WarmPool
}

// Override is an instance type of a mixed instances policy.
type Override struct {
	InstanceType     string
	WeightedCapacity string `xml:",omitempty"`
}

// WarmPool keeps booted instances out of service.
type WarmPool struct {
	Size int
	// Running leaves them powered on.
	Running bool
	// Reuse returns instances to the pool on scale-in.
	Reuse bool
}

// Group is an Auto Scaling group. Change its sizes and hooks through its methods.
type Group struct {
	GroupSpec
	// Refreshes are for tests to set, oldest first.
	Refreshes []Refresh

	s         *Service
	created   time.Time
	members   []*Member
	launches  int // how many more will succeed; negative for all
	reviewDue bool

	suspended    []Process
	activities   []*activity
	unclaimed    int // launched on request, above the desired capacity
	policies     []policy
	trend        int // which way the policies lean
	alarm        *world.Timer
	rebalanceDue bool
	balancer     *Member // AZRebalance's latest launch
}

// Member is an instance in a group.
type Member struct {
	Instance *ec2.Instance
	Group    *Group
	State    State
	// Target is the state that the instance's metadata says it is heading for.
	Target State
	// Protected is its protection from scale-in.
	Protected bool
	// TemplateVersion is the launch template version that it came from, or zero.
	TemplateVersion int
	// Balanced is its entry in the group's target group, or nil.
	Balanced *elb.Target

	template *ec2.LaunchTemplate
	activity *activity
	actions  []*action
	// proceed runs when the open actions are done, or one is abandoned.
	proceed func(Result)
	next    *world.Timer
}

// Service is Auto Scaling.
type Service struct {
	wire.Query
	Switches Switches

	w           *world.World
	ec2         *ec2.Service
	groups      []*Group
	members     map[string]*Member
	observers   []func(*Member)
	ended       []ActionEnd
	bucket      world.Bucket
	launchCalls map[string]launchCall // by client token
}

// New returns an Auto Scaling with no groups.
func New(w *world.World, instances *ec2.Service) *Service {
	s := &Service{w: w, ec2: instances, members: map[string]*Member{}, launchCalls: map[string]launchCall{}}
	s.Operations = s.operations()
	instances.Observe(s.onInstance)
	return s
}

// Observe calls fn, with the world held, after each change of a member's state.
func (s *Service) Observe(fn func(*Member)) { s.observers = append(s.observers, fn) }

// CreateGroup adds a group and begins its launches. Max is raised to fit Desired.
func (s *Service) CreateGroup(spec GroupSpec) *Group {
	g := &Group{GroupSpec: spec, s: s, created: s.w.Now(), launches: -1}
	g.Desired = max(g.Desired, g.Min)
	g.Max = max(g.Max, g.Desired)
	if len(g.Subnets) > 0 {
		g.Zones = g.Subnets.Zones()
	}
	if len(g.Zones) == 0 {
		g.Zones = []string{world.Region + "a", world.Region + "b", world.Region + "c"}
	}
	g.Hooks = nil
	for _, h := range spec.Hooks {
		g.PutHook(h)
	}
	s.groups = append(s.groups, g)
	g.reconcile()
	return g
}

// Delete removes the group by force: its instances end, and no hook fires.
func (g *Group) Delete() {
	g.Min, g.Desired, g.WarmPool, g.policies = 0, 0, WarmPool{}, nil
	for _, id := range g.InstanceIDs() {
		g.s.ec2.Terminate(id)
	}
	g.s.groups = slices.DeleteFunc(g.s.groups, func(other *Group) bool { return other == g })
}

// Group returns the group of this name, or nil.
func (s *Service) Group(name string) *Group {
	for _, g := range s.groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// Member returns an instance's membership, or nil if it is in no group.
func (s *Service) Member(instanceID string) *Member { return s.members[instanceID] }

// InstanceIDs lists members, oldest first: all, or those in one of the states.
func (g *Group) InstanceIDs(states ...State) []string {
	var ids []string
	for _, m := range g.members {
		if len(states) == 0 || slices.Contains(states, m.State) {
			ids = append(ids, m.Instance.ID)
		}
	}
	return ids
}

// Members lists the members, oldest first.
func (g *Group) Members() []*Member { return slices.Clone(g.members) }

// Counted reports whether the member counts towards the desired capacity.
func (m *Member) Counted() bool { return m.State.counted() }

// FinishBoots completes the boots under way, to set up a fleet that is already there.
func (g *Group) FinishBoots() {
	for _, id := range g.InstanceIDs() {
		g.s.ec2.FinishBoot(id)
		if t := g.s.members[id].Balanced; t != nil {
			t.FinishChecks()
		}
	}
}
