package ecsreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

func (w *work) retireOld(ctx context.Context, r *rollout.Run) error {
	return w.shrink(ctx, r, instances(w.Old))
}

// shrinkBack undoes the surge. It drains too, since a rollback may have put blue on a new host.
func (w *work) shrinkBack(ctx context.Context, r *rollout.Run) error {
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	// The sizes are put back only once, so a raise that is still on its way must land first.
	if err := r.AwaitSettled(ctx); err != nil {
		return err
	}
	if w.Raised != notYet {
		if err := r.Wait(ctx, "room", w.Release.Limit, w.roomOnOld()); err != nil {
			return err
		}
		if err := w.shrink(ctx, r, nil); err != nil {
			return err
		}
	}
	return w.restore(ctx, r, w.Surplus)
}

// roomOnOld is the goal that the old hosts can take back the tasks that are leaving them. A task holds its room until it
// has stopped. If one had nowhere to go, managed scaling would launch another host like those that are being undone.
func (w *work) roomOnOld() func(context.Context) (rollout.Move, error) {
	// Tasks that start later are not waited for: a service that crash-loops always has one that is stopping.
	var atFirst map[string]bool
	return func(ctx context.Context) (rollout.Move, error) {
		old, err := w.cluster.Describe(ctx, arns(w.Old))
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
		for _, h := range inStatus(old, ecscluster.Active) {
			stopping := slices.DeleteFunc(slices.Clone(leaving), func(t ecscluster.Task) bool { return t.Host != h.ARN })
			// Ports and interfaces are not counted in what remains, so a task that needs one always waits.
			if len(stopping) > 0 && (w.Needs.Exclusive || len(stopping) > w.Needs.Seats(h.Remaining)) {
				return rollout.Await("%s has no room for a task until %s has stopped", h.Instance, stopping[0].ID()), nil
			}
		}
		return rollout.Move{}, nil
	}
}

// shrink takes the group to its final size, without the hosts that are retiring. Each look
// decides afresh who leaves, and whether it is safe, since the last may be hours old.
func (w *work) shrink(ctx context.Context, r *rollout.Run, retiring []string) error {
	empty := w.emptying(r)
	return r.Wait(ctx, "shrink", w.Release.Limit, func(ctx context.Context) (move rollout.Move, _ error) {
		g, err := w.asg.Group(ctx, w.Group)
		if err == nil {
			err = w.heed(r, g)
		}
		if err != nil {
			return move, err
		}
		joined, err := w.cluster.Hosts(ctx)
		if err == nil && retiring != nil && slices.ContainsFunc(retiring, func(id string) bool { return live(g, id) }) {
			move, err = w.oldDraining(r, g, joined)
		}
		if !move.Reached() || err != nil {
			return move, err
		}
		if move = w.surplusDraining(r, g, joined, retiring); !move.Reached() {
			return move, nil
		}
		leaving := slices.DeleteFunc(slices.Concat(retiring, instances(w.Surplus)), func(id string) bool { return !live(g, id) })
		if move, err = empty.look(ctx, among(joined, leaving)); move.Reached() && err == nil && retiring != nil && len(leaving) > 0 {
			move, err = w.servedWithout(ctx, joined)
		}
		if !move.Reached() || err != nil {
			return move, err
		}
		return w.lower(r, g, leaving), nil
	})
}

// surplusDraining is the goal that the new hosts which are not needed, and no others, are DRAINING.
func (w *work) surplusDraining(r *rollout.Run, g asg.Group, joined []ecscluster.Host, retiring []string) rollout.Move {
	chosen := w.Surplus
	if w.Raised != finished {
		chosen = w.chooseSurplus(g, joined, retiring)
	}
	ids := instances(chosen)
	reprieved := slices.DeleteFunc(instances(w.Surplus), func(id string) bool { return slices.Contains(ids, id) || !live(g, id) })
	if len(reprieved) > 0 {
		says := "keeping " + text.Some(reprieved, 3) + " after all"
		key := rollout.KeyOf("keep", reprieved...)
		return rollout.Move{Key: key, Says: says, Confirm: rollout.StaleFor, Write: func(ctx context.Context) error {
			err := w.setStatus(ctx, among(joined, reprieved), ecscluster.Active)
			if err == nil {
				w.Surplus = slices.DeleteFunc(w.Surplus, func(h host) bool { return slices.Contains(reprieved, h.Instance) })
			}
			return err
		}}
	}
	for _, h := range chosen {
		if !slices.Contains(instances(w.Surplus), h.Instance) {
			w.Surplus = append(w.Surplus, h)
		}
	}
	active := inStatus(among(joined, ids), ecscluster.Active)
	if len(active) == 0 {
		return rollout.Move{}
	}
	key := rollout.KeyOf("drain", idsOf(active)...)
	return saved(r, key, "draining "+text.Some(idsOf(active), 3), func() {}, func(ctx context.Context) error {
		return w.setStatus(ctx, active, ecscluster.Draining)
	})
}

