package ecsreplace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/usage"
)

// Request asks for a service to be moved onto fresh hosts.
type Request struct {
	// Service takes names or ARNs.
	Service ecsservice.Name
	ecssteps.Revision
	// IfNeeded waits for the service to settle, and does nothing if the revision
	// already runs on hosts of the current launch template version.
	IfNeeded bool
	// RaiseMax allows the group's maximum to be raised during the rollout.
	RaiseMax bool
	// MoveOthers allows old hosts that also run other tasks.
	MoveOthers bool
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
}

// Check implements rollout.Request.
func (r Request) Check() (c rollout.Checked, err error) {
	c.Names = r.Service.Written()
	if r.Service, err = r.Service.Resolve(); err != nil {
		return c, err
	}
	if r.Timeout, err = rollout.CheckTimeout(r.Timeout); err != nil {
		return c, err
	}
	definition, err := r.Revision.Check()
	c.Names = append(c.Names, definition)
	c.Planner = func(s *rollout.Session) rollout.Planner { return &planner{r, s, newClients(s, r.Service)} }
	return c, err
}

type planner struct {
	Request
	session *rollout.Session
	clients
}

// Identify implements rollout.Planner.
func (q *planner) Identify(ctx context.Context) (rollout.Intent, error) {
	intent := rollout.Intent{
		Kind: Kind, Target: q.Service.String(), Resources: []rollout.Resource{rollout.Service(q.Service.Cluster, q.Service.Service)},
		Arguments: q.Arguments(),
	}
	service, err := q.deployer.Service.Get(ctx)
	if err == nil {
		err = refuseService(service)
	}
	if err != nil {
		return intent, err
	}
	_, groups, err := q.locate(ctx)
	for _, name := range groups {
		if name != "" {
			intent.Resources = append(intent.Resources, rollout.ScalingGroup(name))
		}
	}
	return intent, err
}

// Plan implements rollout.Planner.
func (q *planner) Plan(ctx context.Context) (rollout.Plan, error) {
	deadline := time.Now().Add(q.Timeout)
	for {
		s, err := q.survey(ctx)
		var unsettled string
		switch {
		case err == nil:
			if unsettled = s.unsettled(); unsettled == "" {
				return q.decide(ctx, s)
			}
		case q.IfNeeded && cloud.Transient(err):
			unsettled = cloud.Explain(err)
		default:
			return rollout.Plan{}, err
		}
		if !q.IfNeeded {
			return rollout.Plan{}, fmt.Errorf("%s cannot be replaced now: %s; wait for it to settle, as %s does",
				q.Service, unsettled, usage.IfNeeded)
		}
		if time.Now().After(deadline) {
			return rollout.Plan{}, fmt.Errorf("%s did not settle in %s: %s", q.Service, q.Timeout, unsettled)
		}
		q.session.ShowWaiting("waiting for " + q.Service.String() + " to settle: " + unsettled)
		if err := pace.Sleep(ctx, q.session.Poll()); err != nil {
			return rollout.Plan{}, err
		}
	}
}

func (q *planner) decide(ctx context.Context, s *survey) (rollout.Plan, error) {
	switch {
	case q.IfNeeded && s.service.DesiredCount == 0:
		return rollout.Plan{Unneeded: q.Service.String() + " has no tasks to move"}, nil
	case q.IfNeeded && s.same && s.upToDate():
		return rollout.Plan{
			Unneeded: fmt.Sprintf("%s already runs %s on hosts of the current launch template", q.Service, s.requested.Name()),
		}, nil
	}
	if err := q.surveyCapacity(ctx, s); err != nil {
		return rollout.Plan{}, err
	}
	if err := s.refuse(q.Request); err != nil {
		return rollout.Plan{}, err
	}
	unchecked, err := checkImages(ctx, images.NewResolver(q.deployer.AWS), s.edit.Images)
	if err != nil {
		return rollout.Plan{}, err
	}
	w := s.work(q.Request)
	w.session, w.clients = q.session, q.clients
	var notes []string
	if w.Release, notes, err = q.deployer.Prepare(ctx, s.service, q.Timeout); err != nil {
		return rollout.Plan{}, err
	}
	summary := s.summary(w)
	if w.Green != nil {
		summary.Notes = slices.Concat(summary.Notes, unchecked, notes)
	}
	return rollout.Plan{Summary: summary, Resources: []rollout.Resource{rollout.ScalingGroup(w.Group)}, Work: w}, nil
}
