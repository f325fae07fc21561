package scaleout

import (
	"cmp"
	"fmt"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// placement says what, if anything, keeps a catch-up from reaching the candidate.
func placement(c candidate, in circumstances) (roster.State, string) {
	switch {
	case c.awaitsTag(in.now) && !c.turnHasCome():
		return roster.Waiting, ""
	case c.awaitsTag(in.now):
		return roster.Waiting, cmp.Or(c.Presence.TagProblem, "EC2 does not show its turn tag "+in.fleet.TurnTag().Key+" yet")
	case !c.selected() && c.group == "":
		return roster.Unselected, "it is in no Auto Scaling group, and its tags do not match the deployment group's"
	case !c.selected():
		reason := fmt.Sprintf("Auto Scaling group %s is not attached to the deployment group", c.group)
		if in.group.SelectsByTag() {
			reason += ", and the instance's tags do not match"
		}
		return roster.Unselected, reason + "; if Terraform is waiting for load balancer health before it attaches the group, " +
			"that is a deadlock: select by tag as well, or drop min_elb_capacity"
	case c.heldForCode() && !c.launching:
		return roster.Waiting, ""
	case c.lifecycle == asg.PendingWait && c.attached:
		return roster.Waiting, "a launch hook holds it in Pending:Wait; CodeDeploy's own hook installs the revision there"
	case c.lifecycle == asg.PendingWait && !c.heldForCode():
		return roster.Waiting, "a launch hook holds it in Pending:Wait"
	}
	return roster.Waiting, ""
}

// outOfReach reports whether it is plain, with no catch-up to try it, that a held candidate gets no code until it is InService.
func outOfReach(c candidate, in circumstances) bool {
	switch {
	case !c.turnHasCome():
		return false
	case in.group.Revision.IsZero():
		return true
	case c.tagged, c.awaitsTag(in.now), c.machine.ID == "":
		return false
	case c.attached:
		// By attachment, a catch-up takes in only the members that are InService.
		return c.Answered() && !c.launching
	}
	return true
}

// role is a candidate's part in a round.
type role int

const (
	bystander role = iota // neither causes a deployment nor delays one
	near                  // is about to get its turn tag, and delays one for as long as others keep answering
	absent                // delays one, up to the longest wait
	held                  // delays one in the same way, and then causes it
	due                   // causes one
)

func roleOf(c candidate, v roster.Verdict, now time.Time) role {
	backingOff := tooSoon(v.RetryAt, now)
	switch {
	case v.State == roster.Ready, v.State.OutOfAttempts(), c.Turn().Lost, c.Abandoned():
		return bystander
	case c.awaitsTag(now) && isNear(c, now):
		return near
	case !c.selected():
		return bystander
	case !c.Answered() && v.Attempts > 0:
		return bystander // one round has waited for it in vain already
	case !c.Answered():
		return absent
	case c.heldForCode():
		return roleWhileHeld(c, v, backingOff)
	case c.lifecycle == asg.PendingWait && !c.attached && !v.NeedsInService && !backingOff:
		// Not CodeDeploy's hook, so it may be waiting for the very application.
		return held
	case c.lifecycle.Pending():
		return absent
	case backingOff:
		return bystander
	}
	return due
}

// isNear reports whether nothing has gone wrong on the candidate's way to its turn tag.
func isNear(c candidate, now time.Time) bool {
	onItsWay := c.turnHasCome() || c.Turn().Near
	return onItsWay && live(c.Node, now) && c.Presence.TagProblem == ""
}

// roleWhileHeld is the role of a candidate that has answered, and that rollcall's own hook holds.
func roleWhileHeld(c candidate, v roster.Verdict, backingOff bool) role {
	reachable := c.tagged && !v.NeedsInService
	switch {
	case backingOff:
		return bystander
	case reachable && !c.launching:
		return due
	case c.cannotEndHold():
		return bystander // it will not be InService soon
	}
	return absent
}
