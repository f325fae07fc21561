package agent

import (
	"rollcall/internal/buildinfo"
	"rollcall/internal/fleet/roster"
)

// Status is the body of /status.
type Status struct {
	Instance string `json:"instance,omitempty"`
	Version  string `json:"version"`
	roster.Fleet
	// Ready is what /readyz answers.
	Ready bool `json:"ready"`
	roster.NodeStatus
	Leader bool `json:"leader"`
	// Problems are the errors that the daemon is retrying through.
	Problems []string `json:"problems,omitempty"`
}

// Status reports from memory, and makes no call.
func (a *Agent) Status() Status {
	s := Status{Version: buildinfo.Version(), Fleet: a.fleet, Problems: a.monitor.Problems()}
	j := a.jobs.Load()
	if j == nil {
		s.NodeStatus = starting("reading its identity from instance metadata", s.Problems)
		return s
	}
	self := j.self.View()
	var ledger roster.Ledger
	if j.rollCall != nil {
		ledger, s.Leader = j.rollCall.Ledger()
	} else {
		self.Unreadable = nil // with no roll call, nothing depends on the record
	}
	s.Instance, s.NodeStatus = self.ID, a.fleet.StatusOf(self.Node, ledger, self.Presence.Heartbeat)
	if !self.Registered && (s.State == roster.Waiting || s.State == roster.NoAgent) {
		s.NodeStatus = starting("registering in the table", s.Problems)
	}
	s.Ready = s.State == roster.Ready
	return s
}

func starting(doing string, problems []string) roster.NodeStatus {
	if len(problems) > 0 {
		doing += "; " + problems[0]
	}
	return roster.NodeStatus{State: roster.Starting, Reason: doing}
}
