package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
)

// Options is what an Engine needs.
type Options struct {
	AWS   aws.Config
	Table string
	// Operator names the user, for history and for anyone who finds a lease held.
	Operator string
	// Poll is how often waits look at AWS. It also scales settling times.
	Poll time.Duration
	// Blank returns an empty Work of a kind, for a stored state to be read into,
	// or nil if this build has no such kind.
	Blank func(e *Engine, kind string) Work
	// Tell, which may be nil, gets progress.
	Tell func(Event)
}

// Engine runs one rollout at a time.
type Engine struct {
	opts  Options
	table *store.Table
	// running is set only while steps run.
	running atomic.Pointer[locks]
}

// New makes no call.
func New(opts Options) *Engine { return &Engine{opts: opts, table: store.Open(opts.AWS, opts.Table)} }

// History reads the engine's table.
func (e *Engine) History() History { return History{e.table} }

// Poll is how often to look at AWS.
func (e *Engine) Poll() time.Duration { return e.opts.Poll }

// AWS is the configuration that kinds must use. It checks the leases before
// every write, and refuses writes outside a step, so a plan cannot make one.
func (e *Engine) AWS() aws.Config {
	return cloud.Around(e.opts.AWS, "rollcall.leases", func(ctx context.Context, action string, call func(context.Context) error) error {
		if !cloud.IsRead(action) {
			ls := e.running.Load()
			if ls == nil {
				return errNotRunning
			}
			if err := ls.check(); err != nil {
				return err
			}
		}
		return call(ctx)
	})
}

var errNotRunning = errors.New("a write was attempted outside a rollout's steps")

func (e *Engine) tell(event Event) {
	if e.opts.Tell != nil {
		e.opts.Tell(event)
	}
}

// ShowWaiting shows what a plan is waiting for.
func (e *Engine) ShowWaiting(waiting string) { e.tell(Event{Kind: Waiting, Step: -1, Text: waiting}) }

// DryRun plans, and writes nothing anywhere.
func (e *Engine) DryRun(ctx context.Context, req Request) (*Journal, error) {
	intent, err := req.Identify(ctx)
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
	plan, err := req.Plan(ctx)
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
	for _, s := range plan.Work.Steps() {
		j.Steps = append(j.Steps, StepRecord{Name: s.Name, Says: s.Says, Commit: s.Commit, State: Pending})
	}
	return j
}

// Start runs a request, or resumes the unfinished rollout that the same request
// began. The journal is nil if nothing was begun. The error is nil only if the
// rollout succeeded or was not needed.
func (e *Engine) Start(ctx context.Context, req Request) (*Journal, error) {
	intent, err := req.Identify(ctx)
	if err != nil {
		return nil, err
	}
	// Planning, or an unfinished rollout, can bring more resources to light.
	for {
		j, more, err := e.startWith(ctx, req, intent)
		if more == nil {
			return j, err
		}
		intent.Resources = slices.Concat(intent.Resources, more)
	}
}

