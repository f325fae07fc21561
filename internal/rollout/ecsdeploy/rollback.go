package ecsdeploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Rollback asks for a service to go back to what it ran before. Without
// Parameters, it keeps the pointers that the service's rollouts have kept.
type Rollback struct {
	Options
	// Before, if set, is a rollout: go back to what ran before it.
	Before string
	// OnFreshHosts plans the rollback of a release that came onto fresh hosts. If it is nil, that goes back in place too.
	OnFreshHosts func(context.Context, *rollout.Session, ecssteps.Back) (rollout.Plan, error)
	// RaiseMax and MoveOthers are for it, and mean what they do to a replacement.
	RaiseMax, MoveOthers bool
}

// Check implements rollout.Request.
func (r Rollback) Check() (rollout.Checked, error) {
	names, err := r.check()
	return rollout.Checked{
		Names:   names,
		Planner: func(s *rollout.Session) rollout.Planner { return &rollbackPlanner{newPlanner(s, r.Options), r} },
	}, err
}

type rollbackPlanner struct {
	planner
	opts Rollback
}

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(ctx context.Context) (journal.Intent, error) {
	if q.opts.Before != "" {
		return q.identify(ctx, ecssteps.RollbackKind, usage.Before.String(), q.opts.Before)
	}
	return q.identify(ctx, ecssteps.RollbackKind)
}

// Plan implements rollout.Planner. It goes back only to digests: an earlier revision
// may name a tag that has moved, or may never have run.
func (q *rollbackPlanner) Plan(ctx context.Context) (plan rollout.Plan, err error) {
	if q.Standing, err = q.deployer.Observe(ctx); err != nil {
		return plan, err
	}
	q.declared = slices.ContainsFunc(q.History.Rollouts, func(p ecssteps.Past) bool { return p.Attempt != "" })
	plan, err = q.plan(ctx)
	if q.opts.Before == "" && !q.Service.Deploying() {
		plan.Doubt = q.History.JustRolledBack(ecssteps.RollbackKind)
	}
	return plan, err
}

func (q *rollbackPlanner) plan(ctx context.Context) (rollout.Plan, error) {
	rel, notes, err := q.deployer.Prepare(ctx, q.Service, q.timeout)
	if err != nil {
		return rollout.Plan{}, err
	}
	to, err := q.choose(ctx, rel)
	if err != nil {
		return rollout.Plan{}, fmt.Errorf("%w. %s still serves; to go back, ship a digest with %s", err, q.Blue.Name(), usage.DeployImage)
	}
	back, more, err := q.wayTo(ctx, to)
	if err != nil {
		return rollout.Plan{}, fmt.Errorf("cannot go back: %w", err)
	}
	notes = append(notes, more...)
	if to.Undoes && to.From.Work.Group != "" && rel.Displaces == "" && q.opts.OnFreshHosts != nil {
		plan, err := q.opts.OnFreshHosts(ctx, q.deployer.Session, back)
		if !errors.Is(err, ecssteps.ErrNoHosts) {
			plan.Notes = append(more, plan.Notes...)
			return plan, err
		}
		notes = append(notes, err.Error()+", so it goes back on the present hosts")
	}
	w, plan, err := q.assemble(ctx, rel, back.Source, back.Changes)
	w.Rollback, w.Undoes, plan.Notes = true, back.Undoes, append(notes, plan.Notes...)
	return plan, err
}

func (q *rollbackPlanner) choose(ctx context.Context, rel ecssteps.Release) (to ecssteps.Earlier, _ error) {
	h := q.History
	if q.opts.Before != "" {
		if i := slices.IndexFunc(h.Rollouts, func(p ecssteps.Past) bool { return p.ID == q.opts.Before }); i >= 0 {
			return ecssteps.Before(h.Rollouts[i]), nil
		}
		return to, fmt.Errorf("%s is no finished rollout of %s; see %s", q.opts.Before, q.name, usage.ListRolloutsOf(q.name.String()))
	}
	if theirs, found := rel.Displaced(q.Service); found {
		return q.beforeTheirs(ctx, theirs)
	}
	var unread error
	to, found := h.Previous(func(p ecssteps.Past) bool {
		runs, err := q.stillRuns(ctx, p)
		unread = cmp.Or(unread, err)
		return runs
	})
	if !found {
		return to, cmp.Or(unread, h.WholeSince(""), fmt.Errorf("history has nothing that %s ran before", q.name))
	}
	return to, cmp.Or(unread, h.WholeSince(to.From.ID))
}

