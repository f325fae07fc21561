package launch

import (
	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// facts is everything that the end of a hold depends on.
type facts struct {
	Host
	// warming says that the instance is on its way into the warm pool, where it gets no code.
	warming                 bool
	userDataRuns, agentRuns bool
	// agentDied says that it still lacks an application, and its agent has been down for longer than a restart takes.
	agentDied bool
	// overdue says that it has been held for the ready time-out.
	overdue bool
}

// decision has no result while the hold should go on.
type decision struct {
	result asg.Result
	reason string
}

// decide lets a host into service when it is ready, or when it can get no code while it waits.
// It gives a host up only for a fault of its own. Through anyone else's it goes on holding, since
// a replacement would fare no better, and an instance refresh would trust a host that was let in.
func decide(f facts) decision {
	switch {
	case f.warming && f.userDataRuns && !f.overdue:
		return decision{} // the pool would stop the instance in the middle of it
	case f.warming:
		return decision{asg.Continue, "it is bound for the warm pool"}
	case f.Unconfigured && (f.userDataRuns || f.agentRuns):
		// An image can start the daemon before user-data has written its settings.
		return abandonIf(f.overdue, "its daemon has no deployment group or ready check in its settings")
	case f.State == roster.Ready:
		return decision{asg.Continue, "it is ready"}
	case f.State == roster.Failed, f.State == roster.Unproven:
		return decision{asg.Abandon, f.Reason}
	case f.NeedsInService:
		return decision{asg.Continue, "it can get no code while it is held"}
	case f.State == roster.NoAgent, f.State == roster.Joining, f.Drain != nil && f.Drain.Stuck:
		return abandonIf(f.overdue, "its time to get ready is over: "+f.Reason)
	case f.agentDied:
		return abandonIf(f.overdue, "its time to get ready is over, and its CodeDeploy agent has stopped running")
	}
	return decision{}
}

func abandonIf(overdue bool, reason string) decision {
	if overdue {
		return decision{asg.Abandon, reason}
	}
	return decision{}
}
