package ecscluster

import (
	"cmp"
	"context"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
)

// Placed is a host with what EC2 says of its instance.
type Placed struct {
	Host
	// Group is its Auto Scaling group, or "".
	Group, AMI string
}

// Running returns the hosts that run a service's tasks.
func (c *Cluster) Running(ctx context.Context, ec2 *ec2instance.Client, service string) ([]Placed, error) {
	tasks, err := c.OfService(ctx, service, false)
	if err != nil {
		return nil, err
	}
	return c.Place(ctx, ec2, tasks)
}

// Place returns the hosts of some tasks.
func (c *Cluster) Place(ctx context.Context, ec2 *ec2instance.Client, tasks []Task) ([]Placed, error) {
	found, err := c.HostsOf(ctx, tasks)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, h := range found {
		ids = append(ids, h.Instance)
	}
	instances, err := ec2.Describe(ctx, ids)
	placed := make([]Placed, len(found))
	for i, h := range found {
		placed[i] = Placed{h, instances[h.Instance].ScalingGroup(), instances[h.Instance].AMI}
	}
	return placed, err
}

// GroupsOf lists the hosts' groups, sorted. A host that is in none adds "".
func GroupsOf(placed []Placed) (groups []string) {
	for _, h := range placed {
		groups = append(groups, h.Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// TypeOffer is what a host of one instance type registers.
type TypeOffer struct {
	Type          string
	Architectures []string
	Resources
	// Doubt is how much more memory it may register than the estimate. It is zero if a host of the type was seen.
	Doubt int
}

// AtBest is the most that it could register.
func (o TypeOffer) AtBest() Resources { return o.Plus(Resources{MemoryMiB: o.Doubt}) }

// trunkedInterfaces stands for what trunking gives a host, which no call tells. No type gets more.
const trunkedInterfaces = 120

// Offers returns what a host that the group launched now would register, for each
// type that it might be. A present host of the type beats an estimate.
func Offers(ctx context.Context, ec2 *ec2instance.Client, g asg.Group, launch ec2instance.Launch, present []Placed) ([]TypeOffer, error) {
	names := g.Overrides
	if len(names) == 0 && (launch.Type != "" || len(g.Members) > 0) {
		// A launch configuration, or types chosen by attribute, leave only today's to go by.
		today := ""
		if len(g.Members) > 0 {
			today = g.Members[0].Type
		}
		names = []string{cmp.Or(launch.Type, today)}
	}
	var offers []TypeOffer
	for _, name := range names {
		hardware, err := ec2.Hardware(ctx, name)
		if err != nil {
			return nil, err
		}
		o := TypeOffer{Type: name, Architectures: hardware.Architectures}
		o.Resources = Offer(hardware.VCPUs, hardware.MemoryMiB, hardware.Interfaces, hardware.GPUs)
		o.Doubt = hardware.MemoryMiB*98/100 - o.MemoryMiB // the kernel keeps at least that much
		for _, h := range present {
			if m, _ := g.Member(h.Instance); m.Type == name {
				o.CPU, o.MemoryMiB, o.Doubt = h.Registered.CPU, h.Registered.MemoryMiB, 0
				if slices.Contains(h.Attributes, "ecs.awsvpc-trunk-id") {
					o.Interfaces = trunkedInterfaces
				}
			}
		}
		offers = append(offers, o)
	}
	return offers, nil
}