// beforeTheirs goes back from someone's deployment that has not taken over, to what still serves beside it.
func (q *rollbackPlanner) beforeTheirs(ctx context.Context, theirs ecsservice.Set) (to ecssteps.Earlier, _ error) {
	tasks, err := q.deployer.Cluster.OfService(ctx, q.name.Service, true)
	for _, image := range q.Blue.Images() {
		c := ecssteps.Change{Container: image.Container, After: q.Present(image.Container)}
		if tried := theirs.Tried(tasks).Named(c.Container).Digest(); tried != images.DigestOf(c.After) {
			c.Displaced = tried
		}
		if c.After != "" {
			to.Images = append(to.Images, c)
		}
	}
	return to, err
}

func (q *rollbackPlanner) stillRuns(ctx context.Context, p ecssteps.Past) (bool, error) {
	if len(p.Work.Changes) == 0 { // a replacement by the first release, which kept no digests
		return p.Work.Release.Out.Definition == q.Blue.ARN, nil
	}
	for _, c := range p.Work.Changes {
		running := images.DigestOf(q.Present(c.Container))
		ref, err := images.Parse(c.After)
		if running == "" || err != nil || ref.Digest == "" {
			continue // nothing says otherwise
		}
		switch same, err := q.Resolver.Same(ctx, ref, running, ref.Digest); {
		case err != nil && !errors.Is(err, images.ErrMissing):
			return false, err
		case !same:
			return false, nil
		}
	}
	return true, nil
}

// source is the revision to go back to. If that has changed since, as by an apply, only the images go back.
func (q *rollbackPlanner) source(ctx context.Context, to ecssteps.Earlier) (ecstaskdef.Definition, error) {
	if !to.Undoes || to.From.Work.Release.Out.Definition == "" {
		return q.Blue, nil
	}
	rel := to.From.Work.Release
	shipped, err := q.deployer.Definitions.Get(ctx, rel.Out.Definition)
	switch {
	case errors.Is(err, ecstaskdef.ErrUnknown), err == nil && !shipped.SameButImages(q.Blue):
		return q.Blue, nil
	case err != nil:
		return shipped, err
	}
	return q.deployer.Definitions.Get(ctx, rel.Blue)
}

// wayTo checks that the images can still be pulled, and attaches their pointers.
func (q *rollbackPlanner) wayTo(ctx context.Context, to ecssteps.Earlier) (back ecssteps.Back, notes []string, err error) {
	back = ecssteps.Back{Service: q.name, RaiseMax: q.opts.RaiseMax, MoveOthers: q.opts.MoveOthers, Timeout: q.timeout}
	if back.Source, err = q.source(ctx, to); err != nil {
		return back, nil, err
	}
	if to.Undoes {
		back.Undoes = to.From.ID
	}
	if to.Undoes && len(to.From.Work.Changes) == 0 && back.Source.ARN != q.Blue.ARN {
		notes = append(notes, "rollout "+to.From.ID+" kept no digests, so the tags of "+back.Source.Name()+" are taken as they are now")
		for _, image := range back.Source.Images() {
			to.Images = append(to.Images, ecssteps.Change{Container: image.Container, After: image.Reference})
		}
	}
	parameters, err := back.Source.Assign(usage.Parameter, q.parameters)
	if err != nil {
		return back, nil, err
	}
	for _, old := range to.Images {
		if back.Source.Image(old.Container) == "" {
			continue
		}
		c := ecssteps.Change{Container: old.Container, Before: q.Present(old.Container), Displaced: old.Displaced}
		if c.After, err = q.pullable(ctx, old.After); err != nil {
			return back, nil, err
		}
		if _, err = q.point(ctx, &c, ecstaskdef.ImageOf(parameters, c.Container)); err != nil {
			return back, nil, err
		}
		back.Changes = append(back.Changes, c)
	}
	if len(back.Changes) == 0 {
		err = fmt.Errorf("history did not learn which digests ran before; ship one with %s", usage.DeployImage)
	}
	return back, notes, err
}

// pullable returns an image pinned. A digest that has run is good enough where its registry does not let us look.
func (q *rollbackPlanner) pullable(ctx context.Context, written string) (string, error) {
	ref, err := images.Parse(written)
	if err != nil {
		return "", err
	}
	digest, err := q.Resolver.Digest(ctx, ref)
	if ref.Digest != "" && !errors.Is(err, images.ErrMissing) && !cloud.BadCredentials(err) {
		return written, nil
	}
	return ref.Pinned(digest).String(), err
}
