package policy

import (
	"rollcall/internal/fleet/roster"
	"rollcall/internal/usage"
)

// host covers the roll call if it is given a deployment group, draining if it is
// given a cluster, and both if it is told nothing.
func host(s Scope) []Statement {
	everything := !s.Fleet.HasRollCall() && s.Cluster == "" && !s.Handler
	fleets := s.perFleet(func(s Scope) string { return s.Fleet.Partition() })
	if everything {
		fleets = []string{roster.Fleet{Application: "*", Group: "*"}.Partition()}
	}
	register := s.partitions("Register", "UpdateItem", append([]string{roster.Directory}, fleets...)...)
	if everything {
		register = register.by(usage.DeploymentGroup, "")
	}
	all := []Statement{
		register,
		// Even with no ECS agent, the daemon completes its hook.
		allow("FindHooks", "autoscaling", "DescribeAutoScalingInstances DescribeLifecycleHooks", "*"),
		s.onScalingGroup("HoldAndRelease", "CompleteLifecycleAction RecordLifecycleActionHeartbeat"),
	}
	if everything || s.Fleet.HasRollCall() {
		all = append(all,
			s.forDeploymentGroup(s.partitions("ReadRoster", "GetItem Query", fleets...)),
			s.forDeploymentGroup(s.partitions("ForgetTerminated", "DeleteItem", fleets...)),
			allow("FindMembers", "autoscaling", "DescribeAutoScalingGroups", "*"),
			allow("ReadTags", "ec2", "DescribeInstances", "*"),
			s.onDeploymentGroup("CatchUp", "BatchGetDeployments CreateDeployment GetDeploymentGroup ListDeployments"),
			// These have no resource type.
			allow("ReadTargets", "codedeploy", "BatchGetDeploymentTargets ListDeploymentTargets", "*"),
			// RegisterApplicationRevision is withheld, so that a host can deploy nothing new.
			s.forDeploymentGroup(allow("KnownRevisions", "codedeploy", "GetApplicationRevision", s.perFleet(Scope.application)...).implicit()),
			s.deploymentConfigs().implicit(),
		)
	}
	if everything || s.Cluster != "" {
		all = append(all, s.inCluster("Drain",
			"DescribeContainerInstances DescribeServices DescribeTasks GetTaskProtection ListTasks UpdateContainerInstancesState"))
	}
	if s.StopStalled {
		all = append(all, stopDeployments("StopStalled"))
	}
	if s.StopStandalone {
		all = append(all, s.inCluster("StopStandalone", "StopTask"))
	}
	return all
}

func stopDeployments(sid string) Statement {
	return allow(sid, "codedeploy", "StopDeployment", "*").covers("on every deployment in the account")
}

func (s Scope) deploymentConfigs() Statement {
	return allow("DeploymentConfigs", "codedeploy", "GetDeploymentConfig", s.arn("codedeploy", "deploymentconfig:*"))
}

func operator(s Scope) []Statement {
	return []Statement{
		allow("Init", "dynamodb", "CreateTable DescribeTimeToLive UpdateTimeToLive", s.table()),
		allow("ReadTable", "dynamodb", "DescribeTable GetItem Query", s.table()),
		allow("ReadGroups", "autoscaling", "DescribeAutoScalingGroups DescribeLifecycleHooks DescribePolicies", "*"),
		allow("ReadMachines", "ec2", "DescribeInstanceTypes DescribeInstances DescribeLaunchTemplateVersions DescribeSubnets", "*"),
		s.onDeploymentGroup("ReadDeployments", "BatchGetDeployments GetDeploymentGroup ListDeployments"),
		allow("ReadTargets", "codedeploy", "BatchGetDeploymentTargets ListDeploymentTargets", "*"),
		s.inCluster("ReadServices", "DescribeContainerInstances DescribeServices DescribeTasks ListServices ListTasks"),
		allow("ReadDefinitions", "ecs", "DescribeTaskDefinition", "*"),
	}
}
