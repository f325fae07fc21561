package ecscluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Task is one ECS task.
type Task struct {
	ARN string
	// Service is "" for a standalone task.
	Service string
	Group   string
	Host    string
	// Status is ECS's lastStatus, or Missing.
	Status string
	// Stopping says that ECS wants it stopped. It may hold connections for minutes yet.
	Stopping bool
	// Healthy and Unhealthy are both false until its containers' health checks have a verdict, or if it has none.
	Healthy, Unhealthy bool
	Created, Started   time.Time
	Definition         string
	// StartedBy is the id of the deployment or task set that started it.
	StartedBy string
	// Ending is ECS's reason for stopping it, with its containers' exit codes.
	Ending     string
	StopCode   types.TaskStopCode
	Containers []Container
}

// Container is one of a task's containers.
type Container struct {
	Name, Image string
	// Digest is "" if ECS cannot tell which image it runs.
	Digest string
	// Failed says that it is unhealthy, ran out of memory, or exited with an error of its own.
	Failed bool
	// ExitCode is nil if it has not exited, or never ran. Runtime is Docker's id for it.
	ExitCode *int32
	Runtime  string
}

// Container returns one by its name, or the zero Container.
func (t Task) Container(name string) Container {
	if i := slices.IndexFunc(t.Containers, func(c Container) bool { return c.Name == name }); i >= 0 {
		return t.Containers[i]
	}
	return Container{}
}

// Running reports whether the task runs and is meant to.
func (t Task) Running() bool { return t.Status == "RUNNING" && !t.Stopping }

// FailedItself reports whether the task exited or failed its health checks. A lost host or a failed pull says nothing of its image.
func (t Task) FailedItself() bool {
	return t.Unhealthy || t.StopCode == types.TaskStopCodeEssentialContainerExited ||
		strings.HasPrefix(t.Ending, "Task failed") && strings.Contains(t.Ending, "health checks")
}

// Failed reports whether the task failed by itself, or could not be started.
func (t Task) Failed() bool {
	return t.FailedItself() || t.StopCode == types.TaskStopCodeTaskFailedToStart
}

// Missing is the status of a task that ECS does not describe: it is too new to
// show, or long gone.
const Missing = "MISSING"

// Stopped reports whether the task has really ended.
func (t Task) Stopped() bool { return t.Status == "STOPPED" || t.Status == "DELETED" }

// ID is the last part of the task's ARN.
func (t Task) ID() string { return cloud.LastPart(t.ARN) }

func containerFailed(c types.Container) bool {
	const sigkill, sigterm = 137, 143 // with which ECS ends the rest of a task
	exited := !slices.Contains([]int32{0, sigkill, sigterm}, aws.ToInt32(c.ExitCode))
	return exited || c.HealthStatus == types.HealthStatusUnhealthy || strings.HasPrefix(aws.ToString(c.Reason), "OutOfMemory")
}

func newTask(in types.Task) Task {
	t := Task{
		ARN: aws.ToString(in.TaskArn), Host: aws.ToString(in.ContainerInstanceArn), Status: aws.ToString(in.LastStatus),
		Stopping: aws.ToString(in.DesiredStatus) == "STOPPED", Unhealthy: in.HealthStatus == types.HealthStatusUnhealthy,
		Created: aws.ToTime(in.CreatedAt), Definition: aws.ToString(in.TaskDefinitionArn), StartedBy: aws.ToString(in.StartedBy),
		Ending: aws.ToString(in.StoppedReason), StopCode: in.StopCode,
		Healthy: in.HealthStatus == types.HealthStatusHealthy, Started: aws.ToTime(in.StartedAt), Group: aws.ToString(in.Group),
	}
	for _, c := range in.Containers {
		t.Containers = append(t.Containers, Container{
			Name: aws.ToString(c.Name), Image: aws.ToString(c.Image), Digest: aws.ToString(c.ImageDigest),
			Failed: containerFailed(c), ExitCode: c.ExitCode, Runtime: aws.ToString(c.RuntimeId),
		})
		if c.ExitCode != nil {
			t.Ending += fmt.Sprintf("; %s exited %d", aws.ToString(c.Name), *c.ExitCode)
		}
		if c.Reason != nil {
			t.Ending += "; " + aws.ToString(c.Name) + ": " + *c.Reason
		}
	}
	if service, ok := strings.CutPrefix(t.Group, "service:"); ok {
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
			err = failedToDescribe(out.Failures)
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

// OfService returns a service's tasks, and with stopped set also those that are
// stopping or have lately stopped. The name "" stands for the whole cluster.
func (c *Cluster) OfService(ctx context.Context, service string, stopped bool) ([]Task, error) {
	desired := []types.DesiredStatus{types.DesiredStatusRunning}
	if stopped {
		desired = append(desired, types.DesiredStatusStopped)
	}
	var in ecs.ListTasksInput
	if service != "" {
		in.ServiceName = &service
	}
	arns, err := c.list(ctx, in, desired...)
	if err != nil {
		return nil, err
	}
	return c.Tasks(ctx, arns)
}

// OfFamily returns the tasks of a family, with those that have lately stopped.
func (c *Cluster) OfFamily(ctx context.Context, family string) ([]Task, error) {
	// In this order, a task that flips between the two lists is still seen.
	arns, err := c.list(ctx, ecs.ListTasksInput{Family: &family}, types.DesiredStatusRunning, types.DesiredStatusStopped)
	if err != nil {
		return nil, err
	}
	return c.Tasks(ctx, arns)
}

// StartedBy returns the tasks of a starter that ECS wants running.
func (c *Cluster) StartedBy(ctx context.Context, starter string) ([]Task, error) {
	arns, err := c.list(ctx, ecs.ListTasksInput{StartedBy: &starter}, "") // it must be the only filter
	if err != nil {
		return nil, err
	}
	return c.Tasks(ctx, arns)
}

// OnHost returns the tasks that ECS wants running on a host.
func (c *Cluster) OnHost(ctx context.Context, host string) ([]Task, error) {
	arns, err := c.list(ctx, ecs.ListTasksInput{ContainerInstance: &host}, types.DesiredStatusRunning)
	if err != nil {
		return nil, err
	}
	return c.Tasks(ctx, arns)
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
