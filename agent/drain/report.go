package drain

import (
	"fmt"
	"reflect"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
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

func (r Report) equal(other Report) bool { return reflect.DeepEqual(r, other) }

// The phases of a drain.
const (
	phaseWaiting   = "waiting"   // for tasks to stop
	phaseEmpty     = "empty"     // and waiting for the hook to open, or for the event
	phaseOverdue   = "overdue"   // past the deadline, with tasks left
	phaseReleased  = "released"  // the hook is completed
	phaseReturning = "returning" // the notices have gone, and it is to be ACTIVE again
)

// otherHook is the cause for a blocker that is no task.
const otherHook = "other_hook"

// Report makes no call.
func (d *Drainer) Report() Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.report()
}

func (d *Drainer) report() Report {
	r := Report{Cluster: cloud.LastPart(d.state.Host.Cluster), Joining: d.joining}
	ns, inCluster := d.state.Notices, d.state.Host != registration{}
	_, hooked := ns.hook()
	switch {
	case len(ns) == 0 && d.state.Drained:
		r.Drain = &roster.Drain{Phase: phaseReturning, Reason: "no notice is in force; setting the host ACTIVE again"}
		return r
	case len(ns) == 0, hooked && d.gone && !ns.forGood():
		return r
	case !inCluster && !ns.leaving():
		return r // with no tasks to move, it can serve right up to its maintenance
	}

	first := ns.earliest()
	drain := &roster.Drain{Notice: string(first.Kind), Since: ns[0].Since, Deadline: first.Deadline, Leaving: ns.leaving()}
	for _, b := range d.blockers {
		drain.Blockers = append(drain.Blockers, describe(b))
	}
	// The stuck come first, because the table keeps only the first few.
	slices.SortStableFunc(drain.Blockers, func(a, b roster.Blocker) int { return rank(a) - rank(b) })
	var doing string
	switch tasks := text.Count(len(d.blockers), "task"); {
	case d.state.Released != "":
		drain.Phase, doing = phaseReleased, "its hook is completed"
	case d.empty:
		drain.Phase, doing = phaseEmpty, "no task is left"
	case !d.opts.Now().Before(first.Deadline):
		drain.Phase, doing = phaseOverdue, "the deadline has passed with "+tasks+" left"
	case len(d.blockers) == 0:
		drain.Phase, doing = phaseWaiting, "asking ECS what runs here"
	default:
		drain.Phase, doing = phaseWaiting, "waiting for "+tasks
	}
	for _, hook := range d.heldBy {
		drain.Blockers = append(drain.Blockers, roster.Blocker{
			Hook: hook, Cause: otherHook, Detail: "another lifecycle hook still holds the instance",
		})
	}
	drain.Left = len(drain.Blockers)
	drain.Reason = fmt.Sprintf("%s notice, deadline %s: %s", first.Kind, first.Deadline.UTC().Format("15:04:05 UTC"), doing)
	if drain.Left > 0 {
		drain.Reason += "; " + text.Head(drain.Blockers[0].String(), 200)
	}
	if d.hookNote != "" {
		drain.Reason += "; " + d.hookNote
	}
	r.Drain = drain
	return r
}

func describe(b ecscluster.Blocker) roster.Blocker {
	return roster.Blocker{Task: b.Task, Service: b.Service, Cause: string(b.Cause), Detail: b.Detail}
}

func rank(b roster.Blocker) int {
	if ecscluster.Cause(b.Cause).Stuck() {
		return 0
	}
	return 1
}
