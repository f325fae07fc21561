package scaleout

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/deployments"
	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// slowestPoll is where polls of CodeDeploy and Auto Scaling back off to.
	slowestPoll = 15 * time.Second
	// surveyGapPerNode spaces surveys out in a large fleet, where each costs more.
	surveyGapPerNode = 8 * time.Millisecond
	// passTimeout bounds a pass. What it had read by then is kept for the next.
	passTimeout = time.Minute
	// verdictsPerPass keeps a large round within one partition's write rate.
	verdictsPerPass = 100
	// patience is how long a leader may fail before it lets another node try. The
	// fault may be its own: its network, or its credentials.
	patience = 2 * time.Minute
)

// term is one spell as leader. Nothing in it must outlast the spell but ledger,
// which is stored.
type term struct {
	*RollCall
	held  *lease.Held
	log   hclog.Logger
	began time.Time

	ledger roster.Ledger
	saved  string // the ledger as it is known to be stored

	history     *deployments.History
	survey      *survey
	surveyEvery pace.Backoff
	nextSurvey  time.Time
	lastRoster  rosterDigest

	attempt
}

// rosterDigest changes when a node arrives, answers, or has something installed.
type rosterDigest struct{ nodes, answered, installed int }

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
	}
	return d
}

// lead holds the lease until the fleet is settled or this node must hand over.
func (r *RollCall) lead(held *lease.Held, ledger roster.Ledger) error {
	t := &term{
		RollCall: r, held: held, began: time.Now(), ledger: ledger, saved: ledger.Payload(),
		log:         r.opts.Loop.Log().With("epoch", held.Epoch),
		surveyEvery: pace.Backoff{Min: time.Second, Max: slowestPoll},
	}
	t.inherit()
	if held.TookOver {
		r.metrics.takeovers.Inc()
	}
	t.log.Info("leading", "took_over", held.TookOver)
	r.metrics.leaseHeld.Set(1)
	r.publish(ledger, true)

	why, err := t.serve()

	r.metrics.leaseHeld.Set(0)
	r.publish(t.ledger, false)
	t.log.Info("no longer leading", "because", why)
	return errors.Join(err, held.Release())
}

// remaining turns a stored deadline into a wait that a wrong clock cannot stretch.
func remaining(deadline, now time.Time, atMost time.Duration) time.Duration {
	return min(max(deadline.Sub(now), 0), atMost)
}

func (t *term) serve() (why string, err error) {
	ctx := t.held.Context()
	retry := pace.Backoff{Min: time.Second, Max: slowestPoll}
	working := time.Now()
	for {
		if t.look().Presence.Leaving() {
			return "this instance is leaving service", nil
		}
		next, wait, err := t.pass(ctx)
		switch ended := t.held.Check(); {
		case errors.Is(ended, lease.ErrLost):
			return "the lease was lost", nil
		case errors.Is(ended, context.Canceled):
			return "the daemon is stopping", nil
		case err == nil && next == retire:
			return "the fleet is settled", nil
		case err == nil:
			working = time.Now()
			retry.Reset()
		case time.Since(working) > patience:
			t.standAside = time.Now().Add(t.opts.LeaseTTL)
			return "it keeps failing", err
		default:
			wait = retry.Next()
			t.ledger.Reason = "the leader is in trouble: " + text.Head(cloud.Explain(err), 500)
			_ = t.save() // the table may be the trouble
		}
		t.opts.Loop.Turned(err)
		if wait > 0 {
			_ = pace.Nap(ctx, wait, t.opts.Self.Changed()) // the next pass notices the end
		}
	}
}

// pass observes, decides and acts once, and says how long to wait.
func (t *term) pass(ctx context.Context) (move, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	nodes, err := t.opts.Roster.Nodes(ctx)
	if err != nil {
		return wait, 0, err
	}
	news := t.takeIn(nodes)
	fresh, err := t.observe(ctx, nodes)
	if err != nil {
		return wait, 0, err
	}
	a, err := t.assess(ctx, nodes)
	if err != nil {
		return wait, 0, err
	}
	a.fresh = fresh
	t.addTimers(&a.facts)

	d := decide(a.facts)
	if d.move == wait && news && !fresh && a.strangers > 0 && len(a.absent) == 0 {
		d.move = resurvey // they may be the last that the round was waiting for
	}
	if err := t.act(ctx, d, a); err != nil || d.move != wait {
		return d.move, 0, err
	}
	if err := t.store(ctx, a.rulings); err != nil {
		return wait, 0, err
	}
	return wait, t.passEvery(a, len(nodes)), nil
}

// takeIn shows the node its own record, and reports whether the roster has news.
func (t *term) takeIn(nodes []roster.Node) bool {
	self := t.opts.Self.View().ID
	for _, n := range nodes {
		if n.ID == self {
			t.opts.Self.Observe(n)
		}
	}
	now, before := digest(nodes), t.lastRoster
	t.lastRoster = now
	if now.nodes <= before.nodes && now.answered <= before.answered && now.installed <= before.installed {
		return false
	}
	// News brings the next survey forward, but by less in a large fleet, where
	// there is news on every pass.
	t.surveyEvery.Reset()
	if t.survey != nil {
		if soon := t.survey.at.Add(followPoll + time.Duration(len(nodes))*surveyGapPerNode); soon.Before(t.nextSurvey) {
			t.nextSurvey = soon
		}
	}
	return true
}

// observe brings the leader's view of AWS up to date if that is due, and reports
// whether it took a full survey.
func (t *term) observe(ctx context.Context, nodes []roster.Node) (fresh bool, err error) {
	if fresh = !time.Now().Before(t.nextSurvey); fresh {
		if err := t.takeSurvey(ctx, nodes); err != nil {
			return false, err
		}
		t.nextSurvey = time.Now().Add(min(t.surveyEvery.Next()+time.Duration(len(nodes))*surveyGapPerNode, slowestPoll))
	}
	return fresh, t.track(ctx, fresh)
}

// passEvery is brisk while an answer could complete a round. It slows with the
// roster's size, which each pass reads whole.
func (t *term) passEvery(a assessment, nodes int) time.Duration {
	if a.round != nil && a.round.Deployment != "" && a.unstored == 0 {
		return max(briskPoll, time.Until(t.nextPoll)) // no answer can join this round now
	}
	expecting := len(a.absent)+a.strangers > 0 && a.halt == "" && time.Since(t.began) < t.opts.MaxWait
	if a.round == nil && a.unstored == 0 && !expecting {
		return followPoll
	}
	return max(briskPoll, min(time.Duration(nodes)*time.Millisecond, followPoll))
}

// store writes some verdicts. The rest come up again in the next pass.
func (t *term) store(ctx context.Context, rulings []ruling) error {
	for _, r := range rulings[:min(len(rulings), verdictsPerPass)] {
		if err := t.held.Check(); err != nil {
			return err
		}
		err := t.opts.Roster.Judge(ctx, r.node, r.verdict, t.opts.Now())
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return err
		}
		level := hclog.Debug
		if r.verdict.Attempts > 0 {
			level = hclog.Warn
		}
		t.log.Log(level, "judged", "node", text.Line(r.node.ID), "state", text.Line(string(r.verdict.State)), "reason", text.Line(r.verdict.Reason))
	}
	return nil
}

// save stores the ledger if it has changed.
func (t *term) save() error {
	payload := t.ledger.Payload()
	if payload == t.saved {
		return nil
	}
	t.saved = "" // after an error, either version may be the stored one
	if err := t.held.Save(payload); err != nil {
		return err
	}
	t.saved = payload
	t.publish(t.ledger, true)
	return nil
}
