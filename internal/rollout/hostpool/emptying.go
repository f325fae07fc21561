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
	onHost  *ecscluster.HostTasks
	clues   ecscluster.Clues
}

// Emptying begins a watch.
func (p *Pool) Emptying(r *rollout.Run) *Emptying {
	return &Emptying{cluster: p.Clients.Cluster, run: r, began: time.Now()}
}

// Look is the goal that the hosts run no task. Once that is reached, the next look counts them all again.
func (e *Emptying) Look(ctx context.Context, hosts []ecscluster.Host) (rollout.Move, error) {
	for _, h := range hosts {
		if slices.Contains(e.empty, h.ARN) {
			continue
		}
		if e.watched != h.ARN {
			e.watched, e.onHost, e.clues = h.ARN, e.cluster.TasksOn(h.ARN), ecscluster.Clues{}
		}
		tasks, err := e.onHost.Left(ctx, false)
		if err != nil {
			return rollout.Move{}, err
		}
		if len(tasks) > 0 {
			return rollout.Await("%s still runs %s", h.Instance, e.blocker(ctx, h, tasks)), nil
		}
		e.empty = append(e.empty, h.ARN)
	}
	e.empty = nil
	return rollout.Move{}, nil
}

func (e *Emptying) blocker(ctx context.Context, h ecscluster.Host, tasks []ecscluster.Task) ecscluster.Blocker {
	if time.Since(e.clues.Now) > e.run.Scaled(investigateEvery) {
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
