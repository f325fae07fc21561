// Package elb is the sandbox's load balancer target groups. Methods assume that
// the world is held.
package elb

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// State is a target's health.
type State string

// The states.
const (
	Initial   State = "initial"
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
	Draining  State = "draining"
	Unused    State = "unused"
)

// Service is Elastic Load Balancing.
type Service struct {
	wire.Query
	w      *world.World
	groups map[string]*TargetGroup // by ARN
}

// New returns an Elastic Load Balancing with no target groups.
func New(w *world.World) *Service {
	s := &Service{w: w, groups: map[string]*TargetGroup{}}
	s.Operations = map[string]wire.QueryOperation{
		"DescribeTargetHealth":          wire.Action(s.describeHealth),
		"DescribeTargetGroupAttributes": wire.Action(s.describeAttributes),
	}
	return s
}

// TargetGroupSpec describes a target group. Its times are AWS's own work.
type TargetGroupSpec struct {
	Name string
	// DeregistrationDelay defaults to 300 s.
	DeregistrationDelay time.Duration
	// CheckTime is how long health checks take to reach a verdict: 30 s by default.
	CheckTime time.Duration
	// LastConnection is how long a draining target stays in use: 5 s by default.
	LastConnection time.Duration
}

// TargetGroup is a set of targets.
type TargetGroup struct {
	TargetGroupSpec
	ARN string

	w       *world.World
	targets []*Target
}

// CreateTargetGroup adds an empty target group.
func (s *Service) CreateTargetGroup(spec TargetGroupSpec) *TargetGroup {
	spec.DeregistrationDelay = cmp.Or(spec.DeregistrationDelay, 300*time.Second)
	spec.CheckTime = cmp.Or(spec.CheckTime, 30*time.Second)
	spec.LastConnection = cmp.Or(spec.LastConnection, 5*time.Second)
	g := &TargetGroup{TargetGroupSpec: spec, w: s.w, ARN: world.ARN("elasticloadbalancing", "targetgroup/"+spec.Name+"/"+s.w.Hex(16))}
	s.groups[g.ARN] = g
	return g
}

// Targets lists the targets, draining ones included, oldest first.
func (g *TargetGroup) Targets() []*Target { return g.targets }

// Target is one thing that a group sends requests to.
type Target struct {
	ID    string
	Port  int
	State State

	group   *TargetGroup
	passing bool
	judged  func()
	next    *world.Timer
}

// Register adds a target, and calls judged at each verdict on its health.
func (g *TargetGroup) Register(id string, passing bool, judged func()) *Target {
	t := &Target{ID: id, State: Initial, group: g, judged: judged}
	g.targets = append(g.targets, t)
	t.SetPassing(passing)
	return t
}

func (t *Target) checked() bool { return t.State != Draining && t.State != Unused }

// SetPassing says how the target answers health checks from now on.
func (t *Target) SetPassing(passing bool) {
	if t.checked() {
		t.passing = passing
		t.next.Stop()
		t.next = t.group.w.Work(t.group.CheckTime, t.FinishChecks)
	}
}

// FinishChecks reaches the verdict at once.
func (t *Target) FinishChecks() {
	if !t.checked() {
		return
	}
	t.next.Stop()
	t.State = Unhealthy
	if t.passing {
		t.State = Healthy
	}
	t.judged()
}

// Deregister sends the target no new requests, and drops it after the delay.
func (t *Target) Deregister() {
	if !t.checked() {
		return
	}
	g := t.group
	t.State = Draining
	t.next.Stop()
	g.w.Work(g.DeregistrationDelay, func() {
		t.State = Unused
		g.targets = slices.DeleteFunc(g.targets, func(other *Target) bool { return other == t })
	})
}
