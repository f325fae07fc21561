package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Start runs a request. If the same request left a rollout unfinished, it finishes that one first,
// and then compares again, because a tag or a family may name something else by now.
//
// The journal is that of the last rollout, or nil if none was begun. The error is nil only if what was asked for is in place.
func (e *Engine) Start(ctx context.Context, req Request) (*journal.Journal, error) {
	l := &loop{Session: e.newSession()}
	defer l.close()
	return l.reach(ctx, req)
}

// Apply is Start for Terraform. It returns how the target then stands against the version that it went by.
// The error is also nil if that is withheld, or is left to the next plan.
func (e *Engine) Apply(ctx context.Context, req Request) (Assessment, error) {
	l := &loop{Session: e.newSession()}
	defer l.close()
	_, err := l.reach(ctx, req)
	if l.last == nil || ctx.Err() != nil {
		return l.seen, err
	}
	after, unread := l.assess(ctx)
	if unread != nil {
		return l.seen, cmp.Or(err, fmt.Errorf("it is in place, but reading the result failed: %w", unread))
	}
	return after, err
}

// loop takes one request to its end, through as many rollouts as that needs.
type loop struct {
	*Session
	intent journal.Intent
	// seen is the last assessment.
	seen Assessment
	// last is the last rollout that it ran. If that failed, failure is its error and failed its version.
	last    *journal.Journal
	failure error
	failed  record.Version
	// halfWay says that a partial plan has been run.
	halfWay bool
	// settleBy bounds the present wait for the target to settle.
	settleBy time.Time
	recalling
}

// What a turn may end in, besides an outcome.
var (
	errCompareAgain = errors.New("a rollout has ended, and the request may need another")
	errUnsettled    = errors.New("the target has not settled")
)

type needsLeases []journal.Resource

func (needsLeases) Error() string { return "more leases are needed" }

func (l *loop) identify(ctx context.Context, req Request) (err error) {
	if err := l.accept(ctx, req); err != nil {
		return err
	}
	l.intent, err = l.planner.Identify(ctx)
	l.intent.Target = l.target
	l.intent.Arguments = strings.TrimSpace(l.intent.Arguments + " " + strings.Join(l.safeguards.Arguments(), " "))
	return err
}

func (l *loop) reach(ctx context.Context, req Request) (*journal.Journal, error) {
	if err := l.identify(ctx, req); err != nil {
		return nil, err
	}
	for {
		j, err := l.turn(ctx)
		more, short := errors.AsType[needsLeases](err)
		switch {
		case short: // planning, or an unfinished rollout, can bring more resources to light
			l.intent.Resources, err = slices.Concat(l.intent.Resources, more), nil
		case errors.Is(err, errCompareAgain):
			l.settleBy, err = time.Time{}, nil
		case errors.Is(err, errUnsettled):
			err = l.awaitSettled(ctx)
		case l.heldBySibling(err), l.overtaken(err):
			err = pace.Sleep(ctx, l.Poll())
		case j != nil:
			return j, err
		}
		if err != nil {
			return l.giveUp(err)
		}
	}
}

// giveUp words an error that began no rollout.
func (l *loop) giveUp(err error) (*journal.Journal, error) {
	switch {
	case l.failure != nil && is[Decline](err):
		return l.last, l.failure
	case is[*RejectedError](err):
		return l.last, err
	case l.last != nil:
		return l.last, fmt.Errorf("rollout %s has ended as %s, but going on from there failed: %w", l.last.ID, l.last.Status, err)
	}
	return nil, fmt.Errorf("%w. Nothing was changed, so what served before still does", err)
}

// heldBySibling reports whether another resource of the same apply is in the way, as when two services share their hosts.
func (l *loop) heldBySibling(err error) bool {
	held, isHeld := errors.AsType[*HeldError](err)
	return isHeld && l.Declared() && held.Operator == l.engine.opts.Operator
}

// turn runs at most one rollout of its own.
func (l *loop) turn(ctx context.Context) (*journal.Journal, error) {
	rollsBack := l.request.Rollback != nil
	if rollsBack {
		if j, err := l.recall(ctx); j != nil || err != nil {
			return j, err
		}
	}
	ls, err := l.acquire(ctx, l.intent.Resources)
	if err != nil {
		return nil, err
	}
	defer ls.release()
	if rollsBack {
		if err := l.checkNewest(ctx); err != nil {
			return nil, err
		}
	}
	return l.underLeases(ctx, ls)
}

