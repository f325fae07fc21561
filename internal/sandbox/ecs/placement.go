package ecs

import (
	"cmp"
	"slices"

	"rollcall/internal/sandbox/ec2"
)

// Resources are what a host has and a task takes.
type Resources struct{ CPU, MemoryMiB, Interfaces int }

func (r Resources) minus(o Resources) Resources {
	return Resources{r.CPU - o.CPU, r.MemoryMiB - o.MemoryMiB, r.Interfaces - o.Interfaces}
}

func (r Resources) short() bool { return min(r.CPU, r.MemoryMiB, r.Interfaces) < 0 }

func resourcesOf(h ec2.Hardware) Resources {
	return Resources{h.VCPUs * 1024, h.MemoryMiB, h.Interfaces - 1}
}

// Remaining is what the host's tasks leave free. A task holds its share until it is STOPPED.
func (h *Host) Remaining() Resources {
	r := h.Registered
	for _, t := range h.live {
		r = r.minus(t.Definition.needs())
	}
	return r
}

// misfit is why a host cannot take a task. The later ones are the nearer misses.
type misfit int

const (
	unavailable misfit = iota
	wrongZone
	notMember
	notDistinct
	noInterface
	noCPU
	noMemory
	fits
)

var misfitWords = map[misfit]string{
	wrongZone:   "is missing an attribute required by your task",
	notMember:   `encountered error "MemberOf placement constraint unsatisfied."`,
	notDistinct: `encountered error "DistinctInstance placement constraint unsatisfied."`,
	noInterface: `encountered error "RESOURCE:ENI"`,
	noCPU:       "has insufficient CPU units available",
	noMemory:    "has insufficient memory available",
}

var misfitCodes = map[misfit]string{
	unavailable: "EMPTY CAPACITY PROVIDER", wrongZone: "ATTRIBUTE", notMember: "MemberOf placement constraint unsatisfied.",
	notDistinct: "DistinctInstance placement constraint unsatisfied.",
	noInterface: "RESOURCE:ENI", noCPU: "RESOURCE:CPU", noMemory: "RESOURCE:MEMORY",
}

func (h *Host) satisfies(constraints []constraint) bool {
	return !slices.ContainsFunc(constraints, func(c constraint) bool { return !c(h) })
}

func (h *Host) judge(d *Definition) misfit {
	switch left := h.Remaining().minus(d.needs()); {
	case h.Status != Active || !h.AgentConnected:
		return unavailable
	case !h.satisfies(d.constraints):
		return notMember
	case left.Interfaces < 0:
		return noInterface
	case left.CPU < 0:
		return noCPU
	case left.MemoryMiB < 0:
		return noMemory
	}
	return fits
}

func (d *Deployment) judge(h *Host) misfit {
	l, own := d.Workload, fits
	switch {
	case len(d.Providers) > 0 && !d.uses(h.providerName()):
		own = unavailable
	case d.Definition.AWSVPC && len(l.Zones) > 0 && !slices.Contains(l.Zones, h.Instance.Zone):
		own = wrongZone
	case !h.satisfies(l.constraints):
		own = notMember
	case l.DistinctInstance && d.wantedOn(h) > 0:
		own = notDistinct
	}
	return min(own, h.judge(d.Definition))
}

func (d *Deployment) wantedOn(h *Host) int {
	l := d.Workload
	across := l.Controller == Rolling || !l.Cluster.s.Switches.DistinctPerSet
	return count(h.live, func(t *Task) bool { return t.Workload() == l && t.Desired == Running && (across || t.Deployment == d) })
}

// seat picks the host for a task, in the zone and then on the host with the
// fewest of the service's tasks. If none fits, it gives the nearest miss.
func (d *Deployment) seat() (best *Host, verdict misfit) {
	if d.Workload.onFargate() {
		return d.fargateHost(), fits
	}
	perZone, perHost := map[string]int{}, map[*Host]int{}
	for _, t := range d.wanted {
		if t.waiting() {
			continue
		}
		perZone[t.Host.Instance.Zone]++
		perHost[t.Host]++
	}
	for _, h := range d.Workload.Cluster.hosts {
		v := d.judge(h)
		if v == unavailable || v < verdict {
			continue
		}
		if v > verdict || cmp.Or(perZone[h.Instance.Zone]-perZone[best.Instance.Zone], perHost[h]-perHost[best]) < 0 {
			best, verdict = h, v
		}
	}
	return best, verdict
}
