// Package status says where every fleet stands: `rollcall status`. It only reads.
package status

import (
	"cmp"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
)

// Report is where every fleet stands. Its JSON form is a contract.
type Report struct {
	Fleets []Fleet `json:"fleets"`
	// Problem says what could not be found out.
	Problem string `json:"problem,omitempty"`
}

// Fleet is where one fleet stands.
type Fleet struct {
	roster.Fleet
	Ready int    `json:"ready"`
	Nodes []Node `json:"nodes"`
	// Terminated counts the instances that are left out of Nodes.
	Terminated int     `json:"terminated"`
	Leader     *Leader `json:"leader,omitempty"`
	Round      *Round  `json:"round,omitempty"`
	Redundant  int     `json:"redundant_deployments"`
	// Setback is why the last catch-up ended through no fault of the nodes that still wait.
	Setback string `json:"setback,omitempty"`
	// Advice is what an operator must do before new instances can get their code.
	Advice []advice.Advice `json:"advice,omitempty"`
	// Problem says why the lease cannot be read.
	Problem string `json:"problem,omitempty"`
}

// Node is where one instance stands.
type Node struct {
	ID string `json:"instance"`
	roster.NodeStatus
	Version    string    `json:"version,omitempty"`
	Heartbeat  time.Time `json:"heartbeat,omitzero"`
	Terminated bool      `json:"terminated,omitempty"`
}

// Leader is the holder of a fleet's lease.
type Leader struct {
	ID    string `json:"instance"`
	Epoch int64  `json:"epoch"`
	// Stale says that the holder has fallen silent without releasing the lease.
	Stale bool `json:"stale"`
}

// Round is the open round, or else the last.
type Round struct {
	Number     int       `json:"number"`
	Open       bool      `json:"open"`
	StartedAt  time.Time `json:"started_at"`
	Deployment string    `json:"deployment,omitempty"`
	// Parallel says that it installs on all its targets at once, and NotParallel why that was wanted in vain.
	Parallel    bool   `json:"parallel,omitempty"`
	NotParallel string `json:"not_parallel,omitempty"`
	// Reason is what an open round waits for, and Outcome how a closed one ended.
	Reason  string `json:"reason,omitempty"`
	Outcome string `json:"outcome,omitempty"`
}

// summarise says where the fleet stands at now. Instances that are silent, and
// either gone or were told that they would be, are only counted unless all is set.
func summarise(s roster.Snapshot, now time.Time, gone map[string]bool, all bool) Fleet {
	f := Fleet{Fleet: s.Fleet, Nodes: []Node{}, Round: latestRound(s.Ledger), Redundant: s.Ledger.Redundant}
	if s.Unreadable != nil {
		f.Problem = s.Unreadable.Error()
	}
	if s.Ledger.Setback != nil {
		f.Setback = s.Ledger.Setback.Cause
	}
	if s.Lease.Owner != "" {
		f.Leader = &Leader{ID: s.Lease.Holder, Epoch: s.Lease.Epoch, Stale: true}
	}
	for _, n := range s.Nodes {
		node := Node{ID: n.ID, NodeStatus: s.Fleet.StatusOf(n, s.Ledger, now), Terminated: gone[n.ID]}
		if p := n.Presence; p != nil {
			node.Version, node.Heartbeat = p.Version, p.Heartbeat
			node.Terminated = node.Terminated || p.Away == "Terminated"
		}
		node.Terminated = node.Terminated && n.Silent(now)
		if f.Leader != nil && f.Leader.ID == n.ID {
			f.Leader.Stale = n.Silent(now)
		}
		if node.Terminated && !all {
			f.Terminated++
			continue
		}
		if node.State == roster.Ready && !node.Terminated {
			f.Ready++
		}
		f.Nodes = append(f.Nodes, node)
	}
	return f
}

func latestRound(l roster.Ledger) *Round {
	r := cmp.Or(l.Round, l.Last)
	if r == nil {
		return nil
	}
	round := &Round{
		Number: r.Number, Open: l.Round != nil, StartedAt: r.StartedAt, Deployment: r.Deployment,
		Parallel: r.Parallel, NotParallel: r.NotParallel, Outcome: r.Outcome,
	}
	if round.Open {
		round.Reason = l.Reason
	}
	return round
}
