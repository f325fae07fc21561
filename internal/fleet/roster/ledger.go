package roster

import (
	"time"

	"rollcall/internal/fleet/store"
)

// Ledger is the roll call's memory. It is the payload of the fleet's lease, so
// only the leader can write it and its successor cannot miss it.
type Ledger struct {
	GroupID string `json:"group_id,omitempty"`
	// State, if set, holds for every node without proof: NoRevision or Refused.
	State State `json:"state,omitempty"`
	// Reason says what the leader is doing or waiting for.
	Reason string `json:"reason,omitempty"`
	// Rounds is how many have been opened.
	Rounds int    `json:"rounds,omitempty"`
	Round  *Round `json:"round,omitempty"`
	Last   *Round `json:"last,omitempty"`
	// Redundant counts deployments beyond a round's one, of those that CodeDeploy
	// created up to CountedThrough.
	Redundant      int       `json:"redundant,omitempty"`
	CountedThrough time.Time `json:"counted_through,omitzero"`
	// LateRequestUntil is how long a request that was given up on could still land.
	LateRequestUntil time.Time `json:"stray_until,omitzero"`
	// Setback is set from a catch-up that ended through no fault of the nodes that it missed,
	// until one ends otherwise.
	Setback *Setback `json:"setback,omitempty"`
	Stall   *Stall   `json:"stall,omitempty"`
	// LastStalled is the last deployment that had a Stall. Whoever stopped that one wants another to follow.
	LastStalled string `json:"last_stalled,omitempty"`
	// Counted is what target lists have shown of CodeDeploy.
	Counted Counted `json:"counted,omitzero"`
	// Holds spares each host of a scale-out from asking Auto Scaling whether a launch hook holds it.
	Holds Holds `json:"holds,omitempty"`
	// Hook holds one of the nodes, and spares the others from reading it.
	Hook Hook `json:"hook,omitzero"`
}

// Holds says whether any registered node is still Pending. It is empty while no leader is watching.
type Holds string

// The answers.
const (
	NoneHeld Holds = "none"
	SomeHeld Holds = "some"
)

// Counted says how CodeDeploy counts the instances that succeeded in a catch-up which then ended early.
type Counted struct {
	AfterStop    Currency `json:"after_stop,omitempty"`
	AfterFailure Currency `json:"after_failure,omitempty"`
}

// Currency is how CodeDeploy counts an instance. It is empty while that is not known.
type Currency string

// The answers.
const (
	Current  Currency = "current"
	Outdated Currency = "outdated"
)

// After returns the answer for one ending.
func (c *Counted) After(stopped bool) *Currency {
	if stopped {
		return &c.AfterStop
	}
	return &c.AfterFailure
}

// Witness is an instance that succeeded in a catch-up which was stopped, or else failed.
// Whether the next one takes it in shows how CodeDeploy counts all such instances.
type Witness struct {
	Instance string `json:"instance"`
	Stopped  bool   `json:"stopped,omitempty"`
}

// Deploying reports whether a round is open and has its deployment.
func (l Ledger) Deploying() bool { return l.Round != nil && l.Round.Deployment != "" }

// Setback spaces out the catch-ups that an alarm or the like keeps ending. It uses no node's attempts.
type Setback struct {
	Cause string `json:"cause"`
	// Count is how many in a row have installed nothing.
	Count   int       `json:"count"`
	RetryAt time.Time `json:"retry_at"`
}

// Stall is a deployment that waits only for instances that will not answer.
type Stall struct {
	Deployment string `json:"deployment"`
	// Gone names the first few of them.
	Gone string `json:"gone"`
	// Blocker is one of them that is not terminated, so that later deployments will take it in too.
	// Silent says that it runs, and its agent has not taken the work. Otherwise it is stopped.
	Blocker string `json:"blocker,omitempty"`
	Silent  bool   `json:"silent,omitempty"`
	// Spared says that it is left to time out, because a stop would have serving hosts installed again.
	Spared bool `json:"spared,omitempty"`
	// Stopped says that a leader has stopped it.
	Stopped bool `json:"stopped,omitempty"`
}

// Awaited names the instances and, if one will stall the next deployment too, what to do about it.
func (s Stall) Awaited() string {
	switch {
	case s.Blocker == "":
		return "instances that are gone: " + s.Gone
	case s.Silent:
		return s.Gone + "; the CodeDeploy agent on " + s.Blocker + " takes no work, so start the agent, or terminate the instance"
	}
	return s.Gone + "; " + s.Blocker + " is stopped and still selected, so start it, terminate it or remove its tags"
}

// Round is one gathering of nodes and its one deployment.
type Round struct {
	Number    int       `json:"number"`
	ID        string    `json:"id"`
	StartedAt time.Time `json:"started_at"`
	// Sends counts the attempt tokens that have been issued.
	Sends int `json:"sends,omitempty"`
	// Token is the attempt that may have reached CodeDeploy. It is stored before
	// the call, and cleared only when the call is known to have had no effect.
	Token string `json:"token,omitempty"`
	// For names the first few nodes that the attempt was sent for.
	For []string `json:"for,omitempty"`
	// Revision is set only where CodeDeploy made the attempt name one.
	Revision   string `json:"revision,omitempty"`
	Deployment string `json:"deployment,omitempty"`
	// Parallel says that the attempt was for all its targets at once. If that was
	// wanted but not safe, NotParallel says why.
	Parallel    bool   `json:"parallel,omitempty"`
	NotParallel string `json:"not_parallel,omitempty"`
	// AlarmsKept says why the attempt did not override the group's alarms, if it has any.
	AlarmsKept string  `json:"alarms_kept,omitempty"`
	Witness    Witness `json:"witness,omitzero"`
	// Outcome is set when the round closes.
	Outcome string `json:"outcome,omitempty"`
}

// ParseLedger reads the ledger out of the fleet's lease.
func (r *Roster) ParseLedger(l store.Lease) (Ledger, error) {
	ledger, err := decode[Ledger](r.LeaseKey(), l.Payload)
	if ledger == nil {
		return Ledger{}, err
	}
	return *ledger, nil
}

// Payload is the ledger as the lease stores it.
func (l Ledger) Payload() string { return encode(l) }
