package scaleout

import (
	"slices"
	"time"

	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
)

// followOnGrace is how long CodeDeploy gets to start a follow-on deployment.
const followOnGrace = 30 * time.Second

// verdictChange is a verdict that differs from the stored one.
type verdictChange struct {
	node    roster.Node
	verdict roster.Verdict
}

// assessment is the outcome of judging the fleet once.
type assessment struct {
	facts
	changes []verdictChange
}

// assess judges every instance on the roster or in the surveyed groups, and sums up.
func assess(o observation) assessment {
	s, round := o.survey, o.ledger.Round
	a := assessment{facts: facts{
		round: round, fresh: o.fresh, news: o.news, prepared: o.plan != nil, timers: o.timers, finished: o.finished, stall: o.stall,
		groupLost: !s.usable() || s.group.ID != o.ledger.GroupID,
	}}
	_, a.halt = s.halt(o.fleet)
	if !s.usable() {
		for _, n := range o.nodes {
			if live(n, o.now) && !n.Proven() {
				a.unsettled++
			}
		}
		return a
	}
	a.addDeployments(o)
	a.addNodes(o)
	return a
}

func (a *assessment) addDeployments(o observation) {
	if o.running != nil {
		a.running = o.running.ID
	}
	if setback := o.ledger.Setback; setback != nil && tooSoon(setback.RetryAt, o.now) {
		a.holdOff = setback
	}
	if a.round == nil {
		return
	}
	for _, d := range o.history {
		if a.found == "" && roundOf(d) == a.round.ID {
			a.found = d.ID
		}
		a.shown = a.shown || d.ID == a.round.Deployment
	}
	if o.finished != nil {
		a.setback = setbackCause(o.finished, o.blocker(), o.ledger.Stall)
	}
}

func (a *assessment) addNodes(o observation) {
	s := o.survey
	c := circumstances{group: s.group, identity: s.identity(), finished: o.finished, blocker: o.blocker(), blocks: o.blocks, now: o.now}
	affected := map[string]bool{} // the Auto Scaling groups that this round is for
	ordered := comesLater(o.fleet, o.nodes)
	for _, candidate := range o.candidates {
		candidate.mayLackEarlier = ordered && isNew(s.machines[candidate.ID], o.now)
		if a.add(o, candidate, judge(candidate, c)) != bystander {
			affected[candidate.group] = true
		}
	}
	for _, n := range o.unplaced {
		a.addUnplaced(o, n)
	}
	for _, g := range s.groups {
		if affected[g.Name] || s.group.Attaches(g.Name) {
			a.shortfall += g.Shortfall()
		}
	}
	// A catch-up would wait for these for up to an hour after they have gone.
	a.absent = append(a.absent, o.departing...)
	slices.Sort(a.absent)
	slices.Sort(a.behind)
	a.unstored = len(a.changes)
}

// comesLater reports whether any host that lacks this fleet's revision must get another's first.
func comesLater(fleet roster.Fleet, nodes []roster.Node) bool {
	return slices.ContainsFunc(nodes, func(n roster.Node) bool { return n.HasEarlier(fleet) && !n.Proven() })
}

// newFor is how long after its launch an instance that has not answered holds up a later group.
const newFor = 10 * time.Minute

// isNew is also true of an instance that EC2 does not show yet.
func isNew(m ec2instance.Machine, now time.Time) bool {
	return m.ID == "" || now.Sub(m.Launched) < newFor
}

// blocks reports whether an instance stands in the way of others. One that EC2 has
// not been asked about is taken to.
func (o observation) blocks(id string) bool {
	s := o.survey
	machine, asked := s.machines[id]
	return o.byID[id].Blocks(s.identity(), !asked || s.group.Selects(machine, s.members[id].lifecycle))
}

// blocker returns an instance that the round's deployment failed on and that the next would meet again, or "".
func (o observation) blocker() string {
	if o.finished != nil {
		if i := slices.IndexFunc(o.finished.Failed, o.blocks); i >= 0 {
			return o.finished.Failed[i]
		}
	}
	return ""
}

// addUnplaced keeps the leader going for a live node that the survey has yet to find.
func (a *assessment) addUnplaced(o observation, n roster.Node) {
	machine, asked := o.survey.machines[n.ID]
	_, isMember := o.survey.members[n.ID]
	if live(n, o.now) && (machine.ID == "" || machine.Up()) {
		a.unsettled++
	}
	if n.Answered() && !asked && !isMember {
		a.unsurveyed++
	}
}

func (a *assessment) add(o observation, c candidate, v roster.Verdict) role {
	if worthStoring(c.Node, v) {
		a.changes = append(a.changes, verdictChange{c.Node, v})
	}
	if live(c.Node, o.now) && v.State != roster.Ready && !v.State.OutOfAttempts() && !c.Turn().Lost {
		a.unsettled++
	}
	role := roleOf(c, v, o.now)
	switch role {
	case absent:
		a.absent = append(a.absent, c.ID)
	case behind:
		a.behind = append(a.behind, c.ID)
	case held:
		a.held = append(a.held, c.ID)
	case due:
		a.due = append(a.due, c.ID)
		a.followOnDue = a.followOnDue || o.followOnDue(c)
	case bystander:
	}
	return role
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
		return v.State == roster.Ready || v.Attempts+v.Blocks > 0
	}
	return v.Reason != "" || v.Deployment != "" || v.Failure != roster.Failure{}
}

// followOnDue reports whether the candidate was launched during a release that
// has only just succeeded.
func (o observation) followOnDue(c candidate) bool {
	release := o.lastRelease
	if release == nil || !c.attached || !o.survey.group.FollowsOn {
		return false
	}
	launched := o.survey.machines[c.ID].Launched
	return launched.Before(release.Completed) && launched.After(release.Created.Add(-10*time.Minute)) &&
		o.now.Sub(release.Completed).Abs() < followOnGrace
}
