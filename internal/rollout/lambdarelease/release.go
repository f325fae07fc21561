package lambdarelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease/bundle"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Release asks for a source to be zipped, kept under its hash and made live, or for an image to be made live.
type Release struct {
	Options
	// Image takes the place of the source, the bucket and the parameter.
	Image string
	// Source is a path, or s3://BUCKET/KEY.
	Source, Bucket, Label string
	// Exclude has patterns of what to leave out of a folder.
	Exclude    []string
	Encryption s3artifact.Encryption
}

var labelForm = regexp.MustCompile(`^[\w][\w.+/-]{0,99}$`)

// Check implements rollout.Request.
func (r Release) Check() (c rollout.Checked, _ error) {
	var err error
	switch {
	case r.Image != "":
		err = r.checkImage()
	case r.Source == "" && r.Function != "":
		err = usage.Errorf("%s is required, with %s and %s; or for a container-image function, %s",
			usage.Source, usage.Bucket, usage.Parameter, usage.Image)
	default:
		err = cmp.Or(
			usage.Require(usage.Function.Is(r.Function), usage.Source.Is(r.Source), usage.Bucket.Is(r.Bucket), usage.Parameter.Is(r.Parameter)),
			r.checkSource())
	}
	if err != nil {
		return c, err
	}
	return r.check(func(shared planner) rollout.Planner { return &releasePlanner{planner: shared, opts: r} })
}

func (r *Release) checkImage() error {
	if r.Source+r.Bucket+r.Parameter != "" || r.PointerOnly || len(r.Exclude) > 0 || r.Encryption != (s3artifact.Encryption{}) {
		return usage.Errorf("%s takes none of the flags of a zip: %s, %s, %s, %s, %s or %s",
			usage.Image, usage.Source, usage.Bucket, usage.Parameter, usage.PointerOnly, usage.Exclude, usage.SSE)
	}
	return cmp.Or(checkImage(r.Image), checkLabel(r.Label))
}

func checkLabel(label string) error {
	if label != "" && (!labelForm.MatchString(label) || journal.IsID(label)) {
		return usage.Errorf("%s takes up to 100 letters, digits and . + / - _, and must not look like a rollout's id", usage.Label)
	}
	return nil
}

func (r *Release) checkSource() error {
	_, inS3 := s3artifact.ParseURL(r.Source)
	switch {
	case strings.HasPrefix(r.Source, "s3://") && (!inS3 || len(r.Exclude) > 0):
		return usage.Errorf("%s in S3 must be the s3://BUCKET/KEY of a zip, and takes no %s", usage.Source, usage.Exclude)
	case !s3artifact.IsBucket(r.Bucket):
		return usage.Errorf("%s %q is not a bucket's name", usage.Bucket, r.Bucket)
	}
	if err := bundle.CheckPatterns(r.Exclude); err != nil {
		return usage.Errorf("%s: %w", usage.Exclude, err)
	}
	return cmp.Or(checkLabel(r.Label), r.Encryption.Check())
}

type releasePlanner struct {
	planner
	opts   Release
	bundle *bundle.Bundle
	code   awslambda.Code
}

// zipSource zips the source once, to learn its hash.
func (q *releasePlanner) zipSource(ctx context.Context) (err error) {
	if q.bundle != nil {
		return nil
	}
	b, err := q.openBundle(ctx, q.opts.Source, q.opts.Exclude, q.session.ShowWaiting)
	if err == nil {
		q.bundle, q.code.Artifact = b, s3artifact.Named(q.opts.Bucket, q.Function, s3artifact.Hash(b.SHA256[:]))
	}
	return err
}

