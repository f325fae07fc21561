package gate

import (
	"slices"
	"time"

	"rollcall/internal/fleet/roster"
)

// installStatus is what the table says of a member, its ready check aside.
func (r Record) installStatus(now time.Time) roster.NodeStatus {
	n := r.Node
	if lacksCheck(n) {
		unchecked := *n.Presence
		unchecked.Check = roster.Check{}
		n.Presence = &unchecked
	}
	return r.Fleet.StatusOf(n, r.Ledger, now)
}

// lacksCheck reports whether the node has a ready check that has not passed.
func lacksCheck(n roster.Node) bool {
	return n.Presence != nil && n.Presence.Check.Phase != "" && n.Presence.Check.Phase != roster.CheckPassed
}

// statusOf returns a member's installStatus, corrected by what CodeDeploy says. The table
// can lag, because a settled fleet has no leader to keep it up to date.
func statusOf(r Record, t DeploymentGroup, now time.Time) roster.NodeStatus {
	s := r.installStatus(now)
	if !r.Fleet.HasRollCall() || absent(s.State) {
		return s
	}
	switch {
	case t.Missing:
		return waiting("the deployment group " + r.Fleet.String() + " does not exist")
	case t.Unfit != "":
		return roster.NodeStatus{State: roster.Refused, Reason: t.Unfit}
	case t.Revision == "" && r.Node.Answered():
		return roster.NodeStatus{State: roster.NoRevision, Reason: "its agent runs, and the deployment group has no revision yet"}
	case t.proves(r.Node):
		deployment := t.Proofs[r.Node.ID].Deployment
		return roster.NodeStatus{State: roster.Ready, Reason: "deployment " + deployment + " succeeded on it", Deployment: deployment}
	case s.State == roster.NoRevision:
		return waiting("the deployment group now has a revision, which has yet to reach it")
	case s.State == roster.Ready && !r.Node.ProofHolds(t.Group):
		return waiting("its stored proof is of an earlier revision or deployment group")
	case s.State.OutOfAttempts() && !r.Node.CarriedOver(t.Group, t.blocks).State.OutOfAttempts():
		return waiting("it was " + string(s.State) + ", but the revision has changed or its blocker has gone, so it gets another catch-up")
	}
	return s
}

func (t DeploymentGroup) proves(n roster.Node) bool {
	proof, found := t.Proofs[n.ID]
	return found && proof.Incarnation == n.Incarnation()
}

// proofOf returns the deployment that made the node current, whether the gate or a leader found it.
func (t DeploymentGroup) proofOf(n roster.Node) (deployment string, proven bool) {
	if proof, found := t.Proofs[n.ID]; found {
		return proof.Deployment, true
	}
	if n.ProofHolds(t.Group) {
		return n.Verdict.Deployment, true
	}
	return "", false
}

func (t DeploymentGroup) provesAny(members []Record) bool {
	return slices.ContainsFunc(members, func(r Record) bool {
		_, proven := t.proofOf(r.Node)
		return proven
	})
}

func (t DeploymentGroup) blocks(instance string) bool { return !t.Cleared[instance] }

// stoppedWithProof reports whether only its daemon is down. The application goes on
// serving then, as on an instance that never had a daemon.
func stoppedWithProof(r Record, t DeploymentGroup) bool {
	return cleanlyStopped(r) && !r.MayHaveMoved && t.proves(r.Node)
}

// cleanlyStopped reports whether its daemon was stopped, and had no other news.
func cleanlyStopped(r Record) bool {
	p := r.Node.Presence
	return p != nil && p.Stopped && p.Away == "" && p.Drain == nil && !p.Joining
}

func waiting(reason string) roster.NodeStatus {
	return roster.NodeStatus{State: roster.Waiting, Reason: reason}
}

// absent reports whether a node is unfit to serve whatever CodeDeploy says of it.
func absent(s roster.State) bool {
	return s == roster.Unreadable || s == roster.Stopped || s == roster.Stale ||
		s == roster.Away || s == roster.Draining || s == roster.Joining
}

// needsProof reports whether the gate must look for a member's proof itself,
// because no daemon is about to.
func needsProof(r Record, t DeploymentGroup, now time.Time) bool {
	switch state := r.installStatus(now).State; {
	case absent(state):
		return cleanlyStopped(r)
	case state == roster.Ready:
		return !r.Node.ProofHolds(t.Group)
	default:
		return r.Node.Presence == nil || state.OutOfAttempts()
	}
}
