package advice

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// slowestBoot is how long an instance may take to start its agent before that counts as a failure.
const slowestBoot = 10 * time.Minute

// brokenGroup is an Auto Scaling group in which an instance has failed, and none has ever had a
// successful install. Emptying it takes nothing out of service.
type brokenGroup struct {
	name string
	size int
	// serving counts the instances that have the revision, by Auto Scaling group.
	serving map[string]int
}

func (g brokenGroup) describe(fleet roster.Fleet) string {
	words := fmt.Sprintf("Auto Scaling group %s is broken: it has %s, and no install of %s has ever succeeded there.",
		g.name, text.Count(g.size, "instance"), fleet)
	for _, name := range slices.Sorted(maps.Keys(g.serving)) {
		count := text.Count(g.serving[name], "instance")
		if name == "" {
			words += " Outside Auto Scaling, " + count + " can still serve."
		} else {
			words += " " + name + " still serves, with " + count + "."
		}
	}
	if len(g.serving) == 0 {
		words += " No other group is known to serve, so the revision itself may be at fault."
	}
	return words
}

// suspects returns the instances that have failed an install (true) or have not
// started their agent (false). members are added if they have no record.
func suspects(nodes map[string]roster.Node, members []string, now time.Time) map[string]bool {
	failed := map[string]bool{}
	for _, id := range members {
		if _, listed := nodes[id]; !listed {
			failed[id] = false
		}
	}
	for id, n := range nodes {
		v := cmp.Or(n.Verdict, &roster.Verdict{})
		left := n.Presence.Leaving() && !justAbandoned(n, now)
		if n.Proven() || n.Unreadable != nil || left {
			continue
		}
		if v.BlockedBy != "" {
			failed[v.BlockedBy] = true
		}
		// One that waits for another application holds its answer back, though its agent may run.
		silent := !n.Answered() && n.Turn() == roster.Turn{}
		if hasFailed := v.Failure != (roster.Failure{}); hasFailed || silent {
			failed[id] = failed[id] || hasFailed
		}
	}
	return failed
}

// justAbandoned reports whether the node failed so lately that its replacement may not have had time to fail yet.
func justAbandoned(n roster.Node, now time.Time) bool {
	return n.Abandoned() && now.Sub(n.Presence.Heartbeat) < slowestBoot
}

// search is one look for a fleet's broken groups.
type search struct {
	ec2     *ec2instance.Client
	client  *awscodedeploy.Client
	group   awscodedeploy.Group
	history *awscodedeploy.History
	nodes   map[string]roster.Node
	// servesOther has the instances that are ready for another of their applications.
	servesOther map[string]bool
}

func (a *Adviser) findBroken(ctx context.Context, snapshot roster.Snapshot, members []string) ([]brokenGroup, error) {
	s := search{ec2: ec2instance.New(a.aws), nodes: map[string]roster.Node{}}
	for _, n := range snapshot.Nodes {
		s.nodes[n.ID] = n
	}
	now := a.table.Clock.Now()
	names, err := s.suspectGroups(ctx, suspects(s.nodes, members, now), now)
	if len(names) == 0 || err != nil {
		return nil, err
	}
	groups, err := asg.New(a.aws).Groups(ctx, names...)
	if err != nil {
		return nil, err
	}
	s.client = awscodedeploy.New(a.aws, snapshot.Fleet.Application, snapshot.Fleet.Group)
	s.group, err = s.client.Group(ctx)
	// With no revision there is nothing to install, and so nothing to blame a group for.
	if awscodedeploy.IsMissingGroup(err) || err == nil && (s.group.Unfit() != "" || s.group.Revision.IsZero()) {
		return nil, nil
	}
	if err == nil {
		s.history = cmp.Or(a.histories[s.group.ID], s.client.History())
		a.histories[s.group.ID] = s.history
		s.history.RenewBudget()
		err = s.history.Refresh(ctx, now)
	}
	if err == nil {
		s.servesOther, err = a.readyElsewhere(ctx, snapshot)
	}
	if err != nil {
		return nil, err
	}
	return s.broken(ctx, groups)
}

