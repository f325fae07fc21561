package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
)

// identify checks a request, its ARNs included, and says what it is about.
func (s *Session) identify(ctx context.Context, req Request) (Planner, journal.Intent, error) {
	checked, err := req.Check()
	var alarms []cloud.Name
	if err == nil {
		s.safeguards, alarms, err = s.engine.opts.Safeguards.Normalized()
	}
	if err == nil {
		err = caller.Check(ctx, s.aws, slices.Concat(checked.Names, alarms)...)
	}
	if err != nil {
		return nil, journal.Intent{}, err
	}
	planner := checked.Planner(s)
	intent, err := planner.Identify(ctx)
	s.target, intent.Arguments = intent.Target, strings.TrimSpace(intent.Arguments+" "+strings.Join(s.safeguards.Arguments(), " "))
	return planner, intent, err
}

// DryRun plans, and writes nothing anywhere.
func (e *Engine) DryRun(ctx context.Context, req Request) (*journal.Journal, error) {
	s := e.newSession()
	defer s.close()
	planner, intent, err := s.identify(ctx, req)
	if err != nil {
		return nil, err
	}
	var claims []claim
	for _, r := range intent.Resources {
		seen, err := e.table.Lease(ctx, journal.LeaseKey(r))
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim{r, seen.Payload})
	}
	switch other, _, err := e.toResume(ctx, intent, claims); {
	case err != nil:
		return nil, err
	case other != nil:
		other.Status, other.Reason = journal.Planned, "this would resume the unfinished rollout "+other.ID+", and then plan again"
		return other, nil
	}
	plan, err := planner.Plan(ctx)
	if err != nil {
		return nil, err
	}
	return s.draft(ctx, intent, plan)
}

// claim is the id of the last rollout on a resource, which keeps the resource for as long as it is unfinished.
type claim struct {
	resource journal.Resource
	id       string
}

// toResume returns the unfinished rollout that the same request began, if there is one. Any other is a HeldError.
// If all have finished, it says when reads will show all that they wrote.
func (e *Engine) toResume(ctx context.Context, intent journal.Intent, claims []claim) (_ *journal.Journal, settled time.Time, _ error) {
	for _, c := range claims {
		// A later rollout of the same target could not have begun before this one had ended.
		ended := slices.ContainsFunc(claims, func(later claim) bool { return journal.Follows(later.id, c.id) })
		switch other, err := e.claimant(ctx, c.id); {
		case ended && is[*store.UnreadableError](err):
		case is[*store.UnreadableError](err):
			return nil, settled, fmt.Errorf("%w; it may be unfinished, so mend the record, or delete it if nothing is left half done", err)
		case err != nil:
			return nil, settled, err
		case other == nil:
		case other.Status.Finished():
			if other.Settled.After(settled) {
				settled = other.Settled
			}
		case other.Same(intent):
			return other, settled, nil
		default:
			return nil, settled, &HeldError{Resource: c.resource, Rollout: other}
		}
	}
	return nil, settled, nil
}

func (s *Session) draft(ctx context.Context, intent journal.Intent, plan Plan) (*journal.Journal, error) {
	e := s.engine
	intent.Resources = slices.Compact(slices.Sorted(slices.Values(slices.Concat(intent.Resources, plan.Resources))))
	j := &journal.Journal{
		Intent: intent, Summary: plan.Summary, Operator: e.opts.Operator, Job: e.opts.Job,
		Status: journal.Planned, Steps: []journal.StepRecord{}, Phase: journal.Forward, Owner: journal.CLI,
	}
	if j.Attempt = s.attempt; j.Attempt != "" {
		j.Owner = journal.Terraform
	}
	if plan.Work == nil {
		j.Status, j.Reason = journal.Unneeded, plan.Unneeded
		return j, nil
	}
	if plan.Doubt != "" {
		j.Warnings = append(j.Warnings, plan.Doubt)
	}
	own := plan.Work.Steps()
	if slices.ContainsFunc(own, func(step Step) bool { return step.Exposes }) {
		j.Safeguards = s.safeguards
	} else if proofOf(s.safeguards) != nil {
		j.Notes = append(j.Notes, "no traffic moves to anything new, so there is nothing to bake, watch, check or approve")
	}
	warnings, err := s.refuseStart(ctx, j.Safeguards.Alarms)
	if err != nil {
		return nil, err
	}
	j.Warnings, j.Steps = append(j.Warnings, warnings...), recordsOf(withShared(own, proofOf(j.Safeguards)))
	if j.State, err = json.Marshal(plan.Work); err != nil {
		return nil, err
	}
	body, err := j.Encode()
	if size := len(body) + plan.Growth; size > maxJournal-reserve {
		return nil, fmt.Errorf("its journal would take %d KiB, and DynamoDB has room for %d: split %s, or what it runs on, into smaller parts",
			size>>10, (maxJournal-reserve)>>10, intent.Target)
	}
	return j, err
}

