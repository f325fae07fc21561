package scaleout

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
)

// observation is all that one pass has read.
type observation struct {
	now    time.Time
	fleet  roster.Fleet
	ledger roster.Ledger
	nodes  []roster.Node
	survey *survey
	// fresh says that the survey was taken in this pass, and news that the roster has changed.
	fresh, news bool
	timers      timers

	// These are empty if the survey found the deployment group missing or unfit.
	roll
	held                 []heldNode
	history              []*awscodedeploy.Deployment // oldest first
	running, lastRelease *awscodedeploy.Deployment
	// finished is the round's deployment, once it has ended.
	finished *awscodedeploy.Results
	plan     *plan
	stall    stallFacts
	// witness is what the round's deployment did about its witness, in the one pass that finds out.
	witness awscodedeploy.Choice
	// terminated are the records of instances that were terminated long ago.
	terminated []roster.Node
}

// observe reads, and changes nothing outside this daemon.
func (t *term) observe(ctx context.Context) (o observation, err error) {
	o = observation{fleet: t.opts.Roster.Fleet, ledger: t.ledger}
	if o.nodes, err = t.opts.Roster.Nodes(ctx); err != nil {
		return o, err
	}
	o.news = t.takeIn(o.nodes)
	// The others need this most when throttling keeps the rest of the pass from succeeding.
	t.ledger.Hook = knownHook(o.nodes, t.now())
	if o.fresh = !time.Now().Before(t.nextSurvey); o.fresh {
		if err := t.takeSurvey(ctx, o.nodes); err != nil {
			return o, err
		}
	}
	o.survey = t.survey
	if o.survey.usable() {
		err = t.observeGroup(ctx, &o)
	}
	o.now, o.timers = t.now(), t.readTimers()
	return o, err
}

func (t *term) observeGroup(ctx context.Context, o *observation) (err error) {
	s := t.survey
	for _, n := range o.nodes {
		if n.ProofHolds(s.identity()) {
			t.history.Claim(n.Verdict.Deployment, n.ID)
		}
	}
	if t.ledger.Deploying() {
		if o.finished, err = t.followDeployment(ctx, o.fresh); err != nil {
			return err
		}
	}
	if o.witness, err = t.askWitness(ctx); err != nil {
		return err
	}
	if t.aboutToSend {
		if o.plan, err = t.prepare(ctx, o.nodes); err != nil {
			return err
		}
	}
	o.roll = s.sort(o.nodes, t.wasSentFor)
	for i := range o.candidates {
		if err := t.examine(ctx, &o.candidates[i]); err != nil {
			return err
		}
	}
	if o.held, err = t.watchHeld(ctx, o.nodes, o.fresh); err != nil {
		return err
	}
	if o.terminated, err = t.findTerminated(ctx, o.nodes); err != nil {
		return err
	}
	o.history, o.running, o.lastRelease = t.history.All(), t.history.Running(), t.history.LastRelease()
	// This is read last, so that a stop follows it at once.
	o.stall, err = t.lookForStall(ctx, o.running)
	return err
}

// holds says whether a launch hook may be holding any registered node.
func (o observation) holds() roster.Holds {
	pending := func(c candidate) bool { return c.Presence != nil && c.lifecycle.Pending() }
	if !o.survey.usable() || slices.ContainsFunc(o.candidates, pending) {
		return roster.SomeHeld
	}
	return roster.NoneHeld
}

// knownHook is what any held node has read of its launch hook.
func knownHook(nodes []roster.Node, now time.Time) roster.Hook {
	for _, n := range nodes {
		if n.Held() && n.Presence.Hold.Hook != (roster.Hook{}) && live(n, now) {
			return n.Presence.Hold.Hook
		}
	}
	return roster.Hook{}
}

// rosterDigest counts the nodes that lack proof, by how far they have got.
type rosterDigest struct{ nodes, answered, installed, tagged, held, released int }

// grewFrom reports whether any node has got further.
func (d rosterDigest) grewFrom(before rosterDigest) bool {
	return d.nodes > before.nodes || d.answered > before.answered || d.installed > before.installed ||
		d.tagged > before.tagged || d.held > before.held || d.released > before.released
}

