package drain

import (
	"encoding/json"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// The phases of a drain.
const (
	phaseWaiting   = "waiting"   // for tasks to stop, or for the handler
	phaseEmpty     = "empty"     // and waiting for the hook to open, or for the event
	phaseOverdue   = "overdue"   // past the deadline, with tasks left
	phaseReleased  = "released"  // the hook is completed
	phaseReturning = "returning" // the notices have gone, and it has yet to be back in service
)

const clockLayout = "15:04:05 UTC"

func (s snapshot) report() roster.Host {
	r := roster.Host{Cluster: cloud.LastPart(s.Host.Cluster), ContainerInstance: s.Host.ARN, Joining: s.host.joining, Outlook: s.outlook()}
	switch {
	case s.draining():
		r.Drain = s.account()
	case len(s.Notices) == 0 && (s.owesUndo() || s.leftDraining()):
		r.Drain = s.returning()
	}
	if s.unsaved {
		r.DrainState, _ = json.Marshal(s.saved) // the attempt to save reports any error
	}
	return r
}

func (s snapshot) outlook() roster.Outlook {
	o := roster.Outlook{
		WaitsToDrain:  s.whyWaiting(),
		DrainProblems: roster.DrainProblems{Hook: s.checks.hook, Cluster: s.checks.cluster, Handler: s.handlerProblem},
	}
	if len(s.events) > 0 {
		next := s.events[0]
		o.Maintenance = roster.Window{ID: next.ID, Code: string(next.Code), NotBefore: next.NotBefore, NotAfter: next.NotAfter}
	}
	return o
}

// whyWaiting is "" unless the host has asked for a turn in vain.
func (s snapshot) whyWaiting() string {
	why := string(s.turn.refusal)
	if s.turn.problem != "" {
		why = "it cannot ask for a turn: " + s.turn.problem
	}
	if why == "" || len(s.Notices) > 0 {
		return ""
	}
	next := s.waiting.ruling()
	why = string(next.Kind) + " notice: " + why
	if from, ever := next.forcedFrom(); ever {
		why += "; without a turn it drains at " + from.UTC().Format("2006-01-02 "+clockLayout)
	}
	return why
}

// returning accounts for a host that no notice holds, and that does not serve yet.
func (s snapshot) returning() *roster.Drain {
	drain := &roster.Drain{Phase: phaseReturning}
	failing := slices.IndexFunc(s.Calls, func(c call) bool { return c.Undo && c.Detail != "" })
	switch _, undoing := s.dueCall(); {
	case failing >= 0:
		drain.Stuck, drain.Reason = true, "the handler's undo has failed, and is tried each minute: "+s.Calls[failing].Detail
	case !s.owesUndo():
		drain.Stuck, drain.Reason = true, "this daemon has no record of setting the host DRAINING. To have it serve again, run "+
			usage.ActivateHost(s.Host.Cluster, s.Host.ARN)
	case s.readings.TargetState.Value.Away():
		drain.Reason = "the drain is undone once the instance is in service"
	case !s.mayReturn() && !undoing:
		drain.Stuck, drain.Reason = true, "the undo waits for instance metadata, without which the instance may be terminating"
	case len(s.Calls) > 0:
		drain.Reason = "the handler is undoing its work"
	default:
		drain.Reason = "setting the host ACTIVE again"
	}
	drain.Reason = "no notice is in force; " + drain.Reason
	return drain
}

func (s snapshot) account() *roster.Drain {
	first := s.Notices.ruling()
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
	drain.Reason = fmt.Sprintf("%s notice, deadline %s: %s", first.Kind, first.Deadline.UTC().Format(clockLayout), doing)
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
	if s.awaitsHook() {
		all = append(all, roster.Blocker{Handler: s.settings.Handler, Cause: roster.HandlerWaits,
			Detail: "it starts when the hook opens, once any load balancer has let the instance go"})
	}
	if i := slices.IndexFunc(s.Calls, call.wentWrong); i >= 0 {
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
