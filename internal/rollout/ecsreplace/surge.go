package ecsreplace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

const (
	rebalancing = "AZRebalance"
	// launchShows is how long a launched instance may take to appear in its group.
	launchShows = 20 * time.Second
)

// raise launches the new hosts, and holds them with the group's minimum, which no
// scaling policy can undercut. Suspending the policies would hold them too, but a
// crash would then leave the group unable to grow.
func (w *work) raise(ctx context.Context, r *rollout.Run) error {
	api := w.asg
	g, err := api.Group(ctx, w.Group)
	if err != nil {
		return err
	}
	// Bounds that are neither the old ones nor ours are someone's new choice.
	ceiling := max(w.Original.Max, w.surge())
	if g.Min != w.surge() {
		w.Original.Min = g.Min
	}
	if g.Max != ceiling {
		w.Original.Max, ceiling = g.Max, max(g.Max, w.surge())
	}
	if err := w.protect(ctx, r, g, nil); err != nil {
		return err
	}
	if !slices.Contains(g.Suspended, rebalancing) {
		w.Suspended = true
		if err := r.Save(); err != nil {
			return err
		}
		if err := api.Suspend(ctx, w.Group, rebalancing); err != nil {
			return err
		}
	}
	if missing := w.surge() - len(g.Live()); w.Subnet != "" && missing > 0 && g.Desired < w.surge() {
		if err := w.launchInSubnet(ctx, r, g, ceiling, missing); err != nil {
			return err
		}
	}
	if g.Min < w.surge() {
		if err := api.Resize(ctx, w.Group, asg.Sizes{Min: new(w.surge()), Max: &ceiling, Desired: new(max(g.Desired, w.surge()))}); err != nil {
			return err
		}
	}
	w.surged = true
	return nil
}

// launchInSubnet is for a group with zones that the service cannot use. Left alone,
// it would balance the new hosts into exactly those.
func (w *work) launchInSubnet(ctx context.Context, r *rollout.Run, g asg.Group, ceiling, count int) error {
	api := w.asg
	if g.Max < ceiling {
		if err := api.Resize(ctx, w.Group, asg.Sizes{Max: &ceiling}); err != nil {
			return err
		}
	}
	// A token is spent if its instances came and went, as they do when the group
	// is reset, so a launch that adds nothing is tried once more under the next.
	for range 2 {
		if err := api.Launch(ctx, w.Group, w.Subnet, count, fmt.Sprintf("rollcall-%s-%d-%d", r.ID(), w.Launches, count)); err != nil {
			return err
		}
		err := r.Wait(ctx, fmt.Sprint("launch-", w.Launches), r.Scaled(launchShows), func(ctx context.Context) (string, error) {
			after, err := api.Group(ctx, w.Group)
			if err != nil || len(after.Live()) > len(g.Live()) {
				return "", err
			}
			return "the launched instances are not in the group yet", nil
		})
		if _, late := errors.AsType[*rollout.DeadlineError](err); !late {
			return err
		}
		w.Launches++
	}
	return fmt.Errorf("instances that were launched in %s did not stay in %s", w.Subnet, w.Group)
}

// protect protects the group's members from scale-in, except those named, so that a
// lowered capacity cannot choose a host that is in use.
func (w *work) protect(ctx context.Context, r *rollout.Run, g asg.Group, except []string) error {
	var ids []string
	for _, m := range g.Members {
		if m.Lifecycle == asg.InService && !m.Protected && !slices.Contains(except, m.ID) {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	w.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Protected, ids))))
	if err := r.Save(); err != nil {
		return err
	}
	return w.asg.Protect(ctx, w.Group, ids, true)
}

// watchGroup reads the group, and pauses if its floor has been taken away. A
// resumed run raises it again, since that is what resuming asks for.
func (w *work) watchGroup(ctx context.Context, r *rollout.Run) (asg.Group, error) {
	if !w.surged {
		if err := w.raise(ctx, r); err != nil {
			return asg.Group{}, err
		}
	}
	g, err := w.asg.Group(ctx, w.Group)
	if err == nil && g.Min < w.surge() {
		err = rollout.Pause("something else, such as a terraform apply, set %s to min %d, desired %d, max %d; the hosts in use are protected",
			w.Group, g.Min, g.Desired, g.Max)
	}
	return g, err
}

func (w *work) guard(r *rollout.Run) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := w.watchGroup(ctx, r)
		return err
	}
}

// fresh lists the live members that the group did not have at the start.
func (w *work) fresh(g asg.Group) []asg.Member {
	return slices.DeleteFunc(g.Live(), func(m asg.Member) bool { return slices.Contains(w.Members, m.ID) })
}

func (w *work) await(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "hosts", w.Timeout, func(ctx context.Context) (string, error) {
		g, err := w.watchGroup(ctx, r)
		if err == nil {
			err = w.protect(ctx, r, g, w.Members)
		}
		if err != nil {
			return "", err
		}
		fresh := w.fresh(g)
		if missing := len(w.Old) - len(fresh); missing > 0 {
			waiting := text.Count(missing, "host") + " not launched yet"
			failure, err := w.asg.LaunchFailure(ctx, w.Group, r.Started())
			if failure != "" {
				waiting += ": " + failure
			}
			return waiting, err
		}
		joined, err := w.cluster.Hosts(ctx)
		if err != nil {
			return "", err
		}
		return w.judgeFresh(fresh, joined)
	})
}

// judgeFresh says what the new hosts still lack, or fails if they never will do.
func (w *work) judgeFresh(fresh []asg.Member, joined []ecscluster.Host) (waiting string, err error) {
	needs := w.Needs
	needs.Interfaces = 0 // ECS does not report them; the plan has counted them
	ready, coming := 0, 0
	for _, m := range fresh {
		i := slices.IndexFunc(joined, func(h ecscluster.Host) bool { return h.Instance == m.ID })
		switch {
		case len(w.Zones) > 0 && !slices.Contains(w.Zones, m.Zone):
			err = fmt.Errorf("the new host %s is in %s, where the service has no subnet: give the group only the service's zones", m.ID, m.Zone)
		case m.Lifecycle != asg.InService:
			coming, waiting = coming+1, fmt.Sprintf("%s is %s", m.ID, m.Lifecycle)
		case i < 0 || joined[i].Status != ecscluster.Active || !joined[i].Connected:
			coming, waiting = coming+1, fmt.Sprintf("%s has not joined cluster %s yet", m.ID, w.Service.Cluster)
		case needs.Seats(joined[i].Registered) == 0:
			err = fmt.Errorf("the new host %s registered %s, and a task needs %s", m.ID, joined[i].Registered, needs.Resources)
		case needs.Seats(joined[i].Remaining) == 0 && w.Green != nil:
			coming, waiting = coming+1, fmt.Sprintf("other tasks leave only %s on %s, and green needs %s",
				joined[i].Remaining, m.ID, needs.Resources)
		default:
			ready++
		}
	}
	switch {
	case ready >= len(w.Old):
		return "", nil
	case ready+coming >= len(w.Old):
		return waiting, nil
	}
	return "", err
}
