package awsbatch

import (
	"context"
	"slices"

	"rollcall/internal/cloud"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"
)

// Queue is a job queue.
type Queue struct {
	Name   string
	State  State
	Status Status
	Order  Order
}

// Place is an environment's place in a queue.
type Place struct {
	Number int32
	ARN    string
}

// Name is the environment's name.
func (p Place) Name() string { return cloud.LastPart(p.ARN) }

// Order is a queue's environments, by ascending number. Ahead and Without undo
// each other's renumbering, so a swap ends on the numbers that Terraform declared.
type Order []Place

func (o Order) index(name string) int {
	return slices.IndexFunc(o, func(p Place) bool { return p.Name() == name })
}

// Has reports whether an environment is listed.
func (o Order) Has(name string) bool { return o.index(name) >= 0 }

// Full reports whether Batch would refuse another environment.
func (o Order) Full() bool { return len(o) >= 3 }

// Ahead puts an environment just ahead of one that is listed.
func (o Order) Ahead(of, arn string) Order {
	i := o.index(of)
	return slices.Insert(o.shifted(i, 1), i, Place{o[i].Number, arn})
}

// Without takes out an environment that is listed.
func (o Order) Without(name string) Order {
	i := o.index(name)
	return slices.Delete(o.shifted(i, -1), i, i+1)
}

// Instead gives a listed environment's place to another.
func (o Order) Instead(of, arn string) Order { return o.Ahead(of, arn).Without(of) }

func (o Order) shifted(from int, by int32) Order {
	o = slices.Clone(o)
	for i := from; i < len(o); i++ {
		o[i].Number += by
	}
	return o
}

func (o Order) wire() (all []types.ComputeEnvironmentOrder) {
	for _, p := range o {
		all = append(all, types.ComputeEnvironmentOrder{Order: &p.Number, ComputeEnvironment: &p.ARN})
	}
	return all
}

// Queues returns all that have not been deleted. Nothing else finds an environment's queues.
func (c *Client) Queues(ctx context.Context) ([]Queue, error) {
	var all []Queue
	for pages := batch.NewDescribeJobQueuesPaginator(c.api, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, in := range page.JobQueues {
			q := Queue{Name: aws.ToString(in.JobQueueName), State: State(in.State), Status: Status(in.Status)}
			for _, p := range in.ComputeEnvironmentOrder {
				q.Order = append(q.Order, Place{aws.ToInt32(p.Order), aws.ToString(p.ComputeEnvironment)})
			}
			slices.SortFunc(q.Order, func(a, b Place) int { return int(a.Number) - int(b.Number) })
			if q.Status != deleted {
				all = append(all, q)
			}
		}
	}
	return all, nil
}

// SetOrder replaces a queue's environments.
func (c *Client) SetOrder(ctx context.Context, queue string, o Order) error {
	_, err := c.api.UpdateJobQueue(ctx, &batch.UpdateJobQueueInput{JobQueue: &queue, ComputeEnvironmentOrder: o.wire()})
	return err
}

// CreateQueue makes a queue that has one environment.
func (c *Client) CreateQueue(ctx context.Context, name, environmentARN string) error {
	_, err := c.api.CreateJobQueue(ctx, &batch.CreateJobQueueInput{
		JobQueueName: &name, Priority: aws.Int32(1), ComputeEnvironmentOrder: Order{{1, environmentARN}}.wire(),
	})
	return err
}

// DisableQueue makes a queue refuse jobs.
func (c *Client) DisableQueue(ctx context.Context, name string) error {
	_, err := c.api.UpdateJobQueue(ctx, &batch.UpdateJobQueueInput{JobQueue: &name, State: types.JQStateDisabled})
	return err
}

// DeleteQueue deletes a disabled queue, and ends its jobs.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	_, err := c.api.DeleteJobQueue(ctx, &batch.DeleteJobQueueInput{JobQueue: &name})
	return err
}
