package drainsim

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/imds"
)

const (
	// lastCall is how long before its event a host may drain without a turn.
	lastCall = 2 * time.Minute
	// heardWithin is how long the others may take a host for what it last said, or for dead, after a fault.
	heardWithin = 2 * time.Minute
)

func (r *run) violate(format string, args ...any) {
	r.violations = append(r.violations, fmt.Sprintf(format, args...))
}

func (r *run) troubledWithin(id string, d time.Duration) bool {
	return r.Now().Sub(r.host(id).troubled) < d
}

// forgetful reports whether a host may have had nowhere to note its drain.
func (r *run) forgetful(id string) bool { return r.host(id).diskFails && r.tableFailed }

func (r *run) draining(id string) bool {
	h := r.ECS.Host(id)
	return h != nil && h.Status == ecs.Draining
}

func (r *run) down(id string) bool { return r.host(id).stopped || r.draining(id) }

func (r *run) inService() []string { return r.group.InstanceIDs(autoscaling.InService) }

// pressed reports whether AWS is about to take a host down.
func (r *run) pressed(id string) bool {
	n := r.Metadata.Notices(id)
	near := func(e imds.Maintenance) bool {
		return e.Code != "system-maintenance" && e.NotBefore.Sub(r.Now()) <= lastCall+time.Second
	}
	// A host reads its events twice a minute, so it may act on one that has just been withdrawn.
	return n.SpotAction != "" || slices.ContainsFunc(n.Maintenance, near) || r.Now().Sub(r.host(id).withdrawn) < 35*time.Second
}

// forced reports whether a host must drain, whoever else does.
func (r *run) forced(id string) bool { return !slices.Contains(r.inService(), id) || r.pressed(id) }

// judgeStart is for a handler that is about to stop the service.
func (r *run) judgeStart(name, id string) {
	behindBalancer := r.AutoScaling.Member(id).State == autoscaling.Terminating
	if name == terminating && behindBalancer && r.hooked && !r.pressed(id) {
		r.violate("the handler stopped %s while it was behind its load balancer", id)
	}
	r.judgeTurn(id)
}

// judgeTurn is for a host that stops serving.
func (r *run) judgeTurn(id string) {
	h := r.host(id)
	if h.out {
		return
	}
	outdated := !h.withdrawn.IsZero() && r.troubledWithin(id, time.Minute) // it has been unable to read them
	if h.out, h.early = true, !r.forced(id) && !outdated; !h.early {
		return
	}
	others := slices.DeleteFunc(r.inService(), func(other string) bool { return other == id })
	var early []string
	served := false
	for _, other := range others {
		unheard := r.troubledWithin(other, heardWithin)
		if r.host(other).early && r.down(other) && !unheard && !r.forgetful(other) {
			early = append(early, other)
		}
		idle := r.Now().Sub(r.host(other).servedAt)
		served = served || idle < 5*time.Second || unheard && idle < heardWithin || r.forgetful(other)
	}
	if len(early) >= max(r.group.Desired/4, 1) {
		r.violate("%s drained out of turn, beside %v", id, early)
	}
	if !served {
		r.violate("%s drained early, and was the last that served", id)
	}
}

// judgeEvent requires that a host is drained when AWS reboots or retires it.
func (r *run) judgeEvent(id string) {
	events := r.Metadata.Notices(id).Maintenance
	leaving := !slices.Contains(r.inService(), id) || r.Metadata.Notices(id).SpotAction != ""
	// A host that is in trouble at the start of its event cannot know whether that has come.
	if leaving || r.host(id).troubled.After(events[0].NotBefore.Add(-40*time.Second)) {
		return
	}
	if r.settings.Drain.Handler != "" && r.host(id).started[maintained].IsZero() || r.ECS.Host(id) != nil && !r.draining(id) {
		r.violate("%s met its event, and was not drained", id)
	}
}

func (r *run) judgeInterruption(id string) {
	gone := r.AutoScaling.Member(id).State == autoscaling.TerminatingGoesOn || !r.EC2.Instance(id).Up
	if r.settings.Drain.Handler != "" && r.host(id).started[interrupted].IsZero() && !gone && !r.troubledWithin(id, 25*time.Second) {
		r.violate("the handler of %s has not heard of its Spot notice", id)
	}
}

// judgeDeparture requires that the hook holds a host until its handler has finished, or has had its whole time.
func (r *run) judgeDeparture(m *autoscaling.Member) {
	id, h := m.Instance.ID, r.host(m.Instance.ID)
	if m.State == autoscaling.TerminatingWait {
		h.hookOpened = r.Now()
	}
	if m.State != autoscaling.TerminatingGoesOn || !r.hooked || r.settings.Drain.Handler == "" {
		return
	}
	deadline := h.hookOpened.Add(drainTimeout)
	if began := h.started[terminating]; !began.IsZero() && began.Before(h.hookOpened) {
		deadline = began.Add(drainTimeout - time.Minute) // an event did not let it wait, and a restart may have come since
	}
	if n := r.Metadata.Notices(id); n.SpotAction != "" {
		deadline = n.SpotTime
	}
	// A completion that was on its way may land during a reboot.
	if h.finished[terminating].IsZero() && r.Now().Before(deadline.Add(-time.Second)) && m.Instance.Up {
		r.violate("%s was let go before its handler had finished", id)
	}
}

// judge is called each second. It also says what has yet to be as it was at the start.
func (r *run) judge() (unsettled string, violations []string) {
	ready := map[string]bool{}
	for _, id := range r.fleet.IDs() {
		ready[id] = r.fleet.Status(id).Ready
	}
	r.Do(func() {
		if len(r.inService()) != r.group.Desired || len(r.group.InstanceIDs()) != r.group.Desired {
			unsettled = "the group is still changing"
		}
		for _, id := range r.inService() {
			h := r.host(id)
			r.follow(id)
			// With no disk, a daemon that has just started must first hear from the table.
			unaware := r.forgetful(id) || h.diskFails && r.troubledWithin(id, 3*time.Second)
			if ready[id] && r.down(id) && !unaware && r.Now().Sub(h.servedAt) > 2*time.Second {
				r.violate("%s is ready, and does not serve", id)
			}
			if (!ready[id] || r.down(id)) && !r.forgetful(id) {
				unsettled = id + " does not serve, or is not ready"
			}
		}
		violations = r.violations
	})
	return unsettled, violations
}

// follow notes whether a host serves.
func (r *run) follow(id string) {
	switch h := r.host(id); {
	case r.draining(id):
		r.judgeTurn(id)
	case !h.stopped && r.EC2.Instance(id).Up:
		h.servedAt = r.Now()
		if !r.troubledWithin(id, time.Minute) { // after a reboot its turn goes on
			h.out, h.early = false, false
		}
	}
}
