package awscodedeploy

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ec2instance"
)

// Idle is the instances that a running deployment waits for, when no install is under way on any. Both lists are sorted.
type Idle struct {
	// Down are stopped or terminated. Nothing tells CodeDeploy, so it waits up to an hour for each.
	Down []ec2instance.Machine
	// Silent are running, and their agents have not taken the work.
	Silent []string
}

// Awaited returns the zero Idle if the deployment may be getting on with an install.
func (c *Client) Awaited(ctx context.Context, id string) (Idle, error) {
	// With no target in progress, it waits for those that are still pending.
	for _, status := range []types.TargetStatus{types.TargetStatusInProgress, types.TargetStatusPending} {
		down := map[string]ec2instance.Machine{}
		var silent []string
		for page, err := range c.targetPages(ctx, id, status) {
			if err != nil {
				return Idle{}, err
			}
			found, err := c.machines.Describe(ctx, page)
			// One that EC2 does not know may be very new, or on premises.
			if err != nil || slices.ContainsFunc(page, func(id string) bool { return found[id].ID == "" }) {
				return Idle{}, err
			}
			running := slices.DeleteFunc(page, func(id string) bool { return !found[id].Up() })
			if taken, err := c.anyTaken(ctx, id, running); taken || err != nil {
				return Idle{}, err
			}
			maps.DeleteFunc(found, func(_ string, m ec2instance.Machine) bool { return m.Up() })
			maps.Copy(down, found)
			silent = append(silent, running...)
		}
		if len(down)+len(silent) > 0 {
			slices.Sort(silent)
			return Idle{inOrder(down), silent}, nil
		}
	}
	return Idle{}, nil
}

// anyTaken reports whether the agent of any of the targets has begun a lifecycle event, or may have.
func (c *Client) anyTaken(ctx context.Context, id string, targets []string) (bool, error) {
	begun := func(e types.LifecycleEvent) bool { return e.Status != types.LifecycleEventStatusPending }
	for batch := range slices.Chunk(targets, batchSize) {
		out, err := c.api.BatchGetDeploymentTargets(ctx, &codedeploy.BatchGetDeploymentTargetsInput{DeploymentId: &id, TargetIds: batch})
		if err != nil || len(out.DeploymentTargets) < len(batch) {
			return true, err
		}
		for _, target := range out.DeploymentTargets {
			if it := target.InstanceTarget; it == nil || slices.ContainsFunc(it.LifecycleEvents, begun) {
				return true, nil
			}
		}
	}
	return false, nil
}

// Installing returns the instances whose turn has come in a running deployment.
func (c *Client) Installing(ctx context.Context, id string) (map[string]bool, error) {
	return c.listTargets(ctx, id, types.TargetStatusInProgress)
}

// Stop stops a deployment with no rollback. One that has just ended is no error.
// It is sent once, because the reason for it may not hold by the time of a resend.
func (c *Client) Stop(ctx context.Context, id string) error {
	_, err := c.api.StopDeployment(ctx, &codedeploy.StopDeploymentInput{DeploymentId: &id, AutoRollbackEnabled: aws.Bool(false)},
		codedeploy.WithAPIOptions(cloud.SendOnce))
	if cloud.Is(err, "DeploymentAlreadyCompletedException") {
		return nil
	}
	return err
}
