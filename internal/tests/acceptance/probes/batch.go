package probes

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud"
)

// mixedQueue adds an ARM environment to a queue that has an x86 one.
func mixedQueue(ctx context.Context, t *trial) (f Finding, _ error) {
	api := batch.NewFromConfig(t.AWS)
	_, err := api.UpdateJobQueue(ctx, &batch.UpdateJobQueueInput{JobQueue: new(Name), ComputeEnvironmentOrder: []types.ComputeEnvironmentOrder{
		{Order: new(int32(1)), ComputeEnvironment: new(OnX86)}, {Order: new(int32(2)), ComputeEnvironment: new(OnARM)},
	}})
	if cloud.Classify(err) == cloud.Refused && strings.Contains(strings.ToLower(err.Error()), "architecture") {
		return found(true, "%s", cloud.Explain(err))
	}
	var q types.JobQueueDetail
	if err == nil {
		err = t.await(ctx, "the queue's update", func() (bool, error) {
			out, err := api.DescribeJobQueues(ctx, &batch.DescribeJobQueuesInput{JobQueues: []string{Name}})
			if err == nil && len(out.JobQueues) > 0 {
				q = out.JobQueues[0]
			}
			return q.Status == types.JQStatusInvalid || q.Status == types.JQStatusValid && len(q.ComputeEnvironmentOrder) == 2, err
		})
	}
	switch {
	case err != nil:
		return f, err
	case q.Status == types.JQStatusInvalid:
		return f, errors.New("it took the update, and the queue turned INVALID: " + aws.ToString(q.StatusReason))
	}
	return found(false, "the queue is VALID with both")
}
