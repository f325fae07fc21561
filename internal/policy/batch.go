package policy

import "slices"

// batchReplace covers every environment and queue: the copy's name is made at run
// time, and an update of a queue is checked against all that the queue lists.
func batchReplace(s Scope) []Statement {
	environments, queues := s.arn("batch", "compute-environment/*"), s.arn("batch", "job-queue/*")
	canary := s.arn("batch", "job-queue/*-rc-*-canary")
	return slices.Concat(s.journal(), []Statement{
		allow("ReadBatch", "batch", "DescribeComputeEnvironments DescribeJobDefinitions DescribeJobQueues ListJobs", "*"),
		allow("SwapEnvironments", "batch", "CreateComputeEnvironment DeleteComputeEnvironment TagResource UpdateComputeEnvironment", environments),
		allow("MoveQueues", "batch", "UpdateJobQueue", queues, environments),
		allow("Canary", "batch", "CreateJobQueue DeleteJobQueue SubmitJob", canary, environments, s.arn("batch", "job-definition/*"), s.arn("batch", "job/*")),
		allow("WatchJobs", "ecs", "DescribeTasks ListTasks", "*"),
		allow("CheckAMI", "ec2", "DescribeImages", "*"),
		passRole("batch.amazonaws.com", "ec2.amazonaws.com", "spotfleet.amazonaws.com"),
		s.pointer(),
	})
}
