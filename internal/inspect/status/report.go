// Package status says where every fleet stands: `rollcall status`. It only reads.
package status

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
)

// Report is where every fleet stands. Its JSON form is a contract.
type Report struct {
	Fleets   []Fleet    `json:"fleets"`
	Outdated []Outdated `json:"outdated,omitempty"`
	// Problem says what could not be found out.
	Problem string `json:"problem,omitempty"`
}

// Fleet is where one fleet stands.
type Fleet struct {
	roster.Fleet
	Ready int    `json:"ready"`
	Nodes []Node `json:"nodes"`
	// Terminated counts the instances that are left out of Nodes.
	Terminated int `json:"terminated"`
	// Abandoned lists the hosts that gave up their launch hook, terminated or not, newest first.
	Abandoned []Abandoned `json:"abandoned,omitempty"`
	// Revision is what new instances get. It is "" before the first release, or if CodeDeploy cannot be read.
	Revision string `json:"revision,omitempty"`
	// Previous is the revision that a rollback would go to, if there is one. The caller fills it in.
	Previous string      `json:"previous_revision,omitempty"`
	Latest   *Deployment `json:"latest_deployment,omitempty"`
	// FailedRelease is the newest release, if it failed and is not the latest deployment.
	FailedRelease *Deployment `json:"failed_release,omitempty"`
	// Rounds are the latest closed rounds, newest first, if they were asked for.
	Rounds    []roster.PastRound `json:"rounds,omitempty"`
	Leader    *Leader            `json:"leader,omitempty"`
	Round     *Round             `json:"round,omitempty"`
	Redundant int                `json:"redundant_deployments"`
	// Setback is why the last catch-up ended through no fault of the nodes that still wait.
	Setback string `json:"setback,omitempty"`
	// Advice is what an operator must do before new instances can get their code.
	Advice []advice.Advice `json:"advice,omitempty"`
	// Problem says why the lease cannot be read.
	Problem string `json:"problem,omitempty"`
}

// Node is where one instance stands.
type Node struct {
	ID           string `json:"instance"`
	ScalingGroup string `json:"asg,omitempty"`
	Cluster      string `json:"cluster,omitempty"`
	roster.NodeStatus
	// NotInSettings is a deployment group that selects it and whose revision it lacks, while its daemon names none.
	NotInSettings roster.Fleet `json:"not_in_settings,omitzero"`
	// HoldProblem says why its daemon cannot end the launch hook's hold on it.
	HoldProblem string    `json:"hold_problem,omitempty"`
	Version     string    `json:"version,omitempty"`
	Heartbeat   time.Time `json:"heartbeat,omitzero"`
	Terminated  bool      `json:"terminated,omitempty"`
}

// Abandoned is a host that its daemon gave up, for Auto Scaling to replace.
type Abandoned struct {
	Node
	// Recent says that its daemon was last heard within recentFor.
	Recent bool `json:"recent"`
}

// recentFor is how long an abandoned host needs attention.
const recentFor = time.Hour

// Deployment is a deployment group's newest deployment, whoever made it.
type Deployment struct {
	ID string `json:"id"`
	// Status is CodeDeploy's own word.
	Status   string    `json:"status"`
	Revision string    `json:"revision,omitempty"`
	Created  time.Time `json:"created_at"`
	// Failed says that it failed or was stopped, and Error is CodeDeploy's reason.
	Failed bool   `json:"failed,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Query says what to report on.
type Query struct {
	// ScalingGroup and Cluster, if set, keep only their own nodes.
	ScalingGroup, Cluster string
	// All lists terminated instances too, and Rounds adds each fleet's recent rounds.
	All, Rounds bool
}

// Narrows reports whether it leaves any nodes out.
func (q Query) Narrows() bool { return q.ScalingGroup != "" || q.Cluster != "" }

func (q Query) keeps(n Node) bool {
	return cmp.Or(q.ScalingGroup, n.ScalingGroup) == n.ScalingGroup && cmp.Or(q.Cluster, n.Cluster) == n.Cluster
}

// machine is what EC2 said of an instance, and when.
type machine struct {
	group string
	gone  bool
	asked time.Time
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
// either gone or were told that they would be, are only counted unless all are asked for.
func summarise(s roster.Snapshot, now time.Time, machines map[string]machine, all hosts, q Query) Fleet {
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
	clusters := clustersByGroup(s.Nodes, machines)
	for _, n := range s.Nodes {
		m := machines[n.ID]
		node := Node{ID: n.ID, ScalingGroup: m.group, NodeStatus: all.statusOf(s.Fleet, n), Terminated: m.gone}
		if lacking, found := all.misconfigured[n.ID]; found && !s.Fleet.HasRollCall() && node.State == roster.Ready {
			node.NodeStatus = lacking.NodeStatus
			node.NotInSettings = lacking.Fleet
		}
		if node.Held || node.Abandoned {
			node.HoldProblem = n.Presence.Hold.Problem
		}
		if p := n.Presence; p != nil {
			node.Cluster = cmp.Or(p.Cluster, clusters[m.group])
			node.Version, node.Heartbeat = p.Version, p.Heartbeat
			node.Terminated = node.Terminated || p.Away == "Terminated"
		}
		node.Terminated = node.Terminated && n.Silent(now)
		if f.Leader != nil && f.Leader.ID == n.ID {
			f.Leader.Stale = n.Silent(now)
		}
		if !q.keeps(node) {
			continue
		}
		if node.Abandoned && all.abandonedIn(s.Fleet, n) == s.Fleet {
			f.Abandoned = append(f.Abandoned, Abandoned{Node: node, Recent: now.Sub(node.Heartbeat) < recentFor})
		}
		if node.Terminated && !q.All {
			f.Terminated++
			continue
		}
		if node.State == roster.Ready && !node.Terminated {
			f.Ready++
		}
		f.Nodes = append(f.Nodes, node)
	}
	slices.SortStableFunc(f.Abandoned, func(a, b Abandoned) int { return b.Heartbeat.Compare(a.Heartbeat) })
	return f
}

// clustersByGroup places the hosts that name no cluster, because they have yet to join it or run an old daemon.
func clustersByGroup(nodes []roster.Node, machines map[string]machine) map[string]string {
	clusters := map[string]string{}
	for _, n := range nodes {
		if group := machines[n.ID].group; group != "" && n.Presence != nil && n.Presence.Cluster != "" {
			clusters[group] = n.Presence.Cluster
		}
	}
	return clusters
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
