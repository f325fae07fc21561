package scaleout

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// setbackWaits are the waits after setbacks in a row. The last goes on for as long as they do.
var setbackWaits = []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, longestRetry}

// setbackCause says why a catch-up ended early, if no instance that is still there is to blame.
// Otherwise it returns "". stall may be nil.
func setbackCause(d *awscodedeploy.Results, blocker string, stall *roster.Stall) string {
	switch {
	case d.Succeeded(), d.Empty(), blocker != "" && !d.Interrupted():
		return ""
	case d.Alarms() != "":
		return fmt.Sprintf("deployment %s was stopped because the alarm %s is ringing", d.ID, text.Head(d.Alarms(), 300))
	case stall != nil && stall.Deployment == d.ID && d.Interrupted():
		return fmt.Sprintf("deployment %s was stopped because it waited only for %s", d.ID, stall.Awaited())
	case len(d.Failed) > 0 && !d.Interrupted():
		return fmt.Sprintf("deployment %s failed on instances that have since left: %s", d.ID, text.Some(d.Failed, 3))
	}
	return fmt.Sprintf("deployment %s ended %s with %s: %s", d.ID, d.Status, d.ErrorCode, text.Head(d.Error, 300))
}

// nextSetback returns what the ledger should hold once a round has closed with
// this cause, which may be "". A catch-up that installed anything starts the waits afresh.
func nextSetback(last *roster.Setback, cause string, installed bool, now time.Time) *roster.Setback {
	if cause == "" {
		return nil
	}
	before := 0
	if last != nil && !installed {
		before = max(last.Count, 0)
	}
	wait := setbackWaits[min(before, len(setbackWaits)-1)]
	return &roster.Setback{Cause: cause, Count: before + 1, RetryAt: now.Add(wait).Truncate(time.Second)}
}

// restAfterStop gives a person who has stopped a catch-up the time to mend its cause.
const restAfterStop = 5 * time.Minute

// stoppedByHand returns the wait that follows a person's stop of a catch-up, or nil. Any later deployment to the group ends it.
// It goes by history, which has the oldest first, so that it outlasts the leader and its nodes.
func stoppedByHand(history []*awscodedeploy.Deployment, ledger roster.Ledger, now time.Time) *roster.Setback {
	for _, d := range slices.Backward(history) {
		if d.Kind != awscodedeploy.CatchUp && d.Kind != awscodedeploy.Release {
			continue
		}
		until := d.Completed.Add(restAfterStop)
		if d.Kind == awscodedeploy.Release || !d.StoppedOnRequest() || d.ID == ledger.LastStalled || !now.Before(until) {
			return nil
		}
		return &roster.Setback{Cause: "someone has stopped deployment " + d.ID, RetryAt: until}
	}
	return nil
}
