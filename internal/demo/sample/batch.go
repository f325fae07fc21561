package sample

import (
	"fmt"
	"time"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
)

// The names of the Batch set-up.
const (
	Environment   = "crunch"
	Queue         = "jobs"
	JobDefinition = "work"
	InstanceRole  = "arn:aws:iam::123456789012:instance-profile/crunch"
	// The environment starts on OldAMI. Instances of DeadAMI never join it.
	OldAMI  = "ami-0123456789abcdef0"
	NewAMI  = "ami-0fedcba9876543210"
	DeadAMI = "ami-0000000000000dead"
)

// EnvironmentRequest is the JSON that creates an environment like the sample's.
func EnvironmentRequest(name, ami string) string {
	return fmt.Sprintf(`{"computeEnvironmentName": %q, "type": "MANAGED", "tags": {"team": "data"},
		"serviceRole": "arn:aws:iam::123456789012:role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch", "computeResources": {
		"type": "EC2", "allocationStrategy": "BEST_FIT", "minvCpus": 0, "maxvCpus": 256, "desiredvCpus": 0, "instanceTypes": ["m5.large"],
		"instanceRole": %q, "subnets": ["subnet-0a"], "securityGroupIds": ["sg-0a"], "tags": {"Name": "crunch"},
		"ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": %q}]}}`, name, InstanceRole, ami)
}

// AddCrunch adds an environment, its queue, and a job definition. Call it inside Do.
func AddCrunch(sb *sandbox.Sandbox) *batch.Environment {
	return AddCrunchAs(sb, EnvironmentRequest(Environment, OldAMI))
}

// AddCrunchAs is AddCrunch for an environment that the given JSON creates.
func AddCrunchAs(sb *sandbox.Sandbox, request string) *batch.Environment {
	sb.Batch.Definitions[JobDefinition] = batch.Definition{Runs: 5 * time.Second * Speed}
	sb.Batch.NeverJoins[DeadAMI] = true
	e := must(sb.Batch.AddEnvironment(request))
	must(sb.Batch.AddQueue(Queue, batch.Place{Order: 1, Environment: Environment}))
	return e
}
