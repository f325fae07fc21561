package policy

import (
	"slices"
	"strings"

	"rollcall/internal/usage"
)

func batchReplace(s Scope) []Statement {
	environments := []string{s.arn("batch", "compute-environment/*")}
	if name := s.Environment; name != "" {
		// The copy's name is the environment's with a suffix.
		environments = []string{s.arn("batch", "compute-environment/"+name), s.arn("batch", "compute-environment/"+name+"-rc??????")}
	}
	return slices.Concat(s.swapping(environments, "CreateComputeEnvironment DeleteComputeEnvironment TagResource UntagResource "), []Statement{
		s.passRole("batch.amazonaws.com", "ec2.amazonaws.com", "spotfleet.amazonaws.com"),
		allow("ReadMachines", "ec2", "DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions", "*"),
		s.pointer(),
	})
}

// batchHandover takes the environment as a prefix, since the old and the new one differ in their ends.
func batchHandover(s Scope) []Statement {
	if s.Environment != "" {
		s.Environment = strings.TrimSuffix(s.Environment, "*") + "*"
	}
	return s.swapping([]string{s.arn("batch", "compute-environment/"+orAll(s.Environment))}, "")
}

// swapping is what moving queues between some environments takes, with more actions on those.
func (s Scope) swapping(environments []string, more string) []Statement {
	canaryQueues := s.arn("batch", "job-queue/*-rc*-canary")
	if s.Environment != "" {
		canaryQueues = s.arn("batch", "job-queue/"+s.Environment+"-rc??????-canary")
	}
	queues := each(s.Queues, func(name string) string { return s.arn("batch", "job-queue/"+name) })
	canary := []string{s.arn("batch", "job-definition/"+orAll(s.Canary)), s.arn("batch", "job-definition/"+orAll(s.Canary)+":*")}
	consumables := each(s.Consumables, func(name string) string { return s.arn("batch", "consumable-resource/"+name) })
	submitted := []string{canaryQueues, s.arn("batch", "job/*")}
	consume := allow("CanaryConsumes", "batch", "SubmitJob", slices.Concat(submitted, canary, consumables)...)
	consume.only = " with consumable resources"
	return slices.Concat(s.journal(), []Statement{
		allow("ReadBatch", "batch", "DescribeComputeEnvironments DescribeJobDefinitions DescribeJobQueues DescribeJobs ListJobs", "*"),
		allow("Environments", "batch", more+"UpdateComputeEnvironment", environments...).by(usage.Environment, s.Environment),
		// An update names every environment of its queue, so it cannot be held to this one.
		allow("Queues", "batch", "UpdateJobQueue", append(queues, s.arn("batch", "compute-environment/*"))...).
			by(usage.Queue, strings.Join(s.Queues, "")),
		allow("Canary", "batch", "CreateJobQueue DeleteJobQueue SubmitJob UpdateJobQueue",
			slices.Concat([]string{canaryQueues}, environments, canary, []string{s.arn("batch", "job/*")})...).
			by(usage.Environment, s.Environment).by(usage.Canary, s.Canary),
		consume.by(usage.Environment, s.Environment).by(usage.Canary, s.Canary).by(usage.Consumable, strings.Join(s.Consumables, "")),
		allow("EndCanary", "batch", "TerminateJob", s.arn("batch", "job/*")).by(usage.Canary, s.Canary).covers("on every job"),
		allow("ReadTasks", "ecs", "DescribeTasks ListTasks", "*"),
	})
}
