package gate

import (
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/usage"
)

// deadEnd is why waiting longer would not help, and what would.
type deadEnd struct{ reason, next string }

// deadEndOf returns the zero deadEnd for a member that may yet pass.
func (o Observed) deadEndOf(m asg.Member, j judgement) deadEnd {
	group := o.DeploymentGroups[j.fleet]
	switch {
	case !j.State.OutOfAttempts(), group.Releasing != "":
		return deadEnd{}
	case j.State == roster.Failed && m.Lifecycle.Pending() && (j.Held || j.Abandoned):
		return deadEnd{} // it is about to be replaced
	case j.cause == abandonment:
		return deadEnd{reason: m.ID + " is failed, and entered service before its daemon could abandon it", next: "replace the instance"}
	case j.cause == readyCheck && slices.ContainsFunc(o.Records[m.ID], o.releasing):
		return deadEnd{}
	case j.cause == readyCheck:
		return deadEnd{
			reason: "the ready check of " + m.ID + " did not pass in time",
			next:   "mend what the check finds wrong and let the daemon try it again, or replace the instance",
		}
	case j.cause == laterInstall && group.Failed[m.ID].MayRollBack:
		return deadEnd{}
	case j.cause == laterInstall:
		return deadEnd{
			reason: fmt.Sprintf("deployment %s of %s failed on %s", j.Deployment, j.fleet, m.ID),
			next:   "release a revision that works, such as the one before, or replace the instances that it failed on",
		}
	}
	reason := fmt.Sprintf("%s is %s, and will get no more deployments", m.ID, j.State)
	if j.WaitsFor != "" {
		reason += " of " + j.WaitsFor
	}
	return deadEnd{reason: reason}
}

func (o Observed) releasing(r Record) bool { return o.DeploymentGroups[r.Fleet].Releasing != "" }

// obstacle says why no node of the fleet can become ready, or returns "".
func obstacle(r Request, fleet roster.Fleet, t DeploymentGroup) string {
	switch {
	case !fleet.HasRollCall() || t.Missing:
		return ""
	case t.Unfit != "":
		return fmt.Sprintf("%s is refused: %s", fleet, t.Unfit)
	case t.Revision == "" && t.Releasing == "" && r.Deployment == "" && !r.AllowNoRevision:
		return fmt.Sprintf("%s has no revision yet; release one, or pass %s to accept nodes whose agent runs",
			fleet, r.Naming.Of(usage.AllowNoRevision))
	}
	return ""
}
