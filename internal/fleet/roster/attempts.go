package roster

import "time"

// Group identifies a deployment group and its revision, as verdicts do.
type Group struct{ ID, Revision string }

// Blocks reports whether the instance stands in the way of others: the deployment
// group selects it, and it has no proof, so every catch-up takes it in.
func (n Node) Blocks(g Group, selected bool) bool { return selected && !n.ProofHolds(g) }

// CarriedOver returns what still holds of a node's unsuccessful verdict. The leader
// and the gate both go by it. blocks says whether an instance still Blocks.
//
// Attempts outlast restarts and reboots, but not the revision or the deployment group
// that they were of. A block ends when its blocker no longer stands in the way.
func (n Node) CarriedOver(g Group, blocks func(instance string) bool) Verdict {
	old := n.Verdict
	if old == nil || old.State == Ready || old.GroupID != g.ID || old.Revision != g.Revision {
		return Verdict{State: Waiting, GroupID: g.ID, Revision: g.Revision}
	}
	v := *old
	if v.BlockedBy != "" && !blocks(v.BlockedBy) {
		if v.Blocks == 0 {
			v.Attempts = 0 // an older leader counted its blocks as attempts
		}
		v.Unblock()
	}
	return v
}

// Unblock forgets the catch-ups that another instance kept from the node.
func (v *Verdict) Unblock() {
	v.State, v.Reason, v.RetryAt = Waiting, "", time.Time{}
	v.Blocks, v.BlockedBy, v.BlockerStopped = 0, "", false
}
