package cloud

import (
	"strings"

	"rollcall/internal/usage"
)

// LastPart returns the name or id that ends an ARN. A plain name is returned as it is.
func LastPart(arn string) string { return arn[strings.LastIndexByte(arn, '/')+1:] }

// Name is a resource's name or ARN, as a user gave it.
type Name struct {
	Flag    usage.Flag
	Kind    ResourceKind
	Written string
}

// ResourceKind is an ARN's service, and how its resource part begins.
type ResourceKind string

// The kinds that users can name by ARN.
const (
	Cluster            ResourceKind = "ecs:cluster/"
	Service            ResourceKind = "ecs:service/"
	TaskDefinition     ResourceKind = "ecs:task-definition/"
	Parameter          ResourceKind = "ssm:parameter/"
	Function           ResourceKind = "lambda:function:"
	ComputeEnvironment ResourceKind = "batch:compute-environment/"
	JobDefinition      ResourceKind = "batch:job-definition/"
	ConsumableResource ResourceKind = "batch:consumable-resource/"
	JobQueue           ResourceKind = "batch:job-queue/"
	ScalingGroup       ResourceKind = "autoscaling:autoScalingGroup:"
	Role               ResourceKind = "iam:role/"
	Key                ResourceKind = "kms:key/"
	Alarm              ResourceKind = "cloudwatch:alarm:"
	LogGroup           ResourceKind = "logs:log-group:"
	Bucket             ResourceKind = "s3:"
)

// Noun names the kind for an error, as in "a resource of the type ecs:cluster".
func (k ResourceKind) Noun() string {
	return "a resource of the type " + strings.TrimRight(string(k), ":/")
}

// Named returns a name of this kind.
func (k ResourceKind) Named(flag usage.Flag, written string) Name { return Name{flag, k, written} }
