package scaleout

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// searchFor is how long an unanswered attempt is looked for: 30 seconds for
	// the request to land, and 5 for its deployment to show in lists.
	searchFor = 35 * time.Second
	// signatureLasts is how long AWS accepts a signed request, and so how long after
	// the search a late one could still make a redundant deployment.
	signatureLasts = 15 * time.Minute
	// A throttled call is made again after throttledPause, up to throttledTries in all. To begin
	// afresh would take a survey, which could use up the rate limit every time.
	throttledPause = 1500 * time.Millisecond
	throttledTries = 5
	// askAgainAfter is the wait after finding the group reserved by a rollout.
	askAgainAfter = 5 * time.Second
	// maxNamed bounds Round.For, which is rewritten with every lease renewal.
	maxNamed = 20
)

// attempt is the leader's timers and notes for the open round. Its times are
// monotonic.
type attempt struct {
	waitUntil   time.Time
	searchUntil time.Time
	sentFor     map[string]bool
	adopted     time.Time // when the round's deployment became known
	nextPoll    time.Time
	// failuresDescribed says that EC2 has been asked about the instances that it failed on.
	failuresDescribed bool
	witnessAsked      bool

	refusal      string
	refusedUntil time.Time
	refusals     pace.Backoff
	nameRevision bool
}

// inherit sets the timers for the ledger's round. A successor cannot know when
// the last leader sent its request, so it searches for the full time.
func (t *term) inherit() {
	t.attempt = attempt{refusals: pace.Backoff{Min: 2 * time.Second, Max: time.Minute}, nameRevision: t.nameRevision}
	if round := t.ledger.Round; round != nil {
		now := time.Now()
		t.waitUntil = now.Add(remaining(round.StartedAt.Add(t.opts.Settings.MaxWait), t.now(), t.opts.Settings.MaxWait))
		t.searchUntil, t.adopted = now.Add(searchFor), now
	}
}

func (t *term) readTimers() timers {
	now := time.Now()
	read := timers{
		waitOver:   !now.Before(t.waitUntil),
		gatherOver: now.Sub(t.lastAnswer) >= gatherFor,
		searchOver: !t.survey.at.Before(t.searchUntil),
		overdue:    now.Sub(t.adopted) > signatureLasts,
	}
	if now.Before(t.refusedUntil) {
		read.refusal = t.refusal
	}
	return read
}

// amend changes the round. It works on a copy, since /status may be reading the last.
func (t *term) amend(change func(*roster.Round)) {
	round := *t.ledger.Round
	change(&round)
	t.ledger.Round = &round
}

// act makes the move, and stores what the pass has learnt.
func (t *term) act(ctx context.Context, d decision, o observation, a assessment) error {
	t.record(o)
	if err := cmp.Or(t.carryOut(ctx, d, o, a), t.save()); err != nil {
		return err
	}
	if d.move == wait {
		if err := writeAll(ctx, t, a.changes, t.storeVerdict); err != nil {
			return err
		}
	}
	t.deleteRecords(ctx, o.terminated)
	return nil
}

func (t *term) carryOut(ctx context.Context, d decision, o observation, a assessment) error {
	switch d.move {
	case resurvey:
		t.nextSurvey = time.Time{}
	case wait:
		if d.reason != t.ledger.Reason {
			t.log.Info("waiting", "reason", text.Line(d.reason))
		}
		t.ledger.Reason = d.reason
	case retire:
		t.ledger.Reason = a.halt
		t.ledger.Setback, t.ledger.Stall = nil, nil
		t.ledger.Holds, t.ledger.Hook = "", roster.Hook{}
	case openRound:
		t.ledger.Rounds++
		t.ledger.Round = &roster.Round{Number: t.ledger.Rounds, ID: rand.Text()[:12], StartedAt: o.now.Truncate(time.Millisecond)}
		t.inherit()
		t.log.Info("opened a round", "round", t.ledger.Rounds)
	case prepare:
		if !o.fresh {
			t.nextSurvey = time.Time{}
		}
	case send:
		return t.send(ctx, *o.plan, slices.Concat(a.due, a.held))
	case adopt:
		t.metrics.sent(sendFound)
		t.log.Info("found the deployment by its token", "round", a.round.Number, "deployment", text.Line(a.found))
		t.adopt(a.found)
	case giveUpToken:
		t.log.Warn("an unanswered attempt left no deployment", "token", text.Line(a.round.Token))
		t.metrics.sent(sendNotFound)
		t.amend(func(r *roster.Round) { r.Token = "" })
		t.ledger.LateRequestUntil = o.now.Add(signatureLasts).Truncate(time.Second)
	case stopStalled:
		return t.stop(ctx, *a.stall.Stall)
	case closeRound:
		t.ledger.Setback = nextSetback(t.ledger.Setback, a.setback, a.finished != nil && len(a.finished.Passed) > 0, o.now)
		t.close(ctx, d.outcome, d.reason)
	}
	return nil
}

