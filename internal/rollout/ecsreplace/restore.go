package ecsreplace

import (
	"context"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/rollout"
)

func (w *work) restoreAfterOld(ctx context.Context, r *rollout.Run) error {
	return w.restore(ctx, r, slices.Concat(w.Old, w.Surplus))
}

// restore puts back what this rollout changed, once the hosts have gone. Lifted
// sooner, the protection would let a scale-in pick a host that is to stay. A rollback waits only until they no longer count.
func (w *work) restore(ctx context.Context, r *rollout.Run, leaving []host) error {
	restored := false
	return r.Wait(ctx, "gone", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		g, err := w.asg.Group(ctx, w.Group)
		if err != nil || restored {
			return rollout.Move{}, err
		}
		for _, id := range instances(leaving) {
			m, member := g.Member(id)
			if member && m.Lifecycle != "Terminated" && m.Lifecycle != "Standby" && (!r.Hurried() || m.Lifecycle.Counted()) {
				return rollout.Await("%s is %s", id, m.Lifecycle), nil
			}
		}
		return rollout.Move{Says: "putting the settings back", Write: func(ctx context.Context) error {
			err := w.putBack(ctx, g)
			restored = err == nil
			return lookAgainIfGone(err)
		}}, nil
	})
}

// putBack goes by what the rollout did rather than by what a read shows, which may trail it.
func (w *work) putBack(ctx context.Context, g asg.Group) error {
	// A lower maximum would also lower a capacity that has grown since.
	if most := max(w.Original.Max, g.Desired); w.Raised != notYet && g.Max == w.surge() && g.Max > most {
		if err := w.asg.Resize(ctx, w.Group, asg.Sizes{Max: &most}); err != nil {
			return err
		}
	}
	if w.Suspended {
		if err := w.asg.Resume(ctx, w.Group, rebalancing); err != nil {
			return err
		}
	}
	return w.asg.Protect(ctx, w.Group, slices.DeleteFunc(slices.Clone(w.Protected), func(id string) bool {
		keepsProtection := w.OldProtected && !slices.Contains(w.Members, id)
		return !live(g, id) || keepsProtection
	}), false)
}
