package awsbatch

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"rollcall/internal/cloud"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"
)

// Job is one job.
type Job struct {
	ID, Name string
	Status   types.JobStatus
	Reason   string
	// Task is the ARN of its ECS task, once it has one.
	Task string
}

// Jobs returns a queue's jobs in these statuses, or in any if none is given.
func (c *Client) Jobs(ctx context.Context, queue string, statuses ...types.JobStatus) ([]Job, error) {
	if len(statuses) == 0 {
		statuses = types.JobStatus("").Values()
	}
	var ids []string
	for _, status := range statuses {
		for pages := batch.NewListJobsPaginator(c.api, &batch.ListJobsInput{JobQueue: &queue, JobStatus: status}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, j := range page.JobSummaryList {
				ids = append(ids, aws.ToString(j.JobId))
			}
		}
	}
	return c.Describe(ctx, ids...)
}

// Describe reads jobs by id, leaving out those that Batch does not show.
func (c *Client) Describe(ctx context.Context, ids ...string) ([]Job, error) {
	var all []Job
	for chunk := range slices.Chunk(ids, 100) {
		out, err := c.api.DescribeJobs(ctx, &batch.DescribeJobsInput{Jobs: chunk})
		if err != nil {
			return nil, err
		}
		for _, in := range out.Jobs {
			j := Job{ID: aws.ToString(in.JobId), Name: aws.ToString(in.JobName), Status: in.Status, Reason: aws.ToString(in.StatusReason)}
			if in.Container != nil {
				j.Task = aws.ToString(in.Container.TaskArn)
			}
			all = append(all, j)
		}
	}
	return all, nil
}

// Submit sends a job, with no retry: the call has no idempotency token.
func (c *Client) Submit(ctx context.Context, name, queue, definition string) (id string, err error) {
	out, err := c.api.SubmitJob(ctx, &batch.SubmitJobInput{JobName: &name, JobQueue: &queue, JobDefinition: &definition},
		batch.WithAPIOptions(cloud.SendOnce))
	if err != nil {
		return "", err
	}
	return aws.ToString(out.JobId), nil
}

// Terminate ends a job, unless it has ended.
func (c *Client) Terminate(ctx context.Context, id, reason string) error {
	_, err := c.api.TerminateJob(ctx, &batch.TerminateJobInput{JobId: &id, Reason: &reason})
	return err
}

// Defined reports whether a job definition, as NAME, NAME:REVISION or an ARN, is active.
func (c *Client) Defined(ctx context.Context, definition string) (bool, error) {
	name, revision, pinned := strings.Cut(cloud.LastPart(definition), ":")
	in := &batch.DescribeJobDefinitionsInput{JobDefinitionName: &name, Status: aws.String("ACTIVE")}
	for pages := batch.NewDescribeJobDefinitionsPaginator(c.api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return false, err
		}
		for _, d := range page.JobDefinitions {
			if !pinned || strconv.Itoa(int(aws.ToInt32(d.Revision))) == revision {
				return true, nil
			}
		}
	}
	return false, nil
}
