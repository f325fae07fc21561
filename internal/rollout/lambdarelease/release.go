package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease/bundle"
	"rollcall/internal/usage"
)

// Release asks for a source to be zipped, kept under its hash and made live.
type Release struct {
	Options
	// Source is a path, or s3://BUCKET/KEY.
	Source, Bucket, Label string
	// Exclude has patterns of what to leave out of a folder.
	Exclude    []string
	Encryption s3artifact.Encryption
}

var labelForm = regexp.MustCompile(`^[\w][\w.+/-]{0,99}$`)

// Check implements rollout.Request.
func (r Release) Check() (c rollout.Checked, _ error) {
	err := usage.Require(usage.Function.Is(r.Function), usage.Source.Is(r.Source), usage.Bucket.Is(r.Bucket), usage.Parameter.Is(r.Parameter))
	if err != nil {
		return c, err
	}
	if err := r.checkSource(); err != nil {
		return c, err
	}
	return r.check(func(shared planner) rollout.Planner { return &releasePlanner{planner: shared, opts: r} })
}

func (r *Release) checkSource() error {
	_, inS3 := s3artifact.ParseURL(r.Source)
	switch {
	case strings.HasPrefix(r.Source, "s3://") && (!inS3 || len(r.Exclude) > 0):
		return usage.Errorf("%s in S3 must be the s3://BUCKET/KEY of a zip, and takes no %s", usage.Source, usage.Exclude)
	case !s3artifact.IsBucket(r.Bucket):
		return usage.Errorf("%s %q is not a bucket's name", usage.Bucket, r.Bucket)
	case r.Label != "" && (!labelForm.MatchString(r.Label) || journal.IsID(r.Label)):
		return usage.Errorf("%s takes up to 100 letters, digits and . + / - _, and must not look like a rollout's id", usage.Label)
	}
	if err := bundle.CheckPatterns(r.Exclude); err != nil {
		return usage.Errorf("%s: %w", usage.Exclude, err)
	}
	return r.Encryption.Check()
}

type releasePlanner struct {
	planner
	opts   Release
	bundle *bundle.Bundle
	code   s3artifact.Artifact
}

// Identify implements rollout.Planner. A release is known by its content, so the
// same source resumes it from any path.
func (q *releasePlanner) Identify(ctx context.Context) (_ journal.Intent, err error) {
	if q.bundle, err = q.openBundle(ctx, q.opts.Source, q.opts.Exclude, q.session.ShowWaiting); err != nil {
		return journal.Intent{}, err
	}
	q.code = s3artifact.Named(q.opts.Bucket, q.Function, s3artifact.Hash(q.bundle.SHA256[:]))
	return q.intent(ReleaseKind, argument{usage.Source, q.code.String()}, argument{usage.Label, q.opts.Label}), nil
}

// Replan implements rollout.Replanner.
func (q *releasePlanner) Replan(ctx context.Context) (rollout.Plan, error) { return q.Plan(ctx) }

// Plan implements rollout.Planner.
func (q *releasePlanner) Plan(ctx context.Context) (_ rollout.Plan, err error) {
	q.history, err = q.readHistory(ctx)
	if err = errors.Join(err, q.observe(ctx, q.Alias, q.Parameter)); err != nil {
		return rollout.Plan{}, err
	}
	labelled, err := q.history.checkLabel(q.opts.Label, q.code.SHA256)
	switch {
	case err != nil:
		return rollout.Plan{}, err
	case q.bundle.Unzipped+q.latest.LayerBytes > bundle.MaxUnzipped:
		return rollout.Plan{}, fmt.Errorf("%s and the function's layers are over Lambda's limit of %d MiB unzipped",
			q.opts.Source, bundle.MaxUnzipped>>20)
	}
	stored, err := q.s3.Verify(ctx, q.code)
	missing := errors.Is(err, s3artifact.ErrMissing)
	if err != nil && !missing {
		return rollout.Plan{}, err
	}
	w, err := q.begin(ctx, release{Code: stored}, q.Alias, q.Parameter, q.opts.Bucket)
	if err != nil {
		return rollout.Plan{}, err
	}
	if err := q.giveSource(w); err != nil {
		return rollout.Plan{}, err
	}
	q.addMoves(w, missing)
	// With no moves, a new label is still worth its entry in history.
	if len(w.Moves) == 0 && (q.opts.Label == "" || labelled) {
		return rollout.Plan{Unneeded: q.describe(w.After) + " is already released"}, nil
	}
	return q.plan(w, q.bundle.Notes...), nil
}

func (q *releasePlanner) giveSource(w *work) (err error) {
	w.Label, w.bundle, w.Source, w.Exclude, w.Encryption = q.opts.Label, q.bundle, q.opts.Source, q.opts.Exclude, q.opts.Encryption
	if _, inS3 := s3artifact.ParseURL(w.Source); !inS3 {
		w.Source, err = filepath.Abs(w.Source)
	}
	return err
}

func (q *releasePlanner) addMoves(w *work, missing bool) {
	live := q.runs(q.code)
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
}
