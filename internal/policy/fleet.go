package policy

import (
	"rollcall/internal/fleet/roster"
)

// host covers the roll call if it is given a deployment group, draining if it is
// given a cluster, and both if it is told nothing.
func host(s Scope) []Statement {
	everything := !s.HostWorkNamed()
	fleets := s.perFleet(func(s Scope) string { return s.Fleet.Partition() })
	if everything {
		fleets = []string{roster.Fleet{Application: "*", Group: "*"}.Partition()}
	}
	register := s.partitions("Register", "UpdateItem", append([]string{roster.Directory}, fleets...)...)
	// Hosts with no roll call read their roster and their group too, to take turns at a drain.
	readRoster := s.partitions("ReadRoster", "GetItem Query", fleets...)
	if everything {
		register = s.forDeploymentGroup(register)
	}
	rollCall := everything || s.Fleet.HasRollCall()
	if rollCall {
		readRoster = s.forDeploymentGroup(readRoster)
	}
	all := []Statement{
		register,
		readRoster,
		allow("FindMembers", "autoscaling", "DescribeAutoScalingGroups", "*"),
		// Whatever else it does, the daemon completes its hooks.
		allow("FindHooks", "autoscaling", "DescribeAutoScalingInstances DescribeLifecycleHooks", "*"),
		s.onScalingGroup("HoldAndRelease", "CompleteLifecycleAction RecordLifecycleActionHeartbeat"),
	}
	if rollCall {
		all = append(all,
			s.forDeploymentGroup(s.partitions("ForgetTerminated", "DeleteItem", fleets...)),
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
	if rollCall && s.StopStalled == InItsGroups {
		all = append(all, s.onDeploymentGroup("StopStalled", "StopDeployment"))
	}
	if s.StopStalled == InTheAccount {
		all = append(all, stopDeployments("StopStalled"))
	}
	if rollCall && s.IgnoreAlarms {
		update := s.onDeploymentGroup("IgnoreAlarms", "UpdateDeploymentGroup").implicit()
		all = append(all, update.covers("on every setting of the deployment group"))
	}
	if len(s.Then) > 0 {
		all = append(all, s.turnTags())
	}
	if s.StopStandalone {
		all = append(all, s.inCluster("StopStandalone", "StopTask"))
	}
	return all
}

// turnTags lets a host give itself its turn tags, and no other tag.
func (s Scope) turnTags() Statement {
	// The first key is the caller's instance, and the variable is the id of the one that is tagged.
	tagging := allow("SetTurnTags", "ec2", "CreateTags", s.arn("ec2", "instance/*")).
		when("ArnLike", "ec2:SourceInstanceARN", s.arn("ec2", "instance/${ec2:InstanceID}"))
	var keys []string
	for _, fleet := range s.Then {
		tag := fleet.TurnTag()
		keys = append(keys, tag.Key)
		// A call sets one tag, so the others are absent from it.
		tagging = tagging.when("StringEqualsIfExists", "aws:RequestTag/"+tag.Key, tag.Value)
	}
	return tagging.when("ForAllValues:StringEquals", "aws:TagKeys", keys...)
}

func stopDeployments(sid string) Statement {
	return allow(sid, "codedeploy", "StopDeployment", "*").covers("on every deployment in the account")
}

func (s Scope) deploymentConfigs() Statement {
	return allow("DeploymentConfigs", "codedeploy", "GetDeploymentConfig", s.arn("codedeploy", "deploymentconfig:*"))
}

func operator(s Scope) []Statement {
	return append([]Statement{
		allow("Init", "dynamodb", "CreateTable DescribeTimeToLive UpdateTimeToLive", s.table()),
		allow("ReadTable", "dynamodb", "DescribeTable GetItem Query", s.table()),
		allow("ReadGroups", "autoscaling", "DescribeAutoScalingGroups DescribeLifecycleHooks DescribePolicies", "*"),
		allow("ReadMachines", "ec2", "DescribeInstanceTypes DescribeInstances DescribeLaunchTemplateVersions DescribeSubnets", "*"),
		// For a daemon with empty settings, the gate must find out whether any deployment group selects its host.
		allow("FindApplications", "codedeploy", "ListApplications", "*"),
		allow("FindDeploymentGroups", "codedeploy", "GetDeploymentGroup ListDeploymentGroups",
			s.arn("codedeploy", "application:*"), s.arn("codedeploy", "deploymentgroup:*/*")),
		s.onDeploymentGroup("ReadDeployments", "BatchGetDeployments ListDeployments"),
		allow("ReadTargets", "codedeploy", "BatchGetDeploymentTargets ListDeploymentTargets", "*"),
		s.inCluster("ReadServices", "DescribeContainerInstances DescribeServices DescribeTasks ListServices ListTasks"),
		allow("ReadDefinitions", "ecs", "DescribeTaskDefinition", "*"),
		s.readAlarms(),
	}, s.resolveAMIs()...)
}
