package ecs

import (
	"cmp"
	"slices"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/world"
)

// The capacity providers that every cluster has.
const (
	Fargate     = "FARGATE"
	FargateSpot = "FARGATE_SPOT"
)

// IsFargate reports whether a capacity provider is one of those.
func IsFargate(provider string) bool { return provider == Fargate || provider == FargateSpot }

func (spec ServiceSpec) onFargate() bool {
	return spec.Fargate || slices.ContainsFunc(spec.Providers, func(s Share) bool { return IsFargate(s.Provider) })
}

// refuse turns down a definition that cannot run with this capacity and network.
func (spec ServiceSpec) refuse(c *Cluster, d *Definition) error {
	for _, share := range spec.Providers {
		switch {
		case !IsFargate(share.Provider) && c.Provider(share.Provider) == nil:
			return invalid("The specified capacity provider strategy cannot contain a capacity provider that is not associated with the cluster.")
		case IsFargate(share.Provider) != spec.onFargate():
			return invalid("A capacity provider strategy cannot contain a mix of Auto Scaling group and Fargate capacity providers.")
		}
	}
	switch {
	case spec.Fargate && len(spec.Providers) > 0:
		return invalid("Specifying both a launch type and capacity provider strategy is not supported.")
	case spec.onFargate() && !d.suitsFargate():
		return invalid("Task definition does not support launch_type FARGATE.")
	case spec.onFargate() && (len(spec.MemberOf) > 0 || spec.DistinctInstance):
		return invalid("Placement constraints are not supported with FARGATE launch type.")
	case !spec.onFargate() && spec.PlatformVersion != "":
		return invalid("The platform version must be null when specifying an EC2 launch type.")
	case d.AWSVPC && len(spec.Subnets) == 0:
		return invalid("Network Configuration must be provided when networkMode 'awsvpc' is specified.")
	case !d.AWSVPC && len(spec.Subnets) > 0:
		return invalid("Network Configuration is not valid for the given networkMode of this task definition.")
	}
	return nil
}

func (d *Definition) suitsFargate() bool {
	return d.AWSVPC && d.CPU > 0 && d.MemoryMiB > 0 && len(d.constraints) == 0
}

// fargateHost is capacity for one task. No call lists it.
func (d *Deployment) fargateHost() *Host {
	l := d.Workload
	zone := world.Region + "a"
	if len(l.Zones) > 0 {
		zone = l.Zones[len(d.wanted)%len(l.Zones)]
	}
	return &Host{
		HostState: HostState{Status: Active, AgentConnected: true}, Cluster: l.Cluster,
		Instance: &ec2.Instance{ID: "Fargate", Spec: ec2.Spec{Zone: zone}}, Fargate: d.nextProvider(),
	}
}

// nextProvider fills each base, and then keeps to the weights.
func (d *Deployment) nextProvider() string {
	best, least := "", 0.0
	for _, share := range d.Providers {
		beyondBase := count(d.wanted, func(t *Task) bool { return t.Host.Fargate == share.Provider }) - share.Base
		if beyondBase < 0 {
			return share.Provider
		}
		if load := float64(beyondBase+1) / float64(share.Weight); best == "" || load < least {
			best, least = share.Provider, load
		}
	}
	return cmp.Or(best, Fargate)
}

// Interrupt takes back a task's Fargate Spot capacity. Its containers get SIGTERM.
func (t *Task) Interrupt() { t.stop("SpotInterruption", "Your Spot Task was interrupted.", false) }
