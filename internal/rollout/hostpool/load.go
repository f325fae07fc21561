package hostpool

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/usage"
)

// Load is what some hosts run.
type Load struct {
	// Tasks must leave them, and Daemons is what each new host will run too.
	Tasks   []Task
	Daemons ecscluster.Resources
	// daemons names the service of each of their daemon tasks.
	daemons []string
}

// Task is one that is not a daemon's.
type Task struct {
	ecscluster.Task
	Needs ecscluster.Needs
	// Owner is zero for a standalone task.
	Owner ecsservice.Service
}

// ReadLoad lists the hosts' tasks. It leaves their needs zero if it is given no client for definitions.
func ReadLoad(
	ctx context.Context, cluster *ecscluster.Cluster, definitions *ecstaskdef.Client, hosts []ecscluster.Host,
) (load Load, _ error) {
	byHost, err := tasksOn(ctx, cluster, hosts)
	if err != nil {
		return load, err
	}
	owners, err := ownersOf(ctx, cluster, slices.Concat(byHost...))
	if err != nil {
		return load, err
	}
	needs := map[string]ecscluster.Needs{}
	for i, tasks := range byHost {
		for _, t := range slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return t.Status == ecscluster.Missing }) {
			if _, known := needs[t.Definition]; !known && definitions != nil {
				d, err := definitions.Get(ctx, t.Definition)
				if err != nil {
					return load, err
				}
				needs[t.Definition] = d.Needs()
			}
			owner := owners[t.Service]
			if !isDaemon(owner) {
				load.Tasks = append(load.Tasks, Task{t, needs[t.Definition], owner})
				continue
			}
			if load.daemons = append(load.daemons, t.Service); i == 0 {
				load.Daemons = load.Daemons.Plus(needs[t.Definition].Resources)
			}
		}
	}
	return load, nil
}

func isDaemon(s ecsservice.Service) bool {
	return s.SchedulingStrategy == types.SchedulingStrategyDaemon
}

// tasksOn reads the whole cluster for many hosts, since that takes two calls for each hundred tasks.
func tasksOn(ctx context.Context, cluster *ecscluster.Cluster, hosts []ecscluster.Host) (byHost [][]ecscluster.Task, _ error) {
	if len(hosts) <= itemsUnpaced {
		return readEach(ctx, newPace(), hosts, func(ctx context.Context, h ecscluster.Host) ([]ecscluster.Task, error) {
			return cluster.OnHost(ctx, h.ARN)
		})
	}
	all, err := cluster.OfService(ctx, "", false)
	for _, h := range hosts {
		byHost = append(byHost, slices.DeleteFunc(slices.Clone(all), func(t ecscluster.Task) bool { return t.Host != h.ARN }))
	}
	return byHost, err
}

func ownersOf(ctx context.Context, cluster *ecscluster.Cluster, tasks []ecscluster.Task) (map[string]ecsservice.Service, error) {
	var names []string
	for _, t := range tasks {
		if t.Service != "" && !slices.Contains(names, t.Service) {
			names = append(names, t.Service)
		}
	}
	found, err := cluster.Services(ctx, names)
	owners := map[string]ecsservice.Service{}
	for _, service := range found {
		owners[aws.ToString(service.ServiceName)] = ecsservice.Service{Service: service}
	}
	return owners, err
}

// Services names those that have a task in it, daemons too, in order.
func (l Load) Services() []string {
	names := slices.Clone(l.daemons)
	for _, t := range l.Tasks {
		if t.Service != "" {
			names = append(names, t.Service)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// RefuseRoom seats the services' tasks, the largest first. A standalone task is waited for, and not moved.
func (l Load) RefuseRoom(rooms []ecscluster.Resources) error {
	tasks := slices.DeleteFunc(slices.Clone(l.Tasks), func(t Task) bool { return t.Service == "" })
	slices.SortStableFunc(tasks, func(a, b Task) int { return b.Needs.MemoryMiB - a.Needs.MemoryMiB })
	for _, t := range tasks {
		i := slices.IndexFunc(rooms, func(r ecscluster.Resources) bool { return t.Needs.Seats(r) > 0 })
		if i < 0 {
			return fmt.Errorf("no host would have room for a task of %s, which needs %s", t.Service, t.Needs.Resources)
		}
		rooms[i] = rooms[i].Minus(t.Needs.Resources)
	}
	return nil
}

// RefuseLimits turns down a service that a drain could not move, or would take down unless that is allowed.
func (l Load) RefuseLimits(allowOutage []string) error {
	for _, t := range l.Tasks {
		switch limits := ecscluster.LimitsOf(t.Owner.Service); {
		case !limits.AllowMove():
			return fmt.Errorf("the service %s is on an old host and cannot move (%s): raise its maximum", t.Service, limits)
		case limits.StopsLastTask() && !slices.Contains(allowOutage, t.Service):
			return usage.Advise("a drain may stop the last task of %s before another runs (%s): raise its minimum, "+
				"or if it may be down for that long, name it in %s", t.Service, limits, usage.AllowOutage)
		}
	}
	return nil
}
