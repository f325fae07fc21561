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
}

// FailedSince returns the instance's newest target if that failed or was cut short, and is newer than the deployment
// proof, which succeeded on it. If the budget runs out first, known is false, and a call with a new budget carries on.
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
	case !failed.targets.failed[instance]:
		return &FailedTarget{Deployment: failed.Deployment, Failure: Failure{Message: endedMidInstall}}, true, nil
	}
	target, err := h.failedTarget(ctx, failed, instance)
	return target, err == nil, err
}

// lastFailure goes back as far as the proof, or a release that succeeded on the instance.
// On the way it reads the targets only of deployments that failed somewhere, or were interrupted.
func (h *LaterInstalls) lastFailure(ctx context.Context, instance, proof string) (*entry, error) {
	for {
		for _, e := range h.newest {
			if !h.complete && e.Created.Before(h.horizon) {
				break // behind the horizon there are gaps
			}
			if e.ID == proof {
				return nil, nil
			}
			goodRelease := e.Kind == Release && e.Succeeded()
			wentWrong := e.forGroup() && (e.mayHaveFailedTargets() || e.Interrupted())
			if !goodRelease && !wentWrong {
				continue
			}
			if err := h.readLatest(ctx, e); err != nil || e.targets.succeeded[instance] {
				return nil, err
			}
			if e.targets.failed[instance] {
				return e, nil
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
