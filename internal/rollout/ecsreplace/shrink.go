package ecsreplace

import (
	"context"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
)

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
	if err := w.setStatus(ctx, w.Surplus, ecscluster.Draining); err != nil {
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
	g, err := w.asg.Group(ctx, w.Group)
	if err != nil || g.Min != w.surge() || g.Desired != w.surge() || g.Shortfall() == 0 {
		return err
	}
	// A launch may land just now. Then the scale-in must pick that one.
	if err := w.protect(ctx, r, g, nil); err != nil {
		return err
	}
	return w.asg.Resize(ctx, w.Group, asg.Sizes{Min: &w.Original.Min, Desired: new(max(w.Original.Desired, len(g.Live())))})
}

// chooseSurplus picks as many new hosts as the group has too many, idle ones
// first. If an old host has died meanwhile, one of the new stays in its place.
func (w *work) chooseSurplus(ctx context.Context, r *rollout.Run) error {
	if w.Surplus != nil {
		return nil
	}
	g, err := w.asg.Group(ctx, w.Group)
	if err != nil {
		return err
	}
	joined, err := w.cluster.Hosts(ctx)
	if err != nil {
		return err
	}
	var idle, busy []host
	for _, m := range w.fresh(g) {
		i := slices.IndexFunc(joined, func(h ecscluster.Host) bool { return h.Instance == m.ID })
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
