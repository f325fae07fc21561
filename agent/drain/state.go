package drain

import (
	"cmp"
	"slices"
	"time"

	"rollcall/agent/config"
	"rollcall/agent/instance"
)

// maxSurvived bounds the list of maintenance events that are over.
const maxSurvived = 8

// saved is what a drain needs in order to carry on after a restart.
type saved struct {
	Host registration `json:"host,omitzero"`
	// Served says that the instance has been in service.
	Served bool `json:"served,omitempty"`
	// Notices are those in force. One that waits for the host's turn has taken nothing away, and is not kept.
	Notices notices `json:"notices,omitempty"`
	// Survived lists the maintenance events that are over, whatever metadata says.
	Survived []string `json:"survived,omitempty"`
	// Drained says that this daemon, and nobody else, set the host DRAINING. It is
	// stored before the call.
	Drained bool `json:"drained,omitempty"`
	// Released is the kind of notice whose hook has been completed.
	Released kind `json:"released,omitempty"`
	// Calls has an entry for each notice that the handler has heard of, until it has undone its work.
	Calls []call `json:"calls,omitempty"`
}

// owesUndo reports whether something has been taken away that must be put back once the notices have gone.
func (s saved) owesUndo() bool {
	return s.Drained || slices.ContainsFunc(s.Calls, func(c call) bool { return !c.undone() })
}

// plus adds what this run has done before it came to read the state of the last.
func (s saved) plus(since saved) saved {
	s.Drained, s.Served = s.Drained || since.Drained, s.Served || since.Served
	s.Notices = slices.Concat(s.Notices, slices.DeleteFunc(slices.Clone(since.Notices), func(n notice) bool {
		return slices.ContainsFunc(s.Notices, n.isLike)
	}))
	s.Calls = slices.Concat(s.Calls, slices.DeleteFunc(slices.Clone(since.Calls), func(c call) bool {
		return slices.ContainsFunc(s.Calls, func(earlier call) bool { return earlier.Notice.isLike(c.Notice) })
	}))
	return s
}

// inputs is the latest from the clock, from metadata and from each worker.
type inputs struct {
	now      time.Time
	readings instance.Readings
	host     hostFindings
	hook     hookFindings
	turn     turnFindings
	checks   checkFindings
	// handlerProblem is why the handler could not be started now.
	handlerProblem string
	// called is the last call of the handler that has ended.
	called call
	// claimStored says that the last attempt to save had Drained set, and unsaved that it failed.
	claimStored, unsaved bool
	// scraped is when the metrics were last read.
	scraped time.Time
}

// snapshot is all that a decision rests on. It is a value, and its slices are never changed in place.
type snapshot struct {
	settings config.Drain
	boot     string
	saved
	inputs
	// events are the scheduled events that metadata last gave, and waiting the notices that are due but not in force.
	events  []instance.Maintenance
	waiting notices
	// needsTurn says that nothing forces any notice yet. request rises each time that it becomes so, and voids earlier answers.
	needsTurn bool
	request   int
	// generation rises whenever the notices change, and voids the counts of tasks from before.
	generation int
	// claimedAt is when this run set Drained, or took it over.
	claimedAt time.Time
	// failedAt is when a call last failed.
	failedAt time.Time
	// underWay says that a drain has begun and has no outcome yet, and ended that it has one.
	underWay, ended bool
}

// advance takes new inputs into the state.
func (s snapshot) advance(in inputs) snapshot {
	s.inputs = in
	if joined := in.host.joined; joined != (registration{}) && joined != s.Host {
		s.Host, s.Drained = joined, false
	}
	s.Served = s.Served || in.readings.TargetState.Value == instance.InService
	c := circumstances{Drain: s.settings, now: in.now, boot: s.boot, served: s.Served || s.inCluster(), done: s.Survived}
	if in.readings.Maintenance.Known {
		s.events = c.upcoming(in.readings.Maintenance.Value)
	}
	s = s.admit(slices.Concat(s.Notices, s.waiting).update(in.readings, c))
	switch {
	case in.host.foundOpen == s.generation && !s.Drained:
		s.Drained, s.claimedAt = true, in.now
	case in.host.restored == s.generation:
		s.Drained = false
	}
	return s.followHook().updateCalls()
}