func (e *Engine) startWith(ctx context.Context, req Request, intent Intent) (j *Journal, more []Resource, err error) {
	ls, err := e.acquire(ctx, intent.Resources)
	if err != nil {
		return nil, nil, err
	}
	defer ls.release()
	var claims []string
	for _, l := range ls.all {
		other, err := e.unfinishedRollout(ctx, l.claim)
		switch claims = append(claims, l.claim); {
		case err != nil:
			return nil, nil, err
		case other == nil:
		case !other.same(intent):
			return nil, nil, &HeldError{Resource: l.resource, Rollout: other}
		case !ls.covers(other.Resources):
			return nil, other.Resources, nil
		default:
			j, err = e.reopen(ctx, ls, other.ID, resume)
			return j, nil, err
		}
	}

	plan, err := req.Plan(ls.ctx)
	if err != nil {
		return nil, nil, err
	}
	if j = e.draft(intent, plan); plan.Work == nil {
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
	return j, nil, (&Run{engine: e, locks: ls, journal: j, work: plan.Work, step: -1}).run(ctx)
}

// direction is what is asked of an unfinished rollout.
type direction string

const (
	resume  direction = "resumed"
	abort   direction = "aborted"
	abandon direction = "abandoned"
)

// Resume carries an unfinished rollout on, in the direction that it was going.
func (e *Engine) Resume(ctx context.Context, id string) (*Journal, error) {
	return e.takeUp(ctx, id, resume)
}

// Abort undoes an unfinished rollout. The error is nil if that is done.
func (e *Engine) Abort(ctx context.Context, id string) (*Journal, error) {
	return e.takeUp(ctx, id, abort)
}

// Abandon closes an unfinished rollout as it stands, and frees its resources.
func (e *Engine) Abandon(ctx context.Context, id string) (*Journal, error) {
	return e.takeUp(ctx, id, abandon)
}

// ErrCommitted refuses to abort a rollout that is past its commit point.
var ErrCommitted = errors.New("it is past its commit point, and cannot be undone")

func (e *Engine) takeUp(ctx context.Context, id string, to direction) (*Journal, error) {
	j, err := e.History().Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if j.Status.Finished() {
		return j, alreadyEnded(j, to)
	}
	ls, err := e.acquire(ctx, j.Resources)
	if err != nil {
		return nil, err
	}
	defer ls.release()
	return e.reopen(ctx, ls, id, to)
}

// alreadyEnded is nil if the rollout ended as asked, so that the commands can be repeated.
func alreadyEnded(j *Journal, to direction) error {
	if to == resume && j.Status == Succeeded || to == abort && (j.Status == Aborted || j.Status == Failed) || to == abandon && j.Status == Abandoned {
		return nil
	}
	return fmt.Errorf("rollout %s has already ended: it %s", j.ID, strings.Replace(string(j.Status), "ab", "was ab", 1))
}

// reopen reads the journal again, now that nobody else can be writing it.
func (e *Engine) reopen(ctx context.Context, ls *locks, id string, to direction) (*Journal, error) {
	j, stored, err := e.History().read(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case j.Status.Finished():
		return j, alreadyEnded(j, to)
	case to == abort && j.Committed:
		return nil, fmt.Errorf("rollout %s: %w; %s", id, ErrCommitted, j.NextMoves())
	}
	r := &Run{engine: e, locks: ls, journal: j, stored: stored, step: -1}
	if j.Status == Paused {
		// A person has looked, so waits start afresh. A crash earns no such time.
		j.unmark(isDeadline)
	}
	j.Status, j.Reason = Running, ""
	r.log(string(to) + " by " + e.opts.Operator)
	if to == abandon {
		return j, r.end(Abandoned, "abandoned by "+e.opts.Operator+", with nothing undone")
	}
	if r.work, err = e.restore(j); err != nil {
		return nil, err
	}
	if to == abort && j.Undoing == "" {
		j.Undoing, j.Cause = Aborted, "aborted by "+e.opts.Operator
	}
	err = r.run(ctx)
	if to == abort && j.Status.Finished() && j.Status != Abandoned {
		err = nil
	}
	return j, err
}

func (e *Engine) restore(j *Journal) (Work, error) {
	work := e.opts.Blank(e, j.Kind)
	if work == nil {
		return nil, fmt.Errorf("rollout %s is of the kind %q, which needs a newer rollcall", j.ID, j.Kind)
	}
	if err := json.Unmarshal(j.State, work); err != nil {
		return nil, &store.UnreadableError{Key: journalKey(j.ID), Cause: err}
	}
	if !slices.EqualFunc(work.Steps(), j.Steps, func(s Step, r StepRecord) bool { return s.Name == r.Name }) {
		return nil, fmt.Errorf("rollout %s has other steps than this rollcall gives it: use the version that began it", j.ID)
	}
	return work, nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