func (l *loop) underLeases(ctx context.Context, ls *locks) (*journal.Journal, error) {
	unfinished, settled, err := l.inTheWay(ctx, ls.claims())
	if err != nil {
		return nil, err
	}
	if unfinished != nil && !ls.covers(unfinished.Resources) {
		return nil, needsLeases(unfinished.Resources)
	}
	defer func() { _ = l.storeRecords(ls.ctx, l.seen.Alias) }() // the next reader catches up from the journals
	if unfinished != nil {
		return l.takeOver(ctx, ls, unfinished)
	}
	if err := l.awaitEarlier(ls.ctx, settled); err != nil {
		return nil, err
	}
	plan, err := l.plan(ls.ctx)
	if err != nil {
		return nil, err
	}
	j, err := l.draft(ctx, plan)
	switch {
	case err != nil:
		return nil, err
	case j.Status == journal.Unneeded && l.shipped:
		return l.last, nil
	case j.Status == journal.Unneeded:
		return j, nil
	case !ls.covers(plan.Resources):
		return nil, needsLeases(plan.Resources)
	}
	return l.begin(ctx, ls, j, plan)
}

// look assesses the target in order to act on it.
func (l *loop) look(ctx context.Context) (err error) {
	l.seen, err = l.assess(ctx)
	return cmp.Or(err, l.seen.Denied)
}

// plan compares and decides. It returns the rollout that is called for, which has no Work if none is.
func (l *loop) plan(ctx context.Context) (Plan, error) {
	if err := l.look(ctx); err != nil {
		return Plan{}, err
	}
	a := l.seen
	if err := l.checkRetry(a); err != nil {
		return Plan{}, err
	}
	if l.failure != nil && a.Decision.Action != record.Nothing && a.Wanted.Is(l.failed) {
		return Plan{}, Decline("it has just failed")
	}
	switch a.Decision.Action {
	case record.Replan:
		return Plan{}, ErrStalePlan
	case record.Withhold, record.Postpone:
		return Plan{}, nil
	case record.Reject:
		if a.Mend != nil && !l.halfWay {
			return *a.Mend, nil
		}
		return Plan{}, &RejectedError{Intent: l.intent, Serving: a.Serving, Decision: a.Decision}
	case record.Nothing, record.Ship:
	}
	switch {
	case a.Stuck != "":
		return Plan{}, fmt.Errorf("%s will not settle: %s", l.target, a.Stuck)
	case a.Unsettled != "":
		return Plan{}, errUnsettled
	case a.Decision.Action == record.Nothing:
		return Plan{}, nil
	}
	l.keepToVersion()
	return a.Plan(ctx, a.Decision)
}

// checkRetry refuses a mistyped id on the command line. In Terraform one stays in the configuration long after its use.
func (l *loop) checkRetry(a Assessment) error {
	if l.Declared() || l.last != nil {
		return nil
	}
	for _, id := range l.engine.opts.Retry {
		if !slices.ContainsFunc(a.Record.Rejections, func(r record.Rejection) bool { return r.Rollout == id }) {
			return usage.Errorf("%s: %.40q is no rollout whose rejection stands on %s; run this without it, and any that does is named",
				usage.Retry, id, l.target)
		}
	}
	return nil
}

// awaitSettled holds no lease, so that it keeps no rollback out.
func (l *loop) awaitSettled(ctx context.Context) (err error) {
	limit := cmp.Or(l.request.Timeout, DefaultTimeout)
	if l.settleBy.IsZero() {
		l.settleBy = time.Now().Add(limit)
	}
	for err == nil && l.seen.Unsettled != "" && l.seen.Stuck == "" {
		if time.Now().After(l.settleBy) {
			return fmt.Errorf("%s has not settled in %s: %s", l.target, limit, l.seen.Unsettled)
		}
		l.ShowWaiting("waiting for " + l.target + " to settle: " + l.seen.Unsettled)
		if err = pace.Sleep(ctx, l.Poll()); err == nil {
			err = l.look(ctx)
		}
	}
	if err == nil && l.request.Rollback == nil {
		err = l.rolledBackSince(ctx, l.settleBy.Add(-limit))
	}
	return err
}

// rolledBackSince keeps a release that has waited its turn, where nobody could see or stop it, from landing on top of a rollback.
func (l *loop) rolledBackSince(ctx context.Context, since time.Time) error {
	j, err := l.newestRollout(ctx)
	if j == nil || j.Change == nil || j.Change.Direction != record.Rollback || j.Started.Before(since) {
		return err
	}
	return Decline(fmt.Sprintf("%s rolled %s back while this waited, in rollout %s: ask them before you run it again",
		j.Operator, l.target, j.ID))
}

// keepToVersion has an apply go by the version that it has seen, so that a later push waits for the next plan.
func (l *loop) keepToVersion() {
	if l.Declared() {
		review := *cmp.Or(l.declared.Review, &record.Review{})
		review.Wanted = new(l.seen.Wanted)
		l.declared.Review = &review
	}
}

// ran notes a rollout. From here on, the target's changes since the plan are the apply's own.
func (l *loop) ran(j *journal.Journal) {
	l.last = j
	if l.Declared() {
		l.declared.Review = &record.Review{Wanted: new(l.seen.Wanted)}
	}
	if j.Status == journal.Succeeded {
		l.shipped, l.declared.Rollout = true, ""
	}
}
