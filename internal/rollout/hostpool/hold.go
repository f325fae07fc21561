package hostpool

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

const rebalancing = "AZRebalance"

// Raise launches the new hosts, and holds them with the group's minimum, which no
// scaling policy can undercut. Suspending the policies would hold them too, but a
// crash would then leave the group unable to grow.
func (p *Pool) Raise(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "raise", p.Timeout, p.WhileHeld(r, nil))
}

// WhileHeld puts first the goal that the group is raised. The next look may be nil.
func (p *Pool) WhileHeld(r *rollout.Run, next func(context.Context, asg.Group) (rollout.Move, error)) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		g, err := p.Clients.ASG.Group(ctx, p.Group)
		if err != nil {
			return rollout.Move{}, err
		}
		if move, err := p.Hold(r, g); !move.Reached() || err != nil || next == nil {
			return move, err
		}
		return next(ctx, g)
	}
}

// Hold is the goal that the group is raised. It pauses if the minimum is taken away while it watches, since the apply may still be at
// work. A resumed run raises it again, since that is what resuming asks for.
func (p *Pool) Hold(r *rollout.Run, g asg.Group) (rollout.Move, error) {
	if p.held && g.Min < p.Size() {
		return rollout.Move{}, rollout.Suspect(rollout.Pause(
			"something else, such as a terraform apply, set %s to min %d, desired %d, max %d; the hosts in use are protected",
			p.Group, g.Min, g.Desired, g.Max))
	}
	if move := p.sizesAsExpected(g); !move.Reached() {
		return move, nil
	}
	if err := p.heed(r, g); err != nil {
		return rollout.Move{}, err
	}
	ceiling := max(p.Original.Max, p.Size())
	switch open := unprotected(g, p.protected); {
	case len(open) > 0:
		says := "protecting " + text.Some(open, 3) + " from scale-in"
		return rollout.Move{Key: rollout.KeyOf("protect", open...), Says: says, Write: func(ctx context.Context) error {
			return p.protect(ctx, r, open)
		}}, nil
	case !slices.Contains(g.Suspended, rebalancing):
		return saved(r, rollout.KeyOf("suspend"), "suspending "+rebalancing, func() { p.Suspended = true }, func(ctx context.Context) error {
			return p.Clients.ASG.Suspend(ctx, p.Group, rebalancing)
		}), nil
	case p.Subnet != "" && len(g.Live()) < p.Size() && g.Desired < p.Size():
		return p.launchInSubnet(r, g, ceiling), nil
	case g.Min < p.Size():
		size := strconv.Itoa(p.Size())
		says := "raising the minimum to " + size
		return saved(r, rollout.KeyOf("minimum", size), says, func() { p.Raised = asked }, func(ctx context.Context) error {
			err := p.Clients.ASG.Resize(ctx, p.Group, asg.Sizes{Min: new(p.Size()), Max: &ceiling, Desired: new(max(g.Desired, p.Size()))})
			p.held = err == nil
			return err
		}), nil
	}
	p.held, p.Raised = true, asked
	return rollout.Move{}, nil
}

// sizesAsExpected is the goal that the rollout knows what it raises the group from. A stale read
// may show the last batch's surge, so a change counts only if a second look shows it too.
func (p *Pool) sizesAsExpected(g asg.Group) rollout.Move {
	// After a scale-in, the protected hosts outnumber the desired capacity, and they too must be exceeded.
	found, surge := Sizes{g.Min, g.Max, g.Desired}, max(g.Desired, len(g.Live()))+len(p.Old)
	if p.Raised != notYet || found == p.Original && surge == p.Size() {
		return rollout.Move{}
	}
	says := "going by the new sizes of " + p.Group
	return rollout.Move{Key: rollout.KeyOf("adopt"), Says: says, Confirm: rollout.StaleFor, Write: func(context.Context) error {
		p.Original, p.Surge = found, surge
		return nil
	}}
}

// saved is a write that an undo must know of beforehand.
func saved(r *rollout.Run, key rollout.Key, says string, note func(), write func(context.Context) error) rollout.Move {
	return rollout.Move{Key: key, Says: says, Write: func(ctx context.Context) error {
		note()
		if err := r.Save(); err != nil {
			return err
		}
		return write(ctx)
	}}
}

