package hostpool

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
)

// investigateEvery spares ECS's read limit while a drain is stuck.
const investigateEvery = 30 * time.Second

// Emptying watches draining hosts, one after the other, and says what holds them.
type Emptying struct {
	cluster *ecscluster.Cluster
	run     *rollout.Run
	began   time.Time
	// empty are those that need no look until the rest are empty too.
	empty   []string
	watched string
	onHost  map[string]*ecscluster.HostTasks
	clues   ecscluster.Clues
}

// Emptying begins a watch.
func (p *Pool) Emptying(r *rollout.Run) *Emptying {
	return &Emptying{cluster: p.Clients.Cluster, run: r, began: time.Now(), onHost: map[string]*ecscluster.HostTasks{}}
}

// Look is the goal that the hosts run no task. Once that is reached, the next look counts them all again.
func (e *Emptying) Look(ctx context.Context, hosts []ecscluster.Host) (rollout.Move, error) {
	left := slices.DeleteFunc(slices.Clone(hosts), func(h ecscluster.Host) bool { return slices.Contains(e.empty, h.ARN) })
	for _, h := range left {
		if e.onHost[h.ARN] == nil {
			e.onHost[h.ARN] = e.cluster.TasksOn(h.ARN)
		}
	}
	for limit := newPace(); len(left) > 0; {
		some := left[:min(len(left), readsAtOnce)]
		if some[0].ARN == e.watched { // one host that has tasks is enough to go on waiting
			some = some[:1]
		}
		found, err := readEach(ctx, limit, some, func(ctx context.Context, h ecscluster.Host) ([]ecscluster.Task, error) {
			return e.onHost[h.ARN].Left(ctx, false)
		})
		if err != nil {
			return rollout.Move{}, err
		}
		for i, tasks := range found {
			if len(tasks) > 0 {
				return rollout.Await("%s still runs %s", some[i].Instance, e.blocker(ctx, some[i], tasks)), nil
			}
			e.empty = append(e.empty, some[i].ARN)
		}
		left = left[len(some):]
	}
	e.empty = nil
	return rollout.Move{}, nil
}

func (e *Emptying) blocker(ctx context.Context, h ecscluster.Host, tasks []ecscluster.Task) ecscluster.Blocker {
	if e.watched != h.ARN || time.Since(e.clues.Now) > e.run.Scaled(investigateEvery) {
		e.watched = h.ARN
		e.clues, _ = e.cluster.Investigate(ctx, h, tasks, e.began, time.Now()) // fewer clues only make for a vaguer cause
	}
	blocker := e.clues.Explain(tasks[0])
	for _, t := range tasks {
		if b := e.clues.Explain(t); b.Cause.Stuck() {
			blocker = b
		}
	}
	return blocker
}
