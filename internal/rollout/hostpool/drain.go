package hostpool

import (
	"context"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// WhileDraining puts first the goal that the old hosts are DRAINING. It gives those that are left to the next look, which may be nil.
func (p *Pool) WhileDraining(
	ctx context.Context, r *rollout.Run, g asg.Group, next func(context.Context, []ecscluster.Host) (rollout.Move, error),
) (rollout.Move, error) {
	joined, err := p.Joined(ctx)
	if err != nil {
		return rollout.Move{}, err
	}
	if move, err := p.oldDraining(r, g, joined); !move.Reached() || err != nil || next == nil {
		return move, err
	}
	return next(ctx, Among(joined, Instances(p.Old)))
}

// oldDraining is the goal that the old hosts are DRAINING, and that the new ones are not.
func (p *Pool) oldDraining(r *rollout.Run, g asg.Group, joined []ecscluster.Host) (rollout.Move, error) {
	if move := p.reprieve(r, g, joined); !move.Reached() {
		return move, nil
	}
	if err := p.CheckStaying(g, joined); err != nil {
		return rollout.Move{}, err
	}
	old := Among(joined, Instances(p.Old))
	if p.Drained == notYet {
		p.DrainedByOthers = idsOf(InStatus(old, ecscluster.Draining))
	}
	active := InStatus(old, ecscluster.Active)
	if len(active) == 0 {
		p.Drained = finished
		return rollout.Move{}, nil
	}
	names := text.Some(idsOf(active), 3)
	if p.Drained == finished {
		err := r.PauseOnce("old hosts", "someone else has set the old host %s ACTIVE again; a resume drains and terminates it", names)
		if err != nil {
			return rollout.Move{}, rollout.Suspect(err)
		}
	}
	key := rollout.KeyOf("drain", idsOf(active)...)
	return saved(r, key, "draining "+names, func() { p.Drained = asked }, func(ctx context.Context) error {
		return p.setStatus(ctx, active, ecscluster.Draining)
	}), nil
}

// reprieve is the goal that the group has not grown so much that it needs some of the old hosts.
func (p *Pool) reprieve(r *rollout.Run, g asg.Group, joined []ecscluster.Host) rollout.Move {
	going := p.going(g)
	needed := min(p.finalSize()+len(going)-max(g.Desired, p.Size()), len(going))
	if !p.KeepsCapacity || needed <= 0 {
		return rollout.Move{}
	}
	kept := going[:needed]
	says := "keeping " + text.Some(kept, 3) + " for now, since the group has grown"
	return rollout.Move{Key: rollout.KeyOf("keep", kept...), Says: says, Write: func(ctx context.Context) error {
		if err := p.activate(ctx, Among(joined, kept)); err != nil {
			return err
		}
		p.Surge = p.Size()
		p.Old = slices.DeleteFunc(p.Old, func(h Host) bool { return slices.Contains(kept, h.Instance) })
		return r.Save()
	}}
}

// going lists the old hosts that still count.
func (p *Pool) going(g asg.Group) []string {
	return slices.DeleteFunc(Instances(p.Old), func(id string) bool { return !Live(g, id) })
}

// CheckStaying pauses if someone has drained a new host that the service needs.
func (p *Pool) CheckStaying(g asg.Group, joined []ecscluster.Host) error {
	drained := slices.DeleteFunc(InStatus(joined, ecscluster.Draining), func(h ecscluster.Host) bool {
		return !Live(g, h.Instance) || slices.Contains(p.Members, h.Instance) || slices.Contains(Instances(p.Surplus), h.Instance)
	})
	if len(drained) == 0 || len(p.Fresh(g))-len(drained) >= len(p.Old) {
		return nil
	}
	return rollout.Suspect(rollout.Pause("someone else has set the new host %s DRAINING, so the old hosts are kept. To go on, first run %s",
		drained[0].Instance, usage.ActivateHost(p.Clients.Cluster.Name(), drained[0].ARN)))
}

// Undrain leaves alone a host that has begun to terminate meanwhile.
func (p *Pool) Undrain(ctx context.Context, _ *rollout.Run) error {
	g, err := p.Clients.ASG.Group(ctx, p.Group)
	if err != nil || !p.DrainBegun() {
		return err
	}
	joined, err := p.Joined(ctx)
	if err != nil {
		return err
	}
	return p.activate(ctx, Among(joined, p.going(g)))
}

// activate leaves alone an old host that someone else had drained.
func (p *Pool) activate(ctx context.Context, old []ecscluster.Host) error {
	ours := slices.DeleteFunc(old, func(h ecscluster.Host) bool { return !p.DrainBegun() || slices.Contains(p.DrainedByOthers, h.Instance) })
	return p.setStatus(ctx, ours, ecscluster.Active)
}

func (p *Pool) setStatus(ctx context.Context, hs []ecscluster.Host, status ecscluster.Status) error {
	for _, h := range hs {
		if err := p.Clients.Cluster.SetStatus(ctx, h.ARN, status); err != nil {
			return err
		}
	}
	return nil
}
