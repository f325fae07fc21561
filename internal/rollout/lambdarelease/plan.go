package lambdarelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// planner is what the plans share.
type planner struct {
	Options
	clients

	observed
	// record is the alias's, and whole the function's own. They are the same if there is no alias.
	record, whole *record.Record
}

// argument is a flag and its value, which is "" if it was not given.
type argument struct {
	flag  usage.Flag
	value string
}

func (p *planner) intent(kind string, arguments ...argument) journal.Intent {
	intent := journal.Intent{Kind: kind, Resources: []journal.Resource{journal.Function(p.Function)}}
	if p.Parameter != "" {
		intent.Resources = append(intent.Resources, journal.Parameter(p.Parameter))
	}
	var words []string
	for _, a := range append(arguments, argument{usage.Alias, p.Alias}, argument{usage.Parameter, p.Parameter}) {
		if a.value != "" {
			words = append(words, a.flag.String(), a.value)
		}
	}
	if p.PointerOnly {
		words = append(words, usage.PointerOnly.String())
	}
	if len(p.Shift) > 0 {
		words = append(words, usage.Shift.String(), strings.ReplaceAll(strings.Trim(fmt.Sprint(p.Shift), "[]"), " ", ","))
	}
	if p.Smoke != "" {
		words = append(words, usage.Smoke.String())
	}
	intent.Arguments = strings.Join(words, " ")
	return intent
}

// readRecords takes "" for no alias.
func (p *planner) readRecords(ctx context.Context, alias string) (err error) {
	if p.whole, err = p.session.Record(ctx, ""); err == nil {
		p.record, err = p.session.Record(ctx, alias)
	}
	return err
}

// keptParameter is the pointer that rollouts have been keeping, or "".
func (p *planner) keptParameter() string { return cmp.Or(p.record.Pointers[""], p.whole.Pointers[""]) }

// observe reads the function, its alias and its pointer.
func (p *planner) observe(ctx context.Context, alias, parameter string) (err error) {
	p.observed, err = p.read(ctx, alias, parameter, p.PointerOnly)
	return err
}

// begin makes the work for going to a release, with the way back filled in. Zips
// that only Lambda has are to be saved in its bucket.
func (p *planner) begin(ctx context.Context, d record.Decision, to release, alias, parameter string) (w *work, err error) {
	bucket := to.Code.Bucket
	if d.Direction != record.Forward {
		p.Shift = nil // callers go back at once
	}
	if err := p.refuseShift(); err != nil {
		return nil, err
	}
	w = &work{Function: p.Function, Alias: alias, Timeout: p.Timeout, Payload: p.Smoke, Route: p.route, After: to, clients: p.clients}
	w.Encryption = p.whole.Last.Encryption // a rollback may have a zip to save, and has no flags for this
	if parameter != "" {
		w.Pointer = &rollout.Pointer{Name: parameter, Old: p.pointer, New: to.Code.Pointer()}
	}
	if alias != "" && p.served.Version != awslambda.Latest {
		w.Before.Version = p.served.Version
	}
	if p.KeepVersions > 0 {
		if err := w.planPruning(ctx, p.KeepVersions); err != nil {
			return nil, err
		}
	}
	if w.add(to.Code.Image != "", pull); p.latest.SHA256 == "" {
		if p.pointed != (s3artifact.Artifact{}) {
			w.Before.Code.Artifact, err = p.s3.Inspect(ctx, p.pointed)
		}
		return w, unlessMissing(err)
	}
	if w.Latest, err = p.locate(ctx, w, p.latest, bucket); err != nil {
		return nil, err
	}
	w.Before.Code = w.Latest
	if p.served.SHA256 != p.latest.SHA256 {
		w.Before.Code, err = p.locate(ctx, w, p.served, bucket)
	}
	return w, err
}

// unlessMissing also passes a denial, which is how S3 hides a missing key.
func unlessMissing(err error) error {
	if errors.Is(err, s3artifact.ErrMissing) || cloud.Classify(err) == cloud.Denied {
		return nil
	}
	return err
}

// locate finds where a version's code is kept, or has the work save its zip.
func (p *planner) locate(ctx context.Context, w *work, f awslambda.Function, bucket string) (awslambda.Code, error) {
	own := awslambda.Code{Artifact: s3artifact.Named(bucket, p.Function, f.SHA256)}
	switch {
	case f.SHA256 == w.After.Code.SHA256:
		return w.After.Code, nil
	case f.Image != "":
		return f.Code(), nil
	}
	for _, candidate := range []s3artifact.Artifact{own.Artifact, p.pointed} {
		if candidate.Key == "" {
			continue
		}
		if found, err := p.s3.Inspect(ctx, candidate); unlessMissing(err) != nil || err == nil && found.SHA256 == f.SHA256 {
			return awslambda.Code{Artifact: found}, err
		}
	}
	w.Unsaved = append(w.Unsaved, release{own, f.Version})
	return own, nil
}

// ship adds the moves that take new code from $LATEST to its callers.
func (p *planner) ship(w *work) {
	w.add(p.route.Version == awslambda.Latest, pin)
	w.add(true, code)
	p.republish(w)
}

// republish adds the moves that take $LATEST, as it is, to the callers.
func (p *planner) republish(w *work) {
	w.add(!p.promotes || p.Smoke != "", publish) // on Managed Instances, each version keeps instances of its own
	w.add(p.Smoke != "", smoke)
	w.add(p.promotes, promote)
	if w.Alias != "" {
		p.moveCallers(w)
	}
}

func (p *planner) describe(ctx context.Context, r release) string {
	words := "code " + r.Code.Short()
	if label, _ := p.session.Label(ctx, p.Function, record.OfCode(r.Code.Hash())); label != nil { // it only improves the words
		words = label.Name + ", " + words
	}
	if r.Version != "" {
		words += ", version " + r.Version
	}
	return words
}

func (p *planner) plan(ctx context.Context, w *work, notes ...string) rollout.Plan {
	w.add(w.Keep > 0, prune)
	plan := rollout.Plan{Work: w, Summary: journal.Summary{From: p.describe(ctx, w.Before), To: p.describe(ctx, w.After), Notes: notes}}
	if w.Label != "" && !strings.HasPrefix(plan.To, w.Label+",") {
		plan.To = w.Label + ", " + plan.To
	}
	if w.Pointer != nil {
		plan.Resources = []journal.Resource{journal.Parameter(w.Pointer.Name)}
	}
	if w.has(alias) && len(p.route.Weights) > 0 {
		plan.Notes = append(plan.Notes, w.Alias+" splits its traffic between two versions; that ends")
	}
	if len(w.Shift) > 0 && !p.session.Bakes() {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("without %s, each share lasts only a moment", p.session.Name(usage.Bake)))
	}
	if len(w.surplus) > 0 {
		plan.Notes = append(plan.Notes, "these versions are deleted first: "+text.Some(w.surplus, 20))
	}
	if old := w.Before.Code; old.Image != "" && !w.rollback && errors.Is(p.verifyImage(ctx, old), images.ErrMissing) {
		plan.Warnings = append(plan.Warnings, "ECR no longer has the image that serves, "+old.String()+", so there may be no way back")
	}
	if w.has(code) && w.Alias == "" && !w.has(promote) {
		plan.Notes = append(plan.Notes, "no alias is moved; callers of the bare name get the new code as soon as $LATEST has it")
	}
	return plan
}