// Start runs a request. If the same request left a rollout unfinished, it finishes that one first,
// and then plans again, because a tag or a family may name something else by now.
//
// The journal is that of the last rollout, or nil if none was begun. The error is nil only if what
// was asked for is in place, or was skipped as known to be bad.
func (e *Engine) Start(ctx context.Context, req Request) (*journal.Journal, error) {
	return e.start(ctx, req, "")
}

func (e *Engine) start(ctx context.Context, req Request, attempt string) (*journal.Journal, error) {
	s := e.newSession()
	defer s.close()
	s.attempt = attempt
	planner, intent, err := s.identify(ctx, req)
	if err != nil {
		return nil, err
	}
	j, resumed, err := s.resumeOrBegin(ctx, intent, planner.Plan)
	if j == nil && !resumed {
		return nil, fmt.Errorf("%w. Nothing was changed, so what served before still does", err)
	}
	plan := planner.Plan
	switch replanner, replans := planner.(Replanner); {
	case !resumed || j == nil || !j.Status.Finished() || j.Status == journal.Abandoned, j.Status == journal.Succeeded && !replans:
		return j, err
	case j.Status == journal.Succeeded:
		plan = replanner.Replan
	}
	next, _, nextErr := s.resumeOrBegin(ctx, intent, planAfter(j, plan))
	switch {
	case errors.Is(nextErr, errNothingNew):
		return j, err
	case next == nil:
		return j, fmt.Errorf("rollout %s has ended as %s, but planning again failed: %w", j.ID, j.Status, nextErr)
	}
	return next, nextErr
}

var errNothingNew = errors.New("the request comes to the same as before")

// planAfter returns a plan that fails with errNothingNew if the last rollout's outcome is the answer.
func planAfter(last *journal.Journal, plan func(context.Context) (Plan, error)) func(context.Context) (Plan, error) {
	return func(ctx context.Context) (Plan, error) {
		next, err := plan(ctx)
		failsAgain := is[Decline](err) || err == nil && (next.Skips || next.Work != nil && next.To == last.To)
		if last.Status == journal.Failed && failsAgain || last.Status == journal.Succeeded && err == nil && next.Work == nil && !next.Skips {
			return next, errNothingNew
		}
		return next, err
	}
}

func (s *Session) resumeOrBegin(ctx context.Context, intent journal.Intent, plan func(context.Context) (Plan, error)) (*journal.Journal, bool, error) {
	// Planning, or an unfinished rollout, can bring more resources to light.
	for {
		j, resumed, err := s.withLeases(ctx, intent, plan)
		more, short := errors.AsType[needsLeases](err)
		if !short {
			return j, resumed, err
		}
		intent.Resources = slices.Concat(intent.Resources, more)
	}
}

type needsLeases []journal.Resource

func (needsLeases) Error() string { return "more leases are needed" }

func (s *Session) withLeases(
	ctx context.Context, intent journal.Intent, plan func(context.Context) (Plan, error),
) (_ *journal.Journal, resumed bool, _ error) {
	ls, err := s.acquire(ctx, intent.Resources)
	if err != nil {
		return nil, false, err
	}
	defer ls.release()
	other, settled, err := s.engine.toResume(ctx, intent, ls.claims())
	switch {
	case err != nil:
		return nil, false, err
	case other != nil && !ls.covers(other.Resources):
		return nil, false, needsLeases(other.Resources)
	case other != nil:
		j, err := s.reopen(ctx, ls, other.ID, resume)
		return j, true, err
	}
	if err := s.awaitEarlier(ls.ctx, settled); err != nil {
		return nil, false, err
	}
	planned, err := plan(ls.ctx)
	if err != nil {
		return nil, false, err
	}
	j, err := s.begin(ctx, ls, intent, planned)
	return j, false, err
}

func (s *Session) begin(ctx context.Context, ls *locks, intent journal.Intent, plan Plan) (*journal.Journal, error) {
	j, err := s.draft(ctx, intent, plan)
	if err != nil || plan.Work == nil {
		return j, err
	}
	if !ls.covers(plan.Resources) {
		return nil, needsLeases(plan.Resources)
	}
	if ask := s.engine.opts.Ask; ask != nil && plan.Doubt != "" && !ask(ctx, fmt.Sprintf("%s, from %s to %s", plan.Doubt, j.From, j.To)) {
		return nil, Decline("it was not confirmed")
	}
	var earlier []string
	for _, c := range ls.claims() {
		earlier = append(earlier, c.id)
	}
	j.ID, j.Status, j.Started = journal.NewID(intent.Target, time.Now(), earlier), journal.Running, now()
	for _, l := range ls.all {
		if err := l.held.Save(j.ID); err != nil {
			return nil, err
		}
	}
	return j, s.newRun(ls, j, plan.Work).run(ctx)
}
