package scaleout

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/deployments"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// searchFor is how long an unanswered attempt is looked for: 30 seconds for
	// the request to land, and 5 for its deployment to show in lists.
	searchFor = 35 * time.Second
	// strayFor is how long AWS accepts a signed request, and so how long after
	// the search a stray one could still make a redundant deployment.
	strayFor = 15 * time.Minute
	// breather is the pause before a call whose last attempt was throttled. Each
	// follows a survey, which could otherwise use up the rate limit every time.
	breather = 2 * time.Second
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

	refusal      string
	refusedUntil time.Time
	refusals     pace.Backoff
	throttled    bool
	nameRevision bool
}

// inherit sets the timers for the ledger's round. A successor cannot know when
// the last leader sent its request, so it searches for the full time.
func (t *term) inherit() {
	t.attempt = attempt{refusals: pace.Backoff{Min: 2 * time.Second, Max: time.Minute}, nameRevision: t.nameRevision}
	if round := t.ledger.Round; round != nil {
		now := time.Now()
		t.waitUntil = now.Add(remaining(round.StartedAt.Add(t.opts.MaxWait), t.opts.Now(), t.opts.MaxWait))
		t.searchUntil, t.adopted = now.Add(searchFor), now
	}
}

func (t *term) addTimers(f *facts) {
	now := time.Now()
	f.waitOver = !now.Before(t.waitUntil)
	f.searchOver = !t.survey.at.Before(t.searchUntil)
	if now.Before(t.refusedUntil) {
		f.refusal = t.refusal
	}
}

// amend changes the round. It works on a copy, since /status may be reading the last.
func (t *term) amend(change func(*roster.Round)) {
	round := *t.ledger.Round
	change(&round)
	t.ledger.Round = &round
}

func (t *term) act(ctx context.Context, d decision, a assessment) error {
	t.ledger.State, _ = t.survey.halt(t.opts.Roster.Fleet)
	switch d.move {
	case resurvey:
		t.nextSurvey = time.Time{}
		return nil
	case wait:
		if d.reason != t.ledger.Reason {
			t.log.Info("waiting", "reason", text.Line(d.reason))
		}
		t.ledger.Reason = d.reason
	case retire:
		t.ledger.Reason = a.halt
	case openRound:
		t.ledger.Rounds++
		t.ledger.Round = &roster.Round{Number: t.ledger.Rounds, ID: rand.Text()[:12], StartedAt: t.opts.Now().Truncate(time.Millisecond)}
		t.inherit()
		t.log.Info("opened a round", "round", t.ledger.Rounds)
	case send:
		return t.send(ctx, slices.Concat(a.due, a.held))
	case giveUpToken:
		t.log.Warn("an unanswered attempt left no deployment", "token", text.Line(a.round.Token))
		t.metrics.sent(sendNotFound)
		t.amend(func(r *roster.Round) { r.Token = "" })
		t.ledger.StrayUntil = t.opts.Now().Add(strayFor).Truncate(time.Second)
	case closeRound:
		t.close(d.outcome)
	}
	return t.save()
}

func (t *term) close(outcome roundOutcome) {
	t.amend(func(r *roster.Round) { r.Outcome, r.For = string(outcome), nil })
	t.log.Info("closed the round", "round", t.ledger.Round.Number, "outcome", outcome, "deployment", text.Line(t.ledger.Round.Deployment))
	t.metrics.rounds.WithLabelValues(string(outcome)).Inc()
	t.ledger.Round, t.ledger.Last, t.ledger.Reason = nil, t.ledger.Round, ""
	t.inherit()
	if t.history != nil {
		t.history.RenewBudget()
	}
}

// send stores a token and then makes the one call that carries it. In that
// order, no deployment can exist that a successor would not look for.
func (t *term) send(ctx context.Context, nodes []string) error {
	request, err := t.history.PrepareCatchUp(ctx, t.survey.group)
	if err == nil && t.throttled {
		err = pace.Sleep(ctx, breather)
	}
	if err != nil {
		return err
	}
	if t.nameRevision {
		request.Revision = t.survey.group.Revision
	}
	t.amend(func(r *roster.Round) {
		r.Sends++
		r.Token, r.For, r.Revision = token(r), nodes[:min(len(nodes), maxNamed)], request.Revision.Fingerprint()
	})
	if err = t.save(); err == nil {
		err = t.held.Check()
	}
	if err != nil {
		t.amend(func(r *roster.Round) { r.Token = "" }) // nothing was sent
		return err
	}
	t.sentFor = map[string]bool{}
	for _, id := range nodes {
		t.sentFor[id] = true
	}

	id, err := t.deployments.SendCatchUp(ctx, request, t.ledger.Round.Token)
	switch outcome := cloud.Classify(err); outcome {
	case cloud.OK:
		t.metrics.sent(sendCreated)
		t.log.Info("created the deployment", "round", t.ledger.Round.Number, "deployment", text.Line(id), "nodes", len(nodes))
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
		t.refused(outcome, err)
	}
	return t.save()
}

// refused handles a call that is known to have had no effect.
func (t *term) refused(outcome cloud.Outcome, err error) {
	t.amend(func(r *roster.Round) { r.Token = "" })
	t.refusal = "CodeDeploy refused the deployment: " + text.Head(cloud.Explain(err), 500)
	t.refusedUntil = time.Now().Add(t.refusals.Next())
	switch {
	case deployments.IsBusy(err):
		t.metrics.sent(sendBusy)
	case outcome == cloud.Throttled:
		t.metrics.sent(sendThrottled)
		t.throttled = true
	case deployments.NeedsRevision(err) && !t.nameRevision:
		t.metrics.sent(sendRefused)
		t.nameRevision, t.refusedUntil = true, time.Time{}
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
