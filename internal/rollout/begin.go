package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// DryRun plans, and writes nothing anywhere.
func (e *Engine) DryRun(ctx context.Context, req Request) (*journal.Journal, error) {
	l := &loop{Session: e.newSession()}
	defer l.close()
	if err := l.identify(ctx, req); err != nil {
		return nil, err
	}
	if l.request.Rollback != nil {
		other, to, err := l.toRecall(ctx)
		if err != nil {
			return nil, err
		}
		if other != nil {
			return l.previewRecall(ctx, other, to)
		}
	}
	var claims []claim
	for _, r := range l.intent.Resources {
		seen, err := e.table.Lease(ctx, journal.LeaseKey(r))
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim{r, seen.Payload})
	}
	other, _, err := l.inTheWay(ctx, claims)
	if err != nil {
		return nil, err
	}
	if other != nil {
		other.Status, other.Reason = journal.Planned, "this would resume the unfinished rollout "+other.ID+", and then plan again"
		return other, nil
	}
	l.halfWay = true // so that it shows a refusal, and not the mending that would come before it
	plan, err := l.plan(ctx)
	for errors.Is(err, errUnsettled) {
		if err = l.awaitSettled(ctx); err == nil {
			plan, err = l.plan(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return l.draft(ctx, plan)
}

// retryKind names a journal that only lifts a rejection, of a version that serves already.
const retryKind = "retry"

// draft makes the journal of a plan.
func (l *loop) draft(ctx context.Context, plan Plan) (j *journal.Journal, err error) {
	opts, a := l.engine.opts, l.seen
	j = &journal.Journal{
		Intent: l.intent, Summary: plan.Summary, Owner: journal.CLI, Operator: opts.Operator, Job: opts.Job,
		Status: journal.Planned, Phase: journal.Forward, Steps: []journal.StepRecord{},
	}
	if l.Declared() {
		j.Owner = journal.Terraform
	}
	j.Kind, j.Notes = cmp.Or(plan.Kind, j.Kind), slices.Concat(j.Notes, a.Doubts)
	j.Resources = slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Resources, plan.Resources))))
	j.Change, j.NoLogs = l.change(plan), l.request.NoLogs
	if lifts := j.Change.Lifts; lifts != nil {
		j.Warnings = append(j.Warnings, "this version was rejected by rollout "+text.Some(lifts, 3)+", and is tried again as asked")
	}
	switch {
	case plan.Work == nil && j.Change.Lifts != nil:
		j.Kind, j.From, j.To = retryKind, a.Serving, a.Serving
		return j, nil
	case plan.Work == nil:
		j.Status, j.Reason = journal.Unneeded, a.InPlace
		return j, nil
	case plan.Question.Text != "":
		j.Warnings = append(j.Warnings, plan.Question.Text)
	}
	if err := l.addSteps(ctx, j, plan.Work.Steps()); err != nil {
		return nil, err
	}
	if j.State, err = json.Marshal(plan.Work); err != nil {
		return nil, err
	}
	body, err := j.Encode()
	if size := len(body) + plan.Growth; size > maxJournal-reserve {
		return nil, fmt.Errorf("its journal would take %d KiB, and DynamoDB has room for %d: split %s, or what it runs on, into smaller parts",
			size>>10, (maxJournal-reserve)>>10, l.target)
	}
	return j, err
}

// change is what a plan does to the release record.
func (l *loop) change(plan Plan) *record.Change {
	a := l.seen
	c := &record.Change{Alias: a.Alias, Direction: a.Decision.Direction}
	if a.Decision.Action != record.Ship && a.Decision.Action != record.Nothing {
		return c
	}
	c.From, c.To, c.Lifts, c.Passed = a.Serves, a.Wanted, slices.Compact(a.Decision.Lifts), a.Passed
	if plan.Work == nil {
		c.To.Revision = c.From.Revision
	}
	if !plan.Partial {
		c.Trigger = l.declared.Trigger
	}
	return c
}

// addSteps gives a journal the kind's steps, and the safeguards that apply to them.
func (l *loop) addSteps(ctx context.Context, j *journal.Journal, own []Step) error {
	exposes := slices.ContainsFunc(own, func(step Step) bool { return step.Exposes })
	switch {
	case proofOf(l.safeguards) == nil:
	case !exposes:
		j.Notes = append(j.Notes, "no traffic moves to anything new, so there is nothing to bake, watch, check or approve")
	case j.Change.Direction != record.Forward: // the alarms ring for the release that it leaves
		j.Safeguards.Check = l.safeguards.Check
		j.Notes = append(j.Notes, "this goes back to an earlier release, so it has no bake and no approval, and alarms are not watched")
	default:
		j.Safeguards = l.safeguards
	}
	err := l.prepareAlarms(ctx, j)
	j.Steps = recordsOf(withShared(own, proofOf(j.Safeguards)))
	return err
}

// begin claims the resources for a drafted rollout, and runs it.
func (l *loop) begin(ctx context.Context, ls *locks, j *journal.Journal, plan Plan) (_ *journal.Journal, err error) {
	if plan.Partial && l.halfWay {
		return nil, fmt.Errorf("%s still differs: %s", l.target, l.seen.Differs)
	}
	if err := l.confirm(ctx, plan.Question, j); err != nil {
		return nil, err
	}
	earlier := []string{l.records[l.target].stored.Through}
	for _, c := range ls.claims() {
		earlier = append(earlier, c.id)
	}
	j.ID, j.Status, j.Started = journal.NewID(l.target, time.Now(), earlier), journal.Running, now()
	for _, lock := range ls.all {
		if err := lock.held.Save(j.ID); err != nil {
			return nil, err
		}
	}
	r := l.newRun(ls, j, plan.Work)
	if plan.Work == nil {
		err = r.end(journal.Succeeded, "")
	} else {
		err = r.run(ctx)
	}
	l.ran(j)
	l.shippedOwn = l.shippedOwn || j.Status == journal.Succeeded
	if err == nil && plan.Partial {
		l.halfWay, err = true, errCompareAgain
	}
	return j, err
}
