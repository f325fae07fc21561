package scaleout

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/deployments"
	"rollcall/internal/fleet/roster"
)

// followOnGrace is how long CodeDeploy gets to start a follow-on deployment.
const followOnGrace = 30 * time.Second

// ruling is a verdict that differs from the stored one.
type ruling struct {
	node    roster.Node
	verdict roster.Verdict
}

// assessment is the outcome of judging the fleet once.
type assessment struct {
	facts
	rulings []ruling
	// strangers counts answers from instances that the survey does not cover.
	strangers int
}

// live reports whether a daemon is waiting to hear about the node.
func (t *term) live(n roster.Node) bool {
	p := n.Presence
	return p != nil && !p.Stopped && !p.Leaving() && t.opts.Now().Sub(p.Heartbeat) <= roster.StaleAfter
}

// assess judges every instance on the roster or in the surveyed groups.
func (t *term) assess(ctx context.Context, nodes []roster.Node) (assessment, error) {
	s := t.survey
	a := assessment{facts: facts{round: t.ledger.Round}}
	_, a.halt = s.halt(t.opts.Roster.Fleet)
	if s.missing || s.group.Unfit() != "" {
		for _, n := range nodes {
			if t.live(n) && !n.Proven() {
				a.unsettled++
			}
		}
		return a, nil
	}
	if running := t.history.Running(); running != nil {
		a.running = running.ID
	}
	if a.round != nil {
		var err error
		if a.finished, err = t.history.Results(ctx, a.round.Deployment); err != nil {
			return a, err
		}
	}

	nodes, proven := t.muster(nodes)
	needy := map[string]bool{} // the Auto Scaling groups that this round is for
	for _, n := range nodes {
		if proven[n.ID] || n.Unreadable != nil || n.Presence.Leaving() {
			continue
		}
		c, present := t.place(n, proven)
		if !present {
			a.notPresent(t, n)
			continue
		}
		if err := t.examine(ctx, &c); err != nil {
			return a, err
		}
		a.add(t, c, needy)
	}
	for _, g := range s.groups {
		if needy[g.Name] || s.group.Attaches(g.Name) {
			a.shortfall += g.Shortfall()
		}
	}
	slices.Sort(a.absent)
	a.unstored = len(a.rulings)
	return a, nil
}

// muster adds the members that have no record, and says which nodes have proof.
func (t *term) muster(nodes []roster.Node) (all []roster.Node, proven map[string]bool) {
	proven = make(map[string]bool, len(nodes))
	groupID, revision := t.survey.group.ID, t.survey.group.Revision.Fingerprint()
	for _, n := range nodes {
		if proven[n.ID] = n.ProofHolds(groupID, revision); proven[n.ID] {
			t.history.Claim(n.Verdict.Deployment)
		}
	}
	all = slices.Clip(nodes)
	for id := range t.survey.members {
		if _, listed := proven[id]; !listed {
			all = append(all, roster.Node{ID: id})
		}
	}
	return all, proven
}

// place puts a node in its group. It is not present if it is stopped, leaving,
// on standby, or unknown to the survey.
func (t *term) place(n roster.Node, proven map[string]bool) (c candidate, present bool) {
	s := t.survey
	machine := s.machines[n.ID]
	member, isMember := s.members[n.ID]
	c = candidate{Node: n, membership: member, attached: isMember && s.group.Attaches(member.group), tagged: s.group.Matches(machine.Tags)}
	if round := t.ledger.Round; round != nil {
		c.sentFor = t.sentFor[n.ID] || slices.Contains(round.For, n.ID)
	}
	if v := n.Verdict; v != nil && v.BlockedBy != "" {
		blocker, asked := s.machines[v.BlockedBy]
		_, stillMember := s.members[v.BlockedBy]
		c.blockerCleared = proven[v.BlockedBy] || asked && (blocker.Gone() || !stillMember && !s.group.Matches(blocker.Tags))
	}
	if isMember {
		return c, member.lifecycle.Counted()
	}
	// An instance that carries a group's tag but is not among its members is in
	// the warm pool, or was launched since the group was read.
	return c, machine.Up() && machine.ScalingGroup() == "" && n.Presence != nil
}

// examine looks for the candidate's proof.
func (t *term) examine(ctx context.Context, c *candidate) (err error) {
	subject := deployments.Subject{ID: c.ID, Launched: t.survey.machines[c.ID].Launched}
	if c.Presence != nil && c.Presence.Installed != "" {
		subject.Hints = append(subject.Hints, c.Presence.Installed)
	}
	if c.Verdict != nil && c.Verdict.State == roster.Ready {
		subject.Hints = append(subject.Hints, c.Verdict.Deployment)
	}
	if c.lifecycle.Pending() && c.attached && len(subject.Hints) == 0 {
		return nil // the launch hook is not done, and a search would be wasted
	}
	c.evidence, err = t.history.Examine(ctx, t.survey.group, subject)
	return err
}

// notPresent keeps the leader at its post for a live node that AWS has yet to place.
func (a *assessment) notPresent(t *term, n roster.Node) {
	machine, asked := t.survey.machines[n.ID]
	_, isMember := t.survey.members[n.ID]
	if t.live(n) && (machine.ID == "" || machine.Up()) {
		a.unsettled++
	}
	if n.Answered() && !asked && !isMember {
		a.strangers++
	}
}

func (a *assessment) add(t *term, c candidate, needy map[string]bool) {
	now := t.opts.Now()
	v := judge(c, t.survey.group, a.finished, now)
	if worthStoring(c.Node, v) {
		a.rulings = append(a.rulings, ruling{c.Node, v})
	}
	if t.live(c.Node) && v.State != roster.Ready && !v.State.Spent() {
		a.unsettled++
	}
	switch roleOf(c, v, now) {
	case bystander:
		return
	case absent:
		a.absent = append(a.absent, c.ID)
	case held:
		a.held = append(a.held, c.ID)
	case due:
		a.due = append(a.due, c.ID)
		a.followOnDue = a.followOnDue || t.followOnDue(c)
	}
	needy[c.group] = true
}

// worthStoring spares a scale-out a thousand writes that say "waiting", and the
// table records of instances that are not rollcall's concern.
func worthStoring(n roster.Node, v roster.Verdict) bool {
	if n.Verdict != nil {
		old := *n.Verdict
		if old.RetryAt.Equal(v.RetryAt) {
			old.RetryAt = v.RetryAt // the same instant, however it was parsed
		}
		return old != v
	}
	if n.Presence == nil {
		return v.State == roster.Ready || v.Attempts > 0
	}
	return v.Reason != "" || v.Deployment != "" || v.Failure != roster.Failure{}
}

// followOnDue reports whether the candidate was launched during a release that
// has only just succeeded.
func (t *term) followOnDue(c candidate) bool {
	release := t.history.LastRelease()
	if release == nil || !c.attached || !t.survey.group.FollowsOn {
		return false
	}
	launched := t.survey.machines[c.ID].Launched
	return launched.Before(release.Completed) && launched.After(release.Created.Add(-10*time.Minute)) &&
		t.opts.Now().Sub(release.Completed).Abs() < followOnGrace
}
