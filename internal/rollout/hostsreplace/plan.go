package hostsreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// A batch is by default one of this many parts of the group.
const defaultParts = 5

func (s *survey) newWork(to version, d record.Decision) *work {
	g := s.group
	w := &work{
		To: to, Size: cmp.Or(s.BatchSize, max(g.Desired/defaultParts, 1)), RaiseMax: s.RaiseMax,
		Timeout: s.Timeout, Batch: hostpool.Of(g, s.Timeout), clients: s.clients,
	}
	w.Batch.AllowOutage, w.Batch.Recovers = s.AllowOutage, d.Direction != record.Forward
	return w
}

// plan refuses what could not end well, and finds out what new hosts can be judged by.
func (s *survey) plan(ctx context.Context, w *work) (plan rollout.Plan, err error) {
	old := w.outdated(s.group)
	w.Hosts, w.Size = len(old), min(w.Size, max(len(old), 1))
	if err := s.refuse(ctx, w, old); err != nil {
		return plan, err
	}
	if room := s.group.Max - s.group.Desired; !s.RaiseMax {
		w.Size = max(min(w.Size, room), 1)
	}
	if err := s.findCluster(ctx, w); err != nil {
		return plan, err
	}
	load, err := s.readLoad(ctx, w.connect(), old)
	if err != nil {
		return plan, err
	}
	if err := cmp.Or(s.findDaemons(ctx, w), s.findSubnets(ctx, w), s.findWaits(ctx, w, load)); err != nil {
		return plan, err
	}
	// The stored state lists every member three times at most, and the hosts of a batch with their ARNs.
	const id, arn = 24, 200
	return rollout.Plan{Work: w, Summary: s.summary(w, load), Growth: 3*id*(len(s.group.Members)+w.Size) + 2*arn*w.Size}, nil
}

func (s *survey) findCluster(ctx context.Context, w *work) error {
	inService := slices.DeleteFunc(s.group.Live(), func(m asg.Member) bool { return m.Lifecycle != asg.InService })
	clusters, err := ecscluster.Find(ctx, s.ecs, idsOf(inService))
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether the hosts are in an ECS cluster: %w", err)
	case len(clusters) > 1:
		return fmt.Errorf("the hosts of %s are in several clusters (%s): give each a group of its own", s.Group, strings.Join(clusters, ", "))
	}
	w.Cluster = cmp.Or(clusters...)
	return nil
}

// readLoad also refuses tasks that could not move.
func (s *survey) readLoad(ctx context.Context, w *work, old []asg.Member) (load hostpool.Load, _ error) {
	joined, err := w.Batch.Joined(ctx)
	if err != nil || len(joined) == 0 {
		return load, err
	}
	if load, err = hostpool.ReadLoad(ctx, w.Batch.Clients.Cluster, ecstaskdef.New(s.ecs), hostpool.Among(joined, idsOf(old))); err != nil {
		return load, err
	}
	return load, cmp.Or(load.RefuseLimits(s.AllowOutage), s.refuseRoom(ctx, w.To, old, joined, load))
}

// findDaemons goes by the present hosts, since a new one that has no daemon running cannot say that it should.
func (s *survey) findDaemons(ctx context.Context, w *work) error {
	snapshots, err := roster.ReadSnapshots(ctx, s.session.Table())
	for _, snapshot := range snapshots {
		if slices.ContainsFunc(snapshot.Nodes, func(n roster.Node) bool {
			return n.Presence != nil && !n.Presence.Stopped && hostpool.Live(s.group, n.ID)
		}) {
			w.Fleets = append(w.Fleets, snapshot.Fleet)
		}
	}
	return err
}

// findSubnets leaves the zones to the group where it has only one, or where AWS takes no launch into a given one.
func (s *survey) findSubnets(ctx context.Context, w *work) error {
	if len(s.group.Zones) < 2 || s.group.Mixed || w.To.launch.Spot {
		if w.Hosts > 0 && !lopsided(s.group) {
			w.Evens = len(s.group.Zones)
		}
		return nil
	}
	subnets, err := s.ec2.Subnets(ctx, s.group.Subnets)
	for _, subnet := range subnets {
		w.Subnets = append(w.Subnets, hostpool.Share{Subnet: subnet.ID, Zone: subnet.Zone, Hosts: 1})
	}
	return err
}

// findWaits adds to the time-out what the load balancers and the terminate hooks are set up to take.
func (s *survey) findWaits(ctx context.Context, w *work, load hostpool.Load) error {
	groups := slices.Clone(s.group.TargetGroups)
	for _, t := range load.Tasks {
		groups = append(groups, t.Owner.TargetGroups()...)
	}
	extra, err := ecsservice.ExtraDelay(ctx, s.session.AWS(), slices.Compact(slices.Sorted(slices.Values(groups))))
	if err != nil {
		return err
	}
	hooks, err := s.asg.Hooks(ctx, s.Group)
	var held time.Duration
	for _, h := range hooks {
		if h.Terminating {
			held = max(held, h.Timeout)
		}
	}
	w.DrainLimit, w.Batch.Timeout = s.Timeout+extra, s.Timeout+extra+held
	return err
}

func (s *survey) summary(w *work, load hostpool.Load) journal.Summary {
	summary := journal.Summary{From: s.serving(s.group), To: w.To.String()}
	note := func(when bool, format string, args ...any) {
		if when {
			summary.Notes = append(summary.Notes, fmt.Sprintf(format, args...))
		}
	}
	var proofs []string
	prove := func(when bool, words string) {
		if when {
			proofs = append(proofs, words)
		}
	}
	prove(len(w.Fleets) > 0, "rollcalld says that it is ready")
	prove(w.Cluster != "", "it has joined cluster "+w.Cluster)
	prove(len(s.group.TargetGroups) > 0, "it is healthy in the group's target groups")
	switch {
	case len(s.group.Live()) == 0:
		summary.Warnings = []string{"the group has no host, so nothing proves this version before a scale-out launches it"}
		return summary
	case w.Hosts == 0:
		note(true, "no host is outdated, so only the group's version is set")
		return summary
	case proofs == nil:
		summary.Warnings = []string{"the group has no rollcalld, cluster or target group, so nothing but InService proves a new host. " +
			"An AMI on which nothing starts would pass"}
	default:
		note(true, "a new host counts once it is InService, and %s", strings.Join(proofs, ", and "))
	}
	note(len(load.Services()) > 0, "no old host goes until these are healthy on the others: %s", text.Some(load.Services(), 10))
	for _, same := range text.Fold(load.Tasks, func(t hostpool.Task) string { return t.Service }) {
		if t := same[0]; t.Service != "" && t.Owner.RunningCount == 0 && !w.Batch.Recovers && !slices.Contains(s.AllowOutage, t.Service) {
			const down = "%s is down, and would hold the rollout up if it stays so: mend it, or name it in %s"
			summary.Warnings = append(summary.Warnings, fmt.Sprintf(down, t.Service, s.session.Name(usage.AllowOutage)))
		}
	}
	standalone := len(slices.DeleteFunc(slices.Clone(load.Tasks), func(t hostpool.Task) bool { return t.Service != "" }))
	note(standalone > 0, "it waits for %s to end, for up to %s in each batch", text.Count(standalone, "standalone task"), w.DrainLimit)
	surge := s.group.Desired + w.Size
	note(surge > s.group.Max, "the group's maximum is raised from %d to %d during the rollout", s.group.Max, surge)
	return summary
}
