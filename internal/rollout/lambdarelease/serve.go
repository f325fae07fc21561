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

// Serve asks for an alias to serve a stored zip, with the function's present settings.
type Serve struct {
	Options
	// Code needs only its bucket and key. If it is zero, the zip of the alias's last release is meant.
	Code s3artifact.Artifact
}

// Check implements rollout.Request.
func (r Serve) Check() (rollout.Checked, error) {
	if err := usage.Require(usage.Alias.Is(r.Alias)); err != nil {
		return rollout.Checked{}, err
	}
	if r.Code.Key != "" && !s3artifact.IsBucket(r.Code.Bucket) {
		return rollout.Checked{}, usage.Errorf("%s %q is not a bucket's name", usage.Bucket, r.Code.Bucket)
	}
	return r.check(func(shared planner) rollout.Planner { return &servePlanner{shared, r.Code} })
}

type servePlanner struct {
	planner
	code s3artifact.Artifact
}

// Identify implements rollout.Planner.
func (q *servePlanner) Identify(context.Context) (journal.Intent, error) {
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
	zip, err := q.zip(ctx)
	if err != nil {
		return c, err
	}
	c, err = q.comparePublished(zip)
	c.Unsettled = q.latest.Busy
	differs := c.Differs != ""
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		if !differs { // Lambda publishes no second version of the same
			return rollout.Plan{}, nil
		}
		return q.planTo(ctx, d, zip, parameter)
	}
	return c, err
}

// zip has no key if none was named, and rollcall has released none.
func (q *servePlanner) zip(ctx context.Context) (s3artifact.Artifact, error) {
	named := q.code
	if last, found := q.record.Serving(); named.Key == "" && found {
		named = ZipOf(last.Version)
	}
	if named.Key == "" {
		return s3artifact.Artifact{SHA256: q.served.SHA256}, nil
	}
	return q.s3.Inspect(ctx, named)
}

// planTo only publishes, if $LATEST has the zip already.
func (q *servePlanner) planTo(ctx context.Context, d record.Decision, zip s3artifact.Artifact, parameter string) (rollout.Plan, error) {
	w, err := q.begin(ctx, d, release{Code: zip}, q.Alias, parameter)
	if err != nil {
		return rollout.Plan{}, err
	}
	w.add(len(w.Unsaved) > 0, adopt)
	if q.latest.SHA256 == zip.SHA256 && q.latest.Failure == "" {
		q.republish(w)
	} else {
		q.ship(w)
	}
	w.add(parameter != "" && !q.pointsAt(zip), point)
	return q.plan(ctx, w), nil
}
