// Package policy writes the IAM policies that rollcall's programs need. Tests
// hold each one against the calls that its scenarios really make.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// Document is an IAM policy.
type Document struct {
	Version   string
	Statement []Statement
}

// Statement allows some actions.
type Statement struct {
	Sid       string
	Effect    string
	Action    []string
	Resource  []string
	Condition map[string]map[string][]string `json:",omitempty"`
	// Implicit marks actions that AWS checks as part of another call.
	Implicit bool `json:"-"`

	// unnamed are the flags that would narrow it, and that were not given.
	unnamed []string
	// optional says that it is granted only on what is named, even without Strict.
	optional bool
	// wide is what it allows that no flag can narrow, if that is more than reading.
	wide string
	// only says which use of its actions it is for, if another statement allows them too.
	only string
}

// Scope narrows a policy. A name that is left empty stands for all, or with Strict for none.
type Scope struct {
	Strict                     bool
	Partition, Region, Account string
	Table                      string
	Fleet                      roster.Fleet
	// Then are a host's further deployment groups.
	Then []roster.Fleet
	// ScalingGroup may end in *, for a group that is named by a prefix.
	ScalingGroup     string
	Cluster, Service string
	// Family is the service's task definition. With Strict it defaults to the service's name.
	Family                  string
	Parameter, AMIParameter string
	// LogGroups are those of its containers. With Strict they default to /ecs/FAMILY.
	LogGroups        []string
	Function, Bucket string
	// Key is the id of the KMS key that zips are encrypted with.
	Key                 string
	Environment, Canary string
	Queues, Alarms      []string
	// Consumables are the consumable resources that the canary asks for.
	Consumables []string
	// Roles may be passed to what a rollout creates. Each is a name, with its path.
	Roles []string
	// A host with a drain handler or a ready check has work even with no deployment group or cluster.
	Handler, ReadyCheck bool
	// These add rights that a host has only on request.
	StopStandalone, IgnoreAlarms bool
	StopStalled                  Reach
}

// Reach is where a host may stop a stalled deployment.
type Reach int

// The reaches. AWS's sources disagree on whether StopDeployment takes a deployment group's ARN.
// If it does not, the first allows nothing.
const (
	InItsGroups Reach = iota
	InTheAccount
	Nowhere
)

// HostWorkNamed reports whether the scope says what a host does. If not, its policy covers all that a host can do.
func (s Scope) HostWorkNamed() bool {
	return s.Fleet.HasRollCall() || s.Cluster != "" || s.Handler || s.ReadyCheck
}

// Policy is what one use of rollcall needs.
type Policy struct {
	Name, For  string
	statements func(Scope) []Statement
}

// The policies.
var (
	Host          = Policy{"host", "rollcalld, in the instance role", host}
	Operator      = Policy{"operator", "init, status, wait, doctor and reading rollouts", operator}
	Plan          = Policy{"plan", "terraform plan with the provider; it only reads", plan}
	ECSDrift      = Policy{"ecs-drift", "ecs drift", ecsDrift}
	ECSRightsize  = Policy{"ecs-rightsize", "ecs rightsize", ecsRightsize}
	ECSReplace    = Policy{"ecs-replace", "ecs replace", ecsReplace}
	ECSDeploy     = Policy{"ecs-deploy", "ecs deploy and ecs rollback", ecsDeploy}
	BatchReplace  = Policy{"batch-replace", "batch replace", batchReplace}
	BatchHandover = Policy{"batch-handover", "batch handover", batchHandover}
	LambdaRelease = Policy{"lambda-release", "lambda release, publish and rollback", lambdaRelease}

	CodeDeployRelease = Policy{"codedeploy-release", "codedeploy release and rollback", codeDeployRelease}
	HostsReplace      = Policy{"hosts-replace", "hosts replace and rollback", hostsReplace}
)

// Document returns the policy, narrowed to a scope.
func (p Policy) Document(s Scope) Document {
	granted := slices.DeleteFunc(p.statements(s), func(st Statement) bool { return len(st.unnamed) > 0 && (s.Strict || st.optional) })
	return Document{Version: "2012-10-17", Statement: granted}
}

// Notes says what the document grants on more than was named or, with Strict, leaves out for that reason.
func (p Policy) Notes(s Scope) (notes []string) {
	for _, st := range p.statements(s) {
		actions, flags := text.Some(st.Action, 3)+st.only, strings.Join(st.unnamed, " and ")
		switch {
		case flags != "" && s.Strict:
			notes = append(notes, fmt.Sprintf("not granted: %s; if you need that, give %s", actions, flags))
		case flags != "" && !st.optional:
			notes = append(notes, fmt.Sprintf("wide: %s on every resource; narrow it with %s", actions, flags))
		case flags == "" && st.wide != "":
			notes = append(notes, fmt.Sprintf("wide: %s %s, which IAM cannot narrow", actions, st.wide))
		}
	}
	return notes
}

