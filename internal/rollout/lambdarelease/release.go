package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease/bundle"
)

// ReleaseOptions is what `lambda release` is asked for.
type ReleaseOptions struct {
	Options
	Source, Bucket, Label string
}

type releaseRequest struct {
	planner
	opts   ReleaseOptions
	bundle *bundle.Bundle
	code   s3artifact.Artifact
}

// Release returns the request.
func Release(e *rollout.Engine, o ReleaseOptions) rollout.Request {
	return &releaseRequest{planner: planner{Options: o.Options, engine: e}, opts: o}
}

// Identify implements rollout.Request. A release is known by its content, so the
// same source resumes it from any path.
func (q *releaseRequest) Identify(ctx context.Context) (_ rollout.Intent, err error) {
	if q.bundle, err = openBundle(ctx, q.opts.Source, q.engine.ShowWaiting); err != nil {
		return rollout.Intent{}, err
	}
	q.code = s3artifact.Named(q.opts.Bucket, q.Function, s3artifact.Hash(q.bundle.SHA256[:]))
	return q.intent(ReleaseKind, "--source", q.code.String(), "--label", q.opts.Label), nil
}

// Plan implements rollout.Request.
func (q *releaseRequest) Plan(ctx context.Context) (rollout.Plan, error) {
	if err := errors.Join(q.readHistory(ctx), q.observe(ctx, q.Alias, q.Parameter)); err != nil {
		return rollout.Plan{}, err
	}
	labelled := slices.IndexFunc(q.history, func(e past) bool { return e.Label != "" && e.Label == q.opts.Label })
	switch {
	case labelled >= 0 && q.history[labelled].After.Code.SHA256 != q.code.SHA256:
		return rollout.Plan{}, fmt.Errorf("the label %s already names other code, of rollout %s", q.opts.Label, q.history[labelled].id)
	case q.bundle.Unzipped+q.latest.LayerBytes > bundle.MaxUnzipped:
		return rollout.Plan{}, fmt.Errorf("%s and the function's layers are over Lambda's limit of %d MiB unzipped", q.opts.Source, bundle.MaxUnzipped>>20)
	}
	stored, err := q.s3().Verify(ctx, q.code)
	missing := errors.Is(err, s3artifact.ErrMissing)
	if err != nil && !missing {
		return rollout.Plan{}, err
	}
	w, err := q.begin(ctx, release{Code: stored}, q.Alias, q.Parameter, q.opts.Bucket)
	if err != nil {
		return rollout.Plan{}, err
	}
	w.Label, w.bundle = q.opts.Label, q.bundle
	if w.Source, err = filepath.Abs(q.opts.Source); err != nil {
		return rollout.Plan{}, err
	}

	live := q.latest.SHA256 == q.code.SHA256 && q.served.SHA256 == q.code.SHA256 && q.latest.Failure == ""
	if live {
		w.After.Version = w.Before.Version
	}
	w.add(missing, upload)
	if !live && (!q.PointerOnly || !q.pointsAt(q.code)) {
		w.add(len(w.Unsaved) > 0, adopt)
	}
	if !live && !q.PointerOnly {
		q.ship(w)
	}
	w.add(!q.pointsAt(q.code), point)
	// With no moves, a new label is still worth its entry in history.
	if len(w.Moves) == 0 && (q.opts.Label == "" || labelled >= 0) {
		return rollout.Plan{Unneeded: q.describe(w.After) + " is already released"}, nil
	}
	return q.plan(w), nil
}
