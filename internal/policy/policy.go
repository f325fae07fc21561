// Package policy writes the IAM policies that rollcall's programs need. Tests
// hold each one against the calls that its scenarios really make.
package policy

import (
	"cmp"
	"strings"

	"rollcall/internal/fleet/roster"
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
}

// Scope narrows a policy. A name that is left empty stands for all.
type Scope struct {
	Partition, Region, Account string
	Table                      string
	Fleet                      roster.Fleet
	// ScalingGroup may end in *, for a group that is named by a prefix.
	ScalingGroup     string
	Cluster, Service string
	Parameter        string
	Function, Bucket string
	// These add rights that a host has only on request.
	StopStandalone, StopStalled bool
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
	ECSDrift      = Policy{"ecs-drift", "ecs drift", ecsDrift}
	ECSRightsize  = Policy{"ecs-rightsize", "ecs rightsize", ecsRightsize}
	ECSReplace    = Policy{"ecs-replace", "ecs replace", ecsReplace}
	ECSDeploy     = Policy{"ecs-deploy", "ecs deploy and ecs rollback", ecsDeploy}
	BatchReplace  = Policy{"batch-replace", "batch replace", batchReplace}
	LambdaRelease = Policy{"lambda-release", "lambda release, publish and rollback", lambdaRelease}
)

// Document returns the policy, narrowed to a scope.
func (p Policy) Document(s Scope) Document {
	return Document{Version: "2012-10-17", Statement: p.statements(s)}
}

// allow takes the service's prefix and its operations, separated by spaces.
func allow(sid, service, operations string, resources ...string) Statement {
	s := Statement{Sid: sid, Effect: "Allow", Resource: resources}
	for operation := range strings.FieldsSeq(operations) {
		s.Action = append(s.Action, service+":"+operation)
	}
	return s
}

func (s Statement) when(operator, key string, values ...string) Statement {
	s.Condition = map[string]map[string][]string{operator: {key: values}}
	return s
}

func (s Statement) implicit() Statement {
	s.Implicit = true
	return s
}

func orAll(name string) string { return cmp.Or(name, "*") }

func (s Scope) arn(service, resource string) string {
	return strings.Join([]string{"arn", cmp.Or(s.Partition, "aws"), service, orAll(s.Region), orAll(s.Account), resource}, ":")
}

// partitions allows DynamoDB operations on some of the table's partitions.
func (s Scope) partitions(sid, operations string, keys ...string) Statement {
	return allow(sid, "dynamodb", operations, s.table()).when("ForAllValues:StringLike", "dynamodb:LeadingKeys", keys...)
}

func (s Scope) table() string { return s.arn("dynamodb", "table/"+orAll(s.Table)) }

func (s Scope) scalingGroup() string {
	return s.arn("autoscaling", "autoScalingGroup:*:autoScalingGroupName/"+orAll(s.ScalingGroup))
}

func (s Scope) deploymentGroup() string {
	return s.arn("codedeploy", "deploymentgroup:"+orAll(s.Fleet.Application)+"/"+orAll(s.Fleet.Group))
}

func (s Scope) application() string {
	return s.arn("codedeploy", "application:"+orAll(s.Fleet.Application))
}

// inCluster allows ECS operations whose resources all lie in the cluster.
func (s Scope) inCluster(sid, operations string) Statement {
	return allow(sid, "ecs", operations, "*").when("ArnLike", "ecs:cluster", s.arn("ecs", "cluster/"+orAll(s.Cluster)))
}
