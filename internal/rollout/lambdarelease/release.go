package lambdarelease

import (
	"cmp"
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
	"rollcall/internal/rollout/record"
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

// zipSource zips the source once, to learn its hash.
func (q *releasePlanner) zipSource(ctx context.Context) (err error) {
	if q.bundle != nil {
		return nil
	}
	b, err := q.openBundle(ctx, q.opts.Source, q.opts.Exclude, q.session.ShowWaiting)
	if err == nil {
		q.bundle, q.code = b, s3artifact.Named(q.opts.Bucket, q.Function, s3artifact.Hash(b.SHA256[:]))
	}
	return err
}

// Identify implements rollout.Planner. A release is known by its content, so the
// same source resumes it from any path.
func (q *releasePlanner) Identify(ctx context.Context) (journal.Intent, error) {
	err := q.zipSource(ctx)
	return q.intent(ReleaseKind, argument{usage.Source, q.code.String()}, argument{usage.Label, q.opts.Label}), err
}

// label returns the request's label, if it has been given before.
func (q *releasePlanner) label(ctx context.Context) (*record.Label, error) {
	if q.opts.Label == "" {
		return nil, nil
	}
	return q.session.Label(ctx, q.Function, record.Named(q.opts.Label))
}

func labelTaken(l *record.Label) error {
	return fmt.Errorf("the label %s already names other code, of rollout %s", l.Name, l.Rollout)
}

// Compare implements rollout.Planner.
func (q *releasePlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	if err := cmp.Or(q.zipSource(ctx), q.readRecords(ctx, q.Alias), q.observe(ctx, q.Alias, q.Parameter)); err != nil {
		return c, err
	}
	label, err := q.label(ctx)
	switch {
	case err != nil:
		return c, err
	case label != nil && label.Code.Digest != q.code.SHA256:
		return c, labelTaken(label)
	case q.bundle.Unzipped+q.latest.LayerBytes > bundle.MaxUnzipped:
		return c, fmt.Errorf("%s and the function's layers are over Lambda's limit of %d MiB unzipped", q.opts.Source, bundle.MaxUnzipped>>20)
	}
	stored, err := q.s3.Verify(ctx, q.code)
	missing := errors.Is(err, s3artifact.ErrMissing)
	if err != nil && !missing {
		return c, err
	}

	settings := q.latest
	if q.runs(q.code) { // carrying settings alone to the alias is a publish
		settings = q.served
	}
	c, err = q.compare(q.Alias, stored, settings)
	switch {
	case missing || !q.pointsAt(q.code):
		c.Differs = "the pointer does not name " + q.code.String()
	case q.opts.Label != "" && label == nil: // with no moves, a new label is still worth its entry in history
		c.Differs = "the label is new"
	case q.PointerOnly:
		c.Differs = ""
	case !q.runs(q.code):
		c.Differs = cmp.Or(c.Differs, "$LATEST does not hold "+q.code.String())
	}
	if unpublished := q.latest.SettingsThatDiffer(settings); len(unpublished) > 0 {
		names := strings.Join(unpublished, ", ")
		c.Doubts = append(c.Doubts, fmt.Sprintf("these settings are not published: %s; %s ships them", names, usage.Publish))
	}
	if c.Differs == "" {
		c.InPlace = q.describe(ctx, release{stored, q.route.Version}) + " is already released"
	}
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		w, err := q.begin(ctx, d, release{Code: stored}, q.Alias, q.Parameter)
		if err != nil {
			return rollout.Plan{}, err
		}
		q.addMoves(w, missing)
		if err := q.giveSource(w); err != nil {
			return rollout.Plan{}, err
		}
		return q.plan(ctx, w, q.bundle.Notes...), nil
	}
	return c, q.unlessSealed(err)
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
