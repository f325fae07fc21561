package hostswap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/hosts"
	"rollcall/internal/cloud/scaling"
	"rollcall/internal/rollout"
)

const (
	// launchShows is how long a launched instance may take to appear in its group.
	launchShows = 20 * time.Second
	// investigateEvery spares ECS's read limit while a drain is stuck.
	investigateEvery = 30 * time.Second
)

func isDeadline(err error) bool {
	_, late := errors.AsType[*rollout.DeadlineError](err)
	return late
}

func (w *work) setStatus(ctx context.Context, hs []host, status hosts.Status) error {
	for _, arn := range arns(hs) {
		if err := w.cluster().SetStatus(ctx, arn, status); err != nil {
			return err
		}
	}
	return nil
}

// drainOld lifts the fence only once the old hosts take no tasks anyway.
func (w *work) drainOld(ctx context.Context, r *rollout.Run) error {
	if err := w.setStatus(ctx, w.Old, hosts.Draining); err != nil {
		return err
	}
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	return w.awaitEmpty(ctx, r, w.Old, nil)
}

func (w *work) move(ctx context.Context, r *rollout.Run) error {
	if !w.surged {
		if _, err := w.watchGroup(ctx, r); err != nil {
			return err
		}
	}
	if err := w.setStatus(ctx, w.Old, hosts.Draining); err != nil {
		return err
	}
	return w.awaitEmpty(ctx, r, w.Old, w.guard(r))
}

// undrainOld leaves alone a host that has begun to terminate meanwhile.
func (w *work) undrainOld(ctx context.Context, _ *rollout.Run) error {
	g, err := w.scaling().Group(ctx, w.Group)
	if err != nil {
		return err
	}
	return w.setStatus(ctx, slices.DeleteFunc(slices.Clone(w.Old), func(h host) bool { return !live(g, h.Instance) }), hosts.Active)
}

func live(g scaling.Group, id string) bool {
	m, _ := g.Member(id)
	return m.Lifecycle.Counted()
}

// awaitEmpty waits for draining hosts, one after the other, and says what holds them.
func (w *work) awaitEmpty(ctx context.Context, r *rollout.Run, hs []host, guard func(context.Context) error) error {
	cluster, left, began := w.cluster(), arns(hs), time.Now()
	var (
		census *hosts.Census
		clues  hosts.Clues
	)
	return r.Wait(ctx, "empty", w.Shipment.Limit, func(ctx context.Context) (string, error) {
		if guard != nil {
			if err := guard(ctx); err != nil {
				return "", err
			}
		}
		for ; len(left) > 0; left, census = left[1:], nil {
			if census == nil {
				census, clues = cluster.Census(left[0]), hosts.Clues{}
			}
			h, err := cluster.Host(ctx, left[0])
			if err != nil {
				return "", err
			}
			if h.Status == hosts.Inactive || h.Status == hosts.Unseen { // it showed when it was chosen
				continue
			}
			if h.Status != hosts.Draining {
				// Either the read lags, and ECS may refuse a repeat, or someone has undone it.
				if err := cluster.SetStatus(ctx, h.ARN, hosts.Draining); err != nil {
					return h.Instance + " is not DRAINING yet: " + cloud.Explain(err), nil
				}
				return h.Instance + " is not DRAINING yet", nil
			}
			tasks, err := census.Left(ctx)
			if err != nil {
				return "", err
			}
			if len(tasks) == 0 {
				continue
			}
			if time.Since(clues.Now) > r.Settling(investigateEvery) {
				clues, _ = cluster.Investigate(ctx, h, tasks, began, time.Now()) // fewer clues only make for a vaguer cause
			}
			blocker := clues.Explain(tasks[0])
			for _, t := range tasks {
				if b := clues.Explain(t); b.Cause.Stuck() {
					blocker = b
				}
			}
			return fmt.Sprintf("%s still runs %s", h.Instance, blocker), nil
		}
		return "", nil
	})
}

func (w *work) retireOld(ctx context.Context, r *rollout.Run) error { return w.retire(ctx, r, w.Old) }

