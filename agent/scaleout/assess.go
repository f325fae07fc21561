package scaleout

import (
	"cmp"
	"slices"
	"time"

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
	_, a.halt = s.halt()
	if !s.usable() {
		a.addStranded(o)
		return a
	}
	a.addDeployments(o)
	a.addNodes(o)
	return a
}

// addStranded adds the nodes of a deployment group that is missing or unfit. Those that are held must not wait for it.
func (a *assessment) addStranded(o observation) {
	for _, n := range o.nodes {
		if !live(n, o.now) || n.Proven() {
			continue
		}
		a.unsettled++
		v := roster.Verdict{State: roster.Waiting, Reason: a.halt, Incarnation: n.Incarnation(), NeedsInService: true}
		if o.fresh && n.Held() && n.Turn().Reason == "" && worthStoring(n, v) {
			a.changes = append(a.changes, verdictChange{n, v})
		}
	}
	a.unstored = len(a.changes)
}

func (a *assessment) addDeployments(o observation) {
	if o.running != nil {
		a.running = o.running.ID
	}
	a.retry = o.ledger.Setback != nil
	if setback := o.ledger.Setback; a.retry && tooSoon(setback.RetryAt, o.now) {
		a.holdOff = setback
	}
	a.holdOff = cmp.Or(stoppedByHand(o.history, o.ledger, o.now), a.holdOff)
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
	if o.finished != nil && o.finished.Alarms() != "" && a.round.AlarmsKept != "" {
		a.setback += "; " + a.round.AlarmsKept
	}
}

func (a *assessment) addNodes(o observation) {
	s := o.survey
	c := circumstances{
		fleet: o.fleet, group: s.group, identity: s.identity(), fresh: o.fresh,
		finished: o.finished, blocker: o.blocker(), stall: o.blockingStall(), blocks: o.blocks, runs: o.runs, now: o.now,
	}
	affected := map[string]bool{} // the Auto Scaling groups that this round is for
	for _, candidate := range o.candidates {
		// Capacity that has yet to launch is a long way from its turn tag.
		if a.add(o, candidate, judge(candidate, c)) != bystander && !candidate.byTurnTag {
			affected[candidate.group] = true
		}
	}
	a.addHeld(o)
	for _, n := range o.unplaced {
		a.addUnplaced(o, n)
	}
	for _, g := range s.groups {
		if affected[g.Name] || s.group.Attaches(g.Name) {
			a.shortfall += g.Shortfall()
		}
	}
	a.departing = slices.Sorted(slices.Values(o.departing))
	slices.Sort(a.absent)
	slices.Sort(a.near)
	a.unstored = len(a.changes)
}

// blocks reports whether an instance stands in the way of others. One that EC2 has
// not been asked about is taken to.
func (o observation) blocks(id string) bool {
	s := o.survey
	machine, asked := s.machines[id]
	return o.byID[id].Blocks(s.identity(), !asked || s.group.Selects(machine, s.members[id].lifecycle))
}

// blockingStall returns the stall for which the round's deployment was stopped, if the next would meet the same instance.
func (o observation) blockingStall() *roster.Stall {
	stall := o.ledger.Stall
	if o.finished == nil || !o.finished.Stopped() || stall == nil || stall.Deployment != o.finished.ID {
		return nil
	}
	if stall.Blocker == "" || !o.blocks(stall.Blocker) {
		return nil
	}
	return stall
}

// runs reports whether EC2 has said that an instance is running.
func (o observation) runs(id string) bool { return o.survey.machines[id].Up() }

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
	case near:
		a.near = append(a.near, c.ID)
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
	return v.Reason != "" || v.NeedsInService || v.Deployment != "" || v.Failure != roster.Failure{}
}

// followOnDue reports whether the candidate was launched during a release that
// has only just succeeded.
func (o observation) followOnDue(c candidate) bool {
	release := o.lastRelease
	if release == nil || !c.attached || !o.survey.group.FollowsOn {
		return false
	}
	launched := c.machine.Launched
	return launched.Before(release.Completed) && launched.After(release.Created.Add(-10*time.Minute)) &&
		o.now.Sub(release.Completed).Abs() < followOnGrace
}
