package hostpool

import (
	"context"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/rollout"
)

// Restore follows Retire.
func (p *Pool) Restore(ctx context.Context, r *rollout.Run) error {
	return p.restore(ctx, r, slices.Concat(p.Old, p.Surplus))
}

// restore puts back what this rollout changed, once the hosts have gone. Lifted
// sooner, the protection would let a scale-in pick a host that is to stay. A rollback waits only until they no longer count.
func (p *Pool) restore(ctx context.Context, r *rollout.Run, leaving []Host) error {
	restored := false
	return r.Wait(ctx, "gone", p.Timeout, func(ctx context.Context) (rollout.Move, error) {
		g, err := p.Clients.ASG.Group(ctx, p.Group)
		if err != nil || restored {
			return rollout.Move{}, err
		}
		for _, id := range Instances(leaving) {
			m, member := g.Member(id)
			switch {
			case m.Lifecycle == asg.Retained:
				r.Record("%s is %s, because its terminate hook was abandoned. It costs money until you terminate it", id, m.Lifecycle)
			case !member, m.Lifecycle == "Terminated", m.Lifecycle == asg.Standby:
			case !r.Hurried() || m.Lifecycle.Counted():
				return rollout.Await("%s is %s", id, m.Lifecycle), nil
			}
		}
		return rollout.Move{Says: "putting the settings back", Write: func(ctx context.Context) error {
			err := p.putBack(ctx, g)
			restored = err == nil
			return lookAgainIfGone(err)
		}}, nil
	})
}

// putBack goes by what the rollout did rather than by what a read shows, which may trail it.
func (p *Pool) putBack(ctx context.Context, g asg.Group) error {
	// A lower maximum would also lower a capacity that has grown since.
	if most := max(p.Original.Max, g.Desired); p.Raised != notYet && g.Max == p.Size() && g.Max > most {
		if err := p.Clients.ASG.Resize(ctx, p.Group, asg.Sizes{Max: &most}); err != nil {
			return err
		}
	}
	if p.Suspended {
		if err := p.Clients.ASG.Resume(ctx, p.Group, rebalancing); err != nil {
			return err
		}
	}
	lift, successors := []string(nil), 0
	for _, id := range p.Protected {
		if Live(g, id) && p.OldProtected && !slices.Contains(p.Members, id) {
			if successors++; successors > p.OldUnprotected {
				continue
			}
		}
		if Live(g, id) {
			lift = append(lift, id)
		}
	}
	return p.Clients.ASG.Protect(ctx, p.Group, lift, false)
}
