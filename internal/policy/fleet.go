package policy

import "rollcall/internal/fleet/roster"

// host covers the roll call if it is given a deployment group, draining if it is
// given a cluster, and both if neither.
func host(s Scope) []Statement {
	everything := !s.Fleet.HasRollCall() && s.Cluster == ""
	partition := s.Fleet.Partition()
	if everything {
		partition = roster.Fleet{Application: "*", Group: "*"}.Partition()
	}
	all := []Statement{
		s.partitions("Register", "UpdateItem", roster.Directory, partition),
		// Even with no ECS agent, the daemon completes its hook.
		allow("FindHooks", "autoscaling", "DescribeAutoScalingInstances DescribeLifecycleHooks", "*"),
		allow("HoldAndRelease", "autoscaling", "CompleteLifecycleAction RecordLifecycleActionHeartbeat", s.scalingGroup()),
	}
	if everything || s.Fleet.HasRollCall() {
		all = append(all,
			s.partitions("ReadRoster", "GetItem Query", partition),
			s.partitions("ForgetTerminated", "DeleteItem", partition),
			allow("FindMembers", "autoscaling", "DescribeAutoScalingGroups", "*"),
			allow("ReadTags", "ec2", "DescribeInstances", "*"),
			allow("CatchUp", "codedeploy", "BatchGetDeployments CreateDeployment GetDeploymentGroup ListDeployments", s.deploymentGroup()),
			// These have no resource type.
			allow("ReadTargets", "codedeploy", "BatchGetDeploymentTargets ListDeploymentTargets", "*"),
			// RegisterApplicationRevision is withheld, so that a host can deploy nothing new.
			allow("KnownRevisions", "codedeploy", "GetApplicationRevision", s.application()).implicit(),
			s.deploymentConfigs(),
		)
	}
	if everything || s.Cluster != "" {
		all = append(all, s.inCluster("Drain",
			"DescribeContainerInstances DescribeServices DescribeTasks GetTaskProtection ListTasks UpdateContainerInstancesState"))
	}
	if s.StopStalled {
		// It has no resource type, so this covers every deployment in the account.
		all = append(all, allow("StopStalled", "codedeploy", "StopDeployment", "*"))
	}
	if s.StopStandalone {
		all = append(all, s.inCluster("StopStandalone", "StopTask"))
	}
	return all
}

func (s Scope) deploymentConfigs() Statement {
	return allow("DeploymentConfigs", "codedeploy", "GetDeploymentConfig", s.arn("codedeploy", "deploymentconfig:*")).implicit()
}

func operator(s Scope) []Statement {
	return []Statement{
		allow("Init", "dynamodb", "CreateTable DescribeTimeToLive UpdateTimeToLive", s.table()),
		allow("ReadTable", "dynamodb", "DescribeTable GetItem Query", s.table()),
		allow("ReadGroups", "autoscaling", "DescribeAutoScalingGroups DescribeLifecycleHooks DescribePolicies", "*"),
		allow("ReadMachines", "ec2", "DescribeInstanceTypes DescribeInstances DescribeLaunchTemplateVersions DescribeSubnets", "*"),
		allow("ReadDeployments", "codedeploy", "BatchGetDeployments GetDeploymentGroup ListDeployments", s.deploymentGroup()),
		allow("ReadTargets", "codedeploy", "BatchGetDeploymentTargets ListDeploymentTargets", "*"),
		s.inCluster("ReadServices", "DescribeContainerInstances DescribeServices DescribeTasks ListTasks"),
		allow("ReadDefinitions", "ecs", "DescribeTaskDefinition", "*"),
	}
}
