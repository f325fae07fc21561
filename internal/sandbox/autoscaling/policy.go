package autoscaling

import (
	"cmp"
	"slices"
	"time"
)

const (
	scaleOutTime  = 2 * time.Minute
	rebalanceTime = time.Minute
	// ScaleInTime is how long a metric must stay low before target tracking acts.
	ScaleInTime      = 15 * time.Minute
	quickScaleInTime = 3 * time.Minute
)

// policy is a target-tracking policy.
type policy struct {
	name, metric string
	wants        func() int
	patience     func() time.Duration
}

// Track adds a capacity provider's policy, which asks for this many instances. Call
// Steer whenever its answer may have changed.
func (g *Group) Track(wants func() int) {
	g.policies = append(g.policies, policy{
		"ECSManagedAutoScalingPolicy-" + g.Name, "CapacityProviderReservation", wants, func() time.Duration { return ScaleInTime },
	})
	g.Steer()
}

// TrackCPU adds a CPU policy whose load this many instances can carry.
func (g *Group) TrackCPU(instances int) {
	g.policies = append(g.policies, policy{"cpu", "", func() int { return instances }, func() time.Duration {
		if g.s.Switches.PolicyReclaimsSlowly {
			return ScaleInTime
		}
		return quickScaleInTime
	}})
	g.Steer()
}

type policyInfo struct {
	PolicyName, PolicyType string
	Metric                 string `xml:"TargetTrackingConfiguration>CustomizedMetricSpecification>MetricName,omitempty"`
}

type policiesOutput struct {
	Policies []policyInfo `xml:"ScalingPolicies>member"`
}

func (s *Service) describePolicies(in struct{ AutoScalingGroupName string }) (out policiesOutput, _ error) {
	g := s.Group(in.AutoScalingGroupName)
	if g == nil {
		return out, invalid("Group %s not found", in.AutoScalingGroupName)
	}
	for _, p := range g.policies {
		out.Policies = append(out.Policies, policyInfo{p.name, "TargetTrackingScaling", p.metric})
	}
	return out, nil
}

// tracked is the size that the policies lead to: any may scale out, and all must agree to scale in.
func (g *Group) tracked() (size int, patience time.Duration) {
	if len(g.policies) == 0 || g.Suspended(AlarmNotification) {
		return g.Desired, 0
	}
	for _, p := range g.policies {
		size, patience = max(size, p.wants()), max(patience, p.patience())
	}
	return min(max(size, g.Min), g.Max), patience
}

// Steer starts or ends the wait before the policies act.
func (g *Group) Steer() {
	size, wait := g.tracked()
	trend := cmp.Compare(size, g.Desired)
	if trend == g.trend {
		return
	}
	g.trend = trend
	g.alarm.Stop()
	if trend == 0 {
		return
	}
	if trend > 0 {
		wait = scaleOutTime
	}
	g.alarm = g.s.w.Work(wait, func() {
		g.trend = 0
		g.Desired, _ = g.tracked()
		g.s.w.Notef("a scaling policy set group %s to %d", g.Name, g.Desired)
		g.reconcile()
	})
}

// lopsided reports whether AZRebalance has an instance to move. Only groups with subnets are rebalanced.
func (g *Group) lopsided() bool {
	if len(g.Subnets) == 0 || g.Suspended(AZRebalance) || g.Suspended(Launch) ||
		g.Suspended(Terminate) || g.launches == 0 || g.count(State.counted) != g.Desired {
		return false
	}
	counts := g.perZone()
	emptiest := counts[g.emptiestZone()]
	return slices.ContainsFunc(g.members, func(m *Member) bool { return m.removable() && counts[m.Instance.Zone] > emptiest+1 })
}

// rebalance launches first. Once that instance is in service, the surplus goes as in any scale-in.
func (g *Group) rebalance() {
	if g.rebalanceDue || !g.lopsided() {
		return
	}
	g.rebalanceDue = true
	g.s.w.Work(rebalanceTime, func() {
		g.rebalanceDue = false
		if g.lopsided() {
			g.balancer = g.launch(0, g.emptiestZone(), Pending, InService)
		}
	})
}
