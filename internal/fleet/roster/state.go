package roster

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// State is where a node stands, in one word.
type State string

// The states. They appear in JSON and as a metric label.
const (
	Starting   State = "starting"          // not registered yet
	NoAgent    State = "waiting_for_agent" // the CodeDeploy agent has not run
	Waiting    State = "waiting"           // for the roll call, a hook or a release
	Unselected State = "unselected"        // the deployment group does not select it
	NoRevision State = "no_revision"       // the group has never had a successful release
	Refused    State = "refused"           // the group is of a kind that must get no catch-up
	Deploying  State = "deploying"
	Retrying   State = "retrying" // a catch-up did not make it ready, and it has attempts left
	Checking   State = "checking" // its ready check has not passed yet
	Ready      State = "ready"
	Failed     State = "failed"   // out of attempts, or out of time for its ready check
	Blocked    State = "blocked"  // catch-ups keep failing on another instance first
	Unproven   State = "unproven" // CodeDeploy will not deploy to it, and has no record of success
	Joining    State = "joining"  // its ECS agent has not joined the cluster
	Draining   State = "draining"
	Away       State = "out_of_service"
	Stopped    State = "stopped"
	Stale      State = "stale"
	NoDaemon   State = "no_daemon"
	Unreadable State = "unreadable"
)

// OwnStates are those that a running daemon can report of itself.
var OwnStates = []State{
	Starting, NoAgent, Waiting, Unselected, NoRevision, Refused, Deploying,
	Retrying, Checking, Ready, Failed, Blocked, Unproven, Joining, Draining, Away, Unreadable,
}

// OutOfAttempts reports whether a node in this state causes no more deployments.
func (s State) OutOfAttempts() bool { return s == Failed || s == Blocked || s == Unproven }

// InRollCall reports whether the state is that of a host which lacks a revision, rather than one of the host as a whole.
func (s State) InRollCall() bool {
	return s.OutOfAttempts() || slices.Contains([]State{NoAgent, Waiting, Unselected, NoRevision, Refused, Deploying, Retrying, NoDaemon}, s)
}

const (
	// HeartbeatEvery is the time between a settled node's writes.
	HeartbeatEvery = time.Minute
	// StaleAfter is how long a node may be silent and still count as ready.
	StaleAfter = 3 * HeartbeatEvery
)

// NodeStatus is a node's state with its explanation.
type NodeStatus struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// WaitsFor is the first of a host's several deployment groups that it lacks, as APP/GROUP.
	WaitsFor   string  `json:"waits_for,omitempty"`
	Deployment string  `json:"deployment,omitempty"`
	Attempts   int     `json:"attempts,omitempty"`
	BlockedBy  string  `json:"blocked_by,omitempty"`
	Failure    Failure `json:"failure,omitzero"`
	// CheckOutput is the end of what the ready check last printed, until that passes.
	CheckOutput string `json:"check_output,omitempty"`
	// Held says that rollcall's launch hook holds it, and Abandoned that its daemon gave it up there.
	Held      bool `json:"held,omitempty"`
	Abandoned bool `json:"abandoned,omitempty"`
	// OutOfOrder says that it got one of its applications before an earlier one.
	OutOfOrder bool   `json:"out_of_order,omitempty"`
	Drain      *Drain `json:"drain,omitempty"`
	Outlook
}

// StatusOf says where a node of this fleet stands at now, which must come from the table's clock.
func (f Fleet) StatusOf(n Node, ledger Ledger, now time.Time) NodeStatus {
	var s NodeStatus
	if v := n.Verdict; v != nil {
		s = NodeStatus{Deployment: v.Deployment, Attempts: v.Attempts, BlockedBy: v.BlockedBy, Failure: v.Failure}
	}
	s.Held, s.OutOfOrder = n.Held(), n.Proven() && n.Verdict.OutOfOrder
	if n.Presence != nil {
		s.Outlook = n.Presence.Outlook
	}
	switch p := n.Presence; {
	case n.Unreadable != nil:
		s.State, s.Reason = Unreadable, n.Unreadable.Error()
	case p == nil:
		s.State, s.Reason = withoutDaemon(n)
	case n.Abandoned(): // this outlasts the instance, so that its log can still be read
		s.State, s.Reason = Failed, "it abandoned its launch hook, to be replaced: "+p.Hold.Abandoned
		s.Abandoned, s.CheckOutput = true, p.Check.Output
	case p.Stopped:
		s.State, s.Reason = Stopped, "rollcalld was stopped"
	case p.stale(now):
		s.State, s.Reason = Stale, fmt.Sprintf("no heartbeat for %s", now.Sub(p.Heartbeat).Round(time.Second))
	case p.Drain != nil:
		s.State, s.Reason, s.Drain = Draining, p.Drain.Reason, p.Drain
	case p.Away != "":
		s.State, s.Reason = Away, "Auto Scaling's target state for it is "+p.Away
	case !f.HasRollCall() && p.Check.Phase == CheckPassed:
		s.State, s.Reason = Ready, "its ready check has passed"
	case !f.HasRollCall():
		s.State, s.Reason = Ready, "it has no deployment group to wait for"
	default:
		s.State, s.Reason = inRollCall(n, ledger)
	}
	if s.State == Ready {
		return f.AfterInstalls(n, s)
	}
	return s
}

func withoutDaemon(n Node) (State, string) {
	switch {
	case n.Verdict == nil:
		return NoDaemon, "no daemon has registered it"
	case n.Proven() || n.Verdict.State.OutOfAttempts():
		return n.Verdict.State, n.Verdict.Reason + " (no daemon)"
	default:
		return NoDaemon, "no daemon has registered it; " + n.Verdict.Reason
	}
}

func inRollCall(n Node, ledger Ledger) (State, string) {
	v := n.Verdict
	if v == nil || v.Incarnation != n.Incarnation() {
		v = &Verdict{State: Waiting}
	}
	switch {
	case v.State == Ready, v.State.OutOfAttempts():
		return v.State, v.Reason
	case n.Presence.Turn.Reason != "":
		return Waiting, n.Presence.Turn.Reason
	case !n.Answered():
		return NoAgent, cmp.Or(n.Presence.AgentDetail, "the CodeDeploy agent is not running yet")
	case ledger.State != "":
		return ledger.State, ledger.Reason
	case v.State == Unselected:
		return v.State, v.Reason
	case ledger.Deploying():
		return Deploying, ledger.Reason
	case v.Reason != "":
		return v.State, v.Reason
	case ledger.Setback != nil && ledger.Round == nil:
		return Retrying, cmp.Or(ledger.Reason, ledger.Setback.Cause)
	case ledger.Reason != "":
		return Waiting, ledger.Reason
	default:
		return Waiting, "waiting for a leader to judge it"
	}
}