// retire terminates hosts by id. Lowering the capacity instead would let the group
// choose, and it knows nothing of tasks.
func (w *work) retire(ctx context.Context, r *rollout.Run, hs []host) error {
	api := w.scaling()
	g, err := api.Group(ctx, w.Group)
	if err == nil {
		err = w.protect(ctx, r, g, instances(hs))
	}
	if err == nil && g.Min == w.surge() {
		err = api.Resize(ctx, w.Group, scaling.Sizes{Min: &w.Original.Min})
	}
	if err != nil {
		return err
	}
	for _, id := range instances(hs) {
		err := r.Wait(ctx, "terminate-"+id, w.Timeout, func(ctx context.Context) (string, error) {
			err := w.terminate(ctx, r, id)
			if refusedForNow(err) {
				return "Auto Scaling is busy with " + id, nil
			}
			return "", err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *work) terminate(ctx context.Context, r *rollout.Run, id string) error {
	api := w.scaling()
	return r.Once(ctx, rollout.Call{
		Name: "terminate " + id,
		Find: func(ctx context.Context) (bool, error) {
			g, err := api.Group(ctx, w.Group)
			return err == nil && !live(g, id), err
		},
		Send: func(ctx context.Context) error {
			g, err := api.Group(ctx, w.Group)
			if err != nil || !live(g, id) {
				return err
			}
			// If the capacity has been lowered already, this host is the excess.
			return api.Terminate(ctx, id, g.Desired > g.Min && g.Desired >= len(g.Live()))
		},
	})
}

func (w *work) restoreAfterOld(ctx context.Context, r *rollout.Run) error {
	return w.restore(ctx, r, w.Old)
}

// restore puts back what this rollout changed, once the hosts have gone. Lifted
// sooner, the protection would let a scale-in pick a host that is to stay.
func (w *work) restore(ctx context.Context, r *rollout.Run, leaving []host) error {
	api := w.scaling()
	var g scaling.Group
	err := r.Wait(ctx, "gone", w.Timeout, func(ctx context.Context) (_ string, err error) {
		g, err = api.Group(ctx, w.Group)
		for _, id := range instances(leaving) {
			if m, member := g.Member(id); member && m.Lifecycle != "Terminated" {
				return fmt.Sprintf("%s is %s", id, m.Lifecycle), nil
			}
		}
		return "", err
	})
	if err == nil && g.Max == w.surge() && g.Max > w.Original.Max {
		err = api.Resize(ctx, w.Group, scaling.Sizes{Max: &w.Original.Max})
	}
	if err == nil && w.Suspended && slices.Contains(g.Suspended, rebalancing) {
		err = api.Resume(ctx, w.Group, rebalancing)
	}
	if err != nil {
		return err
	}
	return api.Protect(ctx, w.Group, slices.DeleteFunc(slices.Clone(w.Protected), func(id string) bool {
		m, _ := g.Member(id)
		heir := w.OldProtected && !slices.Contains(w.Members, id)
		return m.Lifecycle != scaling.InService || !m.Protected || heir
	}), false)
}

// shrinkBack undoes the surge. It drains too, since a rollback may have put blue
// on a new host.
func (w *work) shrinkBack(ctx context.Context, r *rollout.Run) error {
	if err := w.unfence(ctx, r); err != nil {
		return err
	}
	if err := w.stopLaunching(ctx, r); err != nil {
		return err
	}
	if err := w.chooseSurplus(ctx, r); err != nil {
		return err
	}
	if err := w.setStatus(ctx, w.Surplus, hosts.Draining); err != nil {
		return err
	}
	if err := w.awaitEmpty(ctx, r, w.Surplus, nil); err != nil {
		return err
	}
	if err := w.retire(ctx, r, w.Surplus); err != nil {
		return err
	}
	return w.restore(ctx, r, w.Surplus)
}

// stopLaunching withdraws the request for hosts that never came.
func (w *work) stopLaunching(ctx context.Context, r *rollout.Run) error {
	g, err := w.scaling().Group(ctx, w.Group)
	if err != nil || g.Min != w.surge() || g.Desired != w.surge() || g.Shortfall() == 0 {
		return err
	}
	// A launch may land just now. Then the scale-in must pick that one.
	if err := w.protect(ctx, r, g, nil); err != nil {
		return err
	}
	return w.scaling().Resize(ctx, w.Group, scaling.Sizes{Min: &w.Original.Min, Desired: new(max(w.Original.Desired, len(g.Live())))})
}

// chooseSurplus picks as many new hosts as the group has too many, idle ones
// first. If an old host has died meanwhile, one of the new stays in its place.
func (w *work) chooseSurplus(ctx context.Context, r *rollout.Run) error {
	if w.Surplus != nil {
		return nil
	}
	g, err := w.scaling().Group(ctx, w.Group)
	if err != nil {
		return err
	}
	joined, err := w.cluster().Hosts(ctx)
	if err != nil {
		return err
	}
	var idle, busy []host
	for _, m := range w.fresh(g) {
		i := slices.IndexFunc(joined, func(h hosts.Host) bool { return h.Instance == m.ID })
		switch {
		case i < 0:
			idle = append(idle, host{Instance: m.ID})
		case joined[i].Registered.Minus(joined[i].Remaining).MemoryMiB < w.Needs.MemoryMiB:
			idle = append(idle, host{m.ID, joined[i].ARN})
		default:
			busy = append(busy, host{m.ID, joined[i].ARN})
		}
	}
	all := slices.Concat(idle, busy)
	w.Surplus = all[:max(min(len(g.Live())-w.Original.Desired, len(all), len(w.Old)), 0)]
	return r.Save()
}
