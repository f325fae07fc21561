package sample

import (
	"fmt"
	"time"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
)

// The names in the account's Batch.
const (
	Environment   = "crunch"
	Queue         = "jobs"
	JobDefinition = "work"
	// Environment runs OldAMI. Instances of BrokenAMI never join their cluster.
	OldAMI    = "ami-0aaaaaaaaaaaaaaaa"
	NewAMI    = "ami-0bbbbbbbbbbbbbbbb"
	BrokenAMI = "ami-0dddddddddddddddd"
)

// EnvironmentRequest is the JSON that creates an environment like the sample's.
func EnvironmentRequest(name, ami string) string {
	return fmt.Sprintf(`{"computeEnvironmentName": %q, "type": "MANAGED", "tags": {"team": "data"}, "computeResources": {
		"type": "EC2", "minvCpus": 0, "maxvCpus": 64, "instanceTypes": ["m5"], "instanceRole": "batch-instance",
		"subnets": ["subnet-0a"], "securityGroupIds": ["sg-0a"], "tags": {"Name": "cruncher"},
		"ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": %q}]}}`, name, ami)
}

// AddCrunch adds the Batch environment, its queue and a job definition. The world must be held.
func AddCrunch(sb *sandbox.Sandbox) error {
	for _, ami := range []string{OldAMI, NewAMI, BrokenAMI} {
		sb.EC2.AddImage(ami, "x86_64")
	}
	sb.Batch.NeverJoins[BrokenAMI] = 45 * time.Minute
	sb.Batch.Define(JobDefinition, batch.Definition{Runs: 5 * time.Minute})
	if _, err := sb.Batch.AddEnvironment(EnvironmentRequest(Environment, OldAMI)); err != nil {
		return err
	}
	sb.Batch.SetQueue(Queue, Environment)
	return nil
}
