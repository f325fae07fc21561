package scaleout

import (
	"cmp"
	"fmt"
	"time"

	"rollcall/internal/cloud/deployments"
	"rollcall/internal/cloud/scaling"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

const (
	// maxAttempts is how many catch-ups of one revision a node may take part in.
	maxAttempts = 3
	// firstRetry is the wait after one attempt. It is four times that after two.
	firstRetry   = 30 * time.Second
	longestRetry = 4 * firstRetry
)

// candidate is an instance that lacks proof, with all that is known about it.
type candidate struct {
	roster.Node
	// membership is zero for an instance that is in no Auto Scaling group.
	membership
	attached, tagged bool
	evidence         deployments.Evidence
	// sentFor says that the round's deployment was sent for it.
	sentFor bool
	// blockerCleared says that the instance that blocked it is gone, or ready.
	blockerCleared bool
}

func (c candidate) selected() bool { return c.attached || c.tagged }

// judge returns the verdict that a candidate should have. finished is the
// round's deployment if that has ended, and nil otherwise.
func judge(c candidate, group deployments.Group, finished *deployments.Results, now time.Time) roster.Verdict {
	v := roster.Verdict{State: roster.Waiting, GroupID: group.ID, Revision: group.Revision.Fingerprint()}
	if c.evidence.Current {
		v.State, v.Life, v.Deployment = roster.Ready, c.Life(), c.evidence.Deployment
		v.Reason = "its own target succeeded in deployment " + v.Deployment
		return v
	}
	// Attempts outlast restarts and reboots, but not the revision that they were of.
	if old := c.Verdict; old != nil && old.State != roster.Ready && old.GroupID == v.GroupID && old.Revision == v.Revision &&
		(old.State != roster.Blocked || !c.blockerCleared) {
		v = *old
	}
	v.Life = c.Life()
	if f := c.evidence.Failure; f != nil {
		// The record must stay small, since the leader reads them all on each pass.
		v.Failure = roster.Failure{
			Deployment: c.evidence.Deployment, Event: f.Event, Script: text.Head(f.Script, 200),
			Message: text.Head(f.Message, 300), LogTail: text.Tail(f.LogTail, 1024),
		}
	}
	if finished != nil && v.Deployment != finished.ID && !v.State.Spent() {
		charge(&v, c, finished, now)
	}
	if v.State.Spent() || v.State == roster.Retrying && c.selected() {
		return v
	}
	v.State, v.Reason = placement(c, group)
	return v
}

// charge uses one of the node's attempts, unless it merely joined too late.
func charge(v *roster.Verdict, c candidate, d *deployments.Results, now time.Time) {
	failed := c.evidence.Failure != nil && c.evidence.Deployment == d.ID
	switch {
	case !failed && !c.sentFor && (!d.Listed[c.ID] || d.Empty()):
		return
	case !d.Listed[c.ID] && c.lifecycle.Pending():
		v.Deployment, v.NeedsInService = d.ID, true
		return
	}
	v.Deployment, v.BlockedBy = d.ID, ""
	v.Attempts++

	var what string
	last := roster.Failed
	switch {
	case failed:
		what = fmt.Sprintf("the install failed in deployment %s: %s", d.ID, summary(v.Failure))
	case d.Empty():
		v.State, v.RetryAt = roster.Unproven, time.Time{}
		v.Reason = fmt.Sprintf("deployment %s found nothing outdated, yet no successful target of this instance is on record; a release would settle it", d.ID)
		return
	case d.Listed[c.ID] && len(d.Failed) > 0 && !d.Succeeded():
		last, v.BlockedBy = roster.Blocked, d.Failed[0]
		what = fmt.Sprintf("deployment %s never reached it, having failed on %s", d.ID, text.Some(d.Failed, 3))
	case len(d.Failed) == 0 && !d.Succeeded():
		what = fmt.Sprintf("deployment %s ended %s before reaching it: %s %s", d.ID, d.Status, d.ErrorCode, text.Head(d.Error, 300))
	default:
		last = roster.Unproven
		what = fmt.Sprintf("deployment %s passed it over", d.ID)
	}

	if v.Attempts >= maxAttempts {
		v.State, v.RetryAt = last, time.Time{}
		v.Reason = fmt.Sprintf("%s (all %d attempts used)", what, maxAttempts)
		return
	}
	v.State, v.RetryAt = roster.Retrying, now.Add(firstRetry<<(2*max(v.Attempts-1, 0))).Truncate(time.Second)
	v.Reason = fmt.Sprintf("%s (attempt %d of %d; next after %s)", what, v.Attempts, maxAttempts, v.RetryAt.UTC().Format("15:04:05 UTC"))
}

func summary(f roster.Failure) string {
	words := cmp.Or(f.Message, "no message")
	if f.Script != "" {
		words = f.Script + ": " + words
	}
	if f.Event != "" {
		words = f.Event + ": " + words
	}
	return words
}

// placement says what, if anything, keeps a catch-up from reaching the candidate.
func placement(c candidate, group deployments.Group) (roster.State, string) {
	switch {
	case !c.selected() && c.group == "":
		return roster.Unselected, "it is in no Auto Scaling group, and its tags do not match the deployment group's"
	case !c.selected():
		reason := fmt.Sprintf("Auto Scaling group %s is not attached to the deployment group", c.group)
		if group.SelectsByTag() {
			reason += ", and the instance's tags do not match"
		}
		return roster.Unselected, reason + "; if Terraform is waiting for load balancer health before it attaches the group, " +
			"that is a deadlock: select by tag as well, or drop min_elb_capacity"
	case c.lifecycle == scaling.PendingWait && c.attached:
		return roster.Waiting, "a launch hook holds it in Pending:Wait; CodeDeploy's own hook installs the revision there"
	case c.lifecycle == scaling.PendingWait:
		return roster.Waiting, "a launch hook holds it in Pending:Wait"
	}
	return roster.Waiting, ""
}

// role is a candidate's part in a round.
type role int

const (
	bystander role = iota // neither causes a deployment nor delays one
	absent                // delays one, up to the longest wait
	held                  // delays one in the same way, and then causes it
	due                   // causes one
)

func roleOf(c candidate, v roster.Verdict, now time.Time) role {
	// No retry is further off than longestRetry, unless a clock has jumped.
	backingOff := now.Before(v.RetryAt) && v.RetryAt.Sub(now) <= longestRetry
	switch {
	case v.State == roster.Ready, v.State.Spent(), !c.selected():
		return bystander
	case !c.Answered():
		return absent
	case c.lifecycle == scaling.PendingWait && !c.attached && !v.NeedsInService && !backingOff:
		// Not CodeDeploy's hook, so it may be waiting for the very application.
		return held
	case c.lifecycle.Pending():
		return absent
	case backingOff:
		return bystander
	}
	return due
}
