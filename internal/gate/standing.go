package gate

import (
	"time"

	"rollcall/internal/fleet/roster"
)

// standing is the table's word on a member, corrected by CodeDeploy's. The table
// can lag, because a settled fleet has no leader to keep it up to date.
func standing(r Record, t Target, now time.Time) roster.Standing {
	s := r.Fleet.Standing(r.Node, r.Ledger, now)
	if !r.Fleet.HasRollCall() || absent(s.State) {
		return s
	}
	proof, proven := t.Proofs[r.Node.ID]
	switch {
	case t.Missing:
		return waiting("the deployment group " + r.Fleet.String() + " does not exist")
	case t.Unfit != "":
		return roster.Standing{State: roster.Refused, Reason: t.Unfit}
	case t.Revision == "" && r.Node.Answered():
		return roster.Standing{State: roster.NoRevision, Reason: "its agent runs, and the deployment group has no revision yet"}
	case proven && proof.Life == r.Node.Life():
		return roster.Standing{State: roster.Ready, Reason: "deployment " + proof.Deployment + " succeeded on it", Deployment: proof.Deployment}
	case s.State == roster.NoRevision:
		return waiting("the deployment group now has a revision, which has yet to reach it")
	case s.State == roster.Ready && !r.Node.ProofHolds(t.ID, t.Revision):
		return waiting("its stored proof is of an earlier revision or deployment group")
	case s.State.Spent() && (r.Node.Verdict.GroupID != t.ID || r.Node.Verdict.Revision != t.Revision):
		return waiting("it was " + string(s.State) + " under an earlier revision, and has new attempts")
	case s.State == roster.Blocked && t.Gone[s.BlockedBy]:
		return waiting("it was blocked by " + s.BlockedBy + ", which has gone")
	}
	return s
}

func waiting(reason string) roster.Standing {
	return roster.Standing{State: roster.Waiting, Reason: reason}
}

// absent reports whether a node is unfit to serve whatever CodeDeploy says of it.
func absent(s roster.State) bool {
	return s == roster.Unreadable || s == roster.Stopped || s == roster.Stale || s == roster.Away || s == roster.Draining || s == roster.Joining
}

// needsProof reports whether the gate must look for a member's proof itself,
// because no daemon is about to.
func needsProof(r Record, t Target, now time.Time) bool {
	switch state := r.Fleet.Standing(r.Node, r.Ledger, now).State; {
	case absent(state):
		return false
	case state == roster.Ready:
		return !r.Node.ProofHolds(t.ID, t.Revision)
	default:
		return r.Node.Presence == nil || state.Spent()
	}
}