func digest(nodes []roster.Node) (d rosterDigest) {
	for _, n := range nodes {
		if n.Presence == nil || n.Proven() {
			continue
		}
		d.nodes++
		if n.Answered() {
			d.answered++
		}
		if n.Presence.Installed != "" {
			d.installed++
		}
		if !n.Presence.Tagged.IsZero() {
			d.tagged++
		}
		if n.Held() {
			d.held++
		} else if n.Verdict != nil && n.Verdict.NeedsInService {
			d.released++
		}
	}
	return d
}

// takeIn shows the node its own record, and reports whether the roster has news.
func (t *term) takeIn(nodes []roster.Node) bool {
	self := t.opts.Self.View().ID
	for _, n := range nodes {
		if n.ID == self {
			t.opts.Self.Observe(n)
			t.sequence.update()
		}
	}
	now, before := digest(nodes), t.lastRoster
	t.lastRoster = now
	if now.answered > before.answered {
		t.lastAnswer = time.Now()
	}
	if !now.grewFrom(before) {
		return false
	}
	// News brings the next survey forward, but by less in a large fleet, where
	// there is news on every pass.
	t.surveyEvery.Reset()
	if t.survey != nil {
		soon := t.survey.at.Add(max(followPoll+time.Duration(len(nodes))*surveyGapPerNode, t.restsUntil.Sub(t.survey.at)))
		if soon.Before(t.nextSurvey) {
			t.nextSurvey = soon
		}
	}
	return true
}

// followDeployment polls the round's deployment, and returns its results once it has ended.
func (t *term) followDeployment(ctx context.Context, surveyed bool) (*awscodedeploy.Results, error) {
	id := t.ledger.Round.Deployment
	d := t.history.Get(id)
	if upToDate := d != nil && (surveyed || d.Ended()); !upToDate && !time.Now().Before(t.nextPoll) {
		if _, err := t.history.Reread(ctx, id); err != nil {
			return nil, err
		}
		// Quick for a short deployment, and a fraction of its age for a long one.
		t.nextPoll = time.Now().Add(pace.Jitter(min(max(time.Since(t.adopted)/45, 1500*time.Millisecond), slowestPoll)))
	}
	finished, err := t.history.Results(ctx, id)
	if finished == nil || t.failuresDescribed {
		return finished, err
	}
	// Whether they are still there decides who is to blame.
	suspects := slices.Clone(finished.Failed)
	if stall := t.ledger.Stall; stall != nil && stall.Blocker != "" {
		suspects = append(suspects, stall.Blocker)
	}
	err = t.describe(ctx, t.survey, suspects)
	t.failuresDescribed = err == nil
	return finished, err
}

func (t *term) wasSentFor(id string) bool {
	return t.ledger.Round != nil && (t.sentFor[id] || slices.Contains(t.ledger.Round.For, id))
}

// examine looks for the candidate's proof.
func (t *term) examine(ctx context.Context, c *candidate) (err error) {
	subject := awscodedeploy.SubjectOf(c.ID, c.machine)
	subject.Hints = c.Hints()
	if c.heldForCode() && c.attached {
		if c.launching, err = t.mayBeLaunching(ctx, c); err != nil {
			return err
		}
	} else if c.lifecycle.Pending() && c.attached && len(subject.Hints) == 0 {
		return nil // the launch hook is not done, and a search would be wasted
	}
	c.evidence, err = t.history.Examine(ctx, t.survey.group, subject)
	if t.predatesDisturbance(c) {
		c.evidence = awscodedeploy.Evidence{}
	}
	return err
}

const (
	// launchShowsWithin is how long after a daemon has found itself held its launch deployment may take to show.
	launchShowsWithin = 10 * time.Second
	// launchDoubtLasts is how long a held host waits for any launch deployment, before the leader asks whose it is.
	// That of a lost instance can stay unfinished for an hour.
	launchDoubtLasts = 30 * time.Second
)

// mayBeLaunching reports whether CodeDeploy's own hook may be installing on a held candidate.
// No launch deployment that began well after the hold did can be its own.
func (t *term) mayBeLaunching(ctx context.Context, c *candidate) (bool, error) {
	heldSince := c.Presence.Hold.Since
	latest := heldSince.Add(launchShowsWithin)
	if surveyedAt := t.now().Add(-time.Since(t.survey.at)); surveyedAt.Before(latest) {
		return true, nil
	}
	ask := c.Answered() && t.now().Sub(heldSince) > launchDoubtLasts
	return t.history.MayBeLaunching(ctx, c.ID, latest, ask)
}
