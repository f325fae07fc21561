package scaleout

import (
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"rollcall/internal/fleet/roster"
)

// Sequence is a host's roll calls, one for each of its deployment groups, in order.
//
// A catch-up cannot choose its targets, and a leader may not be allowed to read another group's
// records. So each host keeps its own order: it answers in one group at a time, and tells the
// others' leaders to wait for it.
type Sequence struct {
	RollCalls []*RollCall
	mu        sync.Mutex
}

// New makes no call.
func New(registry prometheus.Registerer, groups ...Options) *Sequence {
	s, shared := &Sequence{}, newMetrics(registry)
	for _, opts := range groups {
		s.RollCalls = append(s.RollCalls, newRollCall(opts, shared, s))
	}
	s.update()
	return s
}

// Stage is where the host stands in one group.
type Stage struct {
	Fleet roster.Fleet
	roster.NodeStatus
	Registered, Leading bool
	proven              bool
	// busy says that the group may have a catch-up under way.
	busy bool
}

// Stages reports from memory.
func (s *Sequence) Stages() []Stage {
	stages := make([]Stage, len(s.RollCalls))
	for i, r := range s.RollCalls {
		self, fleet := r.opts.Self.View(), r.opts.Roster.Fleet
		r.mu.Lock()
		ledger, unread, leading := r.ledger, !r.published, r.leading
		r.mu.Unlock()
		stages[i] = Stage{
			Fleet: fleet, NodeStatus: fleet.StatusOf(self.Node, ledger, self.Presence.Heartbeat), Registered: self.Registered, Leading: leading,
			proven: self.Proven(), busy: unread || ledger.Deploying() || ledger.Round != nil && ledger.Round.Token != "",
		}
	}
	return stages
}

// update gives each group the host's turn in it.
func (s *Sequence) update() {
	if len(s.RollCalls) < 2 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stages := s.Stages()
	for i, r := range s.RollCalls {
		r.opts.Self.SetTurn(turnOf(stages, i))
	}
}

// turnOf says what keeps the host from answering in one of its groups.
func turnOf(stages []Stage, at int) roster.Turn {
	if stages[at].proven {
		return roster.Turn{}
	}
	if i := slices.IndexFunc(stages[:at], func(s Stage) bool { return !s.proven }); i >= 0 {
		first := stages[i]
		turn := roster.Turn{Reason: fmt.Sprintf("%s comes first", first.Fleet)}
		switch first.State {
		case roster.Failed, roster.Blocked, roster.Unproven:
			turn.Lost, turn.Reason = true, fmt.Sprintf("%s, and the host is %s there", turn.Reason, first.State)
		case roster.Waiting, roster.Deploying, roster.Retrying, roster.Draining:
			turn.Holds = true
		default: // it may never get there, so it is waited for only as any absent host is
		}
		return turn
	}
	// It may be a target of a later group's catch-up, if it launched just as that was sent. And an earlier
	// group's can install on it again, since CodeDeploy may not count a success in a deployment that failed.
	for i, s := range stages {
		if i != at && s.busy && (i < at || !s.proven) {
			return roster.Turn{Holds: true, Reason: fmt.Sprintf("a catch-up of %s may be installing on it", s.Fleet)}
		}
	}
	return roster.Turn{}
}

// awaits reports whether a later group of this host waits for the end of a roll call's catch-up.
func (s *Sequence) awaits(r *RollCall) bool {
	stages, at := s.Stages(), slices.Index(s.RollCalls, r)
	return stages[at].busy && slices.ContainsFunc(stages[at+1:], func(s Stage) bool { return !s.proven })
}
