package policy

import (
	"slices"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/usage"
)

// surge is what it takes to add hosts to a group, and to retire others.
func (s Scope) surge() []Statement {
	return append([]Statement{
		allow("ReadGroup", "autoscaling", "DescribeAutoScalingGroups DescribeInstanceRefreshes DescribeScalingActivities", "*"),
		s.onScalingGroup("Surge",
			"LaunchInstances ResumeProcesses SetInstanceProtection SuspendProcesses TerminateInstanceInAutoScalingGroup UpdateAutoScalingGroup"),
		allow("AimedLaunch", "ec2", "CreateFleet", "*").implicit().by(usage.ScalingGroup, s.ScalingGroup).covers("for launches into one zone"),
		allow("ReadMachines", "ec2", "DescribeInstanceTypes DescribeInstances DescribeLaunchTemplateVersions DescribeSubnets", "*"),
	}, s.resolveAMIs()...)
}

func hostsReplace(s Scope) []Statement {
	everyFleet := roster.Fleet{Application: "*", Group: "*"}.Partition()
	templates := s.arn("ec2", "launch-template/*")
	return slices.Concat(s.journal(), s.surge(), []Statement{
		s.partitions("ReadDaemons", "GetItem Query", roster.Directory, everyFleet),
		allow("ReadHooks", "autoscaling", "DescribeLifecycleHooks", "*"),
		allow("ReadAMIs", "ec2", "DescribeImages", "*"),
		allow("ReadTargets", "elasticloadbalancing", "DescribeTargetGroupAttributes DescribeTargetHealth", "*"),
		// Auto Scaling checks that whoever gives a group a template could launch it.
		allow("UseTemplate", "ec2", "RunInstances", "*").when("ArnLike", "ec2:LaunchTemplate", templates).
			implicit().by(usage.ScalingGroup, s.ScalingGroup).covers("from any launch template"),
		allow("TagAtLaunch", "ec2", "CreateTags", "*").when("StringEquals", "ec2:CreateAction", "RunInstances").
			implicit().by(usage.ScalingGroup, s.ScalingGroup),
		s.passRole("ec2.amazonaws.com"),
		allow("NameOldAMI", "ec2", "CreateLaunchTemplateVersion", templates).
			by(usage.AMIParameter, s.AMIParameter).covers("on every launch template"),
		// Only ECS can say that the hosts are in no cluster.
		allow("FindClusters", "ecs", "ListClusters", "*"),
		allow("FindHosts", "ecs", "ListContainerInstances", s.arn("ecs", "cluster/*")),
		s.inCluster("Drain",
			"DescribeContainerInstances DescribeServices DescribeTasks GetTaskProtection ListTasks UpdateContainerInstancesState"),
		allow("ReadDefinitions", "ecs", "DescribeTaskDefinition", "*").by(usage.Cluster, s.Cluster),
	})
}
