package scaleout

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// slowestPoll is where polls of CodeDeploy and Auto Scaling back off to.
	slowestPoll = 15 * time.Second
	// surveyGapPerNode spaces surveys out in a large fleet, where each costs more.
	surveyGapPerNode = 8 * time.Millisecond
	// restFactor and longestRest keep routine surveys to a share of the leader's time.
	restFactor  = 3
	longestRest = 30 * time.Second
	// passGapPerNode spaces out reads of the roster in a large fleet.
	passGapPerNode = 500 * time.Microsecond
	// passTimeout bounds a pass. What it had read by then is kept for the next.
	passTimeout = time.Minute
	// gatherFor is how long after the last answer a round waits for hosts that lack their turn tag.
	// It cannot reach them by mistake, so the wait only saves a deployment, and is short.
	gatherFor = 30 * time.Second
	// patience is how long a leader may fail before it lets another node try. The
	// fault may be its own: its network, or its credentials.
	patience = 2 * time.Minute
)

// term is one period as leader. Only ledger must outlast it, and that is stored.
type term struct {
	*RollCall
	held  *lease.Held
	log   hclog.Logger
	began time.Time

	ledger roster.Ledger
	saved  string // the ledger as it is known to be stored

	history     *awscodedeploy.History
	historyOf   string // the id of its deployment group
	survey      *survey
	surveyEvery pace.Backoff
	nextSurvey  time.Time
	restsUntil  time.Time
	lastRoster  rosterDigest
	lastAnswer  time.Time
	// otherGroups are the histories of the hosts' other deployment groups, which are read only at need.
	otherGroups map[roster.Fleet]*awscodedeploy.History
	// overrideDenied is why this leader may not override the group's alarms, once it has tried.
	overrideDenied string
	// aboutToSend has the next pass read what the catch-up depends on.
	aboutToSend bool
	watch       stallWatch
	nextTidy    time.Time

	attempt
}

// lead holds the lease until the fleet is settled or this node must hand over.
func (r *RollCall) lead(held *lease.Held, ledger roster.Ledger) error {
	t := &term{
		RollCall: r, held: held, began: time.Now(), ledger: ledger, saved: ledger.Payload(),
		log:         r.opts.Loop.Log().With("epoch", held.Epoch),
		otherGroups: map[roster.Fleet]*awscodedeploy.History{},
		surveyEvery: pace.Backoff{Min: time.Second, Max: slowestPoll},
	}
	t.inherit()
	if held.TookOver {
		r.metrics.takeovers.Inc()
	}
	t.log.Info("leading", "took_over", held.TookOver)
	r.metrics.leaseHeld.Inc()
	r.publish(ledger, true)

	why, err := t.serve()

	r.metrics.leaseHeld.Dec()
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
		if t.updateSelf().Presence.Leaving() {
			return "this instance is leaving service", nil
		}
		next, wait, err := t.pass(ctx)
		t.aboutToSend = next == prepare && err == nil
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
			t.ledger.Holds = ""
			_ = t.save() // the table may be the trouble
		}
		t.opts.Loop.Report(err)
		if wait > 0 {
			_ = pace.SleepOrWake(ctx, wait, t.opts.Self.Changed()) // the next pass notices the end
		}
	}
}

// pass observes, decides and acts once, and says how long to wait.
func (t *term) pass(ctx context.Context) (move, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	o, err := t.observe(ctx)
	if err != nil {
		return wait, 0, err
	}
	a := assess(o)
	d := decide(a.facts)
	if err := t.act(ctx, d, o, a); err != nil || d.move != wait {
		return d.move, 0, err
	}
	return wait, t.passEvery(a, len(o.nodes)), nil
}

// passEvery is quick while an answer could complete a round. It slows with the
// roster's size, which each pass reads whole.
func (t *term) passEvery(a assessment, nodes int) time.Duration {
	if t.ledger.Deploying() && a.unstored == 0 {
		return max(quickPoll, time.Until(t.nextPoll)) // no answer can join this round now
	}
	expecting := len(a.absent)+len(a.departing)+a.unsurveyed > 0 && a.halt == "" && time.Since(t.began) < t.opts.Settings.MaxWait
	if a.round == nil && a.unstored == 0 && !expecting {
		return followPoll
	}
	return max(quickPoll, min(time.Duration(nodes)*passGapPerNode, followPoll))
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
