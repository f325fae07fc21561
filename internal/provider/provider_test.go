package provider

import (
	"fmt"
	"maps"
	"testing"

	"rollcall/internal/demo/sample"
)

// sound has arguments that each resource takes.
var sound = map[string]block{
	"fleet_gate":      {"scaling_group": "web"},
	"ecs_deployment":  {"cluster": "prod", "service": "api", "task_definition": "api:1"},
	"batch_handover":  {"environment": "crunch", "queues": []string{"jobs"}},
	"lambda_artifact": {"bucket": "artifacts", "function": "thumbs", "source": "."},
	"lambda_release":  {"function": "thumbs", "alias": "live", "bucket": "artifacts", "key": "thumbs.zip"},
}

func TestWrongValuesFailOnTheirAttribute(t *testing.T) {
	inSandbox(t, func(c core) {
		for _, wrong := range []struct {
			kind, attribute string
			value           any
			says            string
		}{
			{"fleet_gate", "timeout", "10", "such as"},
			{"fleet_gate", "scaling_group", "", "between 1 and 255"},
			{"ecs_deployment", "bake", "25h", "bake must be from 0 to 24h"},
			{"ecs_deployment", "timeout", "-1s", "not negative"},
			{"ecs_deployment", "alarms", []string{""}, "alarms must be"},
			{"ecs_deployment", "service", "arn:aws:ecs:us-east-1:123456789012:service/test/api", `is in cluster "test", but cluster is "prod"`},
			{"ecs_deployment", "cluster", "arn:aws:ecs:us-east-1:999999999999:cluster/prod", "is in account 999999999999"},
			{"ecs_deployment", "fresh_hosts", block{"batch_size": 0}, "at least 1"},
			{"batch_handover", "queues", []string{"two words"}, "not the name or ARN of a job queue"},
			{"batch_handover", "queues", []string{}, "at least 1"},
			{"batch_handover", "replaces", "arn:aws:batch:us-east-1:123456789012:job-queue/jobs", "compute environment"},
			{"lambda_artifact", "bucket", "Not a bucket", "not a bucket's name"},
			{"lambda_artifact", "source", nil, "give source, or the label"},
			{"lambda_artifact", "source", "/no/such/folder", "no such file"},
			{"lambda_artifact", "label", "two words", "letters, digits"},
			{"lambda_artifact", "exclude", []string{"["}, "exclude: "},
			{"lambda_release", "shift", []int{50, 10}, "rising percentages"},
			{"lambda_release", "smoke_payload", "{", "must be JSON"},
			{"lambda_release", "alias", "12", "not an alias's name"},
			{"lambda_release", "function", "thumbs:live", "unqualified"},
		} {
			config := maps.Clone(sound[wrong.kind])
			config[wrong.attribute] = wrong.value
			c.expect(c.resource(wrong.kind, config).plan(), "ERROR", fmt.Sprintf("AttributeName(%q)", wrong.attribute), wrong.says)
		}
	})
}

func TestUnknownValuesPlan(t *testing.T) {
	inSandbox(t, func(c core) {
		for kind, config := range sound {
			for _, a := range c.resource(kind, nil).schema.Block.Attributes {
				if config := maps.Clone(config); a.Required || a.Optional {
					r := c.resource(kind, config)
					r.unknown = a.Name
					c.expect(r.plan())
				}
			}
		}
		c.expect(c.configure(block{"region": unknown}))
		c.expect(c.resource("ecs_deployment", sound["ecs_deployment"]).plan())
	})
}

func TestValuesThatBecomeKnownAreApplied(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.config["task_definition"] = unknown
		a.expect(a.plan())
		a.config["task_definition"] = "api:2"
		a.expect(a.applyPlan(a.Context()))
		a.Do(func() { a.first, _ = a.ECR.Pull(sample.NextImage) })
		a.runs(a.first)
	})
}

func TestAnotherAccountIsRefused(t *testing.T) {
	inSandbox(t, func(c core) {
		c.expect(c.configure(block{"allowed_account_ids": []string{"123456789012"}}))
		c.expect(c.configure(block{"allowed_account_ids": []string{"999999999999"}}), "ERROR", "are of account 123456789012")
		c.expect(c.configure(block{"allowed_account_ids": []string{"prod"}}), "ERROR", "12 digits")
		c.expect(c.configure(block{"assume_role": block{"session_name": "ci"}}), "ERROR", "role_arn")
	})
}
