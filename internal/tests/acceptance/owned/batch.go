package owned

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud"
)

func (a Account) jobQueues(ctx context.Context) (found []Resource, _ error) {
	api := batch.NewFromConfig(a.aws)
	environments, err := a.computeEnvironments(ctx)
	if err != nil {
		return nil, err
	}
	queues, err := every(ctx, batch.NewDescribeJobQueuesPaginator(api, nil),
		func(p *batch.DescribeJobQueuesOutput) []types.JobQueueDetail { return p.JobQueues })
	for _, q := range queues {
		if !named(q.JobQueueName) || q.Status == types.JQStatusDeleted {
			continue
		}
		// rollcall makes a canary's queue with no tags, so that goes by its environment's.
		isCanary := strings.HasSuffix(*q.JobQueueName, "-canary") && len(q.ComputeEnvironmentOrder) == 1 &&
			slices.ContainsFunc(environments, func(e Resource) bool {
				return e.Own && e.Name == cloud.LastPart(*q.ComputeEnvironmentOrder[0].ComputeEnvironment)
			})
		found = append(found, Resource{Name: *q.JobQueueName, Own: isCanary || a.owns(q.Tags[Tag]), remove: func(ctx context.Context) error {
			if q.State == types.JQStateEnabled {
				return failure(api.UpdateJobQueue(ctx, &batch.UpdateJobQueueInput{JobQueue: q.JobQueueArn, State: types.JQStateDisabled}))
			}
			return failure(api.DeleteJobQueue(ctx, &batch.DeleteJobQueueInput{JobQueue: q.JobQueueArn}))
		}})
	}
	return found, err
}

func (a Account) computeEnvironments(ctx context.Context) (found []Resource, _ error) {
	api := batch.NewFromConfig(a.aws)
	environments, err := every(ctx, batch.NewDescribeComputeEnvironmentsPaginator(api, nil),
		func(p *batch.DescribeComputeEnvironmentsOutput) []types.ComputeEnvironmentDetail {
			return p.ComputeEnvironments
		})
	for _, e := range environments {
		if !named(e.ComputeEnvironmentName) || e.Status == types.CEStatusDeleted {
			continue
		}
		found = append(found, Resource{Name: *e.ComputeEnvironmentName, Own: a.owns(e.Tags[Tag]), remove: func(ctx context.Context) error {
			if e.State == types.CEStateEnabled {
				disable := batch.UpdateComputeEnvironmentInput{ComputeEnvironment: e.ComputeEnvironmentArn, State: types.CEStateDisabled}
				return failure(api.UpdateComputeEnvironment(ctx, &disable))
			}
			return failure(api.DeleteComputeEnvironment(ctx, &batch.DeleteComputeEnvironmentInput{ComputeEnvironment: e.ComputeEnvironmentArn}))
		}})
	}
	return found, err
}

func (a Account) jobDefinitions(ctx context.Context) (found []Resource, _ error) {
	api := batch.NewFromConfig(a.aws)
	definitions, err := every(ctx, batch.NewDescribeJobDefinitionsPaginator(api, &batch.DescribeJobDefinitionsInput{Status: new("ACTIVE")}),
		func(p *batch.DescribeJobDefinitionsOutput) []types.JobDefinition { return p.JobDefinitions })
	for _, d := range definitions {
		if named(d.JobDefinitionName) {
			name := cloud.LastPart(*d.JobDefinitionArn)
			found = append(found, Resource{Name: name, Own: a.owns(d.Tags[Tag]), remove: func(ctx context.Context) error {
				return failure(api.DeregisterJobDefinition(ctx, &batch.DeregisterJobDefinitionInput{JobDefinition: d.JobDefinitionArn}))
			}})
		}
	}
	return found, err
}