// record puts into the ledger what the pass has seen, whatever the move.
func (t *term) record(o observation) {
	t.ledger.GroupID = o.survey.group.ID
	t.ledger.State, _ = o.survey.halt()
	t.ledger.Holds = o.holds()
	t.learnFromWitness(o.witness)
	// The stall of the round's own deployment is kept until the round closes, as its cause.
	if o.finished == nil {
		t.ledger.Stall = o.stall.Stall
	}
	if o.stall.Stall != nil {
		t.ledger.LastStalled = o.stall.Deployment
	}
	// The ledger marks how far the count has got, so that no leader counts one again.
	for _, d := range redundant(o.history, t.ledger.CountedThrough) {
		t.log.Warn("a request landed late and made a redundant deployment", "deployment", text.Line(d.ID))
		t.metrics.redundant.Inc()
		t.ledger.Redundant++
		t.ledger.CountedThrough = d.Created
	}
	if o.fresh && t.ledger.Deploying() && t.ledger.Round.Revision != "" {
		t.checkRevision(releaseBefore(o.history, t.ledger.Round.Deployment))
	}
}

// checkRevision covers the one race that naming a revision opens: a release that
// ended between the read and the call. Stopping the catch-up would leave
// instances half installed, so that choice is the operator's.
func (t *term) checkRevision(release, ours *awscodedeploy.Deployment) {
	if ours == nil {
		return
	}
	if release != nil && !release.Revision.Is(ours.Revision) {
		t.metrics.sent(sendSuperseded)
		t.log.Error("a release slipped in before the catch-up, which carries the older revision: run the release again",
			"release", text.Line(release.ID), "deployment", text.Line(ours.ID))
	}
	t.amend(func(r *roster.Round) { r.Revision = "" })
}

func (t *term) close(ctx context.Context, outcome roundOutcome, cause string) {
	t.amend(func(r *roster.Round) { r.Outcome, r.For = string(outcome), nil })
	past := t.ledger.Round.Past()
	past.EndedAt, past.Cause = t.now().Truncate(time.Millisecond), text.Head(cause, 500)
	t.log.Info("closed the round", "round", past.Number, "outcome", outcome,
		"deployment", text.Line(past.Deployment), "cause", text.Line(past.Cause))
	if err := t.opts.Roster.WriteRound(ctx, past); err != nil {
		t.log.Warn("could not add the round to history", "problem", cloud.Explain(err)) // no decision rests on it
	}
	t.metrics.rounds.WithLabelValues(string(outcome)).Inc()
	t.ledger.Round, t.ledger.Last, t.ledger.Reason, t.ledger.Stall = nil, t.ledger.Round, "", nil
	t.inherit()
	t.surveyEvery.Min = time.Second
	if t.history != nil {
		t.history.RenewBudget()
	}
}

// send makes an attempt, and further ones for as long as they are throttled and the plan holds.
func (t *term) send(ctx context.Context, p plan, nodes []string) error {
	switch rollout, err := t.opts.Roster.ReservedBy(ctx); {
	case err != nil:
		return err
	case rollout != "":
		t.refusal = "rollout " + text.Head(rollout, 40) + " is deploying to the group"
		t.refusedUntil = time.Now().Add(askAgainAfter)
		return nil
	}
	p = p.asOf(time.Now())
	for try := 1; ; try++ {
		outcome, err := t.sendOnce(ctx, p, nodes)
		if outcome != cloud.Throttled || try == throttledTries {
			return err
		}
		if err := cmp.Or(t.save(), pace.Sleep(ctx, pace.Jitter(throttledPause))); err != nil || p.outdated(time.Now()) {
			return err
		}
	}
}

