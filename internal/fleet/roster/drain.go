package roster

import "time"

// Drain is a host's account of its own drain.
type Drain struct {
	// Notice is the kind of notice whose deadline applies.
	Notice   string    `json:"notice"`
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
	// Leaving says that the instance is going, and so must not lead.
	Leaving bool   `json:"final,omitempty"`
	Phase   string `json:"phase"`
	Reason  string `json:"reason"`
	// Stuck says that no notice is left, and yet the host cannot return to service.
	Stuck bool `json:"stuck,omitempty"`
	// Left counts the blockers, of which the table holds only the first few.
	Left     int       `json:"left"`
	Blockers []Blocker `json:"blockers,omitempty"`
}

// Blocker is a task, the drain handler or another lifecycle hook that holds a draining host.
type Blocker struct {
	Task    string `json:"task,omitempty"`
	Service string `json:"service,omitempty"`
	Hook    string `json:"hook,omitempty"`
	Handler string `json:"handler,omitempty"`
	Cause   string `json:"cause"`
	Detail  string `json:"detail"`
}

// The causes of the blockers that are not tasks.
const (
	OtherHook     = "other_hook"
	HandlerWaits  = "load_balancer"
	HandlerRuns   = "handler"
	HandlerFailed = "handler_failed"
)

// Stuck reports whether it is more than a drain's ordinary progress.
func (b Blocker) Stuck() bool {
	return b.Cause != "replacing" && b.Cause != "stopping" && b.Cause != HandlerWaits && b.Cause != HandlerRuns
}

func (b Blocker) String() string {
	subject := "task " + b.Task
	switch {
	case b.Handler != "":
		subject = "handler " + b.Handler
	case b.Hook != "":
		subject = "hook " + b.Hook
	case b.Service != "":
		subject += " of " + b.Service
	}
	return subject + " (" + b.Cause + "): " + b.Detail
}

// Outlook is what a host knows of its next drain.
type Outlook struct {
	// Maintenance is its next scheduled event.
	Maintenance Window `json:"maintenance,omitzero"`
	// WaitsToDrain says why it still serves, although a drain is due.
	WaitsToDrain  string        `json:"waits_to_drain,omitempty"`
	DrainProblems DrainProblems `json:"drain_problems,omitzero"`
}

// Window is a scheduled event.
type Window struct {
	ID        string    `json:"id"`
	Code      string    `json:"code"`
	NotBefore time.Time `json:"not_before"`
	NotAfter  time.Time `json:"not_after,omitzero"`
}

// DrainProblems says what would go wrong in a drain. Each is "" if nothing would.
type DrainProblems struct {
	Hook    string `json:"hook,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Handler string `json:"handler,omitempty"`
}
