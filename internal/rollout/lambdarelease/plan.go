package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// past is a rollout that succeeded.
type past struct {
	id string
	work
}

// planner is what the three plans share.
type planner struct {
	Options
	clients

	history []past // newest first
	// latest is zero if the function does not exist, and served is what its callers get.
	latest, served awslambda.Function
	route          awslambda.Route
	// pointed is zero if the parameter does not exist.
	pointed s3artifact.Artifact
	pointer string
}

// argument is a flag and its value, which is "" if it was not given.
type argument struct {
	flag  usage.Flag
	value string
}

func (p *planner) intent(kind string, arguments ...argument) rollout.Intent {
	intent := rollout.Intent{Kind: kind, Target: p.Function, Resources: []rollout.Resource{rollout.Function(p.Function)}}
	if p.Parameter != "" {
		intent.Resources = append(intent.Resources, rollout.Parameter(p.Parameter))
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
	if p.Smoke != "" {
		words = append(words, usage.Smoke.String())
	}
	intent.Arguments = strings.Join(words, " ")
	return intent
}

func (p *planner) readHistory(ctx context.Context) error {
	journals, err := p.session.History().Of(ctx, p.Function)
	p.history = nil
	for _, j := range journals {
		if j.Status != rollout.Succeeded || !slices.Contains([]string{ReleaseKind, PublishKind, RollbackKind}, j.Kind) {
			continue
		}
		entry := past{id: j.ID}
		if err := j.ReadState(&entry.work); err != nil {
			return err
		}
		p.history = append(p.history, entry)
	}
	return err
}

// lastParameter is the pointer that the function's rollouts have been keeping.
func (p *planner) lastParameter() string {
	for _, entry := range p.history {
		if entry.Pointer != nil {
			return entry.Pointer.Name
		}
	}
	return ""
}

// observe reads the function, its alias and its pointer.
func (p *planner) observe(ctx context.Context, alias, parameter string) (err error) {
	if parameter != "" {
		found, err := p.ssm.Get(ctx, parameter)
		if err != nil {
			return err
		}
		p.pointer = found.Value
		if found.Version > 0 {
			if p.pointed, err = s3artifact.ParsePointer(found.Value); err != nil {
				return fmt.Errorf("parameter %s is left alone: %w", parameter, err)
			}
		}
	}
	p.latest, err = p.lambda.Get(ctx, awslambda.Latest)
	p.served = p.latest
	switch {
	case errors.Is(err, awslambda.ErrUnknown) && p.PointerOnly:
		return nil
	case errors.Is(err, awslambda.ErrUnknown):
		return fmt.Errorf("%w; before the first apply, release with %s", err, usage.PointerOnly)
	case err != nil:
		return err
	case p.latest.Image:
		return fmt.Errorf("%s is a container-image function, and rollcall releases zips", p.Function)
	case alias == "":
		return nil
	}
	if p.route, _, err = p.lambda.Alias(ctx, alias); err == nil {
		p.served, err = p.lambda.Get(ctx, p.route.Version)
	}
	return err
}

// begin makes the work for going to a release, with the way back filled in. Zips
// that only Lambda has are to be saved in the bucket.
func (p *planner) begin(ctx context.Context, to release, alias, parameter, bucket string) (w *work, err error) {
	w = &work{Function: p.Function, Alias: alias, Timeout: p.Timeout, Payload: p.Smoke, Route: p.route, After: to, clients: p.clients}
	if parameter != "" {
		w.Pointer = &rollout.Pointer{Name: parameter, Old: p.pointer, New: to.Code.Pointer()}
	}
	if p.served.Version != awslambda.Latest {
		w.Before.Version = p.served.Version
	}
	if p.latest.SHA256 == "" {
		if p.pointed != (s3artifact.Artifact{}) {
			w.Before.Code, err = p.s3.Inspect(ctx, p.pointed)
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

// locate finds an artifact with a version's code, or has the work save one.
func (p *planner) locate(ctx context.Context, w *work, f awslambda.Function, bucket string) (s3artifact.Artifact, error) {
	own := s3artifact.Named(bucket, p.Function, f.SHA256)
	if f.SHA256 == w.After.Code.SHA256 {
		return w.After.Code, nil
	}
	for _, candidate := range []s3artifact.Artifact{own, p.pointed} {
		if candidate.Key == "" {
			continue
		}
		if found, err := p.s3.Inspect(ctx, candidate); unlessMissing(err) != nil || err == nil && found.SHA256 == f.SHA256 {
			return found, err
		}
	}
	w.Unsaved = append(w.Unsaved, release{own, f.Version})
	return own, nil
}

// pointsAt reports whether the pointer already names the artifact.
func (p *planner) pointsAt(a s3artifact.Artifact) bool {
	return p.pointed.Bucket == a.Bucket && p.pointed.Key == a.Key
}

// ship adds the moves that take new code from $LATEST to its callers.
func (p *planner) ship(w *work) {
	w.add(p.route.Version == awslambda.Latest, pin)
	w.add(true, code, publish)
	w.add(p.Smoke != "", smoke)
	w.add(w.Alias != "", alias)
}

func (p *planner) describe(r release) string {
	words := "code " + s3artifact.Short(r.Code.SHA256)
	if i := slices.IndexFunc(p.history, func(e past) bool { return e.Label != "" && e.After.Code.SHA256 == r.Code.SHA256 }); i >= 0 {
		words = p.history[i].Label + ", " + words
	}
	if r.Version != "" {
		words += ", version " + r.Version
	}
	return words
}

func (p *planner) plan(w *work, notes ...string) rollout.Plan {
	plan := rollout.Plan{Work: w, Summary: rollout.Summary{From: p.describe(w.Before), To: p.describe(w.After), Notes: notes}}
	if w.Label != "" && !strings.HasPrefix(plan.To, w.Label+",") {
		plan.To = w.Label + ", " + plan.To
	}
	if w.Pointer != nil {
		plan.Resources = []rollout.Resource{rollout.Parameter(w.Pointer.Name)}
	}
	if w.has(alias) && len(p.route.Weights) > 0 {
		plan.Notes = append(plan.Notes, w.Alias+" splits its traffic between two versions; that ends")
	}
	if w.has(code) && w.Alias == "" {
		plan.Notes = append(plan.Notes, "no alias is moved; callers of the bare name get the new code as soon as $LATEST has it")
	}
	return plan
}
