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
	fleet    roster.Fleet
	group    awscodedeploy.Group
	identity roster.Group
	// fresh says that AWS was surveyed in this very pass.
	fresh bool
	// finished is the round's deployment if that has ended, and blocker an instance
	// that it failed on and that still stands in the way.
	finished *awscodedeploy.Results
	blocker  string
	// stall is set if that deployment was stopped because it waited for the blocker.
	stall        *roster.Stall
	blocks, runs func(instance string) bool
	now          time.Time
}

// judge returns the verdict that a candidate should have.
func judge(c candidate, in circumstances) roster.Verdict {
	if c.evidence.Current {
		return proof(c, in)
	}
	v := c.CarriedOver(in.identity, in.blocks)
	if v.BlockerStopped && in.runs(v.BlockedBy) {
		v.Unblock()
	}
	v.NeedsInService = v.NeedsInService && v.Incarnation == c.Incarnation() // each launch has its own hold
	v.Incarnation = c.Incarnation()
	// A hold that has ended cannot be taken up again, so this is never said on old news.
	if in.fresh && c.heldForCode() && outOfReach(c, in) {
		v.NeedsInService = true
	}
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
	v.State, v.Reason = placement(c, in)
	return v
}

// proof is the verdict on a candidate that has the revision.
func proof(c candidate, in circumstances) roster.Verdict {
	v := roster.Verdict{
		State: roster.Ready, Reason: "its own target succeeded in deployment " + c.evidence.Deployment,
		Incarnation: c.Incarnation(), GroupID: in.identity.ID, Revision: in.identity.Revision, Deployment: c.evidence.Deployment,
		Tagged:    c.Presence != nil && !c.Presence.Tagged.IsZero(),
		InService: c.lifecycle == asg.InService,
	}
	// A host that has run before finds its proofs again in no set order.
	if p := c.Presence; !c.turnHasCome() && p.Tagged.IsZero() && !ranBefore(p, c.machine, c.lifecycle) {
		tag := in.fleet.TurnTag()
		v.OutOfOrder = true
		v.Reason += fmt.Sprintf(", out of order (%s); to keep the order, let %s select by the tag %s=%s alone",
			c.Turn().Reason, in.fleet, tag.Key, tag.Value)
	}
	return v
}

// count records what the round's deployment did for the node. A node pays only for
// its own failures, so most endings change nothing.
func count(v *roster.Verdict, c candidate, in circumstances) {
	d := in.finished
	listed := d.Listed[c.ID]
	// One that ended before it had chosen its targets says nothing of whom it would take.
	leftOut := !listed && (len(d.Listed) > 0 || d.Empty())
	switch {
	case c.evidence.Failure != nil && c.evidence.Deployment == d.ID:
		v.Attempts, v.Blocks, v.BlockedBy = v.Attempts+1, 0, ""
		what := fmt.Sprintf("the install failed in deployment %s: %s", d.ID, summary(v.Failure))
		retryOrEnd(v, v.Attempts, roster.Failed, what, in.now)
	case !c.sentFor && (!listed || d.Empty()):
		return // it joined too late
	case leftOut && (c.freshlyTagged(d.Created) || c.lifecycle.Pending()):
		countMiss(v, c, in)
	case listed && in.stall != nil && in.stall.Blocker == c.ID:
		v.Attempts = max(v.Attempts, 1) // so that no later round waits for it
	case listed && in.stall != nil:
		v.Blocks, v.BlockedBy, v.BlockerStopped = v.Blocks+1, in.stall.Blocker, !in.stall.Silent
		what := fmt.Sprintf("deployment %s never reached it, having waited only for %s", d.ID, in.stall.Awaited())
		retryOrEnd(v, v.Blocks, roster.Blocked, what, in.now)
	case setbackCause(d, in.blocker, nil) != "":
		return // the whole fleet waits, and tries again
	case d.Empty():
		v.Attempts, v.Blocks, v.BlockedBy = v.Attempts+1, 0, ""
		v.State, v.RetryAt = roster.Unproven, time.Time{}
		v.Reason = fmt.Sprintf("deployment %s found nothing outdated, yet no successful target of this instance is on record; "+
			"a release would settle it", d.ID)
	case listed && !d.Succeeded():
		v.Blocks, v.BlockedBy, v.BlockerStopped = v.Blocks+1, in.blocker, false
		what := fmt.Sprintf("deployment %s never reached it, having failed on %s", d.ID, text.Some(d.Failed, 3))
		retryOrEnd(v, v.Blocks, roster.Blocked, what, in.now)
	default:
		v.Attempts, v.Blocks, v.BlockedBy = v.Attempts+1, 0, ""
		retryOrEnd(v, v.Attempts, roster.Unproven, fmt.Sprintf("deployment %s passed it over", d.ID), in.now)
	}
	v.Deployment = d.ID
}

// countMiss records that the round's deployment left out a node which is new to it. That uses no attempt.
func countMiss(v *roster.Verdict, c candidate, in circumstances) {
	switch d := in.finished; {
	case c.freshlyTagged(d.Created):
		// The wait grows with the age of the tag.
		wait := min(max(in.now.Sub(c.Presence.Tagged), 5*time.Second), firstRetry)
		v.State, v.RetryAt = roster.Retrying, in.now.Add(wait).Truncate(time.Second)
		v.Reason = fmt.Sprintf("deployment %s left it out, as CodeDeploy may not see its turn tag yet (next after %s)", d.ID, clock(v.RetryAt))
	case c.heldForCode() && (c.evidence.Failure != nil || v.Disturbed != ""):
		// It had the revision once, so CodeDeploy may count it as current. In service it would get no code either.
		v.State, v.RetryAt = roster.Unproven, time.Time{}
		v.Reason = fmt.Sprintf("its last install did not succeed, and deployment %s left it out", d.ID)
	default:
		v.NeedsInService = true
	}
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
