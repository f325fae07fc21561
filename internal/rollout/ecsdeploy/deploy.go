package ecsdeploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Deploy asks for a service to run what its tags name now, or the given revision.
type Deploy struct {
	Options
	ecssteps.Revision
	// Containers narrows which tags are followed. So do Parameters.
	Containers []string
	// Force deploys whether or not anything has changed, or is rejected, and displaces a deployment that is under way.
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
		Target: d.Service.String(), Names: append(names, definition), Timeout: d.Timeout, NoLogs: d.NoLogs,
		Planner: func(s *rollout.Session) rollout.Planner { return &deployPlanner{newPlanner(s, d.Options), d} },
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

// Amend implements rollout.Amending.
func (q *deployPlanner) Amend(w rollout.Work) { q.opts.PreDeploy.Within(q.timeout).Amend(w) }

// Accepts implements rollout.Exacting.
func (q *deployPlanner) Accepts(w rollout.Work) bool { return q.opts.PreDeploy.Accepts(w) }

// Compare implements rollout.Planner.
func (q *deployPlanner) Compare(ctx context.Context) (_ rollout.Comparison, err error) {
	session := q.deployer.Session
	if q.Observed, err = q.deployer.Observe(ctx); err != nil {
		return rollout.Comparison{}, err
	}
	if q.Service.Deploying() && !q.opts.Force && !session.Declared() {
		return rollout.Comparison{}, q.notNow(q.Service.Unsteady())
	}
	d, err := q.Observed.Compare(ctx, q.opts.Revision, q.followed)
	if err != nil {
		return rollout.Comparison{}, err
	}
	d.Force, d.LiftAll = q.opts.Force && !session.Shipped(), q.opts.Force && !session.Shipped()
	if err := q.refuseDoubt(d); err != nil {
		return rollout.Comparison{}, err
	}
	return q.complete(ctx, d)
}

// InPlace plans the deployment of a difference that another kind has found.
func InPlace(ctx context.Context, o *ecssteps.Observed, d ecssteps.Difference, decision record.Decision, timeout time.Duration,
) (rollout.Plan, error) {
	q := &deployPlanner{planner: planner{name: o.Deployer.Service.Name, timeout: timeout, deployer: o.Deployer, Observed: o}}
	c, err := q.complete(ctx, d)
	if err != nil {
		return rollout.Plan{}, err
	}
	return c.Plan(ctx, decision)
}

// complete adds the pointers to a difference, and the way to ship it.
func (q *deployPlanner) complete(ctx context.Context, d ecssteps.Difference) (rollout.Comparison, error) {
	stale, err := q.pointAll(ctx, d)
	if err != nil {
		return rollout.Comparison{}, err
	}
	c := d.Comparison
	c.InPlace = q.name.String() + " already runs the digests that its images name"
	if len(stale) > 0 {
		c.Differs, c.Mend = cmp.Or(c.Differs, "a pointer does not name what serves"), q.mend(stale)
		c.Mend.Partial = true
	}
	if q.Service.Deploying() && q.deployer.Session.Declared() && !q.NeverServed(d) {
		c.Unsettled, c.Stuck = q.Service.Unsteady(), q.Stuck(ctx)
	}
	c.Plan = func(ctx context.Context, decision record.Decision) (rollout.Plan, error) {
		w, plan, err := q.plan(ctx, d)
		if d.Differs == "" && !decision.Force { // it only pins what runs already
			d.PreDeploy = ecssteps.PreDeploy{}
		}
		if err == nil && d.Differs == "" && !decision.Force && w.shipped() == q.Blue.ARN {
			return *q.mend(stale), nil
		}
		if err == nil {
			err = q.PlanPreDeploy(&w.Shipment, &plan.Summary, d, decision.Direction, q.timeout)
		}
		if err == nil && w.Copy != nil {
			err = q.PlanFamily(ctx, &w.Shipment, d.Source, w.Copy, decision.Direction)
		}
		return plan, err
	}
	return c, nil
}

// followed returns the containers that the options name, if they name any.
func (q *deployPlanner) followed(source ecstaskdef.Definition) ([]string, error) {
	for _, name := range q.opts.Containers {
		if source.Image(name) == "" {
			return nil, fmt.Errorf("%s has no container %q", source.Name(), name)
		}
	}
	given, malformed := source.Assign(usage.Image, q.opts.Images)
	parameters, err := source.Assign(usage.Parameter, q.parameters)
	names := slices.Clone(q.opts.Containers)
	for _, assigned := range slices.Concat(given, parameters) {
		names = append(names, assigned.Container)
	}
	return names, cmp.Or(malformed, err)
}

// refuseDoubt keeps the command, which is there to follow tags, from passing for done if it cannot. A Terraform plan warns instead.
func (q *deployPlanner) refuseDoubt(d ecssteps.Difference) error {
	session := q.deployer.Session
	switch {
	case session.Declared():
		return nil
	case d.Unread != nil:
		return d.Unread
	case d.Unreported != nil && d.Differs == "" && !d.Force && !session.Shipped():
		return fmt.Errorf("%w; %s deploys regardless", d.Unreported, usage.Force)
	}
	return nil
}

// pointAll attaches the changes' pointers, and returns the changes whose pointer is stale.
func (q *deployPlanner) pointAll(ctx context.Context, d ecssteps.Difference) (stale []ecssteps.Change, _ error) {
	parameters, err := d.Source.Assign(usage.Parameter, q.parameters)
	if err != nil {
		return nil, err
	}
	for i := range d.Changes {
		c := &d.Changes[i]
		isStale, err := q.point(ctx, c, ecstaskdef.ImageOf(parameters, c.Container))
		if err != nil {
			return nil, err
		}
		if isStale {
			stale = append(stale, *c)
		}
	}
	return stale, nil
}

func (q *deployPlanner) plan(ctx context.Context, d ecssteps.Difference) (*work, rollout.Plan, error) {
	rel, notes, err := q.deployer.Prepare(ctx, q.Service, q.timeout)
	if err != nil {
		return nil, rollout.Plan{}, err
	}
	displaces := q.opts.Force || (q.deployer.Session.Declared() && q.NeverServed(d))
	if theirs := rel.UnderWay(q.Service); theirs != "" && !displaces {
		return nil, rollout.Plan{}, q.notNow(theirs)
	}
	w, plan, err := q.assemble(ctx, rel, d.Source, d.Changes)
	plan.Kind, plan.Notes = ecssteps.DeployKind, append(notes, plan.Notes...)
	return w, plan, err
}

func (q *deployPlanner) notNow(why string) error {
	next := "wait, or displace that deployment with " + usage.Force.String()
	if q.deployer.Session.Declared() {
		next = "wait for it to end"
	}
	return fmt.Errorf("%s cannot be deployed now: %s. %s still serves; %s", q.name, why, q.Blue.Name(), next)
}

// mend plans only to make stale pointers name what serves, so that Terraform does not revert it.
func (q *deployPlanner) mend(stale []ecssteps.Change) *rollout.Plan {
	w := &work{Service: q.name, Definition: q.Service.Primary().Definition, PointersOnly: true, deployer: q.deployer}
	for _, c := range stale {
		c.After = cmp.Or(c.Before, q.Blue.Image(c.Container))
		c.Pointer = &rollout.Pointer{Name: c.Pointer.Name, Old: c.Pointer.Old, New: c.After}
		w.Changes = append(w.Changes, c)
	}
	_, digests := w.Digests()
	serves := q.Blue.Name() + " (" + digests + ")"
	summary := journal.Summary{From: serves, To: serves, Notes: []string{"only the pointers change, to name what serves"}}
	return &rollout.Plan{Summary: summary, Kind: ecssteps.DeployKind, Resources: w.Parameters(), Work: w}
}
