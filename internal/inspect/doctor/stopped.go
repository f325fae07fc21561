package doctor

import (
	"slices"

	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// checkStopped names the stopped instances that the group's tag filters select. CodeDeploy waits for each one's agent.
func (f facts) checkStopped(found findings, d deploymentGroupFacts) {
	var ids []string
	for _, m := range d.stopped {
		if !f.warm(m) || d.byTurnTag() {
			ids = append(ids, m.ID)
		}
	}
	blocked := func(n roster.Node) bool {
		s := d.Fleet.StatusOf(n, d.Ledger, f.now)
		return s.State == roster.Blocked && slices.Contains(ids, s.BlockedBy)
	}
	if !slices.ContainsFunc(d.Nodes, blocked) {
		found = found.asNotes()
	}
	found.add(len(ids) > 0, "stopped_instance",
		"start each one, terminate it, or remove the tags by which the deployment group selects it",
		"its tag filters select %s (%s), and every release or catch-up that takes one in waits for it and then fails there",
		text.Count(len(ids), "stopped instance"), text.Some(ids, fewHosts))
}

// warm reports whether the instance is in the warm pool of an examined group, which has a check of its own.
func (f facts) warm(m ec2instance.Machine) bool {
	return slices.ContainsFunc(f.groups, func(g groupFacts) bool {
		_, member := g.Member(m.ID)
		return g.WarmPool && g.Name == m.ScalingGroup() && !member
	})
}
