package scaleout

import (
	"context"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
)

// parallelWithin is how long a finding that no outdated instance serves may be relied on.
const parallelWithin = 10 * time.Second

// plan is a catch-up that is ready to send.
type plan struct {
	request awscodedeploy.CatchUpRequest
	// notParallel says why it keeps the group's own configuration, if another was wanted.
	notParallel string
	// at is when history was last read for it.
	at time.Time
}

// prepare reads what the catch-up depends on.
func (t *term) prepare(ctx context.Context) (*plan, error) {
	group := t.survey.group
	request, err := t.history.PrepareCatchUp(ctx, group)
	if err != nil {
		return nil, err
	}
	p := &plan{request: request}
	if t.nameRevision {
		p.request.Revision = group.Revision
	}
	if !t.opts.Settings.Parallel || !group.InBatches() {
		return p, nil
	}
	instances, err := t.deployments.Instances(ctx, group)
	if err != nil {
		return nil, err
	}
	if p.notParallel, err = t.history.DoubtAboutAllAtOnce(ctx, group, instances); p.notParallel != "" || err != nil {
		return p, err
	}
	// That may have taken many calls. Asked again on fresh history, it takes none,
	// unless a deployment has come in between.
	p.at = time.Now()
	if err := t.history.Refresh(ctx, t.now()); err != nil {
		return nil, err
	}
	p.notParallel, err = t.history.DoubtAboutAllAtOnce(ctx, group, instances)
	p.request.AllAtOnce = p.notParallel == ""
	return p, err
}

// asOf returns the plan as it may be sent at now.
func (p plan) asOf(now time.Time) plan {
	if p.request.AllAtOnce && now.Sub(p.at) > parallelWithin {
		p.request.AllAtOnce, p.notParallel = false, "AWS answered too slowly for the survey to be fresh"
	}
	return p
}
