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
)

// Options is what the operator asks for.
type Options struct {
	Service ecsservice.Name
	// Definition and Images choose the revision. With neither, it is the running one.
	Definition string
	Images     []string
	// IfNeeded waits for the service to settle, and does nothing if the revision
	// already runs on hosts of the current launch template version.
	IfNeeded bool
	// RaiseMax allows the group's maximum to be raised during the rollout.
	RaiseMax bool
	// MoveOthers allows old hosts that also run other tasks.
	MoveOthers bool
	// Timeout bounds each wait.
	Timeout time.Duration
}

type request struct {
	Options
	engine   *rollout.Engine
	deployer *ecssteps.Deployer
}

// New returns the request.
func New(e *rollout.Engine, o Options) rollout.Request {
	return &request{o, e, ecssteps.New(e.AWS(), o.Service)}
}

// Identify implements rollout.Request.
func (q *request) Identify(ctx context.Context) (rollout.Intent, error) {
	intent := rollout.Intent{
		Kind: Kind, Target: q.Service.String(), Resources: []rollout.Resource{rollout.Service(q.Service.Cluster, q.Service.Service)},
		Arguments: ecssteps.Arguments(q.Definition, q.Images),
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

// Plan implements rollout.Request.
func (q *request) Plan(ctx context.Context) (rollout.Plan, error) {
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
			return rollout.Plan{}, fmt.Errorf("%s cannot be replaced now: %s; wait for it to settle, as --if-needed does", q.Service, unsettled)
		}
		if time.Now().After(deadline) {
			return rollout.Plan{}, fmt.Errorf("%s did not settle in %s: %s", q.Service, q.Timeout, unsettled)
		}
		q.engine.ShowWaiting("waiting for " + q.Service.String() + " to settle: " + unsettled)
		if err := pace.Sleep(ctx, q.engine.Poll()); err != nil {
			return rollout.Plan{}, err
		}
	}
}

func (q *request) decide(ctx context.Context, s *survey) (rollout.Plan, error) {
	switch {
	case q.IfNeeded && s.service.DesiredCount == 0:
		return rollout.Plan{Unneeded: q.Service.String() + " has no tasks to move"}, nil
	case q.IfNeeded && s.same && s.upToDate():
		return rollout.Plan{Unneeded: fmt.Sprintf("%s already runs %s on hosts of the current launch template", q.Service, s.requested.Name())}, nil
	}
	if err := q.surveyCapacity(ctx, s); err != nil {
		return rollout.Plan{}, err
	}
	if err := s.refuse(q.Options); err != nil {
		return rollout.Plan{}, err
	}
	unchecked, err := checkImages(ctx, images.NewResolver(q.deployer.AWS), s.edit.Images)
	if err != nil {
		return rollout.Plan{}, err
	}
	w := s.work(q.Options)
	w.engine = q.engine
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
