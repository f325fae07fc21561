package main

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/spf13/cobra"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/policy"
	"rollcall/internal/usage"
)

// scopeName is a flag that narrows a policy, and that takes a name or an ARN.
type scopeName struct {
	flag usage.Flag
	kind cloud.ResourceKind
	into *string
	what string
}

func scopeNames(s *policy.Scope) []scopeName {
	return []scopeName{
		{usage.ScalingGroup, cloud.ScalingGroup, &s.ScalingGroup, "the Auto Scaling group; may end in *"},
		{usage.Cluster, cloud.Cluster, &s.Cluster, "the ECS cluster"},
		{usage.Service, cloud.Service, &s.Service, "the ECS service"},
		{usage.TaskDefinition, cloud.TaskDefinition, &s.Family, "its task definition's family (default: the service's name)"},
		{usage.Parameter, cloud.Parameter, &s.Parameter, "the SSM pointer; may end in *"},
		{usage.AMIParameter, cloud.Parameter, &s.AMIParameter, "the SSM parameter that a launch template takes its AMI from"},
		{usage.Function, cloud.Function, &s.Function, "the Lambda function"},
		{usage.Bucket, cloud.Bucket, &s.Bucket, "the bucket for its zips, or of revisions or an AppSpec"},
		{usage.SSEKey, cloud.Key, &s.Key, "the KMS key that zips are encrypted with, by its id"},
		{usage.Environment, cloud.ComputeEnvironment, &s.Environment, "the Batch compute environment"},
		{usage.Canary, cloud.JobDefinition, &s.Canary, "the job definition of its canary"},
	}
}

func addScopeFlags(cmd *cobra.Command, scope *policy.Scope) {
	addFleetFlags(cmd, &scope.Fleet)
	flags := cmd.Flags()
	flags.BoolVar(&scope.Strict, usage.Strict.Name(), true, "grant nothing on what is not named; with =false, grant it on every resource")
	flags.StringVar(&scope.Partition, "partition", "", "AWS `partition` (default: the region's)")
	flags.StringVar(&scope.Account, "account", "", "account `id`")
	for _, n := range scopeNames(scope) {
		flags.StringVar(n.into, n.flag.Name(), "", "`name` or ARN of "+n.what)
	}
	flags.StringArrayVar(&scope.Queues, usage.Queue.Name(), nil, "`name` or ARN of a job queue that lists the environment; may be repeated")
	flags.StringArrayVar(&scope.Consumables, usage.Consumable.Name(), nil,
		"`name` or ARN of a consumable resource that the canary's job definition asks for; may be repeated")
	flags.StringArrayVar(&scope.Roles, usage.Role.Name(), nil, "`name` or ARN of a role that tasks or instances run as; may be repeated")
	flags.StringArrayVar(&scope.LogGroups, usage.LogGroup.Name(), nil,
		"`name` or ARN of a log group of the service's containers; may be repeated (default: /ecs/FAMILY)")
	flags.StringArrayVar(&scope.Alarms, usage.Alarm.Name(), nil, "`name` of an alarm that rollouts watch; any one grants the reading of all")
	flags.BoolVar(&scope.Handler, "drain-handler", false, "the host has a drain handler: grant the roll call and ECS only if they are named")
	flags.BoolVar(&scope.ReadyCheck, "ready-check", false, "the host has a ready check: grant the roll call and ECS only if they are named")
	flags.BoolVar(&scope.StopStandalone, "stop-standalone", false, "let hosts stop tasks, for --drain-standalone stop")
	flags.BoolVar(&scope.IgnoreAlarms, "codedeploy-ignore-alarms", false,
		"let hosts update their deployment groups, for the daemon's flag of that name")
	flags.Bool(stopStalledFlag, false,
		"let hosts stop any deployment in the account, or with =false none (unset: those of their deployment groups)")
}

const stopStalledFlag = "codedeploy-stop-stalled"

// stopReach tells a flag that is false from one that is not given.
func stopReach(cmd *cobra.Command) policy.Reach {
	flag := cmd.Flag(stopStalledFlag)
	switch {
	case !flag.Changed:
		return policy.InItsGroups
	case flag.Value.String() == "true":
		return policy.InTheAccount
	default:
		return policy.Nowhere
	}
}

// resolveScope takes ARNs to names. They must all lie in one place, which narrows the policy too.
func resolveScope(scope *policy.Scope) error {
	names := scopeNames(scope)
	repeated := func(flag usage.Flag, kind cloud.ResourceKind, given []string) {
		for i := range given {
			names = append(names, scopeName{flag: flag, kind: kind, into: &given[i]})
		}
	}
	repeated(usage.Queue, cloud.JobQueue, scope.Queues)
	repeated(usage.Consumable, cloud.ConsumableResource, scope.Consumables)
	repeated(usage.LogGroup, cloud.LogGroup, scope.LogGroups)
	repeated(usage.Role, cloud.Role, scope.Roles)
	if parts := strings.Split(scope.Service, "/"); len(parts) == 3 {
		if scope.Cluster = cmp.Or(scope.Cluster, parts[1]); cloud.LastPart(scope.Cluster) != parts[1] {
			return usage.Errorf("%s is in cluster %q, but %s is %q", usage.Service, parts[1], usage.Cluster, scope.Cluster)
		}
	}
	for _, n := range names {
		place := caller.Place{Partition: scope.Partition, Region: scope.Region, Account: scope.Account}
		if scope.Region != "" {
			place.Partition = cmp.Or(place.Partition, policy.PartitionOf(scope.Region))
		}
		if err := place.Check(n.kind.Named(n.flag, *n.into)); err != nil {
			return err
		}
		if given, err := arn.Parse(*n.into); err == nil {
			scope.Partition = given.Partition
			scope.Region, scope.Account = cmp.Or(given.Region, scope.Region), cmp.Or(given.AccountID, scope.Account)
			*n.into = strings.TrimPrefix(given.Service+":"+given.Resource, string(n.kind))
		}
		*n.into = bareName(n.kind, *n.into)
	}
	if strings.HasPrefix(scope.Key, "alias/") {
		return usage.Errorf("%s must be the key's id or ARN here, because a policy cannot name a key by its alias", usage.SSEKey)
	}
	return nil
}

// bareName drops what surrounds a name, such as a revision, an alias or s3://.
func bareName(kind cloud.ResourceKind, name string) string {
	switch kind {
	case cloud.Bucket:
		name, _, _ = strings.Cut(strings.TrimPrefix(name, "s3://"), "/")
	case cloud.ScalingGroup:
		if _, after, isARN := strings.Cut(name, ":autoScalingGroupName/"); isARN {
			return after
		}
	case cloud.TaskDefinition, cloud.Function, cloud.JobDefinition, cloud.LogGroup:
		name, _, _ = strings.Cut(name, ":")
	case cloud.Service:
		return cloud.LastPart(name)
	}
	return name
}
