package agent

import (
	"cmp"

	"rollcall/agent/scaleout"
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
	unsure := j.drainer.Unsure() // this comes first, or the record could be read just before it said so
	self := j.records[0].View()
	s.Instance = self.ID
	if j.rollCalls == nil {
		self.Unreadable = nil // with no roll call, nothing depends on the record
		s.NodeStatus = a.fleet.StatusOf(self.Node, roster.Ledger{}, self.Presence.Heartbeat)
	} else {
		s.addStages(j.rollCalls.Stages())
	}
	if s.State == roster.Ready && unsure {
		s.NodeStatus = starting("finding out whether an earlier drain must be undone", s.Problems)
	}
	s.Ready = s.State == roster.Ready
	return s
}

// addStages takes the status of the first group that the host lacks, or else of the last.
func (s *Status) addStages(stages []scaleout.Stage) {
	stage := cmp.Or(scaleout.Lacking(stages), &stages[len(stages)-1])
	s.NodeStatus = stage.NodeStatus
	if !stage.Registered && (s.State == roster.Waiting || s.State == roster.NoAgent) {
		s.State, s.Reason = roster.Starting, starting("registering in the table", s.Problems).Reason
	}
	if len(stages) > 1 && !stage.Proven && s.State.InRollCall() {
		s.NodeStatus = s.In(stage.Fleet)
	}
	for i := range stages {
		s.Leader = s.Leader || stages[i].Leading
		if other := &stages[i]; other.OutOfOrder && other != stage {
			s.OutOfOrder, s.Reason = true, s.Reason+"; "+other.In(other.Fleet).Reason
		}
	}
}

func starting(doing string, problems []string) roster.NodeStatus {
	if len(problems) > 0 {
		doing += "; " + problems[0]
	}
	return roster.NodeStatus{State: roster.Starting, Reason: doing}
}
