package ecsreplace

import (
	"cmp"
	"context"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
)

// drainOld lifts the fence only once the old hosts take no tasks anyway.
func (w *work) drainOld(ctx context.Context, r *rollout.Run) error {
	if err := w.noteOthers(ctx, r); err != nil {
		return err
	}
	look := func(then func(context.Context, []ecscluster.Host) (rollout.Move, error)) rollout.Look {
		return func(ctx context.Context) (rollout.Move, error) {
			g, err := w.asg.Group(ctx, w.Group)
			if err != nil {
				return rollout.Move{}, err
			}
			return w.WhileDraining(ctx, r, g, then)
		}
	}
	if err := r.Wait(ctx, "draining", w.Timeout, look(nil)); err != nil {
		return err
	}
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	return r.Wait(ctx, "empty", w.Release.Limit, look(w.Emptying(r).Look))
}

// noteOthers reads afresh which other services the drain will move, since the plan may be hours old.
func (w *work) noteOthers(ctx context.Context, r *rollout.Run) error {
	if w.DrainBegun() {
		return nil
	}
	joined, err := w.Joined(ctx)
	if err != nil {
		return err
	}
	load, err := hostpool.ReadLoad(ctx, w.cluster, nil, hostpool.Among(joined, hostpool.Instances(w.Old)))
	if err != nil {
		return err
	}
	return w.NoteMoved(ctx, r, slices.DeleteFunc(load.Services(), func(name string) bool { return name == w.Service.Service }), joined)
}

func (w *work) move(ctx context.Context, r *rollout.Run) error {
	if err := w.noteOthers(ctx, r); err != nil {
		return err
	}
	empty := w.Emptying(r)
	return r.Wait(ctx, "empty", w.Release.Limit, w.WhileHeld(r, func(ctx context.Context, g asg.Group) (rollout.Move, error) {
		return w.WhileDraining(ctx, r, g, empty.Look)
	}))
}

func (w *work) terms() hostpool.Terms {
	return hostpool.Terms{Limit: w.Release.Limit, BusyMiB: w.Needs.MemoryMiB, Served: w.servedWithout}
}

func (w *work) retireOld(ctx context.Context, r *rollout.Run) error {
	return w.Retire(ctx, r, w.terms())
}

// shrinkBack undoes the surge.
func (w *work) shrinkBack(ctx context.Context, r *rollout.Run) error {
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	if err := r.AwaitSettled(ctx); err != nil {
		return err
	}
	if w.Begun() {
		if err := r.Wait(ctx, "room", w.Release.Limit, w.roomOnOld()); err != nil {
			return err
		}
	}
	return w.ShrinkBack(ctx, r, w.terms())
}

// roomOnOld is the goal that the old hosts can take back the tasks that are leaving them. A task holds its room until it
// has stopped. If one had nowhere to go, managed scaling would launch another host like those that are being undone.
func (w *work) roomOnOld() func(context.Context) (rollout.Move, error) {
	// Tasks that start later are not waited for: a service that crash-loops always has one that is stopping.
	var atFirst map[string]bool
	return func(ctx context.Context) (rollout.Move, error) {
		old, err := w.cluster.Describe(ctx, hostpool.ARNs(w.Old))
		if err != nil {
			return rollout.Move{}, err
		}
		tasks, err := w.cluster.OfService(ctx, w.Service.Service, true)
		if err != nil {
			return rollout.Move{}, err
		}
		if atFirst == nil {
			atFirst = map[string]bool{}
			for _, t := range tasks {
				atFirst[t.ARN] = true
			}
		}
		leaving := slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !atFirst[t.ARN] || !t.Stopping || t.Stopped() })
		for _, h := range hostpool.InStatus(old, ecscluster.Active) {
			stopping := slices.DeleteFunc(slices.Clone(leaving), func(t ecscluster.Task) bool { return t.Host != h.ARN })
			// Ports and interfaces are not counted in what remains, so a task that needs one always waits.
			if len(stopping) > 0 && (w.Needs.Exclusive || len(stopping) > w.Needs.Seats(h.Remaining)) {
				return rollout.Await("%s has no room for a task until %s has stopped", h.Instance, stopping[0].ID()), nil
			}
		}
		return rollout.Move{}, nil
	}
}

// servedWithout is the goal that the service has its tasks, healthy, on hosts that are to stay.
func (w *work) servedWithout(ctx context.Context, _ asg.Group, joined []ecscluster.Host) (rollout.Move, error) {
	service, err := w.deployer.Service.Get(ctx)
	if err != nil {
		return rollout.Move{}, err
	}
	tasks, err := w.cluster.OfService(ctx, w.Service.Service, false)
	staying := hostpool.InStatus(joined, ecscluster.Active)
	healthy := len(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool {
		return !t.Running() || t.Unhealthy || !slices.ContainsFunc(staying, func(h ecscluster.Host) bool { return h.ARN == t.Host })
	}))
	// A service that has grown since may need the very places that the old hosts take up in the group.
	if want := min(int(service.DesiredCount), cmp.Or(w.Tasks, len(w.Old))); healthy < want {
		return rollout.Await("the old hosts are kept, because only %d of %d tasks are healthy on the others", healthy, want), err
	}
	return rollout.Move{}, err
}
