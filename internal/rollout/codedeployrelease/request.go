// Package codedeployrelease releases a revision to a CodeDeploy deployment group on EC2, and goes back
// from one: `rollcall codedeploy release` and `rollcall codedeploy rollback`.
//
// CodeDeploy calls a deployment a success while some of its instances have failed, and leaves out those
// that launch meanwhile. So the goal here is the instances' own, and may take more than one deployment.
package codedeployrelease

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// The kinds, as the journal names them.
const (
	ReleaseKind  = "codedeploy-release"
	RollbackKind = "codedeploy-rollback"
)

// ErrUnknown means that the deployment group or its application does not exist.
var ErrUnknown = errors.New("does not exist")

// Options is what both requests are given.
type Options struct {
	Fleet roster.Fleet
	// Timeout bounds each wait, such as that for the next instance to finish. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
}

var nameForm = regexp.MustCompile(`^[\w+=,.@-]{1,100}$`)

func (o Options) check(plan func(planner) rollout.Planner) (c rollout.Checked, err error) {
	names := []usage.Given{usage.App.Is(o.Fleet.Application), usage.Group.Is(o.Fleet.Group)}
	if err := usage.Require(names...); err != nil {
		return c, err
	}
	for _, name := range names {
		if !nameForm.MatchString(name.Value) {
			return c, usage.Errorf("%s must be a name of up to 100 letters, digits and + = , . @ - _", name.Flag)
		}
	}
	o.Timeout, err = rollout.CheckTimeout(o.Timeout)
	c.Target, c.Timeout = journal.FleetTarget(o.Fleet.Application, o.Fleet.Group), o.Timeout
	c.Planner = func(s *rollout.Session) rollout.Planner {
		return plan(planner{Options: o, clients: newClients(s, o.Fleet)})
	}
	return c, err
}

// clients are made once, so that each keeps its connections, and the history what it has read.
type clients struct {
	session    *rollout.Session
	codeDeploy *awscodedeploy.Client
	history    *awscodedeploy.History
	s3         *s3artifact.Client
}

func newClients(s *rollout.Session, fleet roster.Fleet) clients {
	codeDeploy := awscodedeploy.New(s.AWS(), fleet.Application, fleet.Group)
	return clients{s, codeDeploy, codeDeploy.History(), s3artifact.New(s.AWS())}
}

// planner is what both plans share.
type planner struct {
	Options
	clients

	group awscodedeploy.Group
	// releases has the oldest first.
	releases []*awscodedeploy.Deployment
}

func (p *planner) intent(kind, arguments string) journal.Intent {
	held := journal.DeploymentGroup(p.Fleet.Application, p.Fleet.Group)
	return journal.Intent{Kind: kind, Arguments: arguments, Resources: []journal.Resource{held}}
}

// observe reads the group, and its releases back to some number that succeeded.
func (p *planner) observe(ctx context.Context, succeeded int) (err error) {
	if p.group, err = p.codeDeploy.Group(ctx); awscodedeploy.IsMissingGroup(err) {
		return fmt.Errorf("the deployment group %s %w", p.Fleet, ErrUnknown)
	}
	if err != nil {
		return err
	}
	if err := p.group.InPlaceOnEC2(); err != nil {
		return fmt.Errorf("the deployment group %s is refused: %w", p.Fleet, err)
	}
	p.history.RenewBudget()
	if err := p.history.Refresh(ctx, time.Now()); err != nil {
		return err
	}
	if p.releases, err = p.history.Releases(ctx, succeeded); err != nil {
		return err
	}
	if last := p.history.LastRelease(); last != nil && !last.Revision.Is(p.group.Revision) { // it has ended since the group was read
		p.group, err = p.codeDeploy.Group(ctx)
	}
	return err
}

// newWork is for going to a revision.
func (p *planner) newWork(to awscodedeploy.Bundle) *work {
	w := &work{Fleet: p.Fleet, Timeout: p.Timeout, Out: leg{Bundle: to}, Options: installOptions(p.releases), clients: p.clients}
	if len(p.releases) > 0 {
		newest := p.releases[len(p.releases)-1]
		w.After, w.AfterFailure = newest.ID, !newest.Succeeded()
	}
	return w
}
