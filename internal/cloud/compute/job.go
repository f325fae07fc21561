package compute

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"
)

// Job is a submitted job. The zero Job is one that was not found.
type Job struct{ ID, Status, Reason string }

// Defined reports whether a job definition is active, given its name, name:revision or ARN.
func (c *Client) Defined(ctx context.Context, definition string) (bool, error) {
	in := &batch.DescribeJobDefinitionsInput{JobDefinitionName: &definition, Status: new("ACTIVE")}
	if strings.Contains(definition, ":") {
		in = &batch.DescribeJobDefinitionsInput{JobDefinitions: []string{definition}}
	}
	out, err := c.api.DescribeJobDefinitions(ctx, in)
	return err == nil && slices.ContainsFunc(out.JobDefinitions, func(d types.JobDefinition) bool { return aws.ToString(d.Status) == "ACTIVE" }), err
}

// Submit sends a job, once.
func (c *Client) Submit(ctx context.Context, queue, name, definition string) error {
	_, err := c.api.SubmitJob(ctx, &batch.SubmitJobInput{JobQueue: &queue, JobName: &name, JobDefinition: &definition}, sendOnce)
	return err
}

// Named finds a queue's job by its name, whatever its status.
func (c *Client) Named(ctx context.Context, queue, name string) (Job, error) {
	return c.first(ctx, &batch.ListJobsInput{JobQueue: &queue, Filters: []types.KeyValuesPair{{Name: new("JOB_NAME"), Values: []string{name}}}})
}

// Runnable finds a job in the queue that waits only for somewhere to run.
func (c *Client) Runnable(ctx context.Context, queue string) (Job, error) {
	return c.first(ctx, &batch.ListJobsInput{JobQueue: &queue, JobStatus: types.JobStatusRunnable, MaxResults: aws.Int32(1)})
}

func (c *Client) first(ctx context.Context, in *batch.ListJobsInput) (Job, error) {
	out, err := c.api.ListJobs(ctx, in)
	if err != nil || len(out.JobSummaryList) == 0 {
		return Job{}, err
	}
	j := out.JobSummaryList[0]
	return Job{aws.ToString(j.JobId), string(j.Status), aws.ToString(j.StatusReason)}, nil
}