// chooseSurplus picks as many new hosts as the group has too many: those chosen before, and then the least
// useful. If an old host has died, an undo keeps a new one in its place, and a retirement has one to spare.
func (w *work) chooseSurplus(g asg.Group, joined []ecscluster.Host, retiring []string) (chosen []host) {
	const (
		chosenBefore = iota
		takesNoTasks
		idle
		busy
	)
	rank := map[string]int{}
	for _, m := range w.fresh(g) {
		var h ecscluster.Host
		if found := among(joined, []string{m.ID}); len(found) > 0 {
			h = found[0]
		}
		switch {
		case slices.Contains(instances(w.Surplus), m.ID):
			rank[m.ID] = chosenBefore
		case h.Status != ecscluster.Active:
			rank[m.ID] = takesNoTasks
		case h.Registered.Minus(h.Remaining).MemoryMiB < w.Needs.MemoryMiB:
			rank[m.ID] = idle
		default:
			rank[m.ID] = busy
		}
		chosen = append(chosen, host{m.ID, h.ARN})
	}
	slices.SortStableFunc(chosen, func(a, b host) int { return cmp.Compare(rank[a.Instance], rank[b.Instance]) })
	going := len(slices.DeleteFunc(slices.Clone(retiring), func(id string) bool { return !live(g, id) }))
	return chosen[:max(min(len(g.Live())-w.finalSize()-going, len(w.Old)-going, len(chosen)), 0)]
}

// servedWithout is the goal that the service has its tasks, healthy, on hosts that are to stay.
func (w *work) servedWithout(ctx context.Context, joined []ecscluster.Host) (rollout.Move, error) {
	service, err := w.deployer.Service.Get(ctx)
	if err != nil {
		return rollout.Move{}, err
	}
	tasks, err := w.cluster.OfService(ctx, w.Service.Service, false)
	staying := inStatus(joined, ecscluster.Active)
	healthy := len(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool {
		return !t.Running() || t.Unhealthy || !slices.ContainsFunc(staying, func(h ecscluster.Host) bool { return h.ARN == t.Host })
	}))
	// A service that has grown since may need the very places that the old hosts take up in the group.
	if want := min(int(service.DesiredCount), cmp.Or(w.Tasks, len(w.Old))); healthy < want {
		return rollout.Await("the old hosts are kept, because only %d of %d tasks are healthy on the others", healthy, want), err
	}
	return rollout.Move{}, err
}

// lower puts the sizes back, and terminates hosts by id, since the group knows nothing of tasks.
// It sets whole numbers and takes no decrement, so that a repeat or a late request changes nothing more.
func (w *work) lower(r *rollout.Run, g asg.Group, leaving []string) rollout.Move {
	resize := w.Raised != finished && (g.Min != w.Original.Min || g.Desired != w.finalSize())
	if !resize && len(leaving) == 0 {
		return rollout.Move{}
	}
	key, says := rollout.KeyOf("lower", strconv.Itoa(w.finalSize())), fmt.Sprintf("lowering %s to %d", w.Group, w.finalSize())
	if len(leaving) > 0 {
		key, says = rollout.KeyOf("terminate", leaving...), "terminating "+text.Some(leaving, 3)
	}
	return rollout.Move{Key: key, Says: says, Confirm: rollout.StaleFor, Write: func(ctx context.Context) error {
		w.Lowered = asked // which protect stores
		if err := w.protect(ctx, r, unprotected(g, leaving)); err != nil {
			return err
		}
		if resize {
			if err := w.asg.Resize(ctx, w.Group, asg.Sizes{Min: &w.Original.Min, Desired: new(w.finalSize())}); err != nil {
				return rollout.BusyIf(err, asg.Busy(err))
			}
		}
		w.Raised = finished
		for _, id := range leaving {
			if err := w.asg.Terminate(ctx, id); err != nil {
				return lookAgainIfGone(err)
			}
		}
		return nil
	}}
}
