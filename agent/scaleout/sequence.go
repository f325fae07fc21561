package scaleout

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"rollcall/internal/fleet/roster"
)

// Sequence is a host's roll calls, one for each of its deployment groups, in order.
//
// A catch-up cannot choose its targets, so each host keeps its own order. Once it has the
// applications before a group, it answers there and sets the tag by which that group selects it.
type Sequence struct {
	RollCalls []*RollCall
	mu        sync.Mutex
	// partlySince is since when the host has had some of its applications, with no hook to keep it out of service.
	partlySince time.Time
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
	Registered, Leading, Proven bool
	// Verdict is the leader's on the host's present incarnation, or zero.
	Verdict roster.Verdict
	// Holds and Hook are what a leader has lately said of launch hooks, or empty.
	Holds roster.Holds
	Hook  roster.Hook

	served bool
}

// ledgerKeeps is how long after a read the ledger is still believed about launch hooks.
const ledgerKeeps = 2 * slowestPoll

// Stages reports from memory.
func (s *Sequence) Stages() []Stage {
	stages := make([]Stage, len(s.RollCalls))
	for i, r := range s.RollCalls {
		self, fleet := r.opts.Self.View(), r.opts.Roster.Fleet
		r.mu.Lock()
		ledger, leading, publishedAt := r.ledger, r.leading, r.publishedAt
		r.mu.Unlock()
		stages[i] = Stage{
			Fleet: fleet, NodeStatus: fleet.StatusOf(self.Node, ledger, self.Presence.Heartbeat),
			Registered: self.Registered, Leading: leading, Proven: self.Proven(), served: self.Presence.Served,
		}
		if v := self.Verdict; v != nil && v.Incarnation == self.Incarnation() {
			stages[i].Verdict = *v
		}
		if recent := leading || time.Since(publishedAt) < ledgerKeeps; recent && self.Registered {
			stages[i].Holds, stages[i].Hook = ledger.Holds, ledger.Hook
		}
	}
	return stages
}

// Lacking returns the first of the stages whose revision the host lacks, or nil.
func Lacking(stages []Stage) *Stage {
	if i := slices.IndexFunc(stages, func(s Stage) bool { return !s.Proven }); i >= 0 {
		return &stages[i]
	}
	return nil
}

// update tells each group's record what the others mean for it.
func (s *Sequence) update() {
	s.mu.Lock()
	defer s.mu.Unlock()
	stages := s.Stages()
	served := s.hasServed(stages)
	for i, r := range s.RollCalls {
		if served {
			r.opts.Self.SetServed()
		}
		turn := turnOf(stages, i)
		r.opts.Self.SetTurn(turn)
		if turn == (roster.Turn{}) {
			r.turnCame.Wake()
		}
	}
}

// hasServed reports whether the host has been ready, or has been in service with some of its applications for long.
func (s *Sequence) hasServed(stages []Stage) bool {
	if stages[0].Held || !slices.ContainsFunc(stages, func(s Stage) bool { return s.Proven }) {
		s.partlySince = time.Time{}
	} else if s.partlySince.IsZero() {
		s.partlySince = time.Now()
	}
	ready := Lacking(stages) == nil && stages[len(stages)-1].State == roster.Ready
	partly := !s.partlySince.IsZero() && time.Since(s.partlySince) > slowestBoot
	return ready || partly || slices.ContainsFunc(stages, func(s Stage) bool { return s.served })
}

// turnOf says what keeps the host from answering in one of its groups.
func turnOf(stages []Stage, at int) roster.Turn {
	first := Lacking(stages[:at])
	if first == nil || stages[at].Proven {
		return roster.Turn{}
	}
	turn := roster.Turn{Reason: fmt.Sprintf("%s comes first", first.Fleet)}
	if first.State.OutOfAttempts() {
		turn.Lost, turn.Reason = true, fmt.Sprintf("%s, and the host is %s there", turn.Reason, first.State)
	}
	onItsWay := slices.Contains([]roster.State{roster.Waiting, roster.NoRevision, roster.Deploying}, first.State)
	turn.Near = onItsWay && first.Attempts == 0
	return turn
}
