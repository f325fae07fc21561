package lambdarelease

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Publish asks for a change of settings to be carried to the alias. Without a
// Parameter it checks against the one that releases have been keeping.
type Publish struct{ Options }

// Check implements rollout.Request.
func (p Publish) Check() (rollout.Checked, error) {
	if err := usage.Require(usage.Function.Is(p.Function), usage.Alias.Is(p.Alias)); err != nil {
		return rollout.Checked{}, err
	}
	return p.check(func(shared planner) rollout.Planner { return &publishPlanner{shared} })
}

type publishPlanner struct{ planner }

// Identify implements rollout.Planner.
func (q *publishPlanner) Identify(context.Context) (journal.Intent, error) {
	return q.intent(PublishKind), nil
}

// Replan implements rollout.Replanner.
func (q *publishPlanner) Replan(ctx context.Context) (rollout.Plan, error) { return q.Plan(ctx) }

// Plan implements rollout.Planner.
func (q *publishPlanner) Plan(ctx context.Context) (_ rollout.Plan, err error) {
	if q.history, err = q.readHistory(ctx); err != nil {
		return rollout.Plan{}, err
	}
	parameter := cmp.Or(q.Parameter, q.history.lastParameter())
	if err := q.observe(ctx, q.Alias, parameter); err != nil {
		return rollout.Plan{}, err
	}
	if q.pointer == "" {
		return rollout.Plan{}, fmt.Errorf("%s has no pointer to check its code against: release once, or name one with %s",
			q.Function, usage.Parameter)
	}
	code, err := q.s3.Inspect(ctx, q.pointed)
	if err != nil {
		return rollout.Plan{}, err
	}
	// An apply can upload the key that its state remembers, which is an old one.
	if code.SHA256 != q.latest.SHA256 {
		return rollout.Plan{}, fmt.Errorf("$LATEST holds the code %s, but %s names %s: "+
			"publishing would ship code that was not released; release again first",
			s3artifact.Short(q.latest.SHA256), parameter, s3artifact.Short(code.SHA256))
	}
	changed := q.latest.SettingsThatDiffer(q.served)
	if len(changed) == 0 && q.runs(code) && q.route.Version != awslambda.Latest {
		return rollout.Plan{Unneeded: fmt.Sprintf("%s is at version %s, which has the present code and settings", q.Alias, q.route.Version)}, nil
	}
	w, err := q.begin(ctx, release{Code: code}, q.Alias, parameter, code.Bucket)
	if err != nil {
		return rollout.Plan{}, err
	}
	w.add(len(w.Unsaved) > 0, adopt)
	q.republish(w)
	if len(changed) > 0 {
		return q.plan(w, "these settings change: "+strings.Join(changed, ", ")), nil
	}
	return q.plan(w), nil
}
