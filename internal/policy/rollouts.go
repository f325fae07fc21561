package policy

import (
	"slices"
	"strings"

	"rollcall/internal/fleet/store"
)

// journal is what the rollout engine needs, whatever the kind.
func (s Scope) journal() []Statement {
	return []Statement{s.partitions("Journal", "GetItem Query UpdateItem", store.JournalPartition, store.LeasePartition)}
}

// passRole is checked when a resource that names a role is created.
func passRole(services ...string) Statement {
	return allow("PassRoles", "iam", "PassRole", "*").when("StringEquals", "iam:PassedToService", services...).implicit()
}

// shipping is what it takes to register a revision and deploy it, under either controller.
func (s Scope) shipping() []Statement {
	service := orAll(s.Cluster) + "/" + orAll(s.Service)
	return []Statement{
		// Task definitions cannot be narrowed for all three.
		allow("Revisions", "ecs", "DeregisterTaskDefinition DescribeTaskDefinition RegisterTaskDefinition", "*"),
		allow("CopyTags", "ecs", "TagResource", s.arn("ecs", "task-definition/*")).implicit(),
		passRole("ecs-tasks.amazonaws.com"),
		allow("Deploy", "ecs", "ListServiceDeployments StopServiceDeployment UpdateService",
			s.arn("ecs", "service/"+service), s.arn("ecs", "service-deployment/"+service+"/*")),
		allow("FindDeploymentGroup", "codedeploy", "ListApplications ListDeploymentGroups", "*"),
		allow("BlueGreen", "codedeploy", "BatchGetDeployments CreateDeployment GetDeploymentGroup ListDeployments", s.deploymentGroup()),
		allow("StopBlueGreen", "codedeploy", "StopDeployment", "*"),
		allow("ReadAppSpec", "codedeploy", "GetApplicationRevision", s.application()),
		allow("NewAppSpec", "codedeploy", "RegisterApplicationRevision", s.application()).implicit(),
		s.deploymentConfigs(),
	}
}

func ecsReplace(s Scope) []Statement {
	return slices.Concat(s.journal(), s.shipping(), []Statement{
		s.inCluster("Hosts", "DeleteAttributes DescribeContainerInstances DescribeServices "+
			"DescribeTasks GetTaskProtection ListTasks PutAttributes UpdateContainerInstancesState"),
		allow("ListHosts", "ecs", "ListContainerInstances", s.arn("ecs", "cluster/"+orAll(s.Cluster))),
		allow("ReadGroup", "autoscaling", "DescribeAutoScalingGroups DescribeInstanceRefreshes DescribeScalingActivities", "*"),
		allow("Surge", "autoscaling", "LaunchInstances ResumeProcesses SetInstanceProtection "+
			"SuspendProcesses TerminateInstanceInAutoScalingGroup UpdateAutoScalingGroup", s.scalingGroup()),
		allow("AimedLaunch", "ec2", "CreateFleet", "*").implicit(),
		allow("ReadMachines", "ec2", "DescribeInstanceTypes DescribeInstances DescribeLaunchTemplateVersions DescribeSubnets", "*"),
		allow("ReadHealth", "elasticloadbalancing", "DescribeTargetHealth", "*"),
		readImages(), s.pointer(),
	})
}

// readImages is not narrowed, since images may be in any account and region.
func readImages() Statement { return allow("ReadImages", "ecr", "BatchGetImage DescribeImages", "*") }

func (s Scope) pointer() Statement {
	return allow("Pointer", "ssm", "GetParameter PutParameter", s.arn("ssm", "parameter/"+orAll(strings.TrimPrefix(s.Parameter, "/"))))
}

func ecsDeploy(s Scope) []Statement {
	return slices.Concat(s.journal(), s.shipping(), []Statement{
		s.inCluster("ReadService", "DescribeServices DescribeTasks ListTasks"), readImages(), s.pointer(),
	})
}

func ecsDrift(s Scope) []Statement {
	return []Statement{s.inCluster("ReadServices", "DescribeServices DescribeTasks ListServices ListTasks"), readImages()}
}

func ecsRightsize(s Scope) []Statement {
	return []Statement{
		s.inCluster("ReadService", "DescribeContainerInstances DescribeServices DescribeTasks ListTasks"),
		allow("ReadDefinitions", "ecs", "DescribeTaskDefinition", "*"),
		allow("ReadTypes", "ec2", "DescribeInstanceTypes", "*"),
		allow("ReadPrices", "pricing", "GetProducts", "*"),
	}
}
