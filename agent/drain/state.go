package drain

import (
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
	Served  bool    `json:"served,omitempty"`
	Notices notices `json:"notices,omitempty"`
	// Survived lists the maintenance events that are over, whatever metadata says.
	Survived []string `json:"survived,omitempty"`
	// Drained says that this daemon, and nobody else, set the host DRAINING. It is
	// stored before the call.
	Drained bool `json:"drained,omitempty"`
	// Released is the kind of notice whose hook has been completed.
	Released kind `json:"released,omitempty"`
	// Calls has an entry for each notice that the handler has heard of, until it has heard that the notice has gone.
	Calls []call `json:"calls,omitempty"`
}

// inputs is the latest from the clock, from metadata and from each worker.
type inputs struct {
	now      time.Time
	readings instance.Readings
	host     hostFindings
	hook     hookFindings
	// called is the last call of the handler that has ended.
	called call
	// claimStored says that the last attempt to save had Drained set.
	claimStored bool
}

// snapshot is all that a decision rests on. It is a value, and its slices are never changed in place.
type snapshot struct {
	settings config.Drain
	boot     string
	saved
	inputs
	// turn rises whenever the notices change, and voids the counts of tasks from before.
	turn int
	// claimedAt is when this run set Drained.
	claimedAt time.Time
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
	s = s.withNotices(s.Notices.update(in.readings, circumstances{
		now: in.now, boot: s.boot, timeout: s.settings.Timeout, lead: s.settings.MaintenanceLead,
		served: s.Served || s.inCluster(), done: s.Survived,
	}))
	switch {
	case in.host.foundOpen == s.turn && !s.Drained:
		s.Drained, s.claimedAt = true, in.now
	case in.host.restored == s.turn:
		s.Drained = false
	}
	if departure, hooked := s.Notices.hook(); hooked && in.hook.departure.is(departure) {
		s.Notices = s.Notices.noLaterThan(departure, in.hook.limit)
		if in.hook.completed {
			s.Released = departure.Kind
		}
	} else {
		s.hook = hookFindings{} // they are about another departure
	}
	s.Calls = s.updateCalls()
	return s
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
	s.turn++
	return s
}

// afterRestart notes the maintenance that the instance has rebooted through.
func (s snapshot) afterRestart(now time.Time) snapshot {
	s.Survived = slices.Concat(s.Survived, s.Notices.survived(s.boot, now))
	s.Survived, s.turn = s.Survived[max(len(s.Survived)-maxSurvived, 0):], 1
	return s
}

func (s snapshot) inCluster() bool { return s.Host != registration{} }

// draining reports whether the notices take the host out of service now. With no
// tasks and no handler, it can serve right up to its maintenance.
func (s snapshot) draining() bool {
	if _, hooked := s.Notices.hook(); len(s.Notices) == 0 || hooked && s.hook.gone && !s.Notices.forGood() {
		return false
	}
	return s.inCluster() || s.Notices.leaving() || s.settings.Handler != ""
}

// noTasks reports whether a count since the last notice found none, or there has never been an ECS agent.
func (s snapshot) noTasks() bool {
	return s.host.counted == s.turn && s.host.countedOn == s.Host && len(s.host.blockers) == 0
}

// finished reports whether there is nothing left to wait for.
func (s snapshot) finished() bool {
	_, due := s.dueCall()
	return s.noTasks() && !due
}

func (s snapshot) overdue() bool {
	return len(s.Notices) > 0 && !s.now.Before(s.Notices.earliest().Deadline)
}

// mayReturn reports whether the host is known to stay. One that may be terminating is never put back.
func (s snapshot) mayReturn() bool {
	target := s.readings.TargetState
	return len(s.Notices) == 0 && target.Known && !target.Value.Away() && s.readings.Spot.Known
}
