package drain

import (
	"slices"
	"time"

	"rollcall/internal/cloud"
)

const (
	// claimPatience is how long a slow disk may keep the host from being set DRAINING.
	claimPatience = 2 * time.Second
	// clockCheck is how often a deadline is looked at again, since the wall clock may jump.
	clockCheck = 5 * time.Second
	// scrapeWithin is how long a host waits for the scrape that shows a failed handler, if scrapes come at all.
	scrapeWithin = time.Minute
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
	action     hostAction
	host       registration
	generation int
	since      time.Time
}

type hookOrder struct {
	action    hookAction
	departure notice
	// probe says to find out when the hook opens.
	probe bool
}

// turnOrder is zero unless the host needs a turn.
type turnOrder struct {
	request  int
	underWay bool
	// due is when its event begins, or zero.
	due     time.Time
	cluster string
}

// checkOrder is what the next drain will need. It is zero during a drain, which finds out for itself.
type checkOrder struct {
	hook bool
	host registration
	// follow says to look until the host is ACTIVE.
	follow bool
}

// decision is what each worker should be doing now.
type decision struct {
	host  hostOrder
	hook  hookOrder
	turn  turnOrder
	check checkOrder
	// call is the run of the handler that should be under way, or zero. Any other is ended.
	call call
	// end is set once for each drain.
	end outcome
	// again is when to decide again, if nothing happens sooner.
	again time.Duration
}

// decide makes no call and changes nothing.
func decide(s snapshot) decision {
	d := decision{host: hostOrder{action: decideHost(s), host: s.Host, generation: s.generation}, end: decideEnd(s)}
	if departure, hooked := s.Notices.hook(); hooked && !s.hook.gone {
		d.hook = hookOrder{decideHook(s), departure, s.awaitsHook()}
	}
	if s.needsTurn {
		d.turn = turnOrder{request: s.request, underWay: len(s.Notices) > 0, cluster: cloud.LastPart(s.Host.Cluster)}
		if next := slices.Concat(s.Notices, s.waiting).ruling(); next.Kind == maintenance {
			d.turn.due = next.Deadline
		}
	}
	if len(s.Notices) > 0 {
		d.host.since = s.Notices[0].Since
	} else {
		inGroup := s.readings.TargetState.Value != ""
		d.check = checkOrder{hook: inGroup && s.hasWork(), host: s.Host, follow: s.leftDraining()}
	}
	d.call, _ = s.dueCall()
	d.again = decideAgain(s, d.call)
	return d
}

func decideAgain(s snapshot, running call) time.Duration {
	again := idlePoll
	if len(s.Notices) > 0 || len(s.waiting) > 0 || s.owesUndo() {
		again = clockCheck
	}
	soonest := []time.Time{running.Deadline, s.claimedAt.Add(claimPatience), s.failedAt.Add(scrapeWithin)}
	for _, n := range s.Notices {
		soonest = append(soonest, n.Deadline)
	}
	for _, n := range s.waiting {
		forced, _ := n.forcedFrom()
		soonest = append(soonest, forced)
	}
	for _, at := range soonest {
		if at.After(s.now) {
			again = min(again, at.Sub(s.now))
		}
	}
	return again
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
	switch mayRelease := s.finished() && !s.awaitsScrape() || s.overdue(); {
	case s.Released != "", mayRelease && s.hook.absent:
		return hookWatch
	case mayRelease:
		return hookRelease
	}
	return hookHold
}

// awaitsScrape reports whether a failed call has yet to be scraped. If the instance went first, no alert could fire.
func (s snapshot) awaitsScrape() bool {
	monitored := s.failedAt.Sub(s.scraped) < 2*scrapeWithin
	seen := s.scraped.After(s.failedAt.Add(time.Second)) // one that had begun may have read the count before
	return monitored && !seen && s.now.Sub(s.failedAt).Abs() < scrapeWithin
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
