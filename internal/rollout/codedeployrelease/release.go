package codedeployrelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// Release asks for every instance that a deployment group selects to have a revision.
type Release struct {
	Options
	// Revision is s3://BUCKET/KEY. With Any it is left out, and the one that the group has is asked for.
	Revision string
	Any      bool
}

// Check implements rollout.Request.
func (r Release) Check() (rollout.Checked, error) {
	bundle, malformed := awscodedeploy.ParseBundle(r.Revision)
	c, err := r.check(func(shared planner) rollout.Planner { return &releasePlanner{planner: shared, asked: bundle} })
	if err == nil && malformed != nil && !r.Any {
		err = cmp.Or(usage.Require(usage.Revision.Is(r.Revision)), usage.Errorf("%s %w", usage.Revision, malformed))
	}
	return c, err
}

type releasePlanner struct {
	planner
	asked awscodedeploy.Bundle

	serves, wanted revision
	reach          awscodedeploy.Reach
	// lacking are in service without the group's revision, and mixed is a later release that some of its instances may have.
	lacking []string
	mixed   *awscodedeploy.Deployment
}

// Identify implements rollout.Planner.
func (q *releasePlanner) Identify(context.Context) (journal.Intent, error) {
	written := q.asked.String()
	if q.asked.Version != "" {
		written += "?versionId=" + q.asked.Version
	}
	return q.intent(ReleaseKind, usage.Revision.String()+" "+written), nil
}

func (q *releasePlanner) survey(ctx context.Context) (err error) {
	if err := q.observe(ctx, 1); err != nil {
		return err
	}
	last := cmp.Or(q.history.LastRelease(), &awscodedeploy.Deployment{})
	if q.serves, err = q.identify(ctx, q.group.Revision.Bundle(), last.Created); err != nil {
		return err
	}
	if q.wanted = q.serves; q.asked.Key != "" {
		if q.wanted, err = q.identify(ctx, q.asked, time.Time{}); err != nil {
			return err
		}
	}
	if q.reach, err = q.codeDeploy.Reach(ctx, q.group); err != nil {
		return err
	}
	if q.mixed, err = q.unmended(ctx, q.releases, q.reach.Has); err != nil || q.group.Revision.IsZero() {
		return err
	}
	q.lacking, _, err = q.withoutRevision(ctx, q.group, q.reach)
	return err
}

// Compare implements rollout.Planner.
func (q *releasePlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	if err := q.survey(ctx); err != nil {
		return c, err
	}
	c.Serves, c.Wanted, c.Serving = q.serves.version(), q.wanted.version(), serving(q.group.Revision, q.mixed)
	c.InPlace = fmt.Sprintf("every instance of %s has %s", q.Fleet, q.wanted)
	switch {
	case !q.wanted.is(q.serves):
		c.Differs = "the group does not have " + q.wanted.String()
	case q.mixed != nil:
		c.Differs = "deployment " + q.mixed.ID + " has not succeeded"
	case len(q.lacking) > 0:
		c.Differs = "the revision is not on " + text.Some(q.lacking, 3)
		c.Doubts = append(c.Doubts, c.Differs)
	}
	switch {
	case q.mixed != nil && !q.mixed.Ended():
		c.Unsettled = "deployment " + q.mixed.ID + " is under way"
	case c.Differs != "" && len(q.reach.InService) == 0 && len(q.reach.Launching)+q.reach.Shortfall > 0:
		c.Unsettled = "none of its instances is in service yet"
	}
	if q.serves.gone != nil && !q.wanted.is(q.serves) {
		c.Doubts = append(c.Doubts, "there is no way back, because "+cloud.Explain(q.serves.gone)+"; give each release a key of its own")
	}
	if q.wanted.unread != nil {
		c.Doubts = append(c.Doubts, "the bundle was not checked: "+cloud.Explain(q.wanted.unread))
	}
	if q.history.Exhausted() {
		c.Doubts = append(c.Doubts, "the group's history is too long to find each instance's install in it")
	}
	c.Plan = q.plan
	return c, nil
}

func (q *releasePlanner) plan(_ context.Context, d record.Decision) (plan rollout.Plan, _ error) {
	if err := q.refuse(); err != nil {
		return plan, err
	}
	w := q.newWork(q.wanted.Bundle)
	w.Out.Whole, w.Out.Back = d.Force || q.mixed != nil || !q.wanted.is(q.serves), d.Direction == record.Back
	plan = rollout.Plan{Work: w, Summary: journal.Summary{From: serving(q.group.Revision, q.mixed), To: q.wanted.String()}}
	switch {
	case !w.Out.Whole:
	case q.group.Revision.IsZero():
		plan.Notes = []string{"this is the group's first release, so a failure leaves the instances as they then are"}
	case q.serves.gone == nil:
		w.Undo, w.Lacked = &leg{Bundle: q.serves.Bundle, Whole: true, Back: true}, q.lacking
	}
	return plan, nil
}

// refuse matters because CodeDeploy stops the application on an instance before it finds out any of this.
func (q *releasePlanner) refuse() error {
	switch {
	case q.wanted.gone != nil:
		return q.wanted.gone
	case len(q.reach.Stopped) > 0:
		return fmt.Errorf("%s is stopped and still selected, so a deployment would fail on it: start it, terminate it or remove its tags",
			q.reach.Stopped[0].ID)
	case len(q.reach.InService) == 0:
		return errors.New("the deployment group selects no instance, and CodeDeploy cannot release to none")
	}
	return nil
}

// unmended returns the newest release since the last that succeeded, if it still runs,
// or if it began an install on an instance that counts.
func (c clients) unmended(
	ctx context.Context, releases []*awscodedeploy.Deployment, counts func(instance string) bool,
) (*awscodedeploy.Deployment, error) {
	for _, d := range slices.Backward(releases) {
		if d.Succeeded() {
			break
		}
		touched, err := c.history.Touched(ctx, d.ID)
		if !d.Ended() || slices.ContainsFunc(touched, counts) || err != nil {
			return d, err
		}
	}
	return nil, nil
}

// serving says what callers get. The release is nil unless some instances may have that one instead.
func serving(has awscodedeploy.Revision, mixed *awscodedeploy.Deployment) string {
	words := cmp.Or(has.String(), "no revision")
	if mixed != nil {
		words += fmt.Sprintf(", but for the instances that deployment %s of %s has reached", mixed.ID, mixed.Revision)
	}
	return words
}
