package ecsdeploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Deploy asks for a service to run what its tags name now, or the given revision.
type Deploy struct {
	Options
	ecssteps.Revision
	// Containers narrows which tags are followed. So do Parameters.
	Containers []string
	// Force deploys whether or not anything has changed, or has failed before, and displaces a deployment that is under way.
	Force bool
}

// Check implements rollout.Request.
func (d Deploy) Check() (rollout.Checked, error) {
	names, err := d.check()
	if err != nil {
		return rollout.Checked{}, err
	}
	definition, err := d.Revision.Check()
	return rollout.Checked{
		Names: append(names, definition),
		Planner: func(s *rollout.Session) rollout.Planner {
			q := &deployPlanner{newPlanner(s, d.Options), d}
			q.declared = d.Judged
			return q
		},
	}, err
}

type deployPlanner struct {
	planner
	opts Deploy
}

// Identify implements rollout.Planner.
func (q *deployPlanner) Identify(ctx context.Context) (journal.Intent, error) {
	arguments := []string{q.opts.Arguments()}
	for _, container := range slices.Sorted(slices.Values(q.opts.Containers)) {
		arguments = append(arguments, usage.Container.String(), container)
	}
	if q.opts.Force {
		arguments = append(arguments, usage.Force.String())
	}
	return q.identify(ctx, ecssteps.DeployKind, arguments...)
}

// Plan implements rollout.Planner.
func (q *deployPlanner) Plan(ctx context.Context) (rollout.Plan, error) {
	return q.plan(ctx, q.opts.Force)
}

// Replan implements rollout.Replanner. The deployment that Force asks for has just been made.
func (q *deployPlanner) Replan(ctx context.Context) (rollout.Plan, error) { return q.plan(ctx, false) }

func (q *deployPlanner) plan(ctx context.Context, regardless bool) (_ rollout.Plan, err error) {
	if q.Standing, err = q.deployer.Observe(ctx); err != nil {
		return rollout.Plan{}, err
	}
	if q.Service.Deploying() && !q.opts.Force {
		return rollout.Plan{}, q.notNow(q.Service.Unsteady())
	}
	source := q.Blue
	if q.opts.Definition != "" {
		if source, err = q.Requested(ctx, q.opts.Definition); err != nil {
			return rollout.Plan{}, err
		}
	}
	changes, stale, err := q.resolve(ctx, source)
	if err != nil {
		return rollout.Plan{}, err
	}
	var unneeded rollout.Plan
	if !regardless {
		if unneeded, err = q.judge(ctx, source, changes); err != nil || unneeded.Unneeded != "" && len(stale) == 0 {
			return unneeded, err
		}
	}
	if unneeded.Skips {
		return q.mend(stale, unneeded), nil
	}
	rel, notes, err := q.deployer.Prepare(ctx, q.Service, q.timeout)
	if err != nil {
		return rollout.Plan{}, err
	}
	if theirs := rel.UnderWay(q.Service); theirs != "" && !q.opts.Force {
		return rollout.Plan{}, q.notNow(theirs)
	}
	w, plan, err := q.assemble(ctx, rel, source, changes)
	if err == nil && unneeded.Unneeded != "" && w.shipped() == q.Blue.ARN {
		return q.mend(stale, unneeded), nil
	}
	plan.Notes = append(notes, plan.Notes...)
	return plan, err
}

func (q *deployPlanner) notNow(why string) error {
	return fmt.Errorf("%s cannot be deployed now: %s. %s still serves; wait, or displace that deployment with %s",
		q.name, why, q.Blue.Name(), usage.Force)
}

// mend plans only to make stale pointers name what serves, so that Terraform does not revert it.
func (q *deployPlanner) mend(stale []ecssteps.Change, unneeded rollout.Plan) rollout.Plan {
	w := &work{Service: q.name, Definition: q.Service.Primary().Definition, PointersOnly: true, deployer: q.deployer}
	for _, c := range stale {
		c.After = cmp.Or(c.Before, q.Blue.Image(c.Container))
		c.Pointer.New = c.After
		w.Changes = append(w.Changes, c)
	}
	_, digests := w.Digests()
	serves := q.Blue.Name() + " (" + digests + ")"
	summary := journal.Summary{From: serves, To: serves, Notes: []string{"only the pointers change: " + unneeded.Unneeded}}
	return rollout.Plan{Summary: summary, Resources: w.Parameters(), Work: w, Skips: unneeded.Skips}
}

