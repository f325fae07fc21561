package ecs

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/world"
)

// DrainingHook is the terminate hook of managed draining.
const DrainingHook = "ecs-managed-draining-termination-hook"

// provisioningLimit is how long a task waits for a host.
const provisioningLimit = 30 * time.Minute

// ProviderSpec describes a capacity provider.
type ProviderSpec struct {
	Name  string
	Group *autoscaling.Group
	// ManagedScaling aims at a target capacity of 100.
	ManagedScaling, ManagedProtection, ManagedDraining bool
}

// Provider is a capacity provider.
type Provider struct {
	ProviderSpec
	cluster *Cluster
}

// Share is an item of a capacity provider strategy. Weights and bases count only on Fargate:
// on hosts, a task may use any provider that its strategy names.
type Share struct {
	Provider string `json:"capacityProvider"`
	Weight   int    `json:"weight"`
	Base     int    `json:"base"`
}

// AddProvider adds a capacity provider, whose group's instances join the cluster.
func (c *Cluster) AddProvider(spec ProviderSpec) *Provider {
	p := &Provider{spec, c}
	c.providers = append(c.providers, p)
	c.AddGroup(p.Group.Name)
	if p.ManagedDraining {
		p.Group.PutHook(autoscaling.Hook{Name: DrainingHook, Transition: autoscaling.Ending, Default: autoscaling.Continue})
	}
	if p.ManagedProtection {
		p.Group.ProtectNew = true
	}
	if p.ManagedScaling {
		p.Group.Track(p.needed)
	}
	return p
}

// Provider returns the capacity provider of this name, or nil.
func (c *Cluster) Provider(name string) *Provider {
	return find(c.providers, func(p *Provider) bool { return p.Name == name })
}

func (h *Host) providerName() string {
	if h.Fargate != "" {
		return h.Fargate
	}
	if p := find(h.Cluster.providers, func(p *Provider) bool { return p.Group.Name == h.Instance.Tags[autoscaling.GroupTag] }); p != nil {
		return p.Name
	}
	return ""
}

func (d *Deployment) uses(provider string) bool {
	return slices.ContainsFunc(d.Providers, func(s Share) bool { return s.Provider == provider })
}

// mayWait reports whether a task with no seat waits for managed scaling.
func (d *Deployment) mayWait() bool {
	return slices.ContainsFunc(d.Workload.Cluster.providers, func(p *Provider) bool { return p.ManagedScaling && d.uses(p.Name) })
}

func (h *Host) busy() bool {
	return slices.ContainsFunc(h.live, func(t *Task) bool { return t.Workload() == nil || t.Workload().Strategy != Daemon })
}

// needed is the number of hosts that managed scaling asks for.
func (p *Provider) needed() int {
	s := p.cluster.s
	members := filter(p.Group.Members(), (*autoscaling.Member).Counted)
	var hosts []*Host
	for _, m := range members {
		if h := s.hosts[m.Instance.ID]; h != nil && (h.Status != Draining || !s.Switches.ScalingIgnoresDraining) {
			hosts = append(hosts, h)
		}
	}
	switch extra := p.hostsForWaiting(hosts); {
	case extra == 0:
		return count(hosts, (*Host).busy)
	case len(members) == 0:
		return 2
	default:
		return max(len(members), len(hosts)+extra)
	}
}

// hostsForWaiting packs the waiting tasks onto new hosts. It leaves out those
// that are too big, or whose constraints the sampled hosts all fail.
func (p *Provider) hostsForWaiting(sample []*Host) (hosts int) {
	spec, _ := p.Group.Next()
	hardware, _ := ec2.HardwareOf(cmp.Or(spec.Type, "m5.large")) // nothing fits an unknown type
	empty, left := resourcesOf(hardware), Resources{}
	var waiting []*Task
	for _, l := range p.cluster.workloads {
		waiting = append(waiting, filter(l.Tasks(), (*Task).waiting)...)
	}
	for _, t := range append(waiting, p.cluster.waitingOneOffs()...) {
		l := t.placedAs().Workload
		constraints, needs := slices.Concat(t.Definition.constraints, l.constraints), t.Definition.needs()
		eligible := len(constraints) == 0 || len(sample) == 0 && !p.cluster.s.Switches.MemberOfStaysAtZero ||
			slices.ContainsFunc(sample, func(h *Host) bool { return h.satisfies(constraints) })
		if !eligible || !t.placedAs().uses(p.Name) || empty.minus(needs).short() {
			continue
		}
		if hosts == 0 || l.DistinctInstance || left.minus(needs).short() {
			hosts, left = hosts+1, empty
		}
		left = left.minus(needs)
	}
	return hosts
}

// tend does what the provider manages.
func (p *Provider) tend() {
	shrinking := p.ManagedProtection && p.needed() < p.Group.Desired
	for _, m := range p.Group.Members() {
		h := p.cluster.s.hosts[m.Instance.ID]
		switch {
		case m.HeldBy(DrainingHook) && (h == nil || len(h.live) == 0):
			m.Complete(DrainingHook, autoscaling.Continue)
		case m.HeldBy(DrainingHook):
			h.SetStatus(Draining)
		case h != nil && p.ManagedProtection && (h.busy() || shrinking):
			m.SetProtected(h.busy())
		}
	}
	p.Group.Steer()
}

// keepHolding renews managed draining's action until it ends.
func (s *Service) keepHolding(m *autoscaling.Member) {
	if m.Heartbeat(DrainingHook) {
		s.w.After(30*time.Minute, func() { s.keepHolding(m) })
	}
}

type providerInfo struct {
	ARN    string `json:"capacityProviderArn"`
	Name   string `json:"name"`
	Status string `json:"status"`
	Group  struct {
		ARN     string `json:"autoScalingGroupArn"`
		Scaling struct {
			Status string `json:"status"`
			Target int    `json:"targetCapacity"`
		} `json:"managedScaling"`
		Protection string `json:"managedTerminationProtection"`
		Draining   string `json:"managedDraining"`
	} `json:"autoScalingGroupProvider"`
}

type providersOutput struct {
	Providers []providerInfo `json:"capacityProviders"`
	Failures  []failure      `json:"failures,omitempty"`
}

func (s *Service) describeProviders(in struct{ CapacityProviders []string }) (out providersOutput, err error) {
	word, missing := map[bool]string{true: "ENABLED", false: "DISABLED"}, in.CapacityProviders
	for _, c := range s.clusters {
		for _, p := range c.providers {
			info := providerInfo{ARN: world.ARN("ecs", "capacity-provider/"+p.Name), Name: p.Name, Status: "ACTIVE"}
			g := &info.Group
			g.ARN, g.Scaling.Status, g.Scaling.Target = p.Group.ARN(), word[p.ManagedScaling], 100
			g.Protection, g.Draining = word[p.ManagedProtection], word[p.ManagedDraining]
			rest := filter(missing, func(name string) bool { return name != p.Name && name != info.ARN })
			if len(in.CapacityProviders) == 0 || len(rest) < len(missing) {
				out.Providers, missing = append(out.Providers, info), rest
			}
		}
	}
	for _, name := range missing {
		out.Failures = append(out.Failures, failure{ARN: name, Reason: "MISSING"})
	}
	return out, nil
}
