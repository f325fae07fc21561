package roster

import (
	"encoding/json"
	"time"
)

// Node is what the table knows of one instance.
type Node struct {
	ID string
	// Presence is nil for an instance with no daemon.
	Presence *Presence
	// Verdict is nil until a leader has judged the instance.
	Verdict *Verdict
	// Unreadable is set for a damaged or newer record, which is left as it is.
	Unreadable error
	// Replaced is the presence that the write which returned this record found there, if that was not its daemon's last.
	Replaced *Presence

	body, note string // as read, for compare-and-swap
	expires    time.Time
}

// IdleFor is how long ago the record was last written, or zero if that is not known.
func (n Node) IdleFor(now time.Time) time.Duration {
	if n.expires.IsZero() {
		return 0
	}
	return now.Sub(n.expires.Add(-keepFor))
}

// Presence is what a daemon says of its own instance.
type Presence struct {
	Version   string    `json:"version"`
	Heartbeat time.Time `json:"heartbeat"`
	// Incarnation changes with each reboot and return to service. Proof holds for one incarnation.
	Incarnation string `json:"life"`
	// Joined is when a daemon on this instance first took part in this fleet. Older daemons wrote none.
	Joined time.Time `json:"joined,omitzero"`
	// Served says that the host has been ready at some time, with these settings or others, or has long been in service.
	Served bool `json:"served,omitempty"`
	// Answered says that the CodeDeploy agent has been seen running in this incarnation.
	Answered bool `json:"answered,omitempty"`
	// AgentDetail says how the last look for the agent failed, until it has answered.
	AgentDetail string `json:"agent_detail,omitempty"`
	// Order lists the host's deployment groups, if it has several. It has a record in each one's fleet.
	Order []Fleet `json:"order,omitempty"`
	// Turn is set while the host lacks an earlier group's revision, and so does not answer in this one.
	Turn Turn `json:"turn,omitzero"`
	// Tagged is when the host last set its turn tag for this group. TagProblem says why it cannot.
	Tagged     time.Time `json:"tagged,omitzero"`
	TagProblem string    `json:"tag_problem,omitempty"`
	Launch
	// Quiet says that this record is written only when it changes. The first group's has the heartbeat.
	Quiet bool `json:"quiet,omitempty"`
	// Parallel says that the daemon has --codedeploy-parallel.
	Parallel bool `json:"parallel,omitempty"`
	// Handler says that it has --drain-handler.
	Handler bool `json:"handler,omitempty"`
	// Installed is the deployment that the agent's files name. It is a place to
	// look for proof, not proof: an image can carry another instance's files.
	Installed string `json:"installed,omitempty"`
	// Away is where Auto Scaling is taking the instance, unless that is into service.
	Away    string `json:"away,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	Host
}

// Host is a daemon's account of its place in a cluster, and of its drains.
type Host struct {
	// Cluster is the ECS cluster that it has joined. The first release wrote none.
	Cluster string `json:"cluster,omitempty"`
	// ContainerInstance is its ARN there, by which other hosts can ask ECS whether it takes tasks.
	ContainerInstance string `json:"container_instance,omitempty"`
	// Joining says that it has an ECS agent that has not joined its cluster.
	Joining bool `json:"joining,omitempty"`
	// Drain is nil unless one is under way.
	Drain *Drain `json:"drain,omitempty"`
	Outlook
	// DrainState is what the daemon must remember of a drain, and cannot write to its disk. Only its next run reads it.
	DrainState json.RawMessage `json:"drain_state,omitempty"`
}

// Leaving reports whether the instance is out of service, or about to be.
func (p *Presence) Leaving() bool {
	return p != nil && (p.Away != "" || p.Drain != nil && p.Drain.Leaving)
}

func (p *Presence) stale(now time.Time) bool { return !p.Quiet && now.Sub(p.Heartbeat) > StaleAfter }

// Verdict is what a leader concluded about an instance.
type Verdict struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Incarnation and GroupID say what was judged. A deployment group that is deleted
	// and made again keeps its name, but not its id.
	Incarnation string `json:"life,omitempty"`
	GroupID     string `json:"group_id"`
	// Revision identifies the group's revision when the verdict was reached.
	Revision string `json:"revision,omitempty"`
	// Deployment is the proof, or else the last catch-up that was counted below.
	Deployment string `json:"deployment,omitempty"`
	// Attempts counts the catch-ups of Revision that failed on the node, or passed it over.
	Attempts int       `json:"attempts,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Failure  Failure   `json:"failure,omitzero"`
	// Blocks counts the catch-ups that failed on another instance before they reached
	// the node. BlockedBy is the last such instance.
	Blocks    int    `json:"blocks,omitempty"`
	BlockedBy string `json:"blocked_by,omitempty"`
	// BlockerStopped says that it blocks only for as long as it is stopped.
	BlockerStopped bool `json:"blocker_stopped,omitempty"`
	// Disturbed is a deployment that touched the host after its proof, while a launch hook still held it.
	// That withdraws the proof, and no earlier deployment can give it back.
	Disturbed string `json:"disturbed,omitempty"`
	// NeedsInService says that no catch-up can reach the instance while a launch hook holds it.
	// Its daemon then lets it into service.
	NeedsInService bool `json:"needs_in_service,omitempty"`
	// InService says that it was InService when it was proven, which spares its daemon the question.
	InService bool `json:"in_service,omitempty"`
	// Tagged says that it had set its turn tag when it was proven.
	Tagged bool `json:"tagged,omitempty"`
	// OutOfOrder says that it got this group's revision before an earlier group's.
	OutOfOrder bool `json:"out_of_order,omitempty"`
}

// Failure is CodeDeploy's account of a failed install.
type Failure struct {
	Deployment string `json:"deployment"`
	Event      string `json:"event,omitempty"`
	Script     string `json:"script,omitempty"`
	Message    string `json:"message,omitempty"`
	LogTail    string `json:"log_tail,omitempty"`
}

// Incarnation returns the node's present one, or "" if it has no daemon.
func (n Node) Incarnation() string {
	if n.Presence == nil {
		return ""
	}
	return n.Presence.Incarnation
}

// Proven reports whether the node has proof of its revision for its present incarnation.
func (n Node) Proven() bool {
	return n.Verdict != nil && n.Verdict.State == Ready && n.Verdict.Incarnation == n.Incarnation()
}

// ProofHolds reports whether its proof is good for the deployment group. With no daemon
// running, nothing reports an instance's reboots or its absences, so such proof is
// doubted once the revision has changed.
func (n Node) ProofHolds(g Group) bool {
	watched := n.Presence != nil && !n.Presence.Stopped
	return n.Proven() && n.Verdict.GroupID == g.ID && (watched || n.Verdict.Revision == g.Revision)
}

// Silent reports whether no daemon speaks for the node. now must come from the table's clock.
func (n Node) Silent(now time.Time) bool {
	p := n.Presence
	return n.Unreadable == nil && (p == nil || p.Stopped || p.stale(now))
}

// Hints lists the deployments that may hold its proof.
func (n Node) Hints() (deployments []string) {
	if n.Presence != nil && n.Presence.Installed != "" {
		deployments = append(deployments, n.Presence.Installed)
	}
	if n.Verdict != nil && n.Verdict.State == Ready {
		deployments = append(deployments, n.Verdict.Deployment)
	}
	return deployments
}

// Answered reports whether the node's agent has run. Once it has, the leader stops
// waiting for the node, even if its heartbeats stop.
func (n Node) Answered() bool { return n.Presence != nil && n.Presence.Answered }
