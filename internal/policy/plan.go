package policy

import (
	"slices"

	"rollcall/internal/fleet/store"
	"rollcall/internal/usage"
)

// plan is what the provider's resources read to refresh and to plan. The gate reads nothing.
func plan(s Scope) []Statement {
	function := s.arn("lambda", "function:"+orAll(s.Function))
	return slices.Concat([]Statement{
		s.partitions("ReadRecords", "GetItem Query", store.JournalPartition),
		s.readAlarms(),
		s.inCluster("ReadService", "DescribeContainerInstances DescribeServices DescribeTasks ListTasks"),
		allow("ReadRevisions", "ecs", "DescribeTaskDefinition", "*").by(usage.Cluster, s.Cluster),
		readImages().by(usage.Cluster, s.Cluster+s.Function),
		allow("ReadGroup", "autoscaling", "DescribeAutoScalingGroups DescribeInstanceRefreshes", "*").by(usage.ScalingGroup, s.ScalingGroup),
		allow("ReadMachines", "ec2", "DescribeInstances DescribeLaunchTemplateVersions", "*").by(usage.ScalingGroup, s.ScalingGroup),
		allow("ReadBatch", "batch", "DescribeComputeEnvironments DescribeJobQueues", "*").by(usage.Environment, s.Environment),
		allow("ReadBatchTasks", "ecs", "DescribeTasks ListTasks", "*").by(usage.Environment, s.Environment),
		allow("ReadFunction", "lambda", "GetAlias GetFunction", function, function+":*").by(usage.Function, s.Function),
	}, s.readBundles(), []Statement{
		allow("DecryptZips", "kms", "Decrypt", s.arn("kms", "key/"+s.Key)).implicit().by(usage.SSEKey, s.Key).ifNamed(),
		allow("ReadPointer", "ssm", "GetParameter", s.parameter(s.Parameter)).by(usage.Parameter, s.Parameter),
	}, s.resolveAMIs(), s.readFleet())
}
