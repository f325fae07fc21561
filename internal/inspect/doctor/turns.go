package doctor

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// tagLag is how long EC2 may take to show a new tag.
const tagLag = time.Minute

// byTurnTag reports whether the deployment group selects only hosts that have its turn tag.
func (d deploymentGroupFacts) byTurnTag() bool {
	return d.group != nil && d.group.Requires(d.Fleet.TurnTag())
}

func turnFilter(fleet roster.Fleet) string {
	tag := fleet.TurnTag()
	return fmt.Sprintf("with the key %s and the value %s", tag.Key, tag.Value)
}

// comesLater reports whether some host must get another application before this deployment group's.
func (f facts) comesLater(d deploymentGroupFacts) bool {
	return slices.ContainsFunc(d.Nodes, func(n roster.Node) bool { return slices.Index(f.daemons[n.ID].list(), d.Fleet) > 0 })
}

// selectionFix says how a deployment group should select hosts. A later one has only one good way.
func (f facts) selectionFix(d deploymentGroupFacts, ifFirst string) string {
	if f.comesLater(d) {
		return "let the deployment group select by its turn tag alone, " + turnFilter(d.Fleet)
	}
	return ifFirst
}

// checkTurns checks what keeps a host's applications in order.
func (f facts) checkTurns(found findings, d deploymentGroupFacts) {
	var first, untagged, outOfOrder, refused []string
	var tagProblem string
	for _, n := range d.Nodes {
		if d.byTurnTag() && f.missesReleases(d, n) {
			untagged = append(untagged, n.ID)
		}
		if n.Presence == nil || !f.daemons[n.ID].lists(d.Fleet) {
			continue
		}
		if !n.HasEarlier(d.Fleet) {
			first = append(first, n.ID)
		}
		if n.Proven() && n.Verdict.OutOfOrder {
			outOfOrder = append(outOfOrder, n.ID)
		}
		if n.Presence.TagProblem != "" {
			refused = append(refused, n.ID)
			tagProblem = n.Presence.TagProblem
		}
	}

	notes := found.asNotes()
	notes.add(f.comesLater(d) && !d.byTurnTag(), "unordered_group", orderFix(d.Fleet, first),
		"it does not select by its turn tag alone, so a new host can get this application before its earlier ones")
	notes.add(len(outOfOrder) > 0, "out_of_order",
		"if the order matters, replace those instances once the deployment group selects by its turn tag alone",
		"%s got this application before an earlier one", text.Some(outOfOrder, fewHosts))
	found.add(len(untagged) > 0, "missing_turn_tag",
		fmt.Sprintf("restart rollcalld on them, with the present host policy and daemon, and the group in --codedeploy-then; "+
			"or tag them, %s, and release again", turnFilter(d.Fleet)),
		"it selects by its turn tag, so its releases miss the hosts that lack the tag: %s", text.Some(untagged, fewHosts))

	// Until the group selects by the tag, a host loses nothing without it.
	if !d.byTurnTag() {
		found = notes
	}
	found.add(len(refused) > 0, "tag_problem",
		"apply the host policy with --codedeploy-then, which allows ec2:CreateTags, and keep tags out of the instances' metadata",
		"%s cannot set the turn tag: %s", text.Some(refused, fewHosts), tagProblem)
}

// orderFix is given the hosts that have the group first in their list, and so never tag themselves for it.
func orderFix(fleet roster.Fleet, first []string) string {
	fix := "apply the host policy, then upgrade the daemons, and only then detach its Auto Scaling groups and give it one tag filter, " +
		turnFilter(fleet)
	if len(first) > 0 {
		fix += fmt.Sprintf("; it is the first group of %s, so tag those instances beforehand, and add the tag to their launch template",
			text.Some(first, fewHosts))
	}
	return fix
}

// missesReleases reports whether an instance lacks the turn tag, though it has the application or will never tag itself.
func (f facts) missesReleases(d deploymentGroupFacts, n roster.Node) bool {
	machine := f.machines[n.ID]
	tagged := slices.Contains(machine.Tags, d.Fleet.TurnTag()) || d.group.Matches(machine.Tags)
	justTagged := n.Presence != nil && f.now.Sub(n.Presence.Tagged) < tagLag
	if tagged || justTagged || !machine.Up() || n.Presence.Leaving() {
		return false
	}
	daemon, runs := f.daemons[n.ID]
	if !runs {
		return n.Proven()
	}
	neverTags := daemon.old() || !n.HasEarlier(d.Fleet)
	return daemon.lists(d.Fleet) && (n.Proven() || neverTags)
}