// PartitionOf returns the partition that a region is in.
func PartitionOf(region string) string {
	for prefix, partition := range map[string]string{
		"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc",
		"us-iso-": "aws-iso", "us-isob-": "aws-iso-b", "eu-isoe-": "aws-iso-e", "us-isof-": "aws-iso-f",
	} {
		if strings.HasPrefix(region, prefix) {
			return partition
		}
	}
	return "aws"
}

// allow takes the service's prefix and its operations, separated by spaces.
func allow(sid, service, operations string, resources ...string) Statement {
	s := Statement{Sid: sid, Effect: "Allow", Resource: resources}
	for operation := range strings.FieldsSeq(operations) {
		s.Action = append(s.Action, service+":"+operation)
	}
	return s
}

// when adds a condition. All of a statement's must hold.
func (s Statement) when(operator, key string, values ...string) Statement {
	keys := map[string][]string{key: values}
	maps.Copy(keys, s.Condition[operator])
	all := map[string]map[string][]string{}
	maps.Copy(all, s.Condition)
	all[operator] = keys
	s.Condition = all
	return s
}

func (s Statement) implicit() Statement {
	s.Implicit = true
	return s
}

// by says that the statement is narrowed by a flag's value.
func (s Statement) by(flag usage.Flag, value string) Statement {
	if value == "" {
		s.unnamed = append(s.unnamed, flag.String())
	}
	return s
}

// ifNamed is for a right that few need.
func (s Statement) ifNamed() Statement {
	s.optional = true
	return s
}

func (s Statement) covers(what string) Statement {
	s.wide = what
	return s
}

// each returns an ARN for each name, or one for all if there is none.
func each(names []string, arn func(string) string) (arns []string) {
	for _, name := range names {
		arns = append(arns, arn(name))
	}
	if len(arns) == 0 {
		return []string{arn("*")}
	}
	return arns
}

func (s Scope) partition() string { return cmp.Or(s.Partition, PartitionOf(s.Region)) }

func (s Scope) bucket() string { return "arn:" + s.partition() + ":s3:::" + orAll(s.Bucket) }

// onDeploymentGroup allows CodeDeploy operations on the deployment group.
func (s Scope) onDeploymentGroup(sid, operations string) Statement {
	return s.forDeploymentGroup(allow(sid, "codedeploy", operations, s.perFleet(Scope.deploymentGroup)...))
}

// forDeploymentGroup marks a statement that only a deployment group has use for.
func (s Scope) forDeploymentGroup(st Statement) Statement {
	return st.by(usage.Application, s.Fleet.Group).by(usage.DeploymentGroup, s.Fleet.Group) // neither is taken alone
}

// perFleet gives a name for each of the deployment groups, without repeats.
func (s Scope) perFleet(name func(Scope) string) (names []string) {
	for _, s.Fleet = range append([]roster.Fleet{s.Fleet}, s.Then...) {
		if !slices.Contains(names, name(s)) {
			names = append(names, name(s))
		}
	}
	return names
}

func orAll(name string) string { return cmp.Or(name, "*") }

func (s Scope) arn(service, resource string) string {
	return strings.Join([]string{"arn", s.partition(), service, orAll(s.Region), orAll(s.Account), resource}, ":")
}

// partitions allows DynamoDB operations on some of the table's partitions.
func (s Scope) partitions(sid, operations string, keys ...string) Statement {
	return allow(sid, "dynamodb", operations, s.table()).when("ForAllValues:StringLike", "dynamodb:LeadingKeys", keys...)
}

func (s Scope) table() string { return s.arn("dynamodb", "table/"+orAll(s.Table)) }

func (s Scope) onScalingGroup(sid, operations string) Statement {
	group := s.arn("autoscaling", "autoScalingGroup:*:autoScalingGroupName/"+orAll(s.ScalingGroup))
	return allow(sid, "autoscaling", operations, group).by(usage.ScalingGroup, s.ScalingGroup)
}

func (s Scope) deploymentGroup() string {
	return s.arn("codedeploy", "deploymentgroup:"+orAll(s.Fleet.Application)+"/"+orAll(s.Fleet.Group))
}

func (s Scope) application() string {
	return s.arn("codedeploy", "application:"+orAll(s.Fleet.Application))
}

// inCluster allows ECS operations whose resources all lie in the cluster.
func (s Scope) inCluster(sid, operations string) Statement {
	return allow(sid, "ecs", operations, "*").
		when("ArnLike", "ecs:cluster", s.arn("ecs", "cluster/"+orAll(s.Cluster))).by(usage.Cluster, s.Cluster)
}
