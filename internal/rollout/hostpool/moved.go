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
	// Tasks is how many it had healthy. Checked says that their containers have health checks.
	Tasks   int  `json:"tasks"`
	Checked bool `json:"checked,omitempty"`
}

// NoteMoved remembers how some services stand before a drain. The drain's first write stores it.
func (p *Pool) NoteMoved(ctx context.Context, r *rollout.Run, names []string, joined []ecscluster.Host) error {
	services, err := p.Clients.Cluster.Services(ctx, names)
	if err != nil {
		return err
	}
	moved, err := readEach(ctx, newPace(), services, func(ctx context.Context, found types.Service) (Moved, error) {
		m, service := Moved{Name: aws.ToString(found.ServiceName)}, ecsservice.Service{Service: found}
		tasks, err := p.Clients.Cluster.OfService(ctx, m.Name, false)
		if err != nil {
			return m, err
		}
		m.Checked = slices.ContainsFunc(tasks, func(t ecscluster.Task) bool { return t.Healthy || t.Unhealthy })
		if isDaemon(service) { // its tasks on the new hosts will take the place of those on the old
			tasks = slices.DeleteFunc(tasks, func(t ecscluster.Task) bool {
				return slices.ContainsFunc(joined, func(h ecscluster.Host) bool { return h.ARN == t.Host && !slices.Contains(p.Members, h.Instance) })
			})
		}
		running := slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !t.Running() || t.Unhealthy })
		if m.Tasks, err = p.healthy(ctx, r, m, service, slices.Clone(running)); err != nil || m.Tasks == len(running) {
			return m, err
		}
		// A task that has only just started counts too, unless others have failed before it.
		recent, err := p.Clients.Cluster.OfService(ctx, m.Name, true)
		if !slices.ContainsFunc(recent, ecscluster.Task.Failed) {
			m.Tasks = len(running)
		}
		return m, err
	})
	if err == nil {
		p.Moved = moved
	}
	return err
}

// DrainBegun reports whether an old host may have been drained.
func (p *Pool) DrainBegun() bool { return p.Drained != notYet }

// MovedServe is the goal that each service that has moved is as well as it was on the hosts that are to stay.
// One that was down before must have a task too, unless its outage is allowed.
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
		return p.serves(ctx, r, moved[aws.ToString(service.ServiceName)], ecsservice.Service{Service: service})
	})
	if i := slices.IndexFunc(waits, func(m rollout.Move) bool { return !m.Reached() }); i >= 0 {
		return waits[i], err
	}
	return rollout.Move{}, err
}

func (p *Pool) serves(ctx context.Context, r *rollout.Run, m Moved, service ecsservice.Service) (rollout.Move, error) {
	tasks, err := p.Clients.Cluster.OfService(ctx, m.Name, false)
	if err != nil {
		return rollout.Move{}, err
	}
	old := ARNs(p.Old)
	staying := slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return slices.Contains(old, t.Host) })
	healthy, err := p.healthy(ctx, r, m, service, staying)
	want, advice := m.Tasks, ""
	switch {
	case p.Recovers:
		want = min(want, 1)
	case want == 0 && !slices.Contains(p.AllowOutage, m.Name):
		want, advice = 1, "; it was down before too, so mend it, or allow its outage by name"
	}
	if want = min(want, int(service.DesiredCount)); healthy < want {
		const kept = "the old hosts are kept, because %s has only %d of %d tasks healthy on the others%s"
		return rollout.Await(kept, m.Name, healthy, want, advice), err
	}
	return rollout.Move{}, err
}

// healthy counts some of a service's tasks.
func (p *Pool) healthy(ctx context.Context, r *rollout.Run, m Moved, service ecsservice.Service, tasks []ecscluster.Task) (int, error) {
	groups := service.TargetGroups()
	healthy := len(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool {
		lasted := time.Since(t.Started) >= r.Scaled(uncheckedFor)
		passes := t.Healthy || !m.Checked && (lasted || len(groups) > 0)
		return !t.Running() || t.Unhealthy || !passes
	}))
	if len(groups) == 0 {
		return healthy, nil
	}
	targets, err := ecsservice.HealthyTargets(ctx, p.Clients.AWS, groups)
	return min(healthy, targets), err
}
