package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/testmode"
)

// api is the sample's service, under a resource that has been applied once.
type api struct {
	*instance
	*sample.Setup
	first string
}

func withAPI(t *testing.T, o sample.Options, more block, story func(api)) {
	inSandbox(t, func(c core) {
		a := api{instance: c.resource("ecs_deployment", block{"cluster": "prod", "service": "api", "task_definition": "api:1", "timeout": "1m"})}
		maps.Copy(a.config, more)
		o.Controller, o.Wait = cmp.Or(o.Controller, sample.Rolling), time.Minute
		c.Do(func() {
			a.Setup = sample.AddAPI(c.Sandbox, o)
			a.first, _ = c.ECR.Pull(sample.APIImage)
		})
		c.ForgetCalls()
		a.converges()
		rollouttest.WroteNothing(c.T, c.Sandbox)
		story(a)
		c.covered(policy.ECSDeploy, policy.ECSReplace)
	})
}

// covered requires one of the policies to allow each call that was made.
func (c core) covered(policies ...policy.Policy) {
	var calls policytest.Tally
	calls.Add(c.Calls())
	lacking := map[string]int{}
	for _, p := range policies {
		missing, _ := calls.Compare(p)
		for _, action := range missing {
			if lacking[action]++; lacking[action] == len(policies) {
				c.Errorf("no policy allows %s", action)
			}
		}
	}
}

func (a api) push(content string, flaw ecs.Flaw) (digest string) {
	a.Do(func() {
		digest = a.ECR.Repository(sample.APIImage).Push("1.0", content).Digest
		a.ECS.Flaws[digest] = flaw
	})
	return digest
}

func (a api) runs(digest string) {
	a.Helper()
	a.Do(func() {
		for _, task := range a.Service.Tasks() {
			if task.Digests[sample.API] != digest || !task.Healthy {
				a.Errorf("a task runs %s, want %s", task.Digests[sample.API], digest)
			}
		}
		if len(a.Service.Tasks()) != a.Service.Desired || len(a.Service.Outages) > 0 {
			a.Errorf("%d tasks; outages: %v", len(a.Service.Tasks()), a.Service.Outages)
		}
	})
}

func (a api) deployments() int {
	return rollouttest.Accepted(a.Sandbox, "ecs:UpdateService", "codedeploy:CreateDeployment")
}

// rollBack also checks that the CLI does not warn of the next apply, since the provider keeps a rollback.
func (a api) rollBack() {
	j := a.cli.Run(func() rollout.Request {
		return kinds.ECSRollback(ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: "prod", Service: "api"}}})
	}, journal.Succeeded)
	if notes := strings.Join(j.Notes, "\n"); strings.Contains(notes, "Terraform") {
		a.Errorf("the rollback warns:\n%s", notes)
	}
}

func everyWay(t *testing.T, story func(api)) {
	for _, c := range []sample.Controller{sample.Rolling, sample.BlueGreen, sample.CodeDeploy} {
		for name, hosts := range map[string]block{"in place": nil, "on fresh hosts": {"fresh_hosts": block{}}} {
			t.Run(string(c)+" "+name, func(t *testing.T) {
				testmode.SampleByName(t, 6)
				withAPI(t, sample.Options{Controller: c}, hosts, story)
			})
		}
	}
}

func TestTheApplyShipsTheDigestThatWasReviewed(t *testing.T) {
	everyWay(t, func(a api) {
		second := a.push("second", 0)
		a.expect(a.plan()+a.state.String()+" -> "+a.planned.String(), a.first, second)
		third := a.push("third", 0)
		a.expect(a.applyPlan(a.Context()))
		a.runs(second)
		a.converges()
		a.runs(third)
	})
}

func TestARollbackStaysUntilTheTriggersChange(t *testing.T) {
	everyWay(t, func(a api) {
		second := a.push("second", 0)
		a.converges()
		a.rollBack()
		a.expect(a.plan(), "no changes", "WARNING", "was rolled back", "change triggers")
		a.config["bake"] = "1s"
		a.converges()
		a.runs(a.first)
		a.config["triggers"] = block{"again": "1"}
		a.converges("ships a bad version")
		a.runs(second)
	})
}

