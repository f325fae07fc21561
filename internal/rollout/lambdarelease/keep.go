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
	"rollcall/internal/usage"
)

func keepTarget(function string) string { return function + "/artifacts" }

// Kept is a rollout.Goal that a source's zip is stored under its hash, and has its label. The function need not exist.
type Kept struct {
	// Source may be "", to select the zip that has the Label.
	Function, Bucket, Source, Label string
	Exclude                         []string
	// Reviewed, if set, is the key that the zip must have.
	Reviewed string

	// Code is the zip, once Compare has found it.
	Code s3artifact.Artifact
}

func (k *Kept) release() Release {
	return Release{Options: Options{Function: k.Function}, Bucket: k.Bucket, Source: k.Source, Label: k.Label, Exclude: k.Exclude}
}

// Names implements rollout.Goal.
func (k *Kept) Names() ([]cloud.Name, error) {
	if k.Source == "" && k.Label == "" {
		return nil, usage.Errorf("give %s, or the %s of a zip that is kept", usage.Source, usage.Label)
	}
	c, err := keep{release: k.release()}.Check()
	return c.Names, err
}

// Target implements rollout.Goal.
func (k *Kept) Target() string {
	function, _ := awslambda.Name(k.Function)
	return keepTarget(function)
}

// Compare implements rollout.Goal.
func (k *Kept) Compare(ctx context.Context, s *rollout.Session) (c rollout.Comparison, _ error) {
	function, err := awslambda.Name(k.Function)
	if err != nil {
		return c, err
	}
	api := newClients(s, function)
	if err := k.build(ctx, api); err != nil {
		return c, err
	}
	h, err := api.readHistory(ctx)
	if err != nil {
		return c, err
	}
	if p, found := h.named(k.Label); k.Source == "" && found {
		k.Code = s3artifact.Named(k.Bucket, function, p.Work.After.Code.SHA256)
	} else if k.Source == "" {
		return c, usage.Errorf("%s: no zip of %s has the label %q; see %s", usage.Label, function, k.Label, usage.ListRolloutsOf(function))
	}
	labelled, err := h.checkLabel(k.Label, k.Code.SHA256)
	if err != nil {
		return c, usage.Errorf("%s: %w; give this code a new one", usage.Label, err)
	}
	c.Version = k.Code.SHA256
	var requests []rollout.Request
	_, err = api.s3.Verify(ctx, k.Code)
	if missing := errors.Is(err, s3artifact.ErrMissing); k.Source != "" && (missing || err == nil && k.Label != "" && !labelled) {
		c.Differs, requests, err = k.Code.String()+" is not kept yet", append(requests, keep{k.release(), k.Code.SHA256}), nil
	}
	c.Requests = func(rollout.Terms) []rollout.Request { return requests }
	return c, err
}

// build zips the source once, to learn its hash.
func (k *Kept) build(ctx context.Context, api clients) error {
	if k.Source == "" || k.Code.Key != "" {
		return nil
	}
	b, err := api.openBundle(ctx, k.Source, k.Exclude, func(string) {})
	if err != nil {
		return usage.Errorf("%s: %w", usage.Source, err)
	}
	if k.Code = s3artifact.Named(k.Bucket, api.function, s3artifact.Hash(b.SHA256[:])); k.Reviewed != "" && k.Code.Key != k.Reviewed {
		return usage.Errorf("%s has changed since the plan: plan again", usage.Source)
	}
	return nil
}

// keep is the request that stores a zip.
type keep struct {
	release Release
	sha256  string
}

// Check implements rollout.Request.
func (k keep) Check() (rollout.Checked, error) {
	if err := k.release.checkSource(); err != nil {
		return rollout.Checked{}, err
	}
	return k.release.check(func(shared planner) rollout.Planner {
		return &keepPlanner{releasePlanner{planner: shared, opts: k.release}, k.sha256}
	})
}

type keepPlanner struct {
	source releasePlanner
	sha256 string
}

// Identify implements rollout.Planner.
func (q *keepPlanner) Identify(ctx context.Context) (journal.Intent, error) {
	intent, err := q.source.Identify(ctx)
	if err == nil && q.source.code.SHA256 != q.sha256 {
		err = fmt.Errorf("%s changed while it was being read", q.source.opts.Source)
	}
	intent.Kind, intent.Target = KeepKind, keepTarget(q.source.Function)
	intent.Resources = []journal.Resource{journal.Function(intent.Target)}
	return intent, err
}

// Plan implements rollout.Planner.
func (q *keepPlanner) Plan(ctx context.Context) (_ rollout.Plan, err error) {
	p := &q.source
	if p.history, err = p.readHistory(ctx); err == nil {
		_, err = p.history.checkLabel(p.opts.Label, p.code.SHA256)
	}
	if err != nil {
		return rollout.Plan{}, err
	}
	w := &work{Function: p.Function, Timeout: p.Timeout, Moves: []move{upload}, After: release{Code: p.code}, clients: p.clients, keeps: true}
	summary := journal.Summary{To: strings.TrimPrefix(p.opts.Label+", code "+s3artifact.Short(p.code.SHA256), ", "), Notes: p.bundle.Notes}
	return rollout.Plan{Work: w, Summary: summary}, p.giveSource(w)
}
