package provider_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflogtest"

	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"

	"rollcall/internal/demo/sample"
)

// sound has arguments that each resource takes.
var sound = map[string]block{
	"fleet_gate":      {"scaling_group": "web"},
	"ecs_deployment":  {"cluster": "prod", "service": "api", "task_definition": "api:1"},
	"batch_handover":  {"environment": "crunch", "queues": []string{"jobs"}},
	"lambda_artifact": {"bucket": "artifacts", "function": "thumbs", "source": "."},
	"lambda_release":  {"function": "thumbs", "alias": "live", "bucket": "artifacts", "key": "thumbs.zip"},

	"codedeploy_release": {"application": "shop", "group": "web", "revision": "s3://releases/v1.zip"},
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
			{"codedeploy_release", "revision", "releases/v1.zip", "must be s3://BUCKET/KEY"},
			{"codedeploy_release", "revision", "s3://releases/v1.jar", "no known bundle type"},
			{"codedeploy_release", "group", "two words", "must be a name"},
		} {
			config := maps.Clone(sound[wrong.kind])
			config[wrong.attribute] = wrong.value
			c.expect(c.tf.Resource(wrong.kind, config).Plan(), "ERROR", fmt.Sprintf("AttributeName(%q)", wrong.attribute), wrong.says)
		}
	})
}

func TestUnknownValuesPlan(t *testing.T) {
	inSandbox(t, func(c core) {
		for kind, config := range sound {
			for _, a := range terraformtest.Schemas().ResourceSchemas["rollcall_"+kind].Block.Attributes {
				if config := maps.Clone(config); a.Required || a.Optional {
					config[a.Name] = terraformtest.Later(nil)
					c.expect(c.tf.Resource(kind, config).Plan())
				}
			}
		}
		c.expect(c.tf.Configure(block{"region": terraformtest.Later("us-east-1")}))
		c.expect(c.tf.Resource("ecs_deployment", sound["ecs_deployment"]).Plan())
	})
}

func TestTheFirstPlanFailsWithNoTableOrAMistypedAlarm(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		config := block{"cluster": "prod", "service": "api", "task_definition": terraformtest.Later("api:1"), "alarms": []string{"erors"}}
		fresh := a.tf.Resource("ecs_deployment", config)
		a.expect(fresh.Plan(), "ERROR", `AttributeName("alarms")`, "erors does not exist")
		config["alarms"] = []any{terraformtest.Later("errors")}
		a.expect(fresh.Apply())

		a.Do(func() { a.DynamoDB.DropTable(rollouttest.Table) })
		for _, kind := range []string{"ecs_deployment", "batch_handover", "lambda_artifact", "lambda_release", "codedeploy_release"} {
			a.expect(a.tf.Resource(kind, sound[kind]).Plan(), "ERROR", "rollcall init")
		}
		a.expect(a.Destroy())
		a.ForgetCalls() // they are of every resource, and so of several policies
	})
}

func TestAnEmptyRoleMeansNone(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		for _, role := range []block{{"role_arn": ""}, {"session_name": "ci"}} {
			a.expect(a.tf.Configure(block{"assume_role": role}))
			a.expect(a.Plan(), "no changes")
		}
		a.expect(a.tf.Configure(block{"assume_role": block{"role_arn": "deployer"}}), "ERROR", "role_arn")
	})
}

func TestUsersNamesAreNotTakenForFlags(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.Do(func() {
			must(a.Cluster.CreateService(ecs.ServiceSpec{Name: "api--service", Definition: a.ECS.Definition("api:1")}))
		})
		odd := a.tf.Resource("ecs_deployment", block{"cluster": "prod", "service": "api--service", "task_definition": "api--timeout:9"})
		a.expect(odd.Apply(), "ERROR", `"api--timeout:9"`)
	})
}

// Each resource plans with something to do, and every right in the policy must be used.
func TestThePlanPolicyIsWhatPlansNeed(t *testing.T) {
	withAPI(t, sample.Options{}, block{"fresh_hosts": block{}}, func(a api) {
		a.Do(func() {
			sample.AddThumbs(a.Sandbox)
			sample.AddCrunch(a.Sandbox)
		})
		a.push("second", 0)
		a.cli.Run(a.deploying("/api/image"), journal.Succeeded)
		a.Do(func() {
			r := a.ECR.Repository(sample.APIImage)
			r.PushIndex("1.0", "attestation", r.Push("", "third"))
		})
		web := addFleet(a.core).web
		careful := a.cli
		careful.Safeguards = journal.Safeguards{Approve: true, Alarms: []string{sample.Alarm}, BakeGiven: true}
		careful.Run(func() rollout.Request {
			return codedeployrelease.Release{Options: shopWeb, Revision: "s3://releases/v1.zip"}
		}, journal.Paused)
		a.Do(func() { must(web.Release("bad.zip")) }) // so that a plan must find which instances it has reached
		time.Sleep(time.Minute)
		a.setAlarm(cloudwatch.NoData) // so that the advice on that rollout reads the alarm's history
		a.Config["alarms"] = []string{sample.Alarm}
		a.ForgetCalls()
		a.expect(a.Plan())
		for kind, config := range sound {
			a.expect(a.tf.Resource(kind, config).Plan())
		}
		var calls policytest.Tally
		calls.Add(a.Calls())
		calls.Check(a.T, policy.Plan)
		a.ForgetCalls()
	})
}

func TestProgressIsLogged(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		var log bytes.Buffer
		a.push("second", 0)
		a.expect(a.tf.StartApply(tflogtest.RootLogger(a.Context(), &log), a.tf.AWS).Apply(a.Plan()))
		for _, want := range []string{"deploy prod/api", a.lastRollout().ID, "succeeded"} {
			if !strings.Contains(log.String(), want) {
				a.Errorf("the log lacks %q:\n%s", want, &log)
			}
		}
	})
}

func TestAnotherAccountIsRefused(t *testing.T) {
	inSandbox(t, func(c core) {
		c.expect(c.tf.Configure(block{"allowed_account_ids": []string{"123456789012"}}))
		c.expect(c.tf.Configure(block{"allowed_account_ids": []string{"999999999999"}}), "ERROR", "are of account 123456789012")
		c.expect(c.tf.Configure(block{"allowed_account_ids": []string{"prod"}}), "ERROR", "12 digits")
	})
}