// followHook takes in what Auto Scaling has said of the departure.
func (s snapshot) followHook() snapshot {
	departure, hooked := s.Notices.hook()
	if !hooked || !s.hook.departure.is(departure) {
		s.hook = hookFindings{} // they are about another departure
	}
	if !hooked {
		return s
	}
	if s.awaitsHook() && (s.hook.open || s.hook.absent || s.hook.gone || s.cannotWait()) {
		// The handler's time begins now, however long the load balancer took.
		departure.Opened, departure.Deadline = s.now, s.now.Add(s.settings.Timeout)
	}
	if limit := s.hook.limit; !limit.IsZero() && limit.Before(departure.Deadline) {
		departure.Deadline = limit
	}
	if s.Notices = s.Notices.with(departure); s.hook.completed {
		s.Released = departure.Kind
	}
	return s
}

// cannotWait reports whether AWS may take the instance down before its hook has opened.
func (s snapshot) cannotWait() bool {
	return slices.ContainsFunc(slices.Concat(s.Notices, s.waiting), func(n notice) bool { return !n.hooked() && n.forcedAt(s.now) })
}

// awaitsHook reports whether the handler has yet to start for a departure, since a load balancer may still be draining connections.
func (s snapshot) awaitsHook() bool {
	departure, hooked := s.Notices.hook()
	hasRun := slices.ContainsFunc(s.Calls, func(c call) bool { return c.Notice.is(departure) && c.Result != "" })
	return hooked && s.settings.Handler != "" && departure.Opened.IsZero() && !hasRun
}

func (s snapshot) withNotices(next notices) snapshot {
	if next.equal(s.Notices) {
		return s
	}
	was, _ := s.Notices.hook()
	if is, _ := next.hook(); is.Kind != was.Kind || len(next) == 0 {
		s.Released, s.ended = "", s.ended && s.finished() && len(next) > 0
	}
	s.Notices = next
	s.generation++
	return s
}

// resume takes up what an earlier run has left, and notes the maintenance that the instance has rebooted through.
func (s snapshot) resume(left saved, now time.Time) snapshot {
	s.saved, s.waiting, s.needsTurn = left, nil, false
	s.Notices, s.Calls = nil, slices.Clone(left.Calls)
	for _, n := range left.Notices {
		switch {
		case n.survivedBy(s.boot, now):
			s.Survived = append(slices.Clone(s.Survived), n.ID)
		case n.Kind == maintenance:
			n.Boot = s.boot // a reboot before the event was not the event
			fallthrough
		default:
			s.Notices = append(s.Notices, n)
		}
	}
	s.Survived = s.Survived[max(len(s.Survived)-maxSurvived, 0):]
	for i := range s.Calls {
		s.Calls[i].Boot = cmp.Or(s.Calls[i].Boot, s.boot) // an older daemon wrote none
	}
	if s.generation++; s.Drained {
		s.claimedAt = now
	}
	return s
}

func (s snapshot) inCluster() bool { return s.Host != registration{} }

// hasWork reports whether a drain would take anything away.
func (s snapshot) hasWork() bool { return s.inCluster() || s.settings.Handler != "" }

// draining reports whether the notices take the host out of service now. With no
// tasks and no handler, it can serve right up to its maintenance.
func (s snapshot) draining() bool {
	if _, hooked := s.Notices.hook(); len(s.Notices) == 0 || hooked && s.hook.gone && !s.Notices.forGood() {
		return false
	}
	return s.hasWork() || s.Notices.leaving()
}

// noTasks reports whether a count since the last notice found none, or there has never been an ECS agent.
func (s snapshot) noTasks() bool {
	return s.host.counted == s.generation && s.host.countedOn == s.Host && len(s.host.blockers) == 0
}

// finished reports whether there is nothing left to wait for.
func (s snapshot) finished() bool { return s.noTasks() && s.handlerDone() }

func (s snapshot) overdue() bool {
	return len(s.Notices) > 0 && !s.awaitsHook() && !s.now.Before(s.Notices.ruling().Deadline)
}

// mayReturn reports whether the host is known to stay. One that may be terminating is never put back.
func (s snapshot) mayReturn() bool {
	target := s.readings.TargetState
	return len(s.Notices) == 0 && target.Known && !target.Value.Away() && s.readings.Spot.Known
}

// leftDraining reports whether the host was DRAINING when this run began, and still is, though not by this daemon's doing.
func (s snapshot) leftDraining() bool {
	return s.inCluster() && s.checks.draining == s.Host && s.claimedAt.IsZero()
}
