package lambdarelease

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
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

// Compare implements rollout.Planner.
func (q *publishPlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	if err := q.readRecords(ctx, q.Alias); err != nil {
		return c, err
	}
	parameter := cmp.Or(q.Parameter, q.keptParameter())
	if err := q.observe(ctx, q.Alias, parameter); err != nil {
		return c, err
	}
	released, err := q.released(ctx, parameter)
	if err != nil {
		return c, err
	}
	c, err = q.comparePublished(released)
	c.Unsettled = q.latest.Busy
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		w, err := q.begin(ctx, d, release{Code: released}, q.Alias, parameter)
		if err != nil {
			return rollout.Plan{}, err
		}
		w.add(len(w.Unsaved) > 0, adopt)
		q.republish(w)
		if changed := q.latest.SettingsThatDiffer(q.served); len(changed) > 0 {
			return q.plan(ctx, w, "these settings change: "+strings.Join(changed, ", ")), nil
		}
		return q.plan(ctx, w), nil
	}
	return c, err
}

// released returns the code in $LATEST, if that is what the pointer names or, for an image, what the alias serves.
// An apply can upload the key or the image that its state remembers, which is an old one.
func (q *publishPlanner) released(ctx context.Context, parameter string) (code awslambda.Code, err error) {
	witness := parameter + " names"
	switch {
	case q.latest.Image != "":
		code, witness = q.served.Code(), q.Alias+" serves"
	case q.pointer == "":
		return code, fmt.Errorf("%s has no pointer to check its code against: release once, or name one with %s", q.Function, usage.Parameter)
	default:
		code.Artifact, err = q.s3.Inspect(ctx, q.pointed)
	}
	if err == nil && code.SHA256 != q.latest.SHA256 {
		err = fmt.Errorf("$LATEST holds the code %s, but %s %s: publishing would ship code that was not released; release again first",
			q.latest.Code().Short(), witness, code.Short())
	}
	return code, err
}
