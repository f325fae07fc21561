package policy

import (
	"cmp"
	"slices"
	"strings"

	"rollcall/internal/fleet/store"
	"rollcall/internal/usage"
)

// journal is what the rollout engine needs, whatever the kind.
func (s Scope) journal() []Statement {
	return []Statement{s.partitions("Journal", "GetItem Query UpdateItem", store.JournalPartition, store.LeasePartition), s.readAlarms()}
}

// readAlarms is not narrowed: AWS shows a composite alarm only to a caller that may read every alarm.
func (s Scope) readAlarms() Statement {
	alarms := allow("ReadAlarms", "cloudwatch", "DescribeAlarmHistory DescribeAlarms", "*")
	if s.Strict {
		return alarms.by(usage.Alarm, strings.Join(s.Alarms, ""))
	}
	return alarms
}

// passRole is checked when a resource that names a role is created.
func (s Scope) passRole(services ...string) Statement {
	roles := []string{"*"}
	if len(s.Roles) > 0 {
		roles = each(s.Roles, func(role string) string {
			return "arn:" + s.partition() + ":iam::" + orAll(s.Account) + ":role/" + role
		})
	}
	return allow("PassRoles", "iam", "PassRole", roles...).when("StringEquals", "iam:PassedToService", services...).
		implicit().by(usage.Role, strings.Join(s.Roles, ""))
}

// shipping is what it takes to register a revision and deploy it, under either controller.
func (s Scope) shipping() []Statement {
	if s.Strict {
		s.Family = cmp.Or(s.Family, s.Service)
	}
	if s.Strict && s.Family != "" && s.LogGroups == nil {
		s.LogGroups = []string{"/ecs/" + s.Family}
	}
	service, family := orAll(s.Cluster)+"/"+orAll(s.Service), s.arn("ecs", "task-definition/"+orAll(s.Family)+":*")
	return []Statement{
		allow("Revisions", "ecs", "DeregisterTaskDefinition DescribeTaskDefinition", "*").covers("on every task definition"),
		allow("NewRevisions", "ecs", "RegisterTaskDefinition", family).by(usage.TaskDefinition, s.Family),
		allow("CopyTags", "ecs", "TagResource", family).implicit().by(usage.TaskDefinition, s.Family),
		s.passRole("ecs-tasks.amazonaws.com"),
		allow("PreDeploy", "ecs", "RunTask", family).when("ArnLike", "ecs:cluster", s.arn("ecs", "cluster/"+orAll(s.Cluster))).
			by(usage.Cluster, s.Cluster).by(usage.TaskDefinition, s.Family),
		allow("ReadLogs", "logs", "GetLogEvents", each(s.LogGroups, func(group string) string {
			return s.arn("logs", "log-group:"+group+":log-stream:*")
		})...).by(usage.LogGroup, strings.Join(s.LogGroups, "")),
		allow("Deploy", "ecs", "ListServiceDeployments StopServiceDeployment UpdateService",
			s.arn("ecs", "service/"+service), s.arn("ecs", "service-deployment/"+service+"/*")).
			by(usage.Cluster, s.Cluster).by(usage.Service, s.Service),
		allow("ReadTargets", "elasticloadbalancing", "DescribeTargetGroupAttributes DescribeTargetHealth", "*"),
		s.forDeploymentGroup(allow("FindDeploymentGroup", "codedeploy", "ListApplications ListDeploymentGroups", "*")),
		s.onDeploymentGroup("BlueGreen", "BatchGetDeployments CreateDeployment GetDeploymentGroup ListDeployments"),
		s.forDeploymentGroup(stopDeployments("StopBlueGreen")),
		s.forDeploymentGroup(allow("ReadAppSpec", "codedeploy", "GetApplicationRevision", s.application())),
		s.forDeploymentGroup(allow("NewAppSpec", "codedeploy", "RegisterApplicationRevision", s.application()).implicit()),
		s.forDeploymentGroup(s.deploymentConfigs()),
		allow("AppSpecInS3", "s3", "GetObject", s.bucket()+"/*").by(usage.Bucket, s.Bucket).ifNamed(),
		allow("AppSpecVersions", "s3", "GetObjectVersion", s.bucket()+"/*").implicit().by(usage.Bucket, s.Bucket).ifNamed(),
	}
}

func ecsReplace(s Scope) []Statement {
	return slices.Concat(s.journal(), s.shipping(), []Statement{
		s.inCluster("Hosts", "DeleteAttributes DescribeContainerInstances DescribeServices "+
			"DescribeTasks GetTaskProtection ListTasks PutAttributes UpdateContainerInstancesState"),
		allow("ListHosts", "ecs", "ListContainerInstances", s.arn("ecs", "cluster/"+orAll(s.Cluster))).by(usage.Cluster, s.Cluster),
	}, s.surge(), []Statement{readImages(), s.pointer().ifNamed()})
}

// resolveAMIs is for a launch template that names its AMI by a parameter.
func (s Scope) resolveAMIs() []Statement {
	publicImages := "arn:" + s.partition() + ":ssm:" + orAll(s.Region) + "::parameter/aws/service/*"
	return []Statement{
		allow("ResolvePublicAMI", "ssm", "GetParameters", publicImages).implicit(),
		allow("ResolveAMI", "ssm", "GetParameters", s.parameter(s.AMIParameter)).implicit().by(usage.AMIParameter, s.AMIParameter).ifNamed(),
	}
}

// readImages is not narrowed, since images may be in any account and region.
func readImages() Statement { return allow("ReadImages", "ecr", "BatchGetImage DescribeImages", "*") }

func (s Scope) parameter(name string) string {
	return s.arn("ssm", "parameter/"+orAll(strings.TrimPrefix(name, "/")))
}

func (s Scope) pointer() Statement {
	return allow("Pointer", "ssm", "GetParameter PutParameter", s.parameter(s.Parameter)).by(usage.Parameter, s.Parameter)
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
