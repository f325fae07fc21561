package scaleout

import (
	"context"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
)

// findingKeeps is how long a finding that no outdated instance serves may be relied on.
const findingKeeps = 10 * time.Second

// plan is a catch-up that is ready to send.
type plan struct {
	request awscodedeploy.CatchUpRequest
	finding
	// at is when history was last read for it.
	at time.Time
}

// prepare reads what the catch-up depends on.
func (t *term) prepare(ctx context.Context, nodes []roster.Node) (*plan, error) {
	group := t.survey.group
	request, err := t.history.PrepareCatchUp(ctx, group)
	if err != nil {
		return nil, err
	}
	p := &plan{request: request}
	if t.nameRevision {
		p.request.Revision = group.Revision
	}
	if !t.wantsParallel() && !t.wantsOverride() && !t.wantsWitness() {
		return p, nil
	}
	instances, err := t.deployments.Instances(ctx, group)
	if err != nil {
		return nil, err
	}
	search := t.newServingSearch(instances, nodes)
	if p.finding, err = search.run(ctx); p.doubt != "" || err != nil {
		return p, err
	}
	// That may have taken many calls. Asked again on fresh history, it takes none,
	// unless a deployment has come in between.
	p.at = time.Now()
	if err := t.history.Refresh(ctx, t.now()); err != nil {
		return nil, err
	}
	if p.finding, err = search.run(ctx); p.doubt != "" || err != nil {
		return p, err
	}
	p.request.AllAtOnce, p.request.IgnoreAlarms = t.wantsParallel(), t.wantsOverride()
	return p, nil
}

func (t *term) wantsParallel() bool { return t.opts.Settings.Parallel && t.survey.group.InBatches() }

func (t *term) wantsOverride() bool {
	return t.opts.Settings.IgnoreAlarms && t.survey.group.HasAlarms && t.overrideDenied == ""
}

// outdated reports whether the plan relies on a finding that is too old.
func (p plan) outdated(now time.Time) bool {
	reliesOnFinding := p.request.AllAtOnce || p.request.IgnoreAlarms
	return reliesOnFinding && now.Sub(p.at) > findingKeeps
}

// asOf returns the plan as it may be sent at now.
func (p plan) asOf(now time.Time) plan {
	if p.outdated(now) {
		p.request.AllAtOnce, p.request.IgnoreAlarms = false, false
		p.doubt = "AWS answered too slowly for the survey to be fresh"
	}
	return p
}

// whyNotParallel is "" unless the plan keeps the group's own configuration against the settings.
func (t *term) whyNotParallel(p plan) string {
	if !t.wantsParallel() {
		return ""
	}
	return p.doubt
}

// whyAlarmsAreKept is what an operator needs to know if an alarm stops the catch-up.
func (t *term) whyAlarmsAreKept(p plan) string {
	const flag = "--codedeploy-ignore-alarms"
	switch {
	case !t.survey.group.HasAlarms, p.request.IgnoreAlarms:
		return ""
	case !t.opts.Settings.IgnoreAlarms:
		return "if new hosts are what would clear it, give the daemons " + flag
	case t.overrideDenied != "":
		return flag + " needs codedeploy:UpdateDeploymentGroup: " + t.overrideDenied
	}
	return flag + " does not apply, because " + p.doubt
}