// readyElsewhere reads the fleets of the nodes' other applications, and returns who has proof there.
func (a *Adviser) readyElsewhere(ctx context.Context, snapshot roster.Snapshot) (map[string]bool, error) {
	others := map[roster.Fleet]bool{}
	for _, n := range snapshot.Nodes {
		for _, fleet := range n.Order() {
			others[fleet] = true
		}
	}
	delete(others, snapshot.Fleet)
	ready := map[string]bool{}
	for fleet := range others {
		other, err := roster.ReadSnapshot(ctx, a.table, fleet)
		if err != nil {
			return nil, err
		}
		for _, n := range other.Nodes {
			ready[n.ID] = ready[n.ID] || n.Proven()
		}
	}
	return ready, nil
}

func (s search) suspectGroups(ctx context.Context, failed map[string]bool, now time.Time) ([]string, error) {
	found, err := s.ec2.Describe(ctx, slices.Collect(maps.Keys(failed)))
	var names []string
	for id, m := range found {
		stillFails := m.Up() && (failed[id] || now.Sub(m.Launched) > slowestBoot)
		if m.ScalingGroup() != "" && (stillFails || justAbandoned(s.nodes[id], now)) {
			names = append(names, m.ScalingGroup())
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s search) broken(ctx context.Context, groups []asg.Group) (broken []brokenGroup, err error) {
	for id, n := range s.nodes {
		if n.Proven() {
			s.history.Claim(n.Verdict.Deployment, id)
		}
	}
	var serving map[string]int
	for _, g := range groups {
		bare, err := s.neverInstalled(ctx, g)
		if bare && serving == nil {
			serving, err = s.serving(ctx)
		}
		if err != nil {
			return nil, err
		}
		if bare {
			broken = append(broken, brokenGroup{name: g.Name, size: len(g.Live()), serving: serving})
		}
	}
	return broken, nil
}

// neverInstalled reports whether the group has members that the deployment group selects, and none with code.
func (s search) neverInstalled(ctx context.Context, g asg.Group) (bool, error) {
	var ids []string
	for _, m := range g.Members {
		if v := s.nodes[m.ID].Verdict; v != nil && v.State == roster.Ready || s.servesOther[m.ID] {
			return false, nil
		}
		ids = append(ids, m.ID)
	}
	found, err := s.ec2.Describe(ctx, ids)
	selected := slices.ContainsFunc(g.Live(), func(m asg.Member) bool { return s.group.Selects(found[m.ID], m.Lifecycle) })
	if g.Deleting || g.Desired == 0 || !selected || err != nil {
		return false, err
	}
	for _, id := range ids {
		if never, err := s.history.NeverInstalled(ctx, awscodedeploy.SubjectOf(id, found[id])); !never || err != nil {
			return false, err
		}
	}
	return true, nil
}

// serving counts the running instances that have proof. An old group may have no
// daemons, or may no longer be selected, so it takes both the records and the selection.
func (s search) serving(ctx context.Context) (map[string]int, error) {
	var proven []string
	for id, n := range s.nodes {
		if n.Proven() {
			proven = append(proven, id)
		}
	}
	found, err := s.ec2.Describe(ctx, proven)
	if err != nil {
		return nil, err
	}
	selected, err := s.client.Instances(ctx, s.group)
	if err != nil {
		return nil, err
	}
	for _, m := range selected {
		if _, counted := found[m.ID]; counted {
			continue
		}
		evidence, err := s.history.Examine(ctx, s.group, awscodedeploy.SubjectOf(m.ID, m))
		if err != nil {
			return nil, err
		}
		if evidence.Current {
			found[m.ID] = m
		}
	}
	counts := map[string]int{}
	for id, m := range found {
		if m.Up() && !s.nodes[id].Presence.Leaving() {
			counts[m.ScalingGroup()]++
		}
	}
	return counts, nil
}
