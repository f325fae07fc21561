package ecscluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/text"
)

// Cause is why a task is still on a draining host.
type Cause string

// The causes. The first two are progress, and the rest mean that it is stuck.
const (
	Replacing  Cause = "replacing"
	Stopping   Cause = "stopping"
	NoRoom     Cause = "no_room"
	Limits     Cause = "deployment_limits"
	Standalone Cause = "standalone"
	Protected  Cause = "protected"
	Unhealthy  Cause = "unhealthy_replacement"
	DeadAgent  Cause = "dead_agent"
)

// Stuck reports whether the task will stay until someone or something else acts.
func (c Cause) Stuck() bool { return c != Replacing && c != Stopping }

// Blocker is a task that keeps a host from being empty.
type Blocker struct {
	Task    string `json:"task"`
	Service string `json:"service,omitempty"`
	Cause   Cause  `json:"cause"`
	Detail  string `json:"detail"`
}

func (b Blocker) String() string {
	if b.Service == "" {
		return fmt.Sprintf("task %s: %s", b.Task, b.Detail)
	}
	return fmt.Sprintf("task %s of %s: %s", b.Task, b.Service, b.Detail)
}

// Clues is what has been read about a stuck drain. Any part may be absent.
type Clues struct {
	// Since is when the drain began, and Now when the clues were read.
	Since, Now   time.Time
	Disconnected bool

	services  []types.Service
	protected map[string]time.Time // task ARN to the end of its protection
	// elsewhere is the services' tasks that are not on this host.
	elsewhere []Task
}

const (
	// placeWithin and healthyWithin are how long a replacement may take before it
	// is called stuck, if ECS has not said so itself.
	placeWithin   = 30 * time.Second
	healthyWithin = 5 * time.Minute
)

// Explain says why a task has not left its host.
func (c Clues) Explain(task Task) Blocker {
	b := Blocker{Task: task.ID(), Service: task.Service}
	until, protected := c.protected[task.ARN]
	switch {
	case c.Disconnected:
		b.Cause, b.Detail = DeadAgent, "the ECS agent is disconnected, so ECS cannot stop it or learn that it has stopped"
	case task.Status == Missing:
		b.Cause, b.Detail = Stopping, "ECS lists it but does not describe it yet"
	case task.Stopping && task.Status == "DEACTIVATING":
		b.Cause, b.Detail = Stopping, "its load balancer is draining its connections"
	case task.Stopping:
		b.Cause, b.Detail = Stopping, "it is on its way to STOPPED"
	case task.Service == "":
		b.Cause, b.Detail = Standalone, "it belongs to no service, so ECS will not move it"
	case protected:
		b.Cause, b.Detail = Protected, "it has scale-in protection until "+until.UTC().Format(time.RFC3339)
	default:
		b.Cause, b.Detail = c.explainMove(task.Service)
	}
	return b
}

func (c Clues) explainMove(name string) (Cause, string) {
	const waiting = "ECS is replacing it"
	i := slices.IndexFunc(c.services, func(s types.Service) bool { return aws.ToString(s.ServiceName) == name })
	if i < 0 {
		return Replacing, waiting
	}
	service := c.services[i]
	if limits := LimitsOf(service); !limits.AllowMove() {
		return Limits, "the service's deployment limits allow no move: " + limits.String()
	}
	if cause, event := c.lastComplaint(service); cause != "" {
		return cause, text.Head(event, 300)
	}
	for _, other := range c.elsewhere {
		switch age := c.Now.Sub(other.Created); {
		case other.Service != name || other.Created.Before(c.Since):
		case other.Host == "" && age > placeWithin:
			return NoRoom, fmt.Sprintf("its replacement %s is waiting for a host with room", other.ID())
		case other.Unhealthy:
			return Unhealthy, fmt.Sprintf("its replacement %s fails its health check", other.ID())
		case age > healthyWithin && service.RunningCount+service.PendingCount > service.DesiredCount:
			return Unhealthy, fmt.Sprintf("its replacement %s has not turned healthy in %s", other.ID(), healthyWithin)
		}
	}
	return Replacing, waiting
}

// lastComplaint reads the service's events since the drain began, newest first.
// They are prose, so they only ever name a cause and never end a drain.
func (c Clues) lastComplaint(service types.Service) (Cause, string) {
	started := false
	for i, event := range service.Events {
		message := aws.ToString(event.Message)
		// ECS does not repeat itself, so the newest event counts whatever its age.
		if i > 0 && aws.ToTime(event.CreatedAt).Before(c.Since) {
			break
		}
		switch {
		case strings.Contains(message, "unable to place a task") && !started:
			return NoRoom, "no other host has room: " + message
		case strings.Contains(message, "unhealthy"), strings.Contains(message, "failed container health checks"),
			strings.Contains(message, "unable to consistently start"):
			return Unhealthy, "its replacement is not healthy: " + message
		case strings.Contains(message, "has started"):
			started = true
		}
	}
	return "", ""
}
