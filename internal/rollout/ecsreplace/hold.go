package ecsreplace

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

// raise launches the new hosts, and holds them with the group's minimum, which no
// scaling policy can undercut. Suspending the policies would hold them too, but a
// crash would then leave the group unable to grow.
func (w *work) raise(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "raise", w.Timeout, w.whileHeld(r, nil))
}

// whileHeld puts first the goal that the group is raised. The next look may be nil.
func (w *work) whileHeld(r *rollout.Run, next func(context.Context, asg.Group) (rollout.Move, error)) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		g, err := w.asg.Group(ctx, w.Group)
		if err != nil {
			return rollout.Move{}, err
		}
		if move, err := w.hold(r, g); !move.Reached() || err != nil || next == nil {
			return move, err
		}
		return next(ctx, g)
	}
}

// hold pauses if the minimum is taken away while it watches, since the apply may still be at
// work. A resumed run raises it again, since that is what resuming asks for.
func (w *work) hold(r *rollout.Run, g asg.Group) (rollout.Move, error) {
	if w.held && g.Min < w.surge() {
		return rollout.Move{}, rollout.Suspect(rollout.Pause(
			"something else, such as a terraform apply, set %s to min %d, desired %d, max %d; the hosts in use are protected",
			w.Group, g.Min, g.Desired, g.Max))
	}
	if move := w.sizesAsExpected(g); !move.Reached() {
		return move, nil
	}
	if err := w.heed(r, g); err != nil {
		return rollout.Move{}, err
	}
	ceiling := max(w.Original.Max, w.surge())
	switch open := unprotected(g, w.protected); {
	case len(open) > 0:
		says := "protecting " + text.Some(open, 3) + " from scale-in"
		return rollout.Move{Key: rollout.KeyOf("protect", open...), Says: says, Write: func(ctx context.Context) error {
			return w.protect(ctx, r, open)
		}}, nil
	case !slices.Contains(g.Suspended, rebalancing):
		return saved(r, rollout.KeyOf("suspend"), "suspending "+rebalancing, func() { w.Suspended = true }, func(ctx context.Context) error {
			return w.asg.Suspend(ctx, w.Group, rebalancing)
		}), nil
	case w.Subnet != "" && len(g.Live()) < w.surge() && g.Desired < w.surge():
		return w.launchInSubnet(r, g, ceiling), nil
	case g.Min < w.surge():
		size := strconv.Itoa(w.surge())
		return saved(r, rollout.KeyOf("minimum", size), "raising the minimum to "+size, func() { w.Raised = asked }, func(ctx context.Context) error {
			err := w.asg.Resize(ctx, w.Group, asg.Sizes{Min: new(w.surge()), Max: &ceiling, Desired: new(max(g.Desired, w.surge()))})
			w.held = err == nil
			return err
		}), nil
	}
	w.held, w.Raised = true, asked
	return rollout.Move{}, nil
}