// resolve looks each watched container's image up, once. It also returns those whose pointer is stale.
func (q *deployPlanner) resolve(ctx context.Context, source ecstaskdef.Definition) (changes, stale []ecssteps.Change, _ error) {
	given, err := source.Assign(usage.Image, q.opts.Images)
	if err != nil {
		return nil, nil, err
	}
	parameters, err := source.Assign(usage.Parameter, q.parameters)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range q.opts.Containers {
		if source.Image(name) == "" {
			return nil, nil, fmt.Errorf("%s has no container %q", source.Name(), name)
		}
	}
	all := len(q.opts.Containers)+len(parameters)+len(given) == 0 && !q.opts.Judged
	for _, image := range source.Images() {
		explicit, parameter := ecstaskdef.ImageOf(given, image.Container), ecstaskdef.ImageOf(parameters, image.Container)
		if !all && explicit == "" && parameter == "" && !slices.Contains(q.opts.Containers, image.Container) {
			continue
		}
		c, err := q.follow(ctx, image, explicit)
		if err != nil {
			return nil, nil, err
		}
		switch isStale, err := q.point(ctx, &c, parameter); {
		case err != nil:
			return nil, nil, err
		case isStale:
			stale = append(stale, c)
		}
		changes = append(changes, c)
	}
	return changes, stale, nil
}

func (q *deployPlanner) follow(ctx context.Context, image ecstaskdef.Image, explicit string) (ecssteps.Change, error) {
	ref, err := images.Parse(cmp.Or(explicit, image.Reference))
	if err != nil {
		return ecssteps.Change{}, err
	}
	c := ecssteps.Change{Container: image.Container, Before: q.Present(image.Container), Floats: explicit == "" && ref.Digest == ""}
	// A digest that the operator names decides. The running one only marks where the tag was.
	if explicit == "" && q.opts.Definition == "" {
		ref = ref.Followed()
	}
	digest, err := q.Resolver.Digest(ctx, ref)
	c.After = ref.Pinned(digest).String()
	return c, err
}

// judge returns a plan that says why no deployment is called for, or the zero Plan.
func (q *deployPlanner) judge(ctx context.Context, source ecstaskdef.Definition, changes []ecssteps.Change) (none rollout.Plan, _ error) {
	needed, err := q.differs(source, changes)
	if err != nil {
		return none, err
	}
	var doubt error
	for _, c := range changes {
		ref, err := images.Parse(c.After)
		if err != nil {
			return none, err
		}
		runs, err := q.Running.Named(c.Container).Runs(ctx, q.Resolver, ref, ref.Digest)
		if runs {
			continue
		}
		if why := q.History.Judge(c.Container, ref.Digest).Words; why != "" && !q.opts.Force && !q.opts.Judged {
			words := fmt.Sprintf("%s (%s) %s; push another image, or pass %s", ref.Followed(), images.Short(ref.Digest), why, usage.Force)
			if q.opts.Definition != "" || len(q.opts.Images) > 0 {
				return none, rollout.Decline(words)
			}
			return rollout.Plan{Unneeded: words, Skips: true}, nil // on a schedule, this is no failure
		}
		needed = needed || err == nil
		if err != nil {
			doubt = fmt.Errorf("cannot tell whether %s has changed: %w; %s deploys regardless", c.Container, err, usage.Force)
		}
	}
	if needed || q.Service.Primary().Failed || q.Service.Deploying() {
		return none, nil
	}
	return rollout.Plan{Unneeded: q.name.String() + " already runs the digests that its images name"}, doubt
}

// differs reports whether what is asked for is another revision, digests aside.
func (q *deployPlanner) differs(source ecstaskdef.Definition, changes []ecssteps.Change) (bool, error) {
	var unpinned ecstaskdef.Edit
	for _, c := range changes {
		now, err := images.Parse(q.Blue.Image(c.Container))
		after := images.Unpinned(c.After)
		now.Digest = ""
		if err != nil || now.String() != after {
			return true, nil //nolint:nilerr // a container that is new, or cannot be read, differs
		}
		unpinned.Images = append(unpinned.Images, ecstaskdef.Image{Container: c.Container, Reference: after})
	}
	a, err := source.Edited(unpinned)
	if err != nil {
		return false, err
	}
	b, err := q.Blue.Edited(unpinned)
	return !a.Equal(b), err
}
