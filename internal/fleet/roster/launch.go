package roster

import (
	"cmp"
	"time"
)

// Launch is a host's account of its own way into service. Each of its records has it.
type Launch struct {
	// Check is zero unless the daemon has a ready check.
	Check Check `json:"check,omitzero"`
	// Hold is zero unless rollcall's launch hook holds the instance, or did until the daemon abandoned it.
	Hold Hold `json:"hold,omitzero"`
}

// Check is how the ready check stands.
type Check struct {
	Phase CheckPhase `json:"phase"`
	// Detail says how the last try ended, and Output is the end of what it printed.
	Detail string `json:"detail,omitempty"`
	Output string `json:"output,omitempty"`
}

// CheckPhase is how far the ready check has got.
type CheckPhase string

// The phases.
const (
	CheckWaits  CheckPhase = "waiting" // for the installs
	CheckRuns   CheckPhase = "running"
	CheckPassed CheckPhase = "passed"
	CheckFailed CheckPhase = "failed" // it did not pass in time
)

// Hold is the launch hook's hold on an instance.
type Hold struct {
	// Since is when the daemon found the instance held.
	Since time.Time `json:"since"`
	// Hook is set if the daemon read it from Auto Scaling itself.
	Hook Hook `json:"hook,omitzero"`
	// Problem says why the daemon cannot end the hold.
	Problem string `json:"problem,omitempty"`
	// Abandoned is why the daemon gave the instance up, for Auto Scaling to replace.
	Abandoned string `json:"abandoned,omitempty"`
}

// Hook is a launch hook of an Auto Scaling group.
type Hook struct {
	Group          string `json:"group"`
	Name           string `json:"name"`
	TimeoutSeconds int    `json:"timeout_s"`
}

// Held reports whether the node's daemon says that rollcall's launch hook holds it.
func (n Node) Held() bool {
	return n.Presence != nil && !n.Presence.Hold.Since.IsZero() && !n.Abandoned()
}

// Abandoned reports whether the node's daemon has given the instance up.
func (n Node) Abandoned() bool { return n.Presence != nil && n.Presence.Hold.Abandoned != "" }

// Unconfigured reports whether a presence in this fleet is that of a daemon which was given nothing to do.
// Its "ready" then says nothing about the host.
func (f Fleet) Unconfigured(p *Presence) bool {
	if p == nil || f.HasRollCall() {
		return false
	}
	onECS := p.Cluster != "" || p.Joining
	return !onECS && !p.Handler && p.Check.Phase == ""
}

// AfterInstalls corrects the status of a node that has this fleet's revision, by what else its host needs to be ready.
func (f Fleet) AfterInstalls(n Node, s NodeStatus) NodeStatus {
	p := n.Presence
	if p == nil {
		return s
	}
	last := len(p.Order) == 0 || p.Order[len(p.Order)-1] == f
	switch check := p.Check; {
	case p.Joining:
		s.State, s.Reason = Joining, "its ECS agent has not joined a cluster yet"
	case check.Phase == "", check.Phase == CheckPassed:
	case check.Phase == CheckWaits && !last: // a later group's record says what it lacks
	case check.Phase == CheckFailed:
		s.State, s.Reason, s.CheckOutput = Failed, "its ready check did not pass in time: "+check.Detail, check.Output
	default:
		s.State, s.CheckOutput = Checking, check.Output
		s.Reason = "its ready check has not passed yet: " + cmp.Or(check.Detail, "the first try has not ended")
	}
	return s
}
