// Package drift compares the digests that ECS services run with what their tags
// name now. It only reads.
package drift

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
)

// State is the outcome of a comparison.
type State string

// The states, from least to most in need of attention.
const (
	Idle      State = "idle"   // the service wants no tasks
	Pinned    State = "pinned" // named by digest alone, so there is no tag to follow
	Unchanged State = "unchanged"
	Unknown   State = "unknown"
	Drifted   State = "drifted"
)

func worse(a, b State) State {
	order := []State{Idle, Pinned, Unchanged, Unknown, Drifted}
	return order[max(slices.Index(order, a), slices.Index(order, b), 0)]
}

// Container is one container's comparison.
type Container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	State State  `json:"state"`
	// Running has the commonest digest first. There are several only where version
	// consistency is off.
	Running []string `json:"running"`
	// Latest is what the tag names now.
	Latest string `json:"latest,omitempty"`
	// Reason says why the state is Unknown.
	Reason string `json:"reason,omitempty"`
	// Unpullable lists the running digests that the registry no longer has. A task
	// that needs one cannot be replaced, nor be rolled back to.
	Unpullable []string `json:"unpullable,omitempty"`

	// blind says that some running task reports no digest.
	blind bool
}

// Service is one service's comparison.
type Service struct {
	Name       string      `json:"name"`
	State      State       `json:"state"`
	Reason     string      `json:"reason,omitempty"`
	Containers []Container `json:"containers"`
}

// injected are the containers that AWS adds to tasks, and keeps current itself.
var injected = []string{"ecs-service-connect-", "aws-guardduty-agent"}

// Observe gathers what a service's current tasks run, by container.
func Observe(service ecsservice.Service, tasks []ecscluster.Task) []Container {
	primary := service.Primary()
	containers, tally := []Container{}, map[string]int{}
	for _, task := range tasks {
		if !task.Running() || task.Definition != primary.Definition {
			continue
		}
		for _, c := range task.Containers {
			if c.Image == "" || slices.ContainsFunc(injected, func(prefix string) bool { return strings.HasPrefix(c.Name, prefix) }) {
				continue
			}
			i := slices.IndexFunc(containers, func(have Container) bool { return have.Name == c.Name })
			if i < 0 {
				i, containers = len(containers), append(containers, Container{Name: c.Name, Image: c.Image, Running: []string{}})
			}
			// A digest in the reference decides what runs, reported or not.
			_, pinned, _ := strings.Cut(c.Image, "@")
			digest := cmp.Or(pinned, c.Digest)
			if tally[c.Name+digest]++; digest == "" {
				containers[i].blind = true
			} else if !slices.Contains(containers[i].Running, digest) {
				containers[i].Running = append(containers[i].Running, digest)
			}
		}
	}
	for _, c := range containers {
		slices.SortStableFunc(c.Running, func(a, b string) int { return tally[c.Name+b] - tally[c.Name+a] })
	}
	return containers
}

// Against compares the container with a digest of ref's repository.
func (c Container) Against(ctx context.Context, resolver *images.Resolver, ref images.Reference, digest string) (State, error) {
	for _, running := range c.Running {
		if same, err := resolver.Same(ctx, ref, running, digest); err != nil {
			return Unknown, err
		} else if !same {
			return Drifted, nil
		}
	}
	if c.blind || len(c.Running) == 0 {
		return Unknown, errors.New("ECS does not report the digest that it runs")
	}
	return Unchanged, nil
}

// compare fills in the container's state. Whatever goes wrong makes it Unknown.
func (c *Container) compare(ctx context.Context, resolver *images.Resolver) {
	ref, err := images.Parse(c.Image)
	if err != nil {
		c.State, c.Reason = Unknown, err.Error()
		return
	}
	c.State = Pinned
	if ref.Tag != "" {
		if c.Latest, err = resolver.Digest(ctx, ref.Followed()); err == nil {
			c.State, err = c.Against(ctx, resolver, ref, c.Latest)
		}
		if err != nil {
			c.State, c.Reason = Unknown, cloud.Explain(err)
		}
	}
	for _, digest := range c.Running {
		if digest == c.Latest {
			continue
		}
		if _, err := resolver.Digest(ctx, ref.Pinned(digest)); errors.Is(err, images.ErrMissing) {
			c.Unpullable = append(c.Unpullable, digest)
		}
	}
}
