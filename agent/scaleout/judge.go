package scaleout

import (
	"cmp"
	"fmt"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

const (
	// maxAttempts is how many catch-ups of one revision may fail on a node, and how
	// many in a row may fail on another instance before they reach it.
	maxAttempts = 3
	// firstRetry is the wait after one attempt. It is four times that after two.
	firstRetry   = 30 * time.Second
	longestRetry = 4 * firstRetry
)

// circumstances is what every verdict of one pass depends on.
type circumstances struct {
	group    awscodedeploy.Group
	identity roster.Group
	// finished is the round's deployment if that has ended, and blocker an instance
	// that it failed on and that still stands in the way.
	finished *awscodedeploy.Results
	blocker  string
	blocks   func(instance string) bool
	now      time.Time
}

// judge returns the verdict that a candidate should have.
func judge(c candidate, in circumstances) roster.Verdict {
	if c.evidence.Current {
		return roster.Verdict{
			State: roster.Ready, Reason: "its own target succeeded in deployment " + c.evidence.Deployment,
			Incarnation: c.Incarnation(), GroupID: in.identity.ID, Revision: in.identity.Revision, Deployment: c.evidence.Deployment,
		}
	}
	v := c.CarriedOver(in.identity, in.blocks)
	v.Incarnation = c.Incarnation()
	if f := c.evidence.Failure; f != nil {
		// The record must stay small, since the leader reads them all on each pass.
		v.Failure = roster.Failure{
			Deployment: c.evidence.Deployment, Event: f.Event, Script: text.Head(f.Script, 200),
			Message: text.Head(f.Message, 300), LogTail: text.Tail(f.LogTail, 1024),
		}
	}
	if in.finished != nil && v.Deployment != in.finished.ID && !v.State.OutOfAttempts() {
		count(&v, c, in)
	}
	if v.State.OutOfAttempts() || v.State == roster.Retrying && c.selected() {
		return v
	}
	v.State, v.Reason = placement(c, in.group)
	return v
}

// count records what the round's deployment did for the node. A node pays only for
// its own failures, so most endings change nothing.
func count(v *roster.Verdict, c candidate, in circumstances) {
	d := in.finished
	switch listed := d.Listed[c.ID]; {
	case c.evidence.Failure != nil && c.evidence.Deployment == d.ID:
		v.Attempts, v.Blocks, v.BlockedBy = v.Attempts+1, 0, ""
		what := fmt.Sprintf("the install failed in deployment %s: %s", d.ID, summary(v.Failure))
		retryOrEnd(v, v.Attempts, roster.Failed, what, in.now)
	case !c.sentFor && (!listed || d.Empty()):
		return // it joined too late
	case setbackCause(d, in.blocker, nil) != "":
		return // the whole fleet waits, and tries again
	case !listed && c.lifecycle.Pending():
		v.NeedsInService = true
	case d.Empty():
		v.Attempts, v.Blocks, v.BlockedBy = v.Attempts+1, 0, ""
		v.State, v.RetryAt = roster.Unproven, time.Time{}
		v.Reason = fmt.Sprintf("deployment %s found nothing outdated, yet no successful target of this instance is on record; "+
			"a release would settle it", d.ID)
	case listed && !d.Succeeded():
		v.Blocks, v.BlockedBy = v.Blocks+1, in.blocker
		what := fmt.Sprintf("deployment %s never reached it, having failed on %s", d.ID, text.Some(d.Failed, 3))
		retryOrEnd(v, v.Blocks, roster.Blocked, what, in.now)
	default:
		v.Attempts, v.Blocks, v.BlockedBy = v.Attempts+1, 0, ""
		retryOrEnd(v, v.Attempts, roster.Unproven, fmt.Sprintf("deployment %s passed it over", d.ID), in.now)
	}
	v.Deployment = d.ID
}

// retryOrEnd sets the time of the next catch-up or, if this has happened too many times, the last state.
func retryOrEnd(v *roster.Verdict, times int, last roster.State, what string, now time.Time) {
	if times >= maxAttempts {
		v.State, v.RetryAt = last, time.Time{}
		v.Reason = fmt.Sprintf("%s (%d times; no more catch-ups are sent for it)", what, maxAttempts)
		return
	}
	v.State, v.RetryAt = roster.Retrying, now.Add(firstRetry<<(2*max(times-1, 0))).Truncate(time.Second)
	v.Reason = fmt.Sprintf("%s (%d of %d times; next after %s)", what, times, maxAttempts, clock(v.RetryAt))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// tooSoon reports whether a retry has yet to come. None is further off than
// longestRetry, unless a wrong clock set it.
func tooSoon(retryAt, now time.Time) bool {
	return now.Before(retryAt) && retryAt.Sub(now) <= longestRetry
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
func placement(c candidate, group awscodedeploy.Group) (roster.State, string) {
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
	case c.lifecycle == asg.PendingWait && c.attached:
		return roster.Waiting, "a launch hook holds it in Pending:Wait; CodeDeploy's own hook installs the revision there"
	case c.lifecycle == asg.PendingWait:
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
	behind                // prevents one, because it would reach the host out of order
)

func roleOf(c candidate, v roster.Verdict, now time.Time) role {
	backingOff := tooSoon(v.RetryAt, now)
	switch {
	case v.State == roster.Ready, v.State.OutOfAttempts(), !c.selected():
		return bystander
	case c.Turn().Lost:
		return bystander // the healthy hosts go on
	case c.Turn().Holds && live(c.Node, now), !c.Answered() && c.mayLackEarlier:
		return behind
	case !c.Answered() && v.Attempts > 0:
		return bystander // one round has waited for it in vain already
	case !c.Answered():
		return absent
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
