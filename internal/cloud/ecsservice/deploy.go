package ecsservice

import (
	"context"
	"slices"
	"strings"

	"rollcall/internal/cloud"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Deploy starts a deployment and returns its id. It is sent once, since a repeat
// would start another. It is always forced, so that tags are resolved afresh.
func (c *Client) Deploy(ctx context.Context, definition string) (string, error) {
	in := &ecs.UpdateServiceInput{Cluster: &c.Cluster, Service: &c.Service, ForceNewDeployment: true}
	if definition != "" {
		in.TaskDefinition = &definition
	}
	out, err := c.api.UpdateService(ctx, in, ecs.WithAPIOptions(cloud.SendOnce))
	if err != nil {
		return "", err
	}
	return Service{*out.Service}.Primary().ID, nil
}

// Record is ECS's lasting account of a deployment, which outlives its Set.
type Record struct {
	ARN    string
	Status types.ServiceDeploymentStatus
	Reason string
}

// Stoppable reports whether the deployment can still be stopped and rolled back.
func (r Record) Stoppable() bool {
	return r.Status == types.ServiceDeploymentStatusPending || r.Status == types.ServiceDeploymentStatusInProgress
}

// RolledBack reports whether a rollback has at least begun. Even one that
// succeeded means that the release failed.
func (r Record) RolledBack() bool { return strings.HasPrefix(string(r.Status), "ROLLBACK_") }

// Records returns the service's latest, newest first.
func (c *Client) Records(ctx context.Context) ([]Record, error) {
	out, err := c.api.ListServiceDeployments(ctx, &ecs.ListServiceDeploymentsInput{Cluster: &c.Cluster, Service: &c.Service})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(out.ServiceDeployments, func(a, b types.ServiceDeploymentBrief) int {
		return aws.ToTime(b.CreatedAt).Compare(aws.ToTime(a.CreatedAt))
	})
	records := make([]Record, len(out.ServiceDeployments))
	for i, d := range out.ServiceDeployments {
		records[i] = Record{aws.ToString(d.ServiceDeploymentArn), d.Status, aws.ToString(d.StatusReason)}
	}
	return records, nil
}

// RollBack stops an unfinished deployment and returns to the one before.
func (c *Client) RollBack(ctx context.Context, r Record) error {
	_, err := c.api.StopServiceDeployment(ctx, &ecs.StopServiceDeploymentInput{
		ServiceDeploymentArn: &r.ARN, StopType: types.StopServiceDeploymentStopTypeRollback,
	})
	return err
}

// SetConstraints replaces the service's own placement constraints. That starts no deployment.
func (c *Client) SetConstraints(ctx context.Context, constraints []types.PlacementConstraint) error {
	_, err := c.api.UpdateService(ctx, &ecs.UpdateServiceInput{
		Cluster: &c.Cluster, Service: &c.Service,
		PlacementConstraints: append([]types.PlacementConstraint{}, constraints...), // nil would keep them
	})
	return err
}
