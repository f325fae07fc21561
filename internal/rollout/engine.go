package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/fleet/store"
	"rollcall/internal/text"
)

// Options is what an Engine needs. All but AWS have defaults.
type Options struct {
	AWS   aws.Config
	Table string
	// Operator names the user, for history and for anyone who finds a lease held.
	Operator string
	// Poll is how often waits look at AWS.
	Poll time.Duration
	// SettleScale multiplies the times for which a rollout waits to be sure, such as the
	// search for an unanswered request. Only a stand-in for AWS can do with less than 1.
	SettleScale float64
	// Blank returns an empty Work of a kind, for a stored state to be read into,
	// or nil if this build has no such kind. Without it nothing can be resumed.
	Blank func(s *Session, kind string) Work
	// Tell, which may be nil, gets progress. Rollouts that run at once call it at once.
	Tell func(Event)
}

const (
	// DefaultPoll is how often waits look at AWS, unless the caller says.
	DefaultPoll = 2 * time.Second
	// maxOperator bounds the name that is stored in every lease and journal.
	maxOperator = 200
)

// Engine runs rollouts. It is safe for concurrent use.
type Engine struct {
	opts  Options
	table *store.Table
	// shared are steps that every kind gets before its commit point.
	shared []Step
}

// New makes no call.
func New(opts Options) *Engine {
	opts.AWS = cloud.WithTimeout(opts.AWS, cloud.CallTimeout)
	opts.Operator = text.Head(cmp.Or(opts.Operator, "unknown"), maxOperator)
	if opts.Poll <= 0 {
		opts.Poll = DefaultPoll
	}
	if !(opts.SettleScale > 0) { // so also if it is not a number
		opts.SettleScale = 1
	}
	return &Engine{opts: opts, table: store.Open(opts.AWS, cmp.Or(opts.Table, store.DefaultName))}
}

// History reads the engine's table.
func (e *Engine) History() History { return History{e.table} }

// identify checks a request, its ARNs included, and says what it is about.
func (s *Session) identify(ctx context.Context, req Request) (Planner, Intent, error) {
	checked, err := req.Check()
	if err == nil {
		err = caller.Check(ctx, s.aws, checked.Names...)
	}
	if err != nil {
		return nil, Intent{}, err
	}
	planner := checked.Planner(s)
	intent, err := planner.Identify(ctx)
	s.target = intent.Target
	return planner, intent, err
}

// DryRun plans, and writes nothing anywhere.
func (e *Engine) DryRun(ctx context.Context, req Request) (*Journal, error) {
	s := e.newSession()
	defer s.close()
	planner, intent, err := s.identify(ctx, req)
	if err != nil {
		return nil, err
	}
	for _, r := range intent.Resources {
		seen, err := e.table.Lease(ctx, leaseKey(r))
		if err != nil {
			return nil, err
		}
		switch other, err := e.unfinishedRollout(ctx, seen.Payload); {
		case err != nil:
			return nil, err
		case other != nil && other.same(intent):
			other.Status, other.Reason = Planned, "this would resume the unfinished rollout "+other.ID
			return other, nil
		case other != nil:
			return nil, &HeldError{Resource: r, Rollout: other}
		}
	}
	plan, err := planner.Plan(ctx)
	if err != nil {
		return nil, err
	}
	return e.draft(intent, plan), nil
}

func (e *Engine) draft(intent Intent, plan Plan) *Journal {
	intent.Resources = slices.Compact(slices.Sorted(slices.Values(slices.Concat(intent.Resources, plan.Resources))))
	j := &Journal{Intent: intent, Summary: plan.Summary, Operator: e.opts.Operator, Status: Planned, Steps: []StepRecord{}}
	if plan.Work == nil {
		j.Status, j.Reason = Unneeded, plan.Unneeded
		return j
	}
	j.Steps = recordsOf(withShared(plan.Work.Steps(), e.shared))
	return j
}

// Start runs a request, or resumes the unfinished rollout that the same request
// began. The journal is nil if nothing was begun. The error is nil only if the
// rollout succeeded or was not needed.
func (e *Engine) Start(ctx context.Context, req Request) (*Journal, error) {
	s := e.newSession()
	defer s.close()
	planner, intent, err := s.identify(ctx, req)
	if err != nil {
		return nil, err
	}
	// Planning, or an unfinished rollout, can bring more resources to light.
	for {
		j, more, err := s.start(ctx, planner, intent)
		if more == nil {
			return j, err
		}
		intent.Resources = slices.Concat(intent.Resources, more)
	}
}

func (s *Session) start(ctx context.Context, planner Planner, intent Intent) (j *Journal, more []Resource, err error) {
	e := s.engine
	ls, err := s.acquire(ctx, intent.Resources)
	if err != nil {
		return nil, nil, err
	}
	defer ls.release()
	var claims []string
	for _, l := range ls.all {
		claims = append(claims, l.claim)
		switch other, err := e.unfinishedRollout(ctx, l.claim); {
		case err != nil:
			return nil, nil, err
		case other == nil:
		case !other.same(intent):
			return nil, nil, &HeldError{Resource: l.resource, Rollout: other}
		case !ls.covers(other.Resources):
			return nil, other.Resources, nil
		default:
			j, err = s.reopen(ctx, ls, other.ID, resume)
			return j, nil, err
		}
	}

	plan, err := planner.Plan(ls.ctx)
	if err != nil {
		return nil, nil, err
	}
	j = e.draft(intent, plan)
	if plan.Work == nil {
		return j, nil, nil
	}
	if !ls.covers(plan.Resources) {
		return nil, plan.Resources, nil
	}
	j.ID, j.Status, j.Started = newID(intent.Target, time.Now(), claims), Running, now()
	for _, l := range ls.all {
		if err := l.held.Save(j.ID); err != nil {
			return nil, nil, err
		}
	}
	return j, nil, s.newRun(ls, j, plan.Work).run(ctx)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
