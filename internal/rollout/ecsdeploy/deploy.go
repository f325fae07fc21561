package ecsdeploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/usage"
)

// Deploy asks for a service to run what its tags name now, or the given revision.
type Deploy struct {
	Options
	ecssteps.Revision
	// Containers narrows which tags are followed. So do Parameters.
	Containers []string
	// Force deploys whether or not anything has changed, or has failed before.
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
		Names:   append(names, definition),
		Planner: func(s *rollout.Session) rollout.Planner { return &deployPlanner{newPlanner(s, d.Options), d} },
	}, err
}

type deployPlanner struct {
	planner
	opts Deploy
}

// Identify implements rollout.Planner.
func (q *deployPlanner) Identify(ctx context.Context) (rollout.Intent, error) {
	arguments := []string{q.opts.Arguments()}
	for _, container := range slices.Sorted(slices.Values(q.opts.Containers)) {
		arguments = append(arguments, usage.Container.String(), container)
	}
	if q.opts.Force {
		arguments = append(arguments, usage.Force.String())
	}
	return q.identify(ctx, DeployKind, arguments...)
}

// Plan implements rollout.Planner.
func (q *deployPlanner) Plan(ctx context.Context) (rollout.Plan, error) {
	err := q.observe(ctx)
	source := q.blue
	if err == nil && q.opts.Definition != "" {
		source, err = q.deployer.Definitions.Get(ctx, q.opts.Definition)
	}
	if err != nil {
		return rollout.Plan{}, err
	}
	changes, err := q.resolve(ctx, source)
	if err != nil {
		return rollout.Plan{}, err
	}
	if !q.opts.Force {
		if unneeded, err := q.judge(ctx, source, changes); unneeded != "" || err != nil {
			return rollout.Plan{Unneeded: unneeded}, err
		}
	}
	return q.assemble(ctx, source, changes)
}

// resolve looks each watched container's image up, once.
func (q *deployPlanner) resolve(ctx context.Context, source ecstaskdef.Definition) (changes []change, _ error) {
	given, err := source.Assign(usage.Image, q.opts.Images)
	if err != nil {
		return nil, err
	}
	parameters, err := source.Assign(usage.Parameter, q.Parameters)
	if err != nil {
		return nil, err
	}
	for _, name := range q.opts.Containers {
		if imageOf(source.Images(), name) == "" {
			return nil, fmt.Errorf("%s has no container %q", source.Name(), name)
		}
	}
	all := len(q.opts.Containers)+len(parameters)+len(given) == 0
	for _, image := range source.Images() {
		name := image.Container
		explicit, parameter := imageOf(given, name), imageOf(parameters, name)
		if !all && explicit == "" && parameter == "" && !slices.Contains(q.opts.Containers, name) {
			continue
		}
		ref, err := images.Parse(cmp.Or(explicit, image.Reference))
		if err != nil {
			return nil, err
		}
		c := change{Container: name, Before: q.present(name), Floats: explicit == "" && parameter == "" && ref.Digest == ""}
		// A digest that the operator names decides. The running one only marks where the tag was.
		if explicit == "" && q.opts.Definition == "" {
			ref = ref.Followed()
		}
		digest, err := q.resolver.Digest(ctx, ref)
		c.After = ref.Pinned(digest).String()
		if err == nil && parameter != "" {
			err = q.point(ctx, &c, parameter)
		}
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// judge says why no deployment is called for, or returns "".
func (q *deployPlanner) judge(ctx context.Context, source ecstaskdef.Definition, changes []change) (unneeded string, _ error) {
	needed, err := q.differs(source, changes)
	if err != nil {
		return "", err
	}
	var doubt error
	for _, c := range changes {
		ref, err := images.Parse(c.After)
		if err != nil {
			return "", err
		}
		runs, err := find(q.running, c.Container).Runs(ctx, q.resolver, ref, ref.Digest)
		if runs {
			continue
		}
		if why := q.history.whyBad(c.Container, ref.Digest); why != "" {
			words := fmt.Sprintf("%s (%s) %s; push another image, or pass %s", ref.Followed(), images.Short(ref.Digest), why, usage.Force)
			if q.opts.Definition != "" || len(q.opts.Images) > 0 {
				return "", rollout.Decline(words)
			}
			return words, nil // on a schedule, this is no failure
		}
		needed = needed || err == nil
		if err != nil {
			doubt = fmt.Errorf("cannot tell whether %s has changed: %w; %s deploys regardless", c.Container, err, usage.Force)
		}
	}
	if needed {
		return "", nil
	}
	return q.Service.String() + " already runs the digests that its images name", doubt
}

// differs reports whether what is asked for is another revision, digests aside.
func (q *deployPlanner) differs(source ecstaskdef.Definition, changes []change) (bool, error) {
	var unpinned ecstaskdef.Edit
	for _, c := range changes {
		now, err := images.Parse(imageOf(q.blue.Images(), c.Container))
		after, _, _ := strings.Cut(c.After, "@")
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
	b, err := q.blue.Edited(unpinned)
	return !a.Equal(b), err
}
