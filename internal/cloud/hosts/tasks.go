package hosts

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Task is one ECS task.
type Task struct {
	ARN string
	// Service is "" for a standalone task.
	Service string
	Host    string
	// Status is ECS's lastStatus, or Missing.
	Status string
	// Stopping says that ECS wants it stopped. It may hold connections for minutes yet.
	Stopping  bool
	Unhealthy bool
	Created   time.Time
}

// Missing is the status of a task that ECS does not describe: it is too new to
// show, or long gone.
const Missing = "MISSING"

// Stopped reports whether the task has really ended.
func (t Task) Stopped() bool { return t.Status == "STOPPED" || t.Status == "DELETED" }

// ID is the last part of the task's ARN.
func (t Task) ID() string { return LastPart(t.ARN) }

// LastPart returns the name or id that ends an ARN. A plain name is returned as it is.
func LastPart(arn string) string { return arn[strings.LastIndexByte(arn, '/')+1:] }

func newTask(in types.Task) Task {
	t := Task{
		ARN: aws.ToString(in.TaskArn), Host: aws.ToString(in.ContainerInstanceArn), Status: aws.ToString(in.LastStatus),
		Stopping: aws.ToString(in.DesiredStatus) == "STOPPED", Unhealthy: in.HealthStatus == types.HealthStatusUnhealthy,
		Created: aws.ToTime(in.CreatedAt),
	}
	if service, ok := strings.CutPrefix(aws.ToString(in.Group), "service:"); ok {
		t.Service = service
	}
	return t
}

// Tasks describes tasks. It returns one for every ARN, so that a partial reply
// cannot pass for a task that has stopped.
func (c *Cluster) Tasks(ctx context.Context, arns []string) ([]Task, error) {
	var tasks []Task
	for batch := range slices.Chunk(arns, 100) {
		out, err := c.api.DescribeTasks(ctx, &ecs.DescribeTasksInput{Cluster: c.name, Tasks: batch})
		if err == nil {
			err = Failures(slices.DeleteFunc(out.Failures, missing))
		}
		if err != nil {
			return nil, err
		}
		for _, arn := range batch {
			task := Task{ARN: arn, Status: Missing}
			if i := slices.IndexFunc(out.Tasks, func(t types.Task) bool { return aws.ToString(t.TaskArn) == arn }); i >= 0 {
				task = newTask(out.Tasks[i])
			}
			tasks = append(tasks, task)
		}
	}
	return tasks, nil
}

// list returns the ARNs of the tasks that ECS wants in each of the statuses.
func (c *Cluster) list(ctx context.Context, in ecs.ListTasksInput, desired ...types.DesiredStatus) ([]string, error) {
	in.Cluster = c.name
	var arns []string
	for _, in.DesiredStatus = range desired {
		for pages := ecs.NewListTasksPaginator(c.api, &in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			arns = append(arns, page.TaskArns...)
		}
	}
	slices.Sort(arns)
	return slices.Compact(arns), nil
}

// Stop asks ECS to stop a task.
func (c *Cluster) Stop(ctx context.Context, arn, reason string) error {
	_, err := c.api.StopTask(ctx, &ecs.StopTaskInput{Cluster: c.name, Task: &arn, Reason: &reason})
	return err
}
