package gate

import (
	"fmt"
	"maps"
	"slices"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// Release is the one deployment that a pipeline waits for.
type Release struct {
	ID string
	// Unknown says that CodeDeploy has had time to show it, and does not.
	Unknown bool
	// Fleet is zero until CodeDeploy shows it.
	Fleet roster.Fleet
	// Status is CodeDeploy's own word, and Error its reason for a failure.
	Status, Error    string
	Ended, Succeeded bool
	// Has holds the members that have its revision or a later one, with the deployment that
	// gave it to them. Failed holds those that it failed on. Both are empty until it has ended.
	Has    map[string]string
	Failed map[string]roster.Failure
}

// judge corrects a member's status. An earlier revision is no proof of this one.
func (r *Release) judge(id string, j judgement) judgement {
	failure, failed := r.Failed[id]
	has := r.Has[id] != ""
	onlyLacksProof := !j.passes && j.cause == ownState && !absent(j.State)
	switch {
	case has && onlyLacksProof:
		return judgement{NodeStatus: waiting("deployment " + r.Has[id] + " succeeded on it, and the table has yet to show that")}
	case has:
		return j
	case failed:
		return failedOn(failure, "the release failed on it")
	case !r.Ended && !absent(j.State) && j.cause != readyCheck:
		return judgement{NodeStatus: roster.NodeStatus{State: roster.Deploying, Reason: r.progress(), Deployment: r.ID}}
	case j.passes:
		return judgement{NodeStatus: waiting("deployment " + r.ID + " did not reach it, so it has an earlier revision")}
	}
	return j
}

func (r *Release) progress() string {
	if r.Status == "" {
		return "CodeDeploy does not show deployment " + r.ID + " yet"
	}
	return "deployment " + r.ID + " is " + r.Status
}

// obstacle says why the members will never pass by it, or returns "".
func (r *Release) obstacle(records map[string][]Record) string {
	inFleet, other := false, roster.Fleet{}
	for _, record := range slices.Concat(slices.Collect(maps.Values(records))...) {
		if inFleet = inFleet || record.Fleet == r.Fleet; record.Fleet.HasRollCall() {
			other = record.Fleet
		}
	}
	switch {
	case r.Unknown:
		return "there is no deployment " + r.ID + " in this account and region"
	case r.Fleet.HasRollCall() && other.HasRollCall() && !inFleet:
		return fmt.Sprintf("deployment %s is of %s, and the group's members are in %s", r.ID, r.Fleet, other)
	case r.Ended && !r.Succeeded:
		return fmt.Sprintf("deployment %s ended as %s: %s", r.ID, r.Status, text.Head(r.Error, 300))
	}
	return ""
}
