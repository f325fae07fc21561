package codedeployrelease

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Rollback asks for a deployment group to go back to its revision before the last, whoever released them.
type Rollback struct {
	Options
	// ByName leaves S3 unread. It is for a caller that only asks where a rollback would go.
	ByName bool
}

// Check implements rollout.Request.
func (r Rollback) Check() (rollout.Checked, error) {
	c, err := r.check(func(shared planner) rollout.Planner { return &rollbackPlanner{planner: shared, byName: r.ByName} })
	c.Once, c.Rollback = true, &rollout.Rollback{}
	return c, err
}

type rollbackPlanner struct {
	planner
	byName bool
	record *record.Record
}

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(context.Context) (journal.Intent, error) {
	return q.intent(RollbackKind, ""), nil
}

// wayBack is where a rollback goes, and from what.
type wayBack struct {
	from, to revision
	// there says that the group has that revision already, since someone else has gone back.
	there bool
}

func (q *rollbackPlanner) revisionOf(ctx context.Context, d *awscodedeploy.Deployment) (revision, error) {
	if q.byName {
		b := d.Revision.Bundle()
		return revision{Bundle: b, content: b.ETag}, nil
	}
	return q.released(ctx, d)
}

func (q *rollbackPlanner) rejected(r revision) bool { return q.record.Against(r.version()) != nil }

// choose takes back the last change. The unmended release may be nil.
func (q *rollbackPlanner) choose(ctx context.Context, unmended *awscodedeploy.Deployment) (way wayBack, err error) {
	past := pastOf(q.releases)
	if len(past.standing) == 0 {
		return way, q.noWayBack()
	}
	present := past.standing[len(past.standing)-1]
	between := func(from, to *awscodedeploy.Deployment) (way wayBack, err error) {
		if way.from, err = q.revisionOf(ctx, from); err == nil {
			way.to, err = q.revisionOf(ctx, to)
		}
		return way, err
	}
	from, standing := present, past.standing
	switch {
	case unmended != nil && unmended.RollbackOf != "": // CodeDeploy is taking a release back, or has failed to
		from = cmp.Or(q.history.Get(unmended.RollbackOf), unmended)
	case unmended != nil && past.isEarlier(unmended): // someone was going back
		standing = standing[:past.index(unmended)+1]
	case unmended != nil:
		from = unmended
	default:
		standing = standing[:len(standing)-1]
	}
	if unmended == nil && past.leftByOthers != nil {
		if way, err = between(past.leftByOthers, present); err != nil || !q.rejected(way.from) && !q.rejected(way.to) {
			way.there = true
			return way, err
		}
	}
	for _, earlier := range slices.Backward(standing) {
		if way, err = between(from, earlier); err != nil || !q.rejected(way.to) {
			return way, err
		}
	}
	return way, q.noWayBack()
}

func (q *rollbackPlanner) noWayBack() error {
	return fmt.Errorf("CodeDeploy's history has no earlier revision of %s that succeeded and is not rejected. %s still serves; "+
		"to go back, name a revision with %s", q.Fleet, serving(q.group.Revision, nil), usage.ReleaseRevision)
}

func cannotGoBack(to revision) error {
	return fmt.Errorf("cannot go back: %s. Store the good bundle under a new key, and ship it with %s",
		cloud.Explain(to.gone), usage.ReleaseRevision)
}

// Compare implements rollout.Planner.
func (q *rollbackPlanner) Compare(ctx context.Context) (c rollout.Comparison, err error) {
	if err := q.observe(ctx, record.Depth+1); err != nil {
		return c, err
	}
	if q.record, err = q.session.Record(ctx, ""); err != nil {
		return c, err
	}
	// To deploy the group's own revision again is no change.
	changes := slices.DeleteFunc(slices.Clone(q.releases), func(d *awscodedeploy.Deployment) bool {
		return !d.Succeeded() && d.RollbackOf == "" && d.Revision.Is(q.group.Revision)
	})
	unmended, err := q.unmended(ctx, changes, func(string) bool { return true })
	if err != nil {
		return c, err
	}
	way, err := q.choose(ctx, unmended)
	if err != nil {
		return c, err
	}
	if way.to.gone != nil && !way.there {
		return c, cannotGoBack(way.to)
	}
	c.Comparison = record.Comparison{Serves: way.from.version(), Wanted: way.to.version(), Differs: "it is to go back", Rollback: true}
	c.Serving = serving(q.group.Revision, unmended)
	c.Plan = func(context.Context, record.Decision) (rollout.Plan, error) {
		w := q.newWork(way.to.Bundle)
		w.rollback, w.Out.Back, w.Out.Whole = true, true, !way.there
		plan := rollout.Plan{Work: w, Summary: journal.Summary{From: way.from.String(), To: way.to.String()}}
		switch {
		case way.there:
			w.Out.Bundle = q.group.Revision.Bundle()
			plan.Notes = []string{"the group has been taken back already, so this rejects what it left, and goes no further"}
		case unmended == nil:
			plan.Question = rollout.FurtherBack(q.Fleet.String(), q.record, c.Serves)
		}
		return plan, nil
	}
	return c, nil
}
