package ecsservice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/images"
)

// Container is what one container of a service really runs.
type Container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// Running has the commonest digest first. There are several only where version
	// consistency is off.
	Running []string `json:"running"`

	// unreported says that some running task reports no digest.
	unreported bool
}

// injected are the containers that AWS adds to tasks, and keeps current itself.
var injected = []string{"ecs-service-connect-", "aws-guardduty-agent"}

// Containers gathers what the service's current tasks run, by container.
func (s Service) Containers(tasks []ecscluster.Task) []Container {
	current := s.Primary().Definition
	return gather(slices.DeleteFunc(slices.Clone(tasks), func(t ecscluster.Task) bool { return !t.Running() || t.Definition != current }))
}

// ContainersOf is Containers for one set alone, since two sets of one definition may run different digests.
func (s Service) ContainersOf(set Set, tasks []ecscluster.Task) Containers {
	return gather(slices.DeleteFunc(slices.Clone(tasks), func(t ecscluster.Task) bool {
		other := s.Set(func(other Set) bool { return other.ID != set.ID && other.Started(t) })
		return !t.Running() || t.Definition != set.Definition || other.ID != ""
	}))
}

// Tried gathers what a set's tasks have run, whether or not they still do.
func (s Set) Tried(tasks []ecscluster.Task) Containers {
	return gather(slices.DeleteFunc(slices.Clone(tasks), func(t ecscluster.Task) bool { return !s.Started(t) }))
}

// Containers is what some tasks run.
type Containers []Container

// Named returns a container, which has no digests if no task runs it.
func (all Containers) Named(name string) Container {
	if i := slices.IndexFunc(all, func(c Container) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return Container{Name: name}
}

// Digest is the one that most tasks run, or "".
func (c Container) Digest() string {
	if len(c.Running) == 0 {
		return ""
	}
	return c.Running[0]
}

func gather(tasks []ecscluster.Task) []Container {
	containers, tally := []Container{}, map[string]int{}
	for _, task := range tasks {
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
			tally[c.Name+digest]++
			if digest == "" {
				containers[i].unreported = true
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

// ErrUnreported means that ECS gives no digest for a container.
var ErrUnreported = errors.New("ECS does not report the digest that it runs")

// Runs reports whether every task runs this digest of ref's repository. An error means that it cannot tell.
func (c Container) Runs(ctx context.Context, resolver *images.Resolver, ref images.Reference, digest string) (bool, error) {
	for _, running := range c.Running {
		if same, err := resolver.Same(ctx, ref, running, digest); !same || err != nil {
			return false, err
		}
	}
	if c.unreported || len(c.Running) == 0 {
		return false, ErrUnreported
	}
	return true, nil
}