// Identify implements rollout.Planner. A zip's release is known by its content, so the
// same source resumes it from any path.
func (q *releasePlanner) Identify(ctx context.Context) (journal.Intent, error) {
	if q.opts.Image != "" {
		return q.intent(ReleaseKind, argument{usage.Image, q.opts.Image}, argument{usage.Label, q.opts.Label}), nil
	}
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

// find reads the function, and returns the code that is asked for. A zip may have yet to be stored.
func (q *releasePlanner) find(ctx context.Context) (stored awslambda.Code, missing bool, err error) {
	if err := cmp.Or(q.readRecords(ctx, q.Alias), q.observe(ctx, q.Alias, "")); err != nil {
		return stored, false, err
	}
	if err := q.checkPackage(q.opts.Image != ""); err != nil {
		return stored, false, err
	}
	if q.opts.Image != "" {
		q.code, err = q.resolveImage(ctx, q.opts.Image)
		return q.code, false, err
	}
	if err := cmp.Or(q.zipSource(ctx), q.readPointer(ctx, &q.observed, q.Parameter)); err != nil {
		return stored, false, err
	}
	if q.bundle.Unzipped+q.latest.LayerBytes > bundle.MaxUnzipped {
		return stored, false, fmt.Errorf("%s and the function's layers are over Lambda's limit of %d MiB unzipped",
			q.opts.Source, bundle.MaxUnzipped>>20)
	}
	if stored, err = q.verify(ctx, q.code); errors.Is(err, s3artifact.ErrMissing) {
		return stored, true, nil
	}
	return stored, false, err
}

// Compare implements rollout.Planner.
func (q *releasePlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	stored, missing, err := q.find(ctx)
	if err != nil {
		return c, err
	}
	label, err := q.label(ctx)
	switch {
	case err != nil:
		return c, err
	case label != nil && label.Code.Digest != q.code.Hash():
		return c, labelTaken(label)
	}

	settings := q.latest
	if q.runs(q.code) && !q.promotes { // carrying settings alone to the alias is a publish
		settings = q.served
	}
	c, sealed := q.compare(q.Alias, stored, settings)
	if c.Differs, err = q.shortfall(ctx, c.Differs, missing, label); err != nil {
		return c, err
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
		if w.Label = q.opts.Label; q.bundle == nil {
			return q.plan(ctx, w), nil
		}
		err = q.giveSource(w)
		plan := q.plan(ctx, w, q.bundle.Notes...)
		plan.Warnings = append(plan.Warnings, q.secrets()...)
		return plan, err
	}
	return c, q.unlessSealed(sealed)
}

// shortfall adds what a release does besides giving callers the code.
func (q *releasePlanner) shortfall(ctx context.Context, differs string, missing bool, label *record.Label) (string, error) {
	switch {
	case missing || !q.pointsAt(q.code):
		return "the pointer does not name " + q.code.String(), nil
	case q.opts.Label != "" && label == nil: // with no moves, a new label is still worth its entry in history
		return "the label is new", nil
	case q.PointerOnly:
		return "", nil
	case !q.runs(q.code):
		return cmp.Or(differs, "$LATEST does not hold "+q.code.String()), nil
	case differs != "" || q.KeepVersions == 0:
		return differs, nil
	}
	surplus, err := q.lambda.Surplus(ctx, q.KeepVersions)
	if len(surplus) > 0 {
		differs = "there are versions to delete"
	}
	return differs, err
}

// secrets warns of files that anyone who may read the function or the bucket could then read.
func (q *releasePlanner) secrets() (warnings []string) {
	const most = 20
	for i, name := range q.bundle.Secrets {
		advice := "leave it out of the zip"
		if q.bundle.FromFolder {
			advice = fmt.Sprintf("give %s the pattern %s", q.session.Name(usage.Exclude), shellescape.Quote(bundle.PatternFor(name)))
		}
		if i == most {
			return append(warnings, fmt.Sprintf("%d more files in the zip look like secrets", len(q.bundle.Secrets)-most))
		}
		warnings = append(warnings, fmt.Sprintf("%s looks like a secret, and the zip is kept for good: if it is one, %s", name, advice))
	}
	return warnings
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
	w.add(live && q.promotes && !q.PointerOnly && q.latest.SettingsThatDiffer(q.served) != nil, promote)
	w.add(!q.pointsAt(q.code), point)
}
