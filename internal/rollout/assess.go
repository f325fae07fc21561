package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// Declared is what Terraform knows of a target, from its state and its plan.
type Declared struct {
	// Reached is the version that it last had in place, and Rollout the last rollout that it knows of.
	Reached *record.Version
	Rollout string
	// Review is what the plan showed, if this is its apply.
	Review *record.Review
	// Trigger, unless it is "", stands for a change of triggers. One rollout answers it, whoever finishes that.
	Trigger string
}

// Assessment is a comparison, and what was decided from it.
type Assessment struct {
	Target string
	Comparison
	Decision record.Decision
	Record   *record.Record
	// Basis is for the Review of a plan that goes by this.
	Basis string
	// Unfinished is the target's rollout that has not ended, or nil.
	Unfinished *journal.Journal
	// Forgotten is the rollout that Terraform knows of, if the table lacks it.
	Forgotten string
}

// Pending reports whether an apply would act, or fail.
func (a Assessment) Pending() bool {
	idle := a.Decision.Action == record.Nothing || a.Decision.Action == record.Withhold
	return !idle || a.Decision.Lifts != nil || a.Unfinished != nil
}

// Assess compares and decides, as for a Terraform plan. It writes nothing anywhere.
func (e *Engine) Assess(ctx context.Context, req Request) (Assessment, error) {
	s := e.newSession()
	defer s.close()
	if err := s.accept(ctx, req); err != nil {
		return Assessment{}, err
	}
	return s.assess(ctx)
}

// Unfinished returns the rollout of a request's target that has not ended, or nil. It reads only the table.
func (e *Engine) Unfinished(ctx context.Context, req Request) (*journal.Journal, error) {
	checked, err := req.Check()
	if err != nil {
		return nil, err
	}
	j, err := e.History().Newest(ctx, checked.Target)
	if j == nil || j.Status.Finished() {
		return nil, err
	}
	return j, nil
}

// accept checks a request, its ARNs included, and makes it the session's.
func (s *Session) accept(ctx context.Context, req Request) (err error) {
	if s.request, err = req.Check(); err != nil {
		return err
	}
	var alarms []cloud.Name
	if s.safeguards, alarms, err = s.engine.opts.Safeguards.Normalized(); err != nil {
		return err
	}
	s.target, s.planner = s.request.Target, s.request.Planner(s)
	return caller.Check(ctx, s.aws, slices.Concat(s.request.Names, alarms)...)
}

func (s *Session) assess(ctx context.Context) (a Assessment, err error) {
	clear(s.records)
	a.Target = s.target
	if a.Comparison, err = s.planner.Compare(ctx); err != nil {
		return a, err
	}
	if a.Record, err = s.Record(ctx, a.Alias); err != nil {
		return a, err
	}
	if len(a.Record.Unread) > 0 {
		a.Doubts = append(a.Doubts, "left out of history, because the journal cannot be read: rollout "+text.Some(a.Record.Unread, 3))
	}
	if a.Unfinished, err = s.unfinishedOf(ctx, a.Alias); err != nil {
		return a, err
	}
	s.engine.ReadAlarms(ctx, a.Unfinished)
	if a.Forgotten, err = s.forgotten(ctx, a.Record); err != nil {
		return a, err
	}

	asker := record.Caller{Retry: s.engine.opts.Retry, Reached: s.declared.Reached, Forgotten: a.Forgotten, Review: s.declared.Review}
	unfinished := cmp.Or(a.Unfinished, &journal.Journal{}).ID
	a.Force = a.Force || (s.declared.Trigger != "" && s.declared.Trigger != a.Record.Last.Trigger)
	a.Decision, a.Basis = a.Record.Decide(a.Comparison.Comparison, asker, unfinished), a.Record.Basis(a.Serves, unfinished)
	return a, nil
}

// unfinishedOf leaves out a rollout of another alias, which is another resource's to end.
func (s *Session) unfinishedOf(ctx context.Context, alias string) (*journal.Journal, error) {
	j := s.records[s.target].unfinished
	if j == nil {
		return nil, nil
	}
	result, err := s.resultOf(ctx, j, false)
	if result.Alias != alias {
		return nil, err
	}
	return j, err
}

// forgotten returns the rollout that Terraform knows of, if the table lacks it. It may then lack rejections too.
func (s *Session) forgotten(ctx context.Context, r *record.Record) (string, error) {
	known := s.declared.Rollout
	if known == "" || known == r.Last.Rollout {
		return "", nil
	}
	switch _, err := s.engine.History().Get(ctx, known); {
	case errors.Is(err, journal.ErrUnknown):
		return known, nil
	case is[*store.UnreadableError](err):
		return "", nil
	default:
		return "", err
	}
}
