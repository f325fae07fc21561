package roster

import "time"

// Node is what the table knows of one instance.
type Node struct {
	ID string
	// Presence is nil for an instance with no daemon.
	Presence *Presence
	// Verdict is nil until a leader has judged the instance.
	Verdict *Verdict
	// Unreadable is set for a damaged or newer record, which is left as it is.
	Unreadable error

	body, note string // as read, for compare-and-swap
}

// Presence is what a daemon says of its own instance.
type Presence struct {
	Version   string    `json:"version"`
	Heartbeat time.Time `json:"heartbeat"`
	// Life changes with each reboot and return to service. Proof holds for one life.
	Life string `json:"life"`
	// Answered says that the CodeDeploy agent has been seen running in this life.
	Answered bool `json:"answered,omitempty"`
	// Installed is the deployment that the agent's files name. It is a place to
	// look for proof, not proof: an image can carry another instance's files.
	Installed string `json:"installed,omitempty"`
	// Away is where Auto Scaling is taking the instance, unless that is into service.
	Away    string `json:"away,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	// Joining says that it has an ECS agent that has not joined its cluster.
	Joining bool   `json:"joining,omitempty"`
	Drain   *Drain `json:"drain,omitempty"`
}

// Leaving reports whether the instance is out of service, or about to be.
func (p *Presence) Leaving() bool {
	return p != nil && (p.Away != "" || p.Drain != nil && p.Drain.Final)
}

// Verdict is what a leader concluded about an instance.
type Verdict struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Life and GroupID say what was judged. A deployment group that is deleted
	// and made again keeps its name, but not its id.
	Life    string `json:"life,omitempty"`
	GroupID string `json:"group_id"`
	// Revision identifies the group's revision when the verdict was reached.
	Revision string `json:"revision,omitempty"`
	// Deployment is the proof, or else the last catch-up that used an attempt.
	Deployment string `json:"deployment,omitempty"`
	// Attempts counts the catch-ups of Revision that did not make the node ready.
	Attempts  int       `json:"attempts,omitempty"`
	RetryAt   time.Time `json:"retry_at,omitzero"`
	Failure   Failure   `json:"failure,omitzero"`
	BlockedBy string    `json:"blocked_by,omitempty"`
	// NeedsInService says that a catch-up left the instance out while a launch
	// hook held it, so another is pointless until it is InService.
	NeedsInService bool `json:"needs_in_service,omitempty"`
}

// Failure is CodeDeploy's account of a failed install.
type Failure struct {
	Deployment string `json:"deployment"`
	Event      string `json:"event,omitempty"`
	Script     string `json:"script,omitempty"`
	Message    string `json:"message,omitempty"`
	LogTail    string `json:"log_tail,omitempty"`
}

// Life is the node's present life, or "" if it has no daemon.
func (n Node) Life() string {
	if n.Presence == nil {
		return ""
	}
	return n.Presence.Life
}

// Proven reports whether the node has proof of its revision for its present life.
func (n Node) Proven() bool {
	return n.Verdict != nil && n.Verdict.State == Ready && n.Verdict.Life == n.Life()
}

// ProofHolds reports whether its proof is good for the deployment group with that
// id and revision. Without a daemon nothing reports an instance's reboots or its
// absences, so such proof is doubted once the revision has changed.
func (n Node) ProofHolds(groupID, revision string) bool {
	return n.Proven() && n.Verdict.GroupID == groupID && (n.Presence != nil || n.Verdict.Revision == revision)
}

// Answered reports whether the node's agent has run. The answer stands even if
// the daemon then falls silent.
func (n Node) Answered() bool { return n.Presence != nil && n.Presence.Answered }
