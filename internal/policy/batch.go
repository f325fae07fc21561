package policy

import "slices"

func batchReplace(s Scope) []Statement {
	// The copy's name is the environment's with a suffix, and queues are found as it runs.
	environments, queues := s.arn("batch", "compute-environment/*"), s.arn("batch", "job-queue/*")
	canaryQueues := s.arn("batch", "job-queue/*-rc*-canary")
	return slices.Concat(s.journal(), []Statement{
		allow("ReadBatch", "batch", "DescribeComputeEnvironments DescribeJobDefinitions DescribeJobQueues DescribeJobs ListJobs", "*"),
		allow("Environments", "batch",
			"CreateComputeEnvironment DeleteComputeEnvironment TagResource UntagResource UpdateComputeEnvironment", environments),
		allow("Queues", "batch", "UpdateJobQueue", queues, environments),
		allow("Canary", "batch", "CreateJobQueue DeleteJobQueue SubmitJob TerminateJob",
			canaryQueues, environments, s.arn("batch", "job-definition/*"), s.arn("batch", "job/*")),
		passRole("batch.amazonaws.com", "ec2.amazonaws.com", "spotfleet.amazonaws.com"),
		allow("ReadTasks", "ecs", "DescribeTasks ListTasks", "*"),
		allow("ReadMachines", "ec2", "DescribeImages DescribeInstanceTypes", "*"),
		s.pointer(),
	})
}
