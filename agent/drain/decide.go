package drain

import "time"

const (
	// claimPatience is how long a slow disk may keep the host from being set DRAINING.
	claimPatience = 2 * time.Second
	// clockCheck is how often a deadline is looked at again, since the wall clock may jump.
	clockCheck = 5 * time.Second
)

// hostAction is what is to be done in ECS.
type hostAction int

const (
	hostIdle hostAction = iota
	// hostLook drains a host that someone else has set DRAINING. If it is open, that is only reported.
	hostLook
	hostDrain
	// hostRest keeps the drain's memory, and makes no call.
	hostRest
	hostRestore
)

// hookAction is what is to be done in Auto Scaling.
type hookAction int

const (
	hookIdle hookAction = iota
	hookHold
	hookRelease
	// hookWatch finds out why an instance that this daemon no longer holds is still here.
	hookWatch
)

type hostOrder struct {
	action hostAction
	host   registration
	turn   int
	since  time.Time
}

type hookOrder struct {
	action    hookAction
	departure notice
}

// decision is what each worker should be doing now.
type decision struct {
	host hostOrder
	hook hookOrder
	// call is the run of the handler that should be under way, or zero. Any other is ended.
	call call
	// end is set once for each drain.
	end outcome
	// again is when to decide again, if nothing happens sooner.
	again time.Duration
}

// decide makes no call and changes nothing.
func decide(s snapshot) decision {
	d := decision{host: hostOrder{action: decideHost(s), host: s.Host, turn: s.turn}, end: decideEnd(s), again: idlePoll}
	if departure, hooked := s.Notices.hook(); hooked && !s.hook.gone {
		d.hook = hookOrder{decideHook(s), departure}
	}
	d.call, _ = s.dueCall()
	if len(s.Notices) > 0 {
		d.host.since, d.again = s.Notices[0].Since, clockCheck
	}
	soonest := []time.Time{d.call.Deadline, s.claimedAt.Add(claimPatience)}
	if len(s.Notices) > 0 {
		soonest = append(soonest, s.Notices.earliest().Deadline)
	}
	for _, at := range soonest {
		if at.After(s.now) {
			d.again = min(d.again, at.Sub(s.now))
		}
	}
	return d
}

func decideHost(s snapshot) hostAction {
	switch {
	case s.Drained && s.mayReturn():
		return hostRestore
	case len(s.Notices) == 0:
		return hostIdle
	case s.inCluster() && s.noTasks():
		return hostRest
	case s.Notices.forGood():
		return hostDrain
	case !s.Drained:
		return hostLook // the drain may have to be undone, and someone else's must not be
	case !s.claimStored && s.now.Sub(s.claimedAt).Abs() < claimPatience:
		return hostRest
	}
	return hostDrain
}

func decideHook(s snapshot) hookAction {
	switch mayRelease := s.finished() || s.overdue(); {
	case s.Released != "", mayRelease && s.hook.absent:
		return hookWatch
	case mayRelease:
		return hookRelease
	}
	return hookHold
}

func decideEnd(s snapshot) outcome {
	switch {
	case len(s.Notices) == 0 && s.underWay:
		return cancelled
	case s.ended || !s.draining():
		return ""
	case s.finished() && !s.handlerRanOut():
		return emptied
	case s.overdue() && s.Released == "":
		return timedOut
	}
	return ""
}
