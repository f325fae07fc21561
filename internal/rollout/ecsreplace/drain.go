package ecsreplace

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// investigateEvery spares ECS's read limit while a drain is stuck.
const investigateEvery = 30 * time.Second

// drainOld lifts the fence only once the old hosts take no tasks anyway.
func (w *work) drainOld(ctx context.Context, r *rollout.Run) error {
	look := func(then func(context.Context, []ecscluster.Host) (rollout.Move, error)) rollout.Look {
		return func(ctx context.Context) (rollout.Move, error) {
			g, err := w.asg.Group(ctx, w.Group)
			if err != nil {
				return rollout.Move{}, err
			}
			return w.whileDraining(ctx, r, g, then)
		}
	}
	if err := r.Wait(ctx, "draining", w.Timeout, look(nil)); err != nil {
		return err
	}
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	return r.Wait(ctx, "empty", w.Release.Limit, look(w.emptying(r).look))
}

func (w *work) move(ctx context.Context, r *rollout.Run) error {
	empty := w.emptying(r)
	return r.Wait(ctx, "empty", w.Release.Limit, w.whileHeld(r, func(ctx context.Context, g asg.Group) (rollout.Move, error) {
		return w.whileDraining(ctx, r, g, empty.look)
	}))
}

// whileDraining puts first the goal that the old hosts are DRAINING. It gives those that are left to the next look, which may be nil.
func (w *work) whileDraining(
	ctx context.Context, r *rollout.Run, g asg.Group, next func(context.Context, []ecscluster.Host) (rollout.Move, error),
) (rollout.Move, error) {
	joined, err := w.cluster.Hosts(ctx)
	if err != nil {
		return rollout.Move{}, err
	}
	if move, err := w.oldDraining(r, g, joined); !move.Reached() || err != nil || next == nil {
		return move, err
	}
	return next(ctx, among(joined, instances(w.Old)))
}

// oldDraining is the goal that the old hosts are DRAINING, and that the new ones are not.
func (w *work) oldDraining(r *rollout.Run, g asg.Group, joined []ecscluster.Host) (rollout.Move, error) {
	if err := w.checkStaying(g, joined); err != nil {
		return rollout.Move{}, err
	}
	old := among(joined, instances(w.Old))
	if w.Drained == notYet {
		w.DrainedByOthers = idsOf(inStatus(old, ecscluster.Draining))
	}
	active := inStatus(old, ecscluster.Active)
	if len(active) == 0 {
		w.Drained = finished
		return rollout.Move{}, nil
	}
	names := text.Some(idsOf(active), 3)
	if w.Drained == finished {
		err := r.PauseOnce("old hosts", "someone else has set the old host %s ACTIVE again; a resume drains and terminates it", names)
		if err != nil {
			return rollout.Move{}, rollout.Suspect(err)
		}
	}
	key := rollout.KeyOf("drain", idsOf(active)...)
	return saved(r, key, "draining "+names, func() { w.Drained = asked }, func(ctx context.Context) error {
		return w.setStatus(ctx, active, ecscluster.Draining)
	}), nil
}

// checkStaying pauses if someone has drained a new host that the service needs.
func (w *work) checkStaying(g asg.Group, joined []ecscluster.Host) error {
	drained := slices.DeleteFunc(inStatus(joined, ecscluster.Draining), func(h ecscluster.Host) bool {
		return !live(g, h.Instance) || slices.Contains(w.Members, h.Instance) || slices.Contains(instances(w.Surplus), h.Instance)
	})
	if len(drained) == 0 || len(w.fresh(g))-len(drained) >= len(w.Old) {
		return nil
	}
	return rollout.Suspect(rollout.Pause("someone else has set the new host %s DRAINING, so the old hosts are kept. To go on, first run %s",
		drained[0].Instance, usage.ActivateHost(w.Service.Cluster, drained[0].ARN)))
}

// undrainOld leaves alone a host that someone else had drained, or that has begun to terminate meanwhile.
func (w *work) undrainOld(ctx context.Context, _ *rollout.Run) error {
	g, err := w.asg.Group(ctx, w.Group)
	if err != nil || w.Drained == notYet {
		return err
	}
	var ours []ecscluster.Host
	for _, h := range w.Old {
		if live(g, h.Instance) && !slices.Contains(w.DrainedByOthers, h.Instance) {
			ours = append(ours, ecscluster.Host{ARN: h.ARN})
		}
	}
	return w.setStatus(ctx, ours, ecscluster.Active)
}

func (w *work) setStatus(ctx context.Context, hs []ecscluster.Host, status ecscluster.Status) error {
	for _, h := range hs {
		if err := w.cluster.SetStatus(ctx, h.ARN, status); err != nil {
			return err
		}
	}
	return nil
}

func live(g asg.Group, id string) bool {
	m, _ := g.Member(id)
	return m.Lifecycle.Counted()
}

func among(all []ecscluster.Host, ids []string) []ecscluster.Host {
	return slices.DeleteFunc(slices.Clone(all), func(h ecscluster.Host) bool { return !slices.Contains(ids, h.Instance) })
}

func inStatus(all []ecscluster.Host, status ecscluster.Status) []ecscluster.Host {
	return slices.DeleteFunc(slices.Clone(all), func(h ecscluster.Host) bool { return h.Status != status })
}

func idsOf(all []ecscluster.Host) (ids []string) {
	for _, h := range all {
		ids = append(ids, h.Instance)
	}
	return ids
}

// emptying watches draining hosts, one after the other, and says what holds them.
type emptying struct {
	cluster *ecscluster.Cluster
	run     *rollout.Run
	began   time.Time
	// empty are those that need no look until the rest are empty too.
	empty   []string
	watched string
	onHost  *ecscluster.HostTasks
	clues   ecscluster.Clues
}

func (w *work) emptying(r *rollout.Run) *emptying {
	return &emptying{cluster: w.cluster, run: r, began: time.Now()}
}

// look is the goal that the hosts run no task. Once that is reached, the next look counts them all again.
func (e *emptying) look(ctx context.Context, hosts []ecscluster.Host) (rollout.Move, error) {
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

func (e *emptying) blocker(ctx context.Context, h ecscluster.Host, tasks []ecscluster.Task) ecscluster.Blocker {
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
