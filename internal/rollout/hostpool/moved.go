package hostpool

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
)

// uncheckedFor is how long ECS lets a task with no health check run before it counts as healthy.
const uncheckedFor = 40 * time.Second

// Moved is a service that had a task on an old host.
type Moved struct {
	Name string `json:"name"`
	// Tasks is how many it had running, on any host. Checked says that their containers have health checks.
	Tasks   int  `json:"tasks"`
	Checked bool `json:"checked,omitempty"`
}

// NoteMoved remembers how some services stand before a drain. The drain's first write stores it.
func (p *Pool) NoteMoved(ctx context.Context, services []string) error {
	moved, err := readEach(ctx, newPace(), services, func(ctx context.Context, name string) (Moved, error) {
		tasks, err := p.Clients.Cluster.OfService(ctx, name, false)
		up := slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !t.Running() || t.Unhealthy })
		return Moved{name, len(up), slices.ContainsFunc(up, func(t ecscluster.Task) bool { return t.Healthy })}, err
	})
	if err == nil {
		p.Moved = moved
	}
	return err
}

// DrainBegun reports whether an old host may have been drained.
func (p *Pool) DrainBegun() bool { return p.Drained != notYet }

// MovedServe is the goal that each service that has moved is as well as it was, and not down, on the hosts that are to stay.
func (p *Pool) MovedServe(ctx context.Context, r *rollout.Run) (rollout.Move, error) {
	if len(p.Moved) == 0 {
		return rollout.Move{}, nil
	}
	moved := map[string]Moved{}
	for _, m := range p.Moved {
		moved[m.Name] = m
	}
	services, err := p.Clients.Cluster.Services(ctx, slices.Sorted(maps.Keys(moved)))
	if err != nil {
		return rollout.Move{}, err
	}
	waits, err := readEach(ctx, newPace(), services, func(ctx context.Context, service types.Service) (rollout.Move, error) {
		m := moved[aws.ToString(service.ServiceName)]
		want := min(int(service.DesiredCount), max(m.Tasks, 1))
		healthy, err := p.healthy(ctx, r, m, ecsservice.Service{Service: service})
		if err != nil || healthy < want {
			return rollout.Await("the old hosts are kept, because %s has only %d of %d tasks healthy on the others", m.Name, healthy, want), err
		}
		return rollout.Move{}, nil
	})
	if i := slices.IndexFunc(waits, func(m rollout.Move) bool { return !m.Reached() }); i >= 0 {
		return waits[i], err
	}
	return rollout.Move{}, err
}

func (p *Pool) healthy(ctx context.Context, r *rollout.Run, m Moved, service ecsservice.Service) (int, error) {
	tasks, err := p.Clients.Cluster.OfService(ctx, m.Name, false)
	groups, old := service.TargetGroups(), ARNs(p.Old)
	healthy := len(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool {
		lasted := time.Since(t.Started) >= r.Scaled(uncheckedFor)
		passes := t.Healthy || !m.Checked && (lasted || len(groups) > 0)
		return !t.Running() || t.Unhealthy || !passes || slices.Contains(old, t.Host)
	}))
	if err != nil || len(groups) == 0 {
		return healthy, err
	}
	targets, err := ecsservice.HealthyTargets(ctx, p.Clients.AWS, groups)
	return min(healthy, targets), err
}
