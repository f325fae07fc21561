package lambdarelease

import (
	"context"
	"fmt"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Serve asks for an alias to serve a stored zip or an image, with the function's present settings.
type Serve struct {
	Options
	// Code needs only its bucket and key, or an image's reference. If it is zero, the code of the alias's last release is meant.
	Code awslambda.Code
}

// Check implements rollout.Request.
func (r Serve) Check() (rollout.Checked, error) {
	if err := usage.Require(usage.Alias.Is(r.Alias)); err != nil {
		return rollout.Checked{}, err
	}
	if r.Code.Key != "" && !s3artifact.IsBucket(r.Code.Bucket) {
		return rollout.Checked{}, usage.Errorf("%s %q is not a bucket's name", usage.Bucket, r.Code.Bucket)
	}
	if r.Code.Image != "" {
		if err := checkImage(r.Code.Image); err != nil {
			return rollout.Checked{}, err
		}
	}
	return r.check(func(shared planner) rollout.Planner { return &servePlanner{shared, r.Code} })
}

type servePlanner struct {
	planner
	code awslambda.Code
}

// Identify implements rollout.Planner.
func (q *servePlanner) Identify(context.Context) (journal.Intent, error) {
	if q.code.Image != "" {
		return q.intent(ReleaseKind, argument{usage.Image, q.code.Image}), nil
	}
	return q.intent(ReleaseKind, argument{usage.Source, q.code.String()}), nil
}

// Compare implements rollout.Planner. It keeps a pointer only if the alias's earlier rollouts have.
func (q *servePlanner) Compare(ctx context.Context) (c rollout.Comparison, err error) {
	if err := q.readRecords(ctx, q.Alias); err != nil {
		return c, err
	}
	parameter := q.keptParameter()
	if len(q.whole.Aliases) > 1 {
		parameter = q.record.Pointers[""]
	}
	if q.observed, err = q.read(ctx, q.Alias, parameter, true); err != nil {
		return c, err
	}
	if q.latest.SHA256 == "" {
		return c, fmt.Errorf("the function %s %w", q.function, awslambda.ErrUnknown)
	}
	if q.pointer == "" {
		parameter = ""
	}
	wanted, err := q.wanted(ctx)
	if err != nil {
		return c, err
	}
	c, err = q.comparePublished(wanted)
	c.Unsettled = q.latest.Busy
	differs := c.Differs != ""
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		if !differs { // Lambda publishes no second version of the same
			return rollout.Plan{}, nil
		}
		return q.planTo(ctx, d, wanted, parameter)
	}
	return c, err
}

// wanted is not located if none was named, and rollcall has released none.
func (q *servePlanner) wanted(ctx context.Context) (_ awslambda.Code, err error) {
	named := q.code
	if last, found := q.record.Serving(); !named.Located() && found {
		named = CodeOf(last.Version)
	}
	if !named.Located() {
		return q.served.Code(), nil
	}
	switch err := q.checkPackage(named.Image != ""); {
	case err != nil:
		return named, err
	case q.code.Image != "":
		return q.resolveImage(ctx, named.Image)
	case named.Image != "":
		return named, nil
	}
	named.Artifact, err = q.s3.Inspect(ctx, named.Artifact)
	return named, err
}

// planTo only publishes, if $LATEST has the code already.
func (q *servePlanner) planTo(ctx context.Context, d record.Decision, wanted awslambda.Code, parameter string) (rollout.Plan, error) {
	w, err := q.begin(ctx, d, release{Code: wanted}, q.Alias, parameter)
	if err != nil {
		return rollout.Plan{}, err
	}
	w.add(len(w.Unsaved) > 0, adopt)
	if q.latest.SHA256 == wanted.SHA256 && q.latest.Failure == "" {
		q.republish(w)
	} else {
		q.ship(w)
	}
	w.add(parameter != "" && !q.pointsAt(wanted), point)
	return q.plan(ctx, w), nil
}
