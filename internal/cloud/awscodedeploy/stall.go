package awscodedeploy

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
)

// AwaitedAndGone returns the instances that a running deployment waits for, if EC2
// says that all of them are terminated. Otherwise it returns none. Nothing tells
// CodeDeploy that an instance has gone, so it waits up to an hour for each.
func (c *Client) AwaitedAndGone(ctx context.Context, id string) ([]string, error) {
	// With no install under way, it waits for those that are still pending.
	for _, status := range []types.TargetStatus{types.TargetStatusInProgress, types.TargetStatusPending} {
		var gone []string
		for page, err := range c.targetPages(ctx, id, status) {
			if err != nil {
				return nil, err
			}
			found, err := c.machines.Describe(ctx, page)
			// One that EC2 does not know may be very new, or on premises.
			if err != nil || slices.ContainsFunc(page, func(id string) bool { return found[id].ID == "" || !found[id].Gone() }) {
				return nil, err
			}
			gone = append(gone, page...)
		}
		if len(gone) > 0 {
			slices.Sort(gone)
			return gone, nil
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
