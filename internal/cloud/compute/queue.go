package compute

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"
)

// MaxEnvironments is how many a queue can list.
const MaxEnvironments = 3

// Queue is a job queue.
type Queue struct {
	Standing
	// Environments are names, first choice first, and Ranks their order numbers.
	Environments []string
	Ranks        []int32
}

// Lists reports whether the queue has the environment.
func (q Queue) Lists(environment string) bool { return slices.Contains(q.Environments, environment) }

// Queues reads the named queues, or all. It leaves out those that are deleted.
func (c *Client) Queues(ctx context.Context, names ...string) (all []Queue, _ error) {
	for pages := batch.NewDescribeJobQueuesPaginator(c.api, &batch.DescribeJobQueuesInput{JobQueues: names}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, in := range page.JobQueues {
			q := Queue{Standing: Standing{
				aws.ToString(in.JobQueueName), aws.ToString(in.JobQueueArn),
				in.State == types.JQStateEnabled, string(in.Status), aws.ToString(in.StatusReason),
			}}
			slices.SortFunc(in.ComputeEnvironmentOrder, func(a, b types.ComputeEnvironmentOrder) int {
				return cmp.Compare(aws.ToInt32(a.Order), aws.ToInt32(b.Order))
			})
			for _, place := range in.ComputeEnvironmentOrder {
				q.Environments = append(q.Environments, path.Base(aws.ToString(place.ComputeEnvironment)))
				q.Ranks = append(q.Ranks, aws.ToInt32(place.Order))
			}
			if !q.Gone() {
				all = append(all, q)
			}
		}
	}
	return all, nil
}

// Reorder replaces a queue's environments. Unless there is one rank for each,
// they are numbered from 1.
func (c *Client) Reorder(ctx context.Context, q Queue, environments []string, ranks []int32) error {
	in := &batch.UpdateJobQueueInput{JobQueue: &q.Name}
	account, _, _ := strings.Cut(q.ARN, ":job-queue/")
	for i, name := range environments {
		rank := int32(i + 1)
		if len(ranks) == len(environments) {
			rank = ranks[i]
		}
		// By ARN, as Terraform writes them.
		in.ComputeEnvironmentOrder = append(in.ComputeEnvironmentOrder,
			types.ComputeEnvironmentOrder{Order: &rank, ComputeEnvironment: new(account + ":compute-environment/" + name)})
	}
	_, err := c.api.UpdateJobQueue(ctx, in)
	return err
}

// CreateQueue makes a queue of one environment. It sends once.
func (c *Client) CreateQueue(ctx context.Context, name, environment string) error {
	_, err := c.api.CreateJobQueue(ctx, &batch.CreateJobQueueInput{
		JobQueueName: &name, Priority: aws.Int32(1), State: types.JQStateEnabled,
		ComputeEnvironmentOrder: []types.ComputeEnvironmentOrder{{Order: aws.Int32(1), ComputeEnvironment: &environment}},
	}, sendOnce)
	return err
}

// Dismantle takes the next step in deleting a queue, which ends its jobs.
func (c *Client) Dismantle(ctx context.Context, q Queue) (err error) {
	if q.Enabled {
		_, err = c.api.UpdateJobQueue(ctx, &batch.UpdateJobQueueInput{JobQueue: &q.Name, State: types.JQStateDisabled})
	} else {
		_, err = c.api.DeleteJobQueue(ctx, &batch.DeleteJobQueueInput{JobQueue: &q.Name})
	}
	return err
}