// heed takes others' changes to the group's sizes into those that it goes back to. A size that
// is not the rollout's own is someone's choice. A stale read shows only an earlier choice.
func (p *Pool) heed(r *rollout.Run, g asg.Group) error {
	switch p.Raised {
	case notYet:
		p.Members = nil
		for _, m := range g.Members {
			p.Members = append(p.Members, m.ID)
		}
		return nil
	case finished:
		return nil
	}
	surge, next := p.Size(), p.Original
	if g.Max != max(next.Max, surge) {
		next.Max = g.Max
	}
	if g.Desired != surge && g.Desired != len(g.Live()) || g.Desired > surge || g.Desired <= next.Desired {
		next.Desired = g.Desired // any other is a launch in a subnet that fell short
	}
	// An apply that asks for the very minimum that the rollout has set shows only by what else it changes.
	switch {
	case g.Min != surge, p.Suspended && !slices.Contains(g.Suspended, rebalancing):
		next.Min = g.Min
	case next.Max != p.Original.Max && next.Min != surge:
		err := r.PauseOnce("maximum", "something else, such as a terraform apply, set the maximum of %s to %d. That is kept. "+
			"Its minimum of %d is taken for the rollout's own, and goes back to %d after a resume: if you want it, apply again afterwards",
			p.Group, g.Max, g.Min, next.Min)
		if err != nil {
			return rollout.Suspect(err)
		}
	}
	if next != p.Original {
		p.Surge, p.Original = surge, next
		r.Record("something else has changed %s, so it ends with min %d, desired %d, max %d", p.Group, next.Min, p.finalSize(), next.Max)
	}
	return nil
}

// finalSize is the desired capacity that the group is left with.
func (p *Pool) finalSize() int { return min(max(p.Original.Min, p.Original.Desired), p.Original.Max) }

// launchInSubnet is for a group with zones that the service cannot use. Left alone,
// it would balance the new hosts into exactly those.
func (p *Pool) launchInSubnet(r *rollout.Run, g asg.Group, ceiling int) rollout.Move {
	if g.Max < ceiling {
		size := strconv.Itoa(ceiling)
		says := "raising the maximum to " + size
		return saved(r, rollout.KeyOf("maximum", size), says, func() { p.Raised = asked }, func(ctx context.Context) error {
			return p.Clients.ASG.Resize(ctx, p.Group, asg.Sizes{Max: &ceiling})
		})
	}
	subnet, count := p.shortZone(g)
	return saved(r, rollout.KeyOf("launch", subnet), "launching in "+subnet, func() { p.Raised = asked }, func(ctx context.Context) error {
		if first := slices.Index(p.launched, subnet); first >= 0 && slices.Contains(p.launched[first+1:], subnet) {
			return fmt.Errorf("instances that were launched in %s did not stay in %s", subnet, p.Group)
		}
		// AWS refuses a token that comes again with other arguments.
		token := fmt.Sprintf("rollcall-%s-%d-%d", r.ID(), p.Launches, count)
		if subnet != p.Subnet {
			token += "-" + strings.TrimPrefix(subnet, "subnet-")
		}
		err := p.Clients.ASG.Launch(ctx, p.Group, subnet, count, token)
		if err == nil {
			// A token is spent if its instances came and went, as they do when the group
			// is reset, so a launch that adds nothing is tried once more under the next.
			p.launched, p.Launches = append(p.launched, subnet), p.Launches+1
		}
		return err
	})
}

// shortZone returns the subnet of the first zone that lacks new hosts, and how many to launch there.
func (p *Pool) shortZone(g asg.Group) (subnet string, count int) {
	missing := p.Size() - len(g.Live())
	for _, s := range p.Spread {
		there := slices.DeleteFunc(p.Fresh(g), func(m asg.Member) bool { return m.Zone != s.Zone })
		if len(there) < s.Hosts {
			return s.Subnet, min(s.Hosts-len(there), missing)
		}
	}
	return p.Subnet, missing
}

// unprotected lists the members in service that a scale-in could choose, except those named.
func unprotected(g asg.Group, except []string) (ids []string) {
	for _, m := range g.Members {
		if m.Lifecycle == asg.InService && !m.Protected && !slices.Contains(except, m.ID) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// protect keeps a lowered capacity from choosing a host that is in use.
func (p *Pool) protect(ctx context.Context, r *rollout.Run, ids []string) error {
	p.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Protected, ids))))
	if err := r.Save(); err != nil {
		return err
	}
	err := p.Clients.ASG.Protect(ctx, p.Group, ids, true)
	if err == nil {
		p.protected = append(p.protected, ids...)
	}
	return lookAgainIfGone(err)
}

// lookAgainIfGone is for a write about instances. Auto Scaling refuses it while it is busy, or if one has just left.
func lookAgainIfGone(err error) error {
	return rollout.BusyIf(err, asg.Busy(err) || cloud.Is(err, "ValidationError"))
}
