// Package drift compares the digests that ECS services run with what their tags
// name now. It only reads.
package drift

import (
	"context"
	"errors"
	"slices"

	"rollcall/internal/cloud"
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
	ecsservice.Container
	State State `json:"state"`
	// Latest is what the tag names now.
	Latest string `json:"latest,omitempty"`
	// Reason says why the state is Unknown.
	Reason string `json:"reason,omitempty"`
	// Unpullable lists the running digests that the registry no longer has. A task
	// that needs one cannot be replaced, nor be rolled back to.
	Unpullable []string `json:"unpullable,omitempty"`
}

// Service is one service's comparison.
type Service struct {
	Name       string      `json:"name"`
	State      State       `json:"state"`
	Reason     string      `json:"reason,omitempty"`
	Containers []Container `json:"containers"`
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
		same := false
		if c.Latest, err = resolver.Digest(ctx, ref.Followed()); err == nil {
			same, err = c.Runs(ctx, resolver, ref, c.Latest)
		}
		switch {
		case err != nil:
			c.State, c.Reason = Unknown, cloud.Explain(err)
		case same:
			c.State = Unchanged
		default:
			c.State = Drifted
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
