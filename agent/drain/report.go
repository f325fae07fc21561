package drain

import (
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// Report is the host's state in its cluster.
type Report struct {
	// Cluster is the name of the one that it has joined, or "".
	Cluster string
	// Joining says that it has an ECS agent, which has not registered yet.
	Joining bool
	// Drain is nil unless one is under way.
	Drain *roster.Drain
}

// The phases of a drain.
const (
	phaseWaiting   = "waiting"   // for tasks to stop, or for the handler
	phaseEmpty     = "empty"     // and waiting for the hook to open, or for the event
	phaseOverdue   = "overdue"   // past the deadline, with tasks left
	phaseReleased  = "released"  // the hook is completed
	phaseReturning = "returning" // the notices have gone, and it is to be ACTIVE again
)

func (s snapshot) report() Report {
	r := Report{Cluster: cloud.LastPart(s.Host.Cluster), Joining: s.host.joining}
	switch _, undoing := s.dueCall(); {
	case s.draining():
		r.Drain = s.account()
	case len(s.Notices) > 0:
	case undoing:
		r.Drain = &roster.Drain{Phase: phaseReturning, Reason: "no notice is in force; the handler is undoing its work"}
	case s.Drained:
		r.Drain = &roster.Drain{Phase: phaseReturning, Reason: "no notice is in force; setting the host ACTIVE again"}
	}
	return r
}

func (s snapshot) account() *roster.Drain {
	first := s.Notices.earliest()
	drain := &roster.Drain{
		Notice: string(first.Kind), Since: s.Notices[0].Since, Deadline: first.Deadline, Leaving: s.Notices.leaving(), Blockers: s.blockers(),
	}
	var doing string
	switch tasks := text.Count(len(s.host.blockers), "task"); {
	case s.Released != "":
		drain.Phase, doing = phaseReleased, "its hook is completed"
	case s.finished():
		drain.Phase, doing = phaseEmpty, "no task is left"
	case s.overdue():
		drain.Phase, doing = phaseOverdue, "the deadline has passed with "+tasks+" left"
	case s.noTasks():
		drain.Phase, doing = phaseWaiting, "waiting for the handler"
	case len(s.host.blockers) == 0:
		drain.Phase, doing = phaseWaiting, "asking ECS what runs here"
	default:
		drain.Phase, doing = phaseWaiting, "waiting for "+tasks
	}
	drain.Left = len(drain.Blockers)
	drain.Reason = fmt.Sprintf("%s notice, deadline %s: %s", first.Kind, first.Deadline.UTC().Format("15:04:05 UTC"), doing)
	if drain.Left > 0 {
		drain.Reason += "; " + text.Head(drain.Blockers[0].String(), 200)
	}
	if s.hook.note != "" {
		drain.Reason += "; " + s.hook.note
	}
	return drain
}

// blockers puts the handler and the stuck tasks first, because the table keeps only the first few.
func (s snapshot) blockers() (all []roster.Blocker) {
	if c, due := s.dueCall(); due {
		all = append(all, roster.Blocker{Handler: s.settings.Handler, Cause: roster.HandlerRuns,
			Detail: "it runs for " + eventNames[c.Notice.Kind]})
	}
	if i := slices.IndexFunc(s.Calls, func(c call) bool { return c.Result == failed || c.Result == ranOut }); i >= 0 {
		all = append(all, roster.Blocker{Handler: s.settings.Handler, Cause: roster.HandlerFailed, Detail: s.Calls[i].Detail})
	}
	for _, stuck := range []bool{true, false} {
		for _, b := range s.host.blockers {
			if task := (roster.Blocker{Task: b.Task, Service: b.Service, Cause: string(b.Cause), Detail: b.Detail}); task.Stuck() == stuck {
				all = append(all, task)
			}
		}
	}
	for _, hook := range s.hook.heldBy {
		all = append(all, roster.Blocker{Hook: hook, Cause: roster.OtherHook, Detail: "another lifecycle hook still holds the instance"})
	}
	return all
}