func TestARollbackOfARevisionAloneStaysToo(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.Do(func() {
			spec := a.Service.Definition.DefinitionSpec
			spec.MemoryMiB /= 2
			a.config["task_definition"] = must(a.ECS.RegisterDefinition(spec)).ARN
		})
		a.converges()
		a.rollBack()
		a.expect(a.plan(), "no changes", "has rolled the service back")
	})
}

func TestAVersionThatFailedGetsNoNewAttempt(t *testing.T) {
	everyWay(t, func(a api) {
		a.push("broken", ecs.CrashLoops)
		a.expect(a.apply(), "ERROR", "rollout 2000", "was undone", "Serving now: api:", "Next: push another image")
		a.expect(a.plan(), "no changes", "no new attempt")
		a.runs(a.first)

		a.Do(func() {
			a.ECS.Unhealthy = func(image string) bool { return strings.HasPrefix(image, sample.NextImage) }
		})
		a.config["task_definition"] = "api:2"
		a.expect(a.apply(), "ERROR", "was undone")
		before := a.deployments()
		a.expect(a.apply(), "WARNING", "ERROR", "no new attempt", "Serving now: api:")
		if a.deployments() != before {
			a.Error("it was deployed again")
		}

		a.config["task_definition"] = "api:1"
		fixed := a.push("fixed", 0)
		a.converges()
		a.runs(fixed)
	})
}

func TestAnAlarmUndoesAnApply(t *testing.T) {
	withAPI(t, sample.Options{}, block{"alarms": []string{"errors"}, "bake": "1m"}, func(a api) {
		a.push("second", 0)
		time.AfterFunc(30*time.Second, func() { a.Do(func() { a.CloudWatch.SetState("errors", cloudwatch.Alarm) }) })
		a.expect(a.apply(), "ERROR", "errors is in the state ALARM")
		a.runs(a.first)

		// The tag has moved, so the way back is a pinned revision. No apply will undo that.
		a.expect(a.plan(), "no changes", "no new attempt")
		history, _, err := a.cli.Engine().History().List(a.Context(), "prod/api")
		if log := fmt.Sprint(must(history, err)[0].Log); !strings.Contains(log, "registered api:4 from api:1") || strings.Contains(log, "next apply") {
			a.Errorf("want a pinned revision, and no warning: %s", log)
		}
	})
}

func TestAnUnfinishedRolloutIsFinishedOrUndone(t *testing.T) {
	everyWay(t, func(a api) {
		a.config["task_definition"], a.config["bake"] = "api:2", "1m"
		a.interrupt("RegisterTaskDefinition", 20*time.Second)
		a.expect(a.destroy(), "ERROR", "has not ended", "terraform state rm")
		a.config["task_definition"] = "api:1"
		delete(a.config, "bake")
		if said := a.plan(); strings.Contains(said, "no changes") {
			a.Fatalf("a reverted configuration hides the rollout:\n%s", said)
		}
		a.converges("has not ended")
		a.runs(a.first)

		before, second := a.deployments(), a.push("second", 0)
		a.interrupt("RegisterTaskDefinition", time.Second)
		a.converges()
		a.runs(second)
		a.expect(a.destroy())
		if a.deployments() != before+1 {
			a.Errorf("%d deployments, want 1", a.deployments()-before)
		}
	})
}

func TestTheCommandLineCanFinishAnApplyAndRollItBack(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.config["task_definition"] = "api:2"
		a.interrupt("UpdateService", time.Second)
		history, _, err := a.cli.Engine().History().List(a.Context(), "prod/api")
		a.cli.Resume(must(history, err)[0], journal.Succeeded)
		a.rollBack()
		a.converges("was rolled back")
		a.runs(a.first)
	})
}

func TestAnApplyLeavesAPersonsRolloutToThem(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.cli.Safeguards.Approve = true
		j := a.cli.Run(func() rollout.Request {
			return ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: "prod", Service: "api"}}}
		}, journal.Paused)
		a.expect(a.apply(), "ERROR", j.ID, "approve it with")
		a.cli.Resume(j, journal.Succeeded)
		a.converges("no changes")
		a.runs(second)
	})
}

