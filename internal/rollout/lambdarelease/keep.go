package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Keep asks for a source's zip to be stored under its hash, and to have its label. The function need not exist.
type Keep struct {
	// Source may be "", to select the zip that has the Label.
	Function, Bucket, Source, Label string
	Exclude                         []string
	Encryption                      s3artifact.Encryption
	// Reviewed, if set, is the key that the zip must have.
	Reviewed string
}

// ErrSource means that the source could not be zipped.
var ErrSource = errors.New("cannot be zipped")

// Check implements rollout.Request.
func (k Keep) Check() (rollout.Checked, error) {
	if k.Source == "" && k.Label == "" {
		return rollout.Checked{}, usage.Errorf("give %s, or the %s of a zip that is kept", usage.Source, usage.Label)
	}
	r := Release{
		Options: Options{Function: k.Function}, Bucket: k.Bucket, Source: k.Source, Label: k.Label, Exclude: k.Exclude, Encryption: k.Encryption,
	}
	if err := r.checkSource(); err != nil {
		return rollout.Checked{}, err
	}
	c, err := r.check(func(shared planner) rollout.Planner {
		return &keepPlanner{releasePlanner{planner: shared, opts: r}, k.Reviewed}
	})
	c.Target = record.ArtifactsOf(c.Target)
	return c, err
}

type keepPlanner struct {
	releasePlanner
	reviewed string
}

// Identify implements rollout.Planner.
func (q *keepPlanner) Identify(context.Context) (journal.Intent, error) {
	intent := q.intent(KeepKind, argument{usage.Label, q.opts.Label})
	intent.Resources = []journal.Resource{journal.Function(record.ArtifactsOf(q.Function))}
	return intent, nil
}

// Compare implements rollout.Planner.
func (q *keepPlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	label, err := q.label(ctx)
	if err != nil {
		return c, err
	}
	zip, unused, err := q.choose(ctx, label)
	if err != nil {
		return c, err
	}
	if q.reviewed != "" && zip.Key != q.reviewed {
		return c, usage.Errorf("%s has changed since the plan: plan again", usage.Source)
	}
	if unused != "" {
		source := q.session.Name(usage.Source)
		c.Doubts = []string{fmt.Sprintf("the label %s selects its own zip, so %s is not used: %s", label.Name, source, unused)}
	}
	c.Wanted.Code = []record.Artifact{artifactOf(zip)}
	c.Plan = func(context.Context, record.Decision) (rollout.Plan, error) {
		w := &work{Function: q.Function, Timeout: q.Timeout, Moves: []move{upload}, After: release{Code: zip}, clients: q.clients, keeps: true}
		summary := journal.Summary{To: strings.TrimPrefix(q.opts.Label+", code "+zip.Short(), ", "), Notes: q.bundle.Notes}
		return rollout.Plan{Work: w, Summary: summary}, q.giveSource(w)
	}
	_, err = q.verify(ctx, zip)
	switch missing := errors.Is(err, s3artifact.ErrMissing); {
	case missing && zip == q.code:
		c.Differs, err = zip.String()+" is not stored", nil
	case label == nil && q.opts.Label != "":
		c.Differs = "the label is new"
	}
	if zip == q.code && (c.Differs != "" || err != nil) { // the bucket may have yet to be made
		c.Doubts = append(c.Doubts, q.secrets()...)
	}
	return c, err
}

// choose returns the zip that is meant, and says why if that is not the source's.
func (q *keepPlanner) choose(ctx context.Context, label *record.Label) (_ awslambda.Code, unused string, err error) {
	if q.opts.Source != "" {
		err = q.zipSource(ctx)
	}
	switch {
	case label == nil && err != nil:
		return q.code, "", usage.Errorf("%s %w: %w", usage.Source, ErrSource, err)
	case label == nil && q.opts.Source == "":
		return q.code, "", usage.Errorf("%s: no zip of %s has the label %q; see %s",
			usage.Label, q.Function, q.opts.Label, usage.ListRolloutsOf(q.Function))
	case label == nil:
		return q.code, "", nil
	}
	labelled := awslambda.Code{Artifact: s3artifact.Named(q.opts.Bucket, q.Function, label.Code.Digest)}
	switch {
	case err != nil:
		return labelled, cloud.Explain(err), nil
	case q.opts.Source == "" || labelled == q.code:
		return labelled, "", nil
	}
	// Code that has no label yet is more likely a release whose label was forgotten than a wish to go back.
	other, err := q.session.Label(ctx, q.Function, record.OfCode(q.code.SHA256))
	if err != nil {
		return labelled, "", err
	}
	if other == nil {
		return labelled, "", usage.Errorf("%s: %w; give this code a new one, or remove %s to go back",
			usage.Label, labelTaken(label), usage.Source)
	}
	return labelled, "it holds the code of " + other.Name, nil
}
