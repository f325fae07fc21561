package ecsdeploy

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// Rollback asks for a service to go back to what it ran before. Without
// Parameters, it keeps the pointers that the deploy being undone kept.
type Rollback struct {
	Options
	// Before, if set, is a rollout: go back to what ran before it.
	Before string
}

// Check implements rollout.Request.
func (r Rollback) Check() (rollout.Checked, error) {
	names, err := r.check()
	return rollout.Checked{
		Names:   names,
		Planner: func(s *rollout.Session) rollout.Planner { return &rollbackPlanner{newPlanner(s, r.Options), r.Before} },
	}, err
}

type rollbackPlanner struct {
	planner
	before string
}

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(ctx context.Context) (rollout.Intent, error) {
	if q.before != "" {
		return q.identify(ctx, RollbackKind, usage.Before.String(), q.before)
	}
	return q.identify(ctx, RollbackKind)
}

// Plan implements rollout.Planner. It goes back only to digests: an earlier revision
// may name a tag that has moved, or may never have run.
func (q *rollbackPlanner) Plan(ctx context.Context) (rollout.Plan, error) {
	if err := q.observe(ctx); err != nil {
		return rollout.Plan{}, err
	}
	back, err := q.choose(ctx)
	if err != nil {
		return rollout.Plan{}, err
	}
	// If the revision has changed since, as by an apply, only the images go back.
	source := q.blue
	if back.definition != "" && back.from.shipped() == q.blue.ARN {
		if source, err = q.deployer.Definitions.Get(ctx, back.definition); err != nil {
			return rollout.Plan{}, err
		}
	}
	parameters, err := source.Assign(usage.Parameter, q.Parameters)
	if err != nil {
		return rollout.Plan{}, err
	}
	var changes []change
	for _, old := range back.changes {
		if imageOf(source.Images(), old.Container) == "" {
			continue
		}
		c := change{Container: old.Container, Before: q.present(old.Container), After: old.After}
		ref, err := images.Parse(c.After)
		if err == nil {
			_, err = q.resolver.Digest(ctx, ref)
		}
		parameter := imageOf(parameters, c.Container)
		if parameter == "" && old.Pointer != nil {
			parameter = old.Pointer.Name
		}
		if err == nil && parameter != "" {
			err = q.point(ctx, &c, parameter)
		}
		if err != nil {
			return rollout.Plan{}, fmt.Errorf("cannot go back: %w", err)
		}
		changes = append(changes, c)
	}
	if len(changes) == 0 {
		return rollout.Plan{}, fmt.Errorf("rollout %s did not learn which digests ran before it; ship one with %s",
			back.from.id, usage.DeployImage)
	}
	return q.assemble(ctx, source, changes)
}

func (q *rollbackPlanner) choose(ctx context.Context) (earlier, error) {
	if q.before != "" {
		if i := slices.IndexFunc(q.history, func(p past) bool { return p.id == q.before }); i >= 0 {
			return q.history[i].undone(), nil
		}
		return earlier{}, fmt.Errorf("%s is no deploy or rollback of %s; see %s", q.before, q.Service, usage.ListRolloutsOf(q.Service.String()))
	}
	back, found := q.history.before(func(container, pinned string) bool {
		running := find(q.running, container).Running
		ref, err := images.Parse(pinned)
		if len(running) == 0 || err != nil {
			return true // nothing says otherwise, as when every task is crashing
		}
		same, _ := q.resolver.Same(ctx, ref, running[0], ref.Digest) // one that cannot be read is another
		return same
	})
	if !found {
		return earlier{}, fmt.Errorf("history has nothing that %s ran before; ship a digest with %s", q.Service, usage.DeployImage)
	}
	return back, nil
}
