package hostpool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// Terms are a kind's conditions for taking hosts away.
type Terms struct {
	// Limit bounds the wait for them to empty.
	Limit time.Duration
	// BusyMiB is how much memory a host must have in use to count as running a task.
	BusyMiB int
	// Served is the goal that all is well without the old hosts.
	Served func(context.Context, asg.Group, []ecscluster.Host) (rollout.Move, error)
	// Useless, which may be nil, lists the new hosts that serve nobody. They go first, and an undo keeps none.
	Useless func(context.Context, asg.Group, []ecscluster.Host) ([]string, error)
}

// Retire terminates the old hosts, and puts the minimum and the desired capacity back.
func (p *Pool) Retire(ctx context.Context, r *rollout.Run, t Terms) error {
	return p.shrink(ctx, r, t, true)
}

// ShrinkBack undoes Raise. It drains too, since tasks may have moved to the new hosts. The sizes are put back
// only once, so the caller must first wait until a raise that is still on its way has landed.
func (p *Pool) ShrinkBack(ctx context.Context, r *rollout.Run, t Terms) error {
	if p.Begun() {
		if err := p.shrink(ctx, r, t, false); err != nil {
			return err
		}
	}
	return p.restore(ctx, r, p.Surplus)
}

// shrink takes the group to its final size, with the old hosts or without. Each look
// decides afresh who leaves, and whether it is safe, since the last may be hours old.
func (p *Pool) shrink(ctx context.Context, r *rollout.Run, t Terms, retires bool) error {
	empty := p.Emptying(r)
	return r.Wait(ctx, "shrink", t.Limit, func(ctx context.Context) (move rollout.Move, _ error) {
		g, err := p.Clients.ASG.Group(ctx, p.Group)
		if err == nil {
			err = p.heed(r, g)
		}
		if err != nil {
			return move, err
		}
		var going []string
		joined, err := p.Joined(ctx)
		if err == nil && retires && len(p.going(g)) > 0 {
			move, err = p.oldDraining(r, g, joined)
			going = p.going(g)
		}
		if !move.Reached() || err != nil {
			return move, err
		}
		surplus, err := p.chooseSurplus(ctx, g, joined, t, retires)
		if err != nil {
			return move, err
		}
		if move = p.surplusDraining(r, g, joined, surplus); !move.Reached() {
			return move, nil
		}
		leaving := slices.DeleteFunc(slices.Concat(going, Instances(p.Surplus)), func(id string) bool { return !Live(g, id) })
		if move, err = empty.Look(ctx, Among(joined, leaving)); move.Reached() && err == nil && retires && len(leaving) > 0 {
			move, err = p.servedWithoutOld(ctx, r, t, g, joined)
		}
		if !move.Reached() || err != nil {
			return move, err
		}
		return p.lower(r, g, leaving), nil
	})
}

func (p *Pool) servedWithoutOld(ctx context.Context, r *rollout.Run, t Terms, g asg.Group, joined []ecscluster.Host) (rollout.Move, error) {
	if staying := len(g.Live()) - len(p.going(g)); p.KeepsCapacity && staying < p.finalSize() {
		return rollout.Await("the old hosts are kept, because %s has only %d of %d others", p.Group, staying, p.finalSize()), nil
	}
	if move, err := t.Served(ctx, g, joined); !move.Reached() || err != nil {
		return move, err
	}
	return p.MovedServe(ctx, r)
}

