package autoscaling

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
)

func invalid(format string, args ...any) error {
	return wire.Errorf("ValidationError", format, args...)
}

// Resize sets all three sizes, and begins the launches or the scale-in.
func (g *Group) Resize(minSize, maxSize, desired int) error {
	switch {
	case minSize < 0 || maxSize < minSize:
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d, and neither may be negative", maxSize, minSize)
	case desired < minSize || desired > maxSize:
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, minSize, maxSize)
	}
	g.Min, g.Max, g.Desired = minSize, maxSize, desired
	g.reconcile()
	return nil
}

// ScaleTo sets the desired capacity, widening the bounds to fit.
func (g *Group) ScaleTo(desired int) {
	g.Min, g.Max, g.Desired = min(g.Min, desired), max(g.Max, desired), desired
	g.reconcile()
}

// LimitLaunches lets n more launches succeed and fails the rest, as when a zone
// has no capacity. A negative n lifts the limit.
func (g *Group) LimitLaunches(n int) {
	g.launches = n
	g.review()
}

// review reconciles once the present event is over, however many ask.
func (g *Group) review() {
	if !g.reviewDue {
		g.reviewDue = true
		g.s.w.After(0, func() {
			g.reviewDue = false
			g.reconcile()
		})
	}
}

func (g *Group) reconcile() {
	g.scaleIn()
	if !g.Suspended(Launch) {
		g.scaleOut()
	}
	g.rebalance()
	g.Steer()
}

func (g *Group) scaleIn() {
	surplus := g.count(State.counted) - g.Desired
	g.unclaimed = max(0, min(g.unclaimed, surplus))
	if g.balancer != nil && (g.balancer.State == Pending || g.balancer.State == PendingWait) {
		surplus--
	}
	for range surplus - g.unclaimed {
		if m := g.victim(); m != nil && !g.Suspended(Terminate) {
			m.leave(g.WarmPool.Reuse)
		}
	}
}

func (g *Group) scaleOut() {
	missing := g.Desired - g.count(State.counted)
	if g.s.Switches.ReplaceAfterWait {
		missing -= g.count(State.leaving)
	}
	for n := range missing {
		if warm := g.warmInstance(); warm != nil {
			warm.enterService()
		} else {
			g.launch(n, g.emptiestZone(), Pending, InService)
		}
	}
	for n := range g.WarmPool.Size - g.count(State.warmed) {
		g.launch(n, g.emptiestZone(), WarmedPending, g.warmState())
	}
}

func (g *Group) count(is func(State) bool) (n int) {
	for _, m := range g.members {
		if is(m.State) {
			n++
		}
	}
	return n
}

func (g *Group) perZone() map[string]int {
	counts := map[string]int{}
	for _, m := range g.members {
		if m.State.counted() {
			counts[m.Instance.Zone]++
		}
	}
	return counts
}

func (g *Group) emptiestZone() string {
	counts := g.perZone()
	return slices.MinFunc(g.Zones, func(a, b string) int { return counts[a] - counts[b] })
}

func (m *Member) removable() bool { return m.State.counted() && !m.Protected }

// victim is an unprotected member of the fullest zone, of the oldest template
// version, and otherwise random. It is nil if all are protected.
func (g *Group) victim() *Member {
	counts := g.perZone()
	candidates := slices.DeleteFunc(slices.Clone(g.members), func(m *Member) bool { return !m.removable() })
	if len(candidates) == 0 {
		return nil
	}
	g.s.w.Rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	return slices.MaxFunc(candidates, func(a, b *Member) int {
		return cmp.Or(counts[a.Instance.Zone]-counts[b.Instance.Zone], b.TemplateVersion-a.TemplateVersion)
	})
}

func (g *Group) warmState() State {
	if g.WarmPool.Running {
		return WarmedRunning
	}
	return WarmedStopped
}

func (g *Group) warmInstance() *Member {
	for _, m := range g.members {
		if m.State == WarmedStopped || m.State == WarmedRunning {
			return m
		}
	}
	return nil
}

// launch gives nil if there is no capacity.
func (g *Group) launch(position int, zone string, state, target State) *Member {
	if g.launches == 0 {
		g.s.w.Notef("group %s failed to launch an instance", g.Name)
		g.begin("Launching a new EC2 instance.  Status Reason: "+noCapacity).end(g.s.w.Now(), "Failed", noCapacity)
		return nil
	}
	if g.launches > 0 {
		g.launches--
	}
	spec, version := g.Next()
	spec.Zone = zone
	spec.BootTime = cmp.Or(spec.BootTime, ec2.DefaultBootTime) + time.Duration(position)*g.Stagger
	m := &Member{Instance: g.s.ec2.Launch(spec), Group: g, Target: target, Protected: g.ProtectNew, TemplateVersion: version}
	m.template, m.Instance.Tags[GroupTag] = g.LaunchTemplate, g.Name
	g.members, g.s.members[m.Instance.ID] = append(g.members, m), m
	m.become(state)
	return m
}
