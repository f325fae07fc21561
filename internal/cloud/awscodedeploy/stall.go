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

// AwaitedAndDown returns the instances that a running deployment waits for, in order of id, if EC2
// says that all of them are stopped or terminated. Otherwise it returns none. Nothing tells
// CodeDeploy that an instance is down, so it waits up to an hour for each.
func (c *Client) AwaitedAndDown(ctx context.Context, id string) ([]ec2instance.Machine, error) {
	// With no install under way, it waits for those that are still pending.
	for _, status := range []types.TargetStatus{types.TargetStatusInProgress, types.TargetStatusPending} {
		down := map[string]ec2instance.Machine{}
		for page, err := range c.targetPages(ctx, id, status) {
			if err != nil {
				return nil, err
			}
			found, err := c.machines.Describe(ctx, page)
			// One that EC2 does not know may be very new, or on premises.
			if err != nil || slices.ContainsFunc(page, func(id string) bool { return found[id].ID == "" || found[id].Up() }) {
				return nil, err
			}
			maps.Copy(down, found)
		}
		if len(down) > 0 {
			return inOrder(down), nil
		}
	}
	return nil, nil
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