// surplusDraining is the goal that the new hosts which are not needed, and no others, are DRAINING.
func (p *Pool) surplusDraining(r *rollout.Run, g asg.Group, joined []ecscluster.Host, chosen []Host) rollout.Move {
	ids := Instances(chosen)
	reprieved := slices.DeleteFunc(Instances(p.Surplus), func(id string) bool { return slices.Contains(ids, id) || !Live(g, id) })
	if len(reprieved) > 0 {
		says := "keeping " + text.Some(reprieved, 3) + " after all"
		key := rollout.KeyOf("keep", reprieved...)
		return rollout.Move{Key: key, Says: says, Confirm: rollout.StaleFor, Write: func(ctx context.Context) error {
			err := p.setStatus(ctx, Among(joined, reprieved), ecscluster.Active)
			if err == nil {
				p.Surplus = slices.DeleteFunc(p.Surplus, func(h Host) bool { return slices.Contains(reprieved, h.Instance) })
			}
			return err
		}}
	}
	for _, h := range chosen {
		if !slices.Contains(Instances(p.Surplus), h.Instance) {
			p.Surplus = append(p.Surplus, h)
		}
	}
	active := InStatus(Among(joined, ids), ecscluster.Active)
	if len(active) == 0 {
		return rollout.Move{}
	}
	key := rollout.KeyOf("drain", idsOf(active)...)
	return saved(r, key, "draining "+text.Some(idsOf(active), 3), func() {}, func(ctx context.Context) error {
		return p.setStatus(ctx, active, ecscluster.Draining)
	})
}

// chooseSurplus picks as many new hosts as the group has too many: those chosen before, and then the least
// useful. If an old host has died, an undo keeps a new one in its place, and a retirement has one to spare.
func (p *Pool) chooseSurplus(ctx context.Context, g asg.Group, joined []ecscluster.Host, t Terms, retires bool) (all []Host, err error) {
	going := 0
	if retires {
		going = len(p.going(g))
	}
	count := max(min(len(g.Live())-p.finalSize()-going, len(p.Old)-going), 0)
	var useless []string
	switch {
	case p.Raised == finished:
		return p.Surplus, nil
	case t.Useless != nil && (count > 0 || !retires):
		useless, err = t.Useless(ctx, g, joined)
	}
	const (
		servesNobody = iota
		chosenBefore
		takesNoTasks
		idle
		busy
	)
	rank := map[string]int{}
	for _, m := range p.Fresh(g) {
		var h ecscluster.Host
		if found := Among(joined, []string{m.ID}); len(found) > 0 {
			h = found[0]
		}
		switch {
		case slices.Contains(useless, m.ID):
			rank[m.ID] = servesNobody
		case slices.Contains(Instances(p.Surplus), m.ID):
			rank[m.ID] = chosenBefore
		case h.Status != ecscluster.Active:
			rank[m.ID] = takesNoTasks
		case h.Registered.Minus(h.Remaining).MemoryMiB < t.BusyMiB:
			rank[m.ID] = idle
		default:
			rank[m.ID] = busy
		}
		all = append(all, Host{m.ID, h.ARN})
	}
	slices.SortStableFunc(all, func(a, b Host) int { return cmp.Compare(rank[a.Instance], rank[b.Instance]) })
	if !retires {
		count = max(count, len(useless))
	}
	return all[:min(count, len(all))], err
}

// lower puts the sizes back, and terminates hosts by id, since the group knows nothing of tasks.
// It sets whole numbers and takes no decrement, so that a repeat or a late request changes nothing more.
func (p *Pool) lower(r *rollout.Run, g asg.Group, leaving []string) rollout.Move {
	resize := p.Raised != finished && (g.Min != p.Original.Min || g.Desired != p.finalSize())
	if !resize && len(leaving) == 0 {
		return rollout.Move{}
	}
	key, says := rollout.KeyOf("lower", strconv.Itoa(p.finalSize())), fmt.Sprintf("lowering %s to %d", p.Group, p.finalSize())
	if len(leaving) > 0 {
		key, says = rollout.KeyOf("terminate", leaving...), "terminating "+text.Some(leaving, 3)
	}
	return rollout.Move{Key: key, Says: says, Confirm: rollout.StaleFor, Write: func(ctx context.Context) error {
		p.Lowered = asked // which protect stores
		if err := p.protect(ctx, r, unprotected(g, leaving)); err != nil {
			return err
		}
		if resize {
			if err := p.Clients.ASG.Resize(ctx, p.Group, asg.Sizes{Min: &p.Original.Min, Desired: new(p.finalSize())}); err != nil {
				return rollout.BusyIf(err, asg.Busy(err))
			}
		}
		p.Raised = finished
		for _, id := range leaving {
			if err := p.Clients.ASG.Terminate(ctx, id); err != nil {
				return lookAgainIfGone(err)
			}
		}
		return nil
	}}
}