// sizesAsExpected is the goal that the rollout knows what it raises the group from. A stale read
// may show the last batch's surge, so a change counts only if a second look shows it too.
func (w *work) sizesAsExpected(g asg.Group) rollout.Move {
	// After a scale-in, the protected hosts outnumber the desired capacity, and they too must be exceeded.
	found, surge := sizes{g.Min, g.Max, g.Desired}, max(g.Desired, len(g.Live()))+len(w.Old)
	if w.Raised != notYet || found == w.Original && surge == w.surge() {
		return rollout.Move{}
	}
	says := "going by the new sizes of " + w.Group
	return rollout.Move{Key: rollout.KeyOf("adopt"), Says: says, Confirm: rollout.StaleFor, Write: func(context.Context) error {
		w.Original, w.Surge = found, surge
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
func (w *work) heed(r *rollout.Run, g asg.Group) error {
	switch w.Raised {
	case notYet:
		w.Members = nil
		for _, m := range g.Members {
			w.Members = append(w.Members, m.ID)
		}
		return nil
	case finished:
		return nil
	}
	surge, next := w.surge(), w.Original
	if g.Max != max(next.Max, surge) {
		next.Max = g.Max
	}
	if g.Desired != surge && g.Desired != len(g.Live()) || g.Desired > surge || g.Desired <= next.Desired {
		next.Desired = g.Desired // any other is a launch in a subnet that fell short
	}
	// An apply that asks for the very minimum that the rollout has set shows only by what else it changes.
	switch {
	case g.Min != surge, w.Suspended && !slices.Contains(g.Suspended, rebalancing):
		next.Min = g.Min
	case next.Max != w.Original.Max && next.Min != surge:
		err := r.PauseOnce("maximum", "something else, such as a terraform apply, set the maximum of %s to %d. That is kept. "+
			"Its minimum of %d is taken for the rollout's own, and goes back to %d after a resume: if you want it, apply again afterwards",
			w.Group, g.Max, g.Min, next.Min)
		if err != nil {
			return rollout.Suspect(err)
		}
	}
	if next != w.Original {
		w.Surge, w.Original = surge, next
		r.Record("something else has changed %s, so it ends with min %d, desired %d, max %d", w.Group, next.Min, w.finalSize(), next.Max)
	}
	return nil
}

// finalSize is the desired capacity that the group is left with.
func (w *work) finalSize() int { return min(max(w.Original.Min, w.Original.Desired), w.Original.Max) }

// launchInSubnet is for a group with zones that the service cannot use. Left alone,
// it would balance the new hosts into exactly those.
func (w *work) launchInSubnet(r *rollout.Run, g asg.Group, ceiling int) rollout.Move {
	if g.Max < ceiling {
		size := strconv.Itoa(ceiling)
		return saved(r, rollout.KeyOf("maximum", size), "raising the maximum to "+size, func() { w.Raised = asked }, func(ctx context.Context) error {
			return w.asg.Resize(ctx, w.Group, asg.Sizes{Max: &ceiling})
		})
	}
	subnet, count := w.shortZone(g)
	return saved(r, rollout.KeyOf("launch", subnet), "launching in "+subnet, func() { w.Raised = asked }, func(ctx context.Context) error {
		if first := slices.Index(w.launched, subnet); first >= 0 && slices.Contains(w.launched[first+1:], subnet) {
			return fmt.Errorf("instances that were launched in %s did not stay in %s", subnet, w.Group)
		}
		// AWS refuses a token that comes again with other arguments.
		token := fmt.Sprintf("rollcall-%s-%d-%d", r.ID(), w.Launches, count)
		if subnet != w.Subnet {
			token += "-" + strings.TrimPrefix(subnet, "subnet-")
		}
		err := w.asg.Launch(ctx, w.Group, subnet, count, token)
		if err == nil {
			// A token is spent if its instances came and went, as they do when the group
			// is reset, so a launch that adds nothing is tried once more under the next.
			w.launched, w.Launches = append(w.launched, subnet), w.Launches+1
		}
		return err
	})
}

// shortZone returns the subnet of the first zone that lacks new hosts, and how many to launch there.
func (w *work) shortZone(g asg.Group) (subnet string, count int) {
	missing := w.surge() - len(g.Live())
	for _, s := range w.Spread {
		there := slices.DeleteFunc(w.fresh(g), func(m asg.Member) bool { return m.Zone != s.Zone })
		if len(there) < s.Hosts {
			return s.Subnet, min(s.Hosts-len(there), missing)
		}
	}
	return w.Subnet, missing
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
func (w *work) protect(ctx context.Context, r *rollout.Run, ids []string) error {
	w.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Protected, ids))))
	if err := r.Save(); err != nil {
		return err
	}
	err := w.asg.Protect(ctx, w.Group, ids, true)
	if err == nil {
		w.protected = append(w.protected, ids...)
	}
	return lookAgainIfGone(err)
}

// lookAgainIfGone is for a write about instances. Auto Scaling refuses it while it is busy, or if one has just left.
func lookAgainIfGone(err error) error {
	return rollout.BusyIf(err, asg.Busy(err) || cloud.Is(err, "ValidationError"))
}