// sendOnce stores a token and then makes the one call that carries it. In that
// order, no deployment can exist that a successor would not look for.
func (t *term) sendOnce(ctx context.Context, p plan, nodes []string) (outcome cloud.Outcome, err error) {
	t.amend(func(r *roster.Round) {
		r.Sends++
		r.Token, r.For, r.Revision = token(r), nodes[:min(len(nodes), maxNamed)], p.request.Revision.Fingerprint()
		r.Parallel, r.NotParallel = p.request.AllAtOnce, t.whyNotParallel(p)
		r.AlarmsKept, r.Witness = t.whyAlarmsAreKept(p), p.witness
	})
	if err = t.save(); err == nil {
		err = t.held.Check()
	}
	if err != nil {
		t.amend(func(r *roster.Round) { r.Token = "" }) // nothing was sent
		return "", err
	}
	t.sentFor = map[string]bool{}
	for _, id := range nodes {
		t.sentFor[id] = true
	}

	id, err := t.deployments.SendCatchUp(ctx, p.request, t.ledger.Round.Token)
	switch outcome = cloud.Classify(err); outcome {
	case cloud.OK:
		t.metrics.sent(sendCreated)
		t.log.Info("created the deployment", "round", t.ledger.Round.Number,
			"deployment", text.Line(id), "nodes", len(nodes), "parallel", p.request.AllAtOnce)
		if why := t.ledger.Round.NotParallel; why != "" {
			t.log.Warn("kept the deployment group's own configuration", "because", text.Line(why))
		}
		t.adopt(id)
		if t.nameRevision {
			t.nextSurvey = time.Time{} // to see whether a release slipped in
		}
	case cloud.Unknown:
		t.metrics.sent(sendUnanswered)
		t.log.Warn("CreateDeployment went unanswered; looking for its deployment", "problem", cloud.Explain(err))
		t.searchUntil, t.nextSurvey = time.Now().Add(searchFor), time.Time{}
		t.surveyEvery.Reset()
	default:
		t.refused(p, outcome, err)
	}
	return outcome, nil
}

// refused handles a call that is known to have had no effect.
func (t *term) refused(p plan, outcome cloud.Outcome, err error) {
	t.amend(func(r *roster.Round) { r.Token = "" })
	t.refusal = "CodeDeploy refused the deployment: " + text.Head(cloud.Explain(err), 500)
	if outcome == cloud.Throttled {
		t.refusals.Reset() // the tries of one send are spaced already
	}
	t.refusedUntil = time.Now().Add(t.refusals.Next())
	switch {
	case awscodedeploy.IsBusy(err):
		t.metrics.sent(sendBusy)
	case outcome == cloud.Throttled:
		t.metrics.sent(sendThrottled)
	case awscodedeploy.NeedsRevision(err) && !t.nameRevision:
		t.metrics.sent(sendRefused)
		t.nameRevision, t.refusedUntil = true, time.Time{}
	case outcome == cloud.Denied && p.request.IgnoreAlarms:
		// An override needs a right of its own, and no host should go without code for lack of it.
		t.metrics.sent(sendRefused)
		t.overrideDenied, t.refusedUntil = text.Head(cloud.Explain(err), 300), time.Time{}
		t.log.Error("may not override the alarms, and so keeps them", "problem", t.overrideDenied)
	default:
		t.metrics.sent(sendRefused)
		t.log.Error("CodeDeploy refused the deployment", "problem", cloud.Explain(err))
	}
}

func (t *term) adopt(id string) {
	t.amend(func(r *roster.Round) { r.Deployment = id })
	t.adopted, t.nextPoll = time.Now(), time.Now().Add(time.Second)
	// From here one call follows the deployment, and surveys can be rare.
	t.surveyEvery.Min = slowestPoll
	t.surveyEvery.Reset()
}
