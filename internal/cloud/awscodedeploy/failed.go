package awscodedeploy

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
)

const endedMidInstall = "the deployment ended in the middle of the install"

// FailedTarget is an install that failed, with the deployment that it was part of.
type FailedTarget struct {
	Deployment Deployment
	Failure    Failure
	// PassedBy says that nothing failed: a release of another revision succeeded without the instance.
	PassedBy bool
}

// FailedSince returns the instance's newest target if that failed or was cut short, or a release that passed it by,
// if either is newer than the deployment proof, which succeeded on it.
// If the budget runs out first, known is false, and a call with a new budget carries on.
func (h *LaterInstalls) FailedSince(ctx context.Context, instance, proof string) (_ *FailedTarget, known bool, _ error) {
	failed, err := h.lastFailure(ctx, instance, proof)
	mended := false
	if failed != nil && err == nil {
		mended, err = h.succeededAfter(ctx, instance, failed)
	}
	switch {
	case errors.Is(err, errTooLong):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	case failed == nil || mended:
		return nil, true, nil
	case !failed.targets.failed[instance] && failed.Succeeded():
		return &FailedTarget{Deployment: failed.Deployment, PassedBy: true}, true, nil
	case !failed.targets.failed[instance]:
		return &FailedTarget{Deployment: failed.Deployment, Failure: Failure{Message: endedMidInstall}}, true, nil
	}
	target, err := h.failedTarget(ctx, failed, instance)
	return target, err == nil, err
}

// lastFailure goes back as far as the proof, or a release that succeeded on the instance.
// On the way it reads the targets only of deployments that failed somewhere, or were interrupted.
func (h *LaterInstalls) lastFailure(ctx context.Context, instance, proof string) (*entry, error) {
	var passedBy *entry
	outdatedSince := func(installed *entry) *entry {
		if passedBy == nil || passedBy.Revision.Is(installed.Revision) {
			return nil
		}
		return passedBy
	}
	for {
		for _, e := range h.newest {
			if !h.complete && e.Created.Before(h.horizon) {
				break // behind the horizon there are gaps
			}
			if e.ID == proof {
				return outdatedSince(e), nil
			}
			goodRelease := e.Kind == Release && e.Succeeded()
			wentWrong := e.forGroup() && (e.mayHaveFailedTargets() || e.Interrupted())
			if !goodRelease && !wentWrong {
				continue
			}
			switch err := h.readLatest(ctx, e); {
			case err != nil:
				return nil, err
			case e.targets.succeeded[instance]:
				return outdatedSince(e), nil
			case e.targets.failed[instance]:
				return e, nil
			case goodRelease && passedBy == nil:
				passedBy = e
			}
			if cut, err := h.cutShort(ctx, e, instance); cut || err != nil {
				return e, err
			}
		}
		if h.complete {
			return nil, nil
		}
		if err := h.readTwiceAsFar(ctx); err != nil {
			return nil, err
		}
	}
}

func (h *History) succeededAfter(ctx context.Context, instance string, failed *entry) (bool, error) {
	for _, e := range h.newest {
		if e == failed {
			break
		}
		if !e.forGroup() {
			continue
		}
		if err := h.readLatest(ctx, e); err != nil || e.targets.succeeded[instance] {
			return err == nil, err
		}
	}
	// An instance that returns to service passes through CodeDeploy's launch hook again.
	launch, err := h.launchTarget(ctx, Subject{ID: instance}, failed)
	return launch != nil && launch.targets.succeeded[instance], err
}

// FailedLaunch returns the install for which CodeDeploy's own launch hook abandoned the instance, or nil.
// It looks only among the known deployments that were created after since.
func (h *History) FailedLaunch(ctx context.Context, instance string, since time.Time) (*FailedTarget, error) {
	for _, e := range h.newest {
		if e.Created.Before(since) {
			break
		}
		if e.Kind != Launch || !e.mayHaveFailedTargets() {
			continue
		}
		if _, err := h.tried(ctx, e, instance, false); err != nil {
			return nil, err
		}
		if e.targets.failed[instance] {
			return h.failedTarget(ctx, e, instance)
		}
	}
	return nil, nil
}

func (h *History) failedTarget(ctx context.Context, e *entry, instance string) (*FailedTarget, error) {
	failure, err := h.failure(ctx, e, instance)
	if err != nil {
		return nil, err
	}
	if failure.Event == "" && e.Interrupted() {
		failure.Message = endedMidInstall
	}
	return &FailedTarget{Deployment: e.Deployment, Failure: failure}, nil
}

func (d *Deployment) forGroup() bool { return d.Kind == Release || d.Kind == CatchUp }

func (d *Deployment) mayHaveFailedTargets() bool { return !d.counts.known || d.counts.failed > 0 }

// readLatest is readEnded without the pause between the reads of a running deployment.
func (h *History) readLatest(ctx context.Context, e *entry) error {
	e.targets.readAt = time.Time{}
	return h.readEnded(ctx, e)
}

// readTwiceAsFar takes smaller steps than deepen, so that it reads little more than is needed.
// It keeps what it has read, and so gets through any window in the end.
func (h *History) readTwiceAsFar(ctx context.Context) error {
	if h.reading <= 0 {
		return errTooLong
	}
	window := 2 * h.window
	span := &types.TimeRange{End: aws.Time(h.horizon.Add(time.Second))}
	if window < lastWindow {
		span.Start = aws.Time(h.horizon.Add(-window))
	}
	ids, err := h.client.list(ctx, codedeploy.ListDeploymentsInput{CreateTimeRange: span}, nil)
	if err != nil {
		return err
	}
	if err := h.load(ctx, h.unknown(ids), false, &h.reading); err != nil {
		return err
	}
	if h.reading <= 0 {
		return errTooLong
	}
	h.window = window
	h.complete = span.Start == nil
	if !h.complete {
		h.horizon = *span.Start
	}
	return nil
}

// UnmendedRelease returns the newest release that was created after since, if it failed or was stopped. Otherwise it returns nil.
// It takes one call if nothing has failed.
func (c *Client) UnmendedRelease(ctx context.Context, since time.Time) (*Deployment, error) {
	h := c.History()
	newestRelease := func(since time.Time, statuses ...types.DeploymentStatus) (*Deployment, error) {
		in := codedeploy.ListDeploymentsInput{CreateTimeRange: &types.TimeRange{Start: &since}, IncludeOnlyStatuses: statuses}
		ids, err := c.list(ctx, in, nil)
		if err == nil {
			err = h.load(ctx, h.unknown(ids), false, nil)
		}
		return h.Newest(func(d *Deployment) bool { return d.Kind == Release }), err
	}
	failed, err := newestRelease(since, types.DeploymentStatusFailed, types.DeploymentStatusStopped)
	if failed == nil || err != nil {
		return nil, err
	}
	if newest, err := newestRelease(failed.Created); err != nil || newest.ID != failed.ID {
		return nil, err
	}
	return failed, nil
}
