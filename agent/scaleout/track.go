package scaleout

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rollcall/internal/cloud/deployments"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const tokenPrefix = "rollcall catch-up "

// token is a deployment's description. It names the round, so that an earlier
// attempt that lands late is still recognised as the round's own.
func token(r *roster.Round) string {
	return fmt.Sprintf("%s%s round %d attempt %d", tokenPrefix, r.ID, r.Number, r.Sends)
}

// roundOf returns the id of the round that made d, or "" for anyone else's.
func roundOf(d *deployments.Deployment) string {
	rest, ours := strings.CutPrefix(d.Description, tokenPrefix)
	if id, _, _ := strings.Cut(rest, " "); ours && d.Kind == deployments.CatchUp {
		return id
	}
	return ""
}

// track finds and follows the round's deployment.
func (t *term) track(ctx context.Context, surveyed bool) error {
	s := t.survey
	if t.ledger.Round != nil && (s.missing || s.group.Unfit() != "" || s.group.ID != t.ledger.GroupID) {
		t.close(roundAbandoned)
	}
	t.ledger.GroupID = s.group.ID
	if surveyed && t.history != nil {
		t.countRedundant()
	}
	round := t.ledger.Round
	if round == nil || round.Deployment == "" {
		t.surveyEvery.Min = time.Second
		if round != nil && round.Sends > 0 {
			t.search(round)
		}
		return nil
	}

	d := t.history.Get(round.Deployment)
	if d != nil && surveyed {
		t.checkRevision(d)
	}
	if d != nil && (surveyed || d.Final()) || time.Now().Before(t.nextPoll) {
		return nil
	}
	d, err := t.history.Reread(ctx, round.Deployment)
	if err != nil {
		return err
	}
	// Brisk for a short deployment, and a thirtieth of its age for a long one.
	age := time.Since(t.adopted)
	t.nextPoll = time.Now().Add(pace.Jitter(min(max(age/30, 1500*time.Millisecond), slowestPoll)))
	if d == nil && age > strayFor {
		t.log.Error("CodeDeploy does not know the round's deployment", "deployment", text.Line(round.Deployment))
		t.close(roundAbandoned)
	}
	return nil
}

// search adopts a deployment of this round that no reply told of.
func (t *term) search(round *roster.Round) {
	for _, d := range t.history.All() {
		if roundOf(d) == round.ID {
			t.metrics.sent(sendFound)
			t.log.Info("found the deployment by its token", "round", round.Number, "deployment", text.Line(d.ID))
			t.adopt(d.ID)
			return
		}
	}
}

// countRedundant counts each round's deployments beyond its first. The ledger
// marks how far the count has got, so that no leader counts one again.
func (t *term) countRedundant() {
	rounds := map[string]bool{}
	for _, d := range t.history.All() {
		id := roundOf(d)
		if id != "" && rounds[id] && d.Created.After(t.ledger.CountedThrough) {
			t.log.Warn("a request landed late and made a redundant deployment", "deployment", text.Line(d.ID))
			t.metrics.redundant.Inc()
			t.ledger.Redundant++
			t.ledger.CountedThrough = d.Created
		}
		rounds[id] = true
	}
}

// checkRevision covers the one race that naming a revision opens: a release that
// ended between the read and the call. Stopping the catch-up would leave
// instances half installed, so that choice is the operator's.
func (t *term) checkRevision(ours *deployments.Deployment) {
	if t.ledger.Round.Revision == "" {
		return
	}
	before := t.history.Newest(func(d *deployments.Deployment) bool {
		return d.Kind == deployments.Release && d.Succeeded() && d.Created.Before(ours.Created)
	})
	if before != nil && !before.Revision.Is(ours.Revision) {
		t.metrics.sent(sendSuperseded)
		t.log.Error("a release slipped in before the catch-up, which carries the older revision: run the release again",
			"release", text.Line(before.ID), "deployment", text.Line(ours.ID))
	}
	t.amend(func(r *roster.Round) { r.Revision = "" })
}
