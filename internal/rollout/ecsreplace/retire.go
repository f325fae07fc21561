package ecsreplace

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/rollout"
)

func (w *work) retireOld(ctx context.Context, r *rollout.Run) error { return w.retire(ctx, r, w.Old) }

// retire terminates hosts by id. Lowering the capacity instead would let the group
// choose, and it knows nothing of tasks.
func (w *work) retire(ctx context.Context, r *rollout.Run, hs []host) error {
	api := w.asg
	g, err := api.Group(ctx, w.Group)
	if err == nil {
		err = w.protect(ctx, r, g, instances(hs))
	}
	if err == nil && g.Min == w.surge() {
		err = api.Resize(ctx, w.Group, asg.Sizes{Min: &w.Original.Min})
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
	api := w.asg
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
	api := w.asg
	var g asg.Group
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
		err = api.Resize(ctx, w.Group, asg.Sizes{Max: &w.Original.Max})
	}
	if err == nil && w.Suspended && slices.Contains(g.Suspended, rebalancing) {
		err = api.Resume(ctx, w.Group, rebalancing)
	}
	if err != nil {
		return err
	}
	return api.Protect(ctx, w.Group, slices.DeleteFunc(slices.Clone(w.Protected), func(id string) bool {
		m, _ := g.Member(id)
		keepsProtection := w.OldProtected && !slices.Contains(w.Members, id)
		return m.Lifecycle != asg.InService || !m.Protected || keepsProtection
	}), false)
}

// refusedForNow reports whether Auto Scaling is only busy.
func refusedForNow(err error) bool {
	return cloud.Is(err, "ScalingActivityInProgress", "ResourceContention")
}
