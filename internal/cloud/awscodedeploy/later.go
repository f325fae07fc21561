package awscodedeploy

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
)

// LaterInstalls finds the installs that have taken instances down since their proof. It keeps what it has read.
type LaterInstalls struct {
	*History
	// skipped is by deployment id.
	skipped map[string]*skippedTargets
}

// skippedTargets are those of a deployment that was interrupted. CodeDeploy gives that status
// both to an instance that it never reached, and to one whose install it cut short.
type skippedTargets struct {
	unread, begun instances
}

// LaterInstalls makes no call.
func (h *History) LaterInstalls() *LaterInstalls {
	return &LaterInstalls{History: h, skipped: map[string]*skippedTargets{}}
}

// UnderWay returns the instances on which a deployment is installing now, each with that deployment's id.
func (h *LaterInstalls) UnderWay(ctx context.Context) (map[string]string, error) {
	running := h.Running()
	if running == nil {
		return nil, nil
	}
	targets, err := h.client.Installing(ctx, running.ID)
	if err != nil {
		return nil, err
	}
	installing := map[string]string{}
	for id := range targets {
		installing[id] = running.ID
	}
	// An install that ended just before the list must show in the deployment's counts.
	_, err = h.Reread(ctx, running.ID)
	return installing, err
}

// cutShort reports whether the deployment was interrupted after the instance's install had begun, and calls it skipped.
func (h *LaterInstalls) cutShort(ctx context.Context, e *entry, instance string) (bool, error) {
	if !e.Interrupted() {
		return false, nil
	}
	if h.skipped[e.ID] == nil {
		if !h.probing.spend() {
			return false, errTooLong
		}
		listed, err := h.client.listTargets(ctx, e.ID, types.TargetStatusSkipped)
		if err != nil {
			return false, err
		}
		h.skipped[e.ID] = &skippedTargets{unread: listed, begun: instances{}}
	}
	skipped := h.skipped[e.ID]
	if !skipped.unread[instance] {
		return skipped.begun[instance], nil
	}
	err := h.readSkipped(ctx, e.ID, instance)
	return skipped.begun[instance], err
}

// readSkipped reads the instance's lifecycle events, and those of others in the same call.
func (h *LaterInstalls) readSkipped(ctx context.Context, deployment, instance string) error {
	if !h.probing.spend() {
		return errTooLong
	}
	skipped := h.skipped[deployment]
	ids := []string{instance}
	for other := range skipped.unread {
		if other != instance && len(ids) < batchSize {
			ids = append(ids, other)
		}
	}
	in := &codedeploy.BatchGetDeploymentTargetsInput{DeploymentId: &deployment, TargetIds: ids}
	out, err := h.client.api.BatchGetDeploymentTargets(ctx, in)
	if err != nil {
		return err
	}
	for _, target := range out.DeploymentTargets {
		if it := target.InstanceTarget; it != nil {
			skipped.begun[aws.ToString(it.TargetId)] = slices.ContainsFunc(it.LifecycleEvents, eventBegan)
		}
	}
	for _, id := range ids {
		delete(skipped.unread, id)
	}
	return nil
}

func eventBegan(event types.LifecycleEvent) bool {
	ran := []types.LifecycleEventStatus{
		types.LifecycleEventStatusInProgress, types.LifecycleEventStatusSucceeded, types.LifecycleEventStatusFailed,
	}
	return event.StartTime != nil || slices.Contains(ran, event.Status)
}
