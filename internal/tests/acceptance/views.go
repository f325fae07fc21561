package acceptance

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	batchtypes "github.com/aws/aws-sdk-go-v2/service/batch/types"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	deploytypes "github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"rollcall/internal/cloud"
)

// agreed returns the value that all have, or "".
func agreed(values []string) string {
	if values = slices.Compact(values); len(values) == 1 {
		return values[0]
	}
	return ""
}

// aliasCode is the hash of the code that the alias serves from a published version.
func (r *run) aliasCode(ctx context.Context) (string, error) {
	client := lambda.NewFromConfig(r.aws)
	alias, err := client.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: new(function), Name: new("live")})
	if err != nil || *alias.FunctionVersion == "$LATEST" {
		return "", err
	}
	out, err := client.GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: new(function), Qualifier: alias.FunctionVersion})
	if err != nil {
		return "", err
	}
	return *out.Configuration.CodeSha256, nil
}

// digestOf shows the image that every task of the services runs.
func (r *run) digestOf(cluster string, services ...string) view {
	return func(ctx context.Context) (string, error) {
		client := ecs.NewFromConfig(r.aws)
		var digests []string
		for _, service := range services {
			list, err := client.ListTasks(ctx, &ecs.ListTasksInput{Cluster: &cluster, ServiceName: &service})
			if err != nil || len(list.TaskArns) == 0 {
				return "", err
			}
			out, err := client.DescribeTasks(ctx, &ecs.DescribeTasksInput{Cluster: &cluster, Tasks: list.TaskArns})
			if err != nil {
				return "", err
			}
			for _, task := range out.Tasks {
				if aws.ToString(task.LastStatus) != "RUNNING" {
					return "", nil
				}
				digests = append(digests, aws.ToString(task.Containers[0].ImageDigest))
			}
		}
		return agreed(digests), nil
	}
}

// hostsOf shows the instances of the one group whose name starts so, once they are all in service.
func (r *run) hostsOf(prefix string) view {
	return func(ctx context.Context) (string, error) {
		var groups, hosts []string
		for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(autoscaling.NewFromConfig(r.aws), nil); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return "", err
			}
			for _, g := range page.AutoScalingGroups {
				for _, i := range g.Instances {
					if !strings.HasPrefix(*g.AutoScalingGroupName, prefix) {
						continue
					}
					if i.LifecycleState != "InService" {
						return "", nil
					}
					groups, hosts = append(groups, *g.AutoScalingGroupName), append(hosts, *i.InstanceId)
				}
			}
		}
		if agreed(groups) == "" {
			return "", nil
		}
		slices.Sort(hosts)
		return strings.Join(hosts, " "), nil
	}
}

// installed shows the revision that the last install on each of the fleet's hosts has succeeded with.
// The example has traffic control, so a success also means that the host passed the load balancer's check.
func (r *run) installed(ctx context.Context) (string, error) {
	hosts, err := r.hostsOf(fleet)(ctx)
	if err != nil {
		return "", err
	}
	deployments, err := r.deployments(ctx)
	if err != nil {
		return "", err
	}
	var revisions []string
	for host := range strings.FieldsSeq(hosts) {
		revision, err := r.lastInstall(ctx, host, deployments)
		if err != nil {
			return "", err
		}
		revisions = append(revisions, revision)
	}
	return agreed(revisions), nil
}

// deployments lists the fleet's, newest first.
func (r *run) deployments(ctx context.Context) (all []deploytypes.DeploymentInfo, _ error) {
	client := codedeploy.NewFromConfig(r.aws)
	ofFleet := codedeploy.ListDeploymentsInput{ApplicationName: new(application), DeploymentGroupName: new("web")}
	list, err := client.ListDeployments(ctx, &ofFleet)
	if err != nil {
		return nil, err
	}
	for _, id := range list.Deployments {
		out, err := client.GetDeployment(ctx, &codedeploy.GetDeploymentInput{DeploymentId: &id})
		if err != nil {
			return nil, err
		}
		all = append(all, *out.DeploymentInfo)
	}
	slices.SortFunc(all, func(a, b deploytypes.DeploymentInfo) int { return b.CreateTime.Compare(*a.CreateTime) })
	return all, nil
}

func (r *run) lastInstall(ctx context.Context, host string, deployments []deploytypes.DeploymentInfo) (string, error) {
	for _, d := range deployments {
		in := codedeploy.GetDeploymentTargetInput{DeploymentId: d.DeploymentId, TargetId: &host}
		out, err := codedeploy.NewFromConfig(r.aws).GetDeploymentTarget(ctx, &in)
		switch {
		case cloud.Is(err, "DeploymentTargetDoesNotExistException", "InvalidDeploymentTargetIdException", "InstanceDoesNotExistException"):
		case cloud.Is(err, "DeploymentNotStartedException"):
			return "", nil
		case err != nil:
			return "", err
		case out.DeploymentTarget.InstanceTarget.Status == deploytypes.TargetStatusSucceeded:
			return path.Base(*d.Revision.S3Location.Key), nil
		case out.DeploymentTarget.InstanceTarget.Status != deploytypes.TargetStatusSkipped:
			return "", nil
		}
	}
	return "", nil
}

// queueEnvironment shows the one environment of a queue that takes jobs.
func (r *run) queueEnvironment(ctx context.Context) (string, error) {
	out, err := batch.NewFromConfig(r.aws).DescribeJobQueues(ctx, &batch.DescribeJobQueuesInput{JobQueues: []string{queue}})
	if err != nil || len(out.JobQueues) == 0 {
		return "", err
	}
	q := out.JobQueues[0]
	if q.State != batchtypes.JQStateEnabled || q.Status != batchtypes.JQStatusValid || len(q.ComputeEnvironmentOrder) != 1 {
		return "", nil
	}
	return cloud.LastPart(*q.ComputeEnvironmentOrder[0].ComputeEnvironment), nil
}

func (r *run) submitJob(ctx context.Context) (id string, _ error) {
	in := batch.SubmitJobInput{JobName: new(queue), JobQueue: new(queue), JobDefinition: &r.stage.JobDefinition}
	out, err := batch.NewFromConfig(r.aws).SubmitJob(ctx, &in)
	if err != nil {
		return "", err
	}
	return *out.JobId, nil
}

func (r *run) statusOf(job string) view {
	return func(ctx context.Context) (string, error) {
		out, err := batch.NewFromConfig(r.aws).DescribeJobs(ctx, &batch.DescribeJobsInput{Jobs: []string{job}})
		if err != nil || len(out.Jobs) == 0 {
			return "", err
		}
		return string(out.Jobs[0].Status), nil
	}
}