func TestWithoutFollowTagsAPushChangesNothing(t *testing.T) {
	withAPI(t, sample.Options{}, block{"follow_tags": false}, func(a api) {
		second := a.push("second", 0)
		a.config["timeout"] = "2m"
		a.converges()
		a.runs(a.first)
		a.config["follow_tags"] = true
		a.converges()
		a.runs(second)
	})
}

func TestANewTemplateVersionReplacesTheHosts(t *testing.T) {
	hosts := block{"launch_template_version": "1", "batch_size": 2}
	withAPI(t, sample.Options{Tasks: 4, Hosts: 4, MaxHosts: 4}, block{"fresh_hosts": hosts}, func(a api) {
		hosts["launch_template_version"] = "2"
		a.expect(a.apply(), "ERROR", "launches version 1 of its template")
		a.Do(func() { a.Template.AddVersion(ec2.Spec{Type: "m5.xlarge", AMI: "ami-0new"}) })
		a.expect(a.apply(), "ERROR", "fresh_hosts.raise_max")
		hosts["raise_max"], a.config["task_definition"] = true, "api:2"
		a.converges()
		a.Do(func() {
			for _, task := range a.Service.Tasks() {
				if task.Host.Instance.AMI != "ami-0new" || !strings.HasPrefix(task.Definition.Image, sample.NextImage) {
					a.Errorf("a task runs %s on %s", task.Definition.Image, task.Host.Instance.AMI)
				}
			}
		})
	})
}

func TestAFirstDeploymentThatNeverServesDoesNotKeepItsFixOut(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.push("broken", ecs.CrashLoops)
		a.Do(func() {
			a.Service = must(a.Cluster.CreateService(ecs.ServiceSpec{Name: "new", Definition: a.ECS.Definition("api:1"), Desired: 1, Subnets: a.Service.Subnets}))
		})
		fresh := a.resource("ecs_deployment", block{"cluster": "prod", "service": "new", "task_definition": "api:1", "timeout": "30s"})
		a.expect(fresh.apply(), "ERROR", "has not settled")
		fresh.config["task_definition"] = "api:2"
		fresh.converges()
		a.Do(func() { a.first, _ = a.ECR.Pull(sample.NextImage) })
		a.runs(a.first)
	})
}

func TestAnImportChangesNothing(t *testing.T) {
	withAPI(t, sample.Options{}, block{"triggers": block{"a": "b"}}, func(a api) {
		a.push("second", 0)
		a.converges()
		a.ForgetCalls()
		a.expect(a.importAs("prod"), "ERROR", "CLUSTER/SERVICE")
		a.expect(a.importAs("prod/api"))
		a.converges()
		rollouttest.WroteNothing(a.T, a.Sandbox)
	})
}

func TestAPlanOfFiftyServicesIsNeverThrottled(t *testing.T) {
	withAPI(t, sample.Options{InstanceType: "m5.xlarge", Hosts: 5}, nil, func(a api) {
		var all []*instance
		a.Do(func() {
			d := must(a.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "small", Image: sample.APIImage, CPU: 64, MemoryMiB: 64}))
			for i := range 50 {
				must(a.Cluster.CreateService(ecs.ServiceSpec{Name: fmt.Sprint("s", i), Definition: d, Desired: 1}))
				all = append(all, a.resource("ecs_deployment", block{"cluster": "prod", "service": fmt.Sprint("s", i), "task_definition": d.ARN}))
			}
			a.Cluster.Settle()
		})
		together := func(act func(*instance) string, phrases ...string) {
			said := make([]string, len(all))
			var group sync.WaitGroup
			for n, i := range all {
				group.Go(func() { said[n] = act(i) })
			}
			group.Wait()
			for _, s := range said {
				a.expect(s, phrases...)
			}
		}
		together((*instance).apply)
		began, before := time.Now(), len(a.Calls())
		together((*instance).plan, "no changes")
		calls := slices.DeleteFunc(a.Calls()[before:], func(c gateway.Call) bool { return c.Service != "ecs" })
		a.Logf("the plan made %d calls to ECS, in %s", len(calls), time.Since(began))
		for _, call := range a.Calls() {
			if call.Service == "ecs" && call.Refusal != "" {
				a.Fatalf("%s: %s", call.Action(), call.Refusal)
			}
		}
	})
}
