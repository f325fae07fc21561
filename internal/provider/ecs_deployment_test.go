package provider_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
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
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
	"rollcall/internal/tests/testmode"
)

// api is the sample's service, under a resource that has been applied once.
type api struct {
	core
	*terraformtest.Resource
	*sample.Setup
	first string
}

func withAPI(t *testing.T, o sample.Options, more block, story func(api)) {
	inSandbox(t, func(c core) {
		a := api{core: c, Resource: c.tf.Resource("ecs_deployment", block{"cluster": "prod", "service": "api", "task_definition": "api:1", "timeout": "1m"})}
		maps.Copy(a.Config, more)
		o.Controller, o.Wait = cmp.Or(o.Controller, sample.Rolling), time.Minute
		c.Do(func() {
			a.Setup = sample.AddAPI(c.Sandbox, o)
			a.first, _ = c.ECR.Pull(sample.APIImage)
		})
		c.ForgetCalls()
		a.Converges()
		rollouttest.WroteNothing(c.T, c.Sandbox)
		story(a)
		c.covered(policy.ECSDeploy, policy.ECSReplace)
	})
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

func (api) rollingBack() rollout.Request {
	return kinds.ECSRollback(ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: "prod", Service: "api"}}})
}

// rollBack also checks that the CLI does not warn of the next apply, since the provider keeps a rollback.
func (a api) rollBack() {
	j := a.cli.Run(a.rollingBack, journal.Succeeded)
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

func (a api) deploying(parameters ...string) func() rollout.Request {
	return func() rollout.Request {
		return ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: "prod", Service: "api"}, Parameters: parameters}}
	}
}

// register adds a revision of the first one, with an environment variable X, and returns its ARN.
func (a api) register(x string) (arn string) {
	a.Do(func() {
		spec := a.ECS.Definition("api:1").DefinitionSpec
		const variables = `"environment": [`
		spec.ContainerMembers = strings.Replace(spec.ContainerMembers, variables, fmt.Sprintf(variables+`{"name": "X", "value": %q},`, x), 1)
		arn = must(a.ECS.RegisterDefinition(spec)).ARN
	})
	return arn
}

// has requires X to have a value in what serves.
func (a api) has(x string) {
	a.Helper()
	a.Do(func() {
		containers := string(a.Service.Serving().Definition.Document["containerDefinitions"])
		if got := regexp.MustCompile(`"name":\s*"X",\s*"value":\s*"(\w+)"`).FindStringSubmatch(containers); append(got, "", "")[1] != x {
			a.Errorf("want X=%s in %s", x, containers)
		}
	})
}

func TestAnUnfinishedRolloutIsFinishedOrUndone(t *testing.T) {
	everyWay(t, func(a api) {
		a.Config["task_definition"], a.Config["bake"] = "api:2", "1m"
		a.interrupt(a.Resource, "RegisterTaskDefinition", 20*time.Second)
		a.expect(a.Destroy(), "ERROR", "has not ended", "terraform state rm")
		a.Config["task_definition"] = "api:1"
		delete(a.Config, "bake")
		if said := a.Plan(); said.NoChanges {
			a.Fatalf("a reverted configuration hides the rollout:\n%s", said)
		}
		a.Converges("has not ended")
		a.runs(a.first)

		before, second := a.deployments(), a.push("second", 0)
		a.interrupt(a.Resource, "RegisterTaskDefinition", time.Second)
		a.Converges()
		a.runs(second)
		a.expect(a.Destroy())
		if a.deployments() != before+1 {
			a.Errorf("%d deployments, want 1", a.deployments()-before)
		}
	})
}

func TestTheCommandLineCanFinishAnApplyAndRollItBack(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.Config["task_definition"] = "api:2"
		a.interrupt(a.Resource, "UpdateService", time.Second)
		a.cli.Resume(a.lastRollout(), journal.Succeeded)
		a.rollBack()
		a.refused(a.Resource, "was rolled back") // what depends on it has yet to be applied
		a.runs(a.first)
	})
}

func TestAnApplyLeavesAPersonsRolloutToThem(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.cli.Safeguards.Approve = true
		j := a.cli.Run(a.deploying(), journal.Paused)
		a.expect(a.Apply(), "ERROR", j.ID, "approve it with")
		a.cli.Resume(j, journal.Succeeded)
		a.Converges("no changes")
		a.runs(second)
	})
}

func TestWithoutFollowTagsAPushChangesNothing(t *testing.T) {
	withAPI(t, sample.Options{}, block{"follow_tags": false}, func(a api) {
		second := a.push("second", 0)
		a.Config["timeout"] = "2m"
		a.Converges()
		a.runs(a.first)
		a.Config["follow_tags"] = true
		a.Converges()
		a.runs(second)
	})
}

func TestANewTemplateVersionReplacesTheHosts(t *testing.T) {
	hosts := block{"launch_template_version": "1", "batch_size": 2}
	withAPI(t, sample.Options{Tasks: 4, Hosts: 4, MaxHosts: 4}, block{"fresh_hosts": hosts}, func(a api) {
		hosts["launch_template_version"] = "2"
		a.expect(a.Apply(), "ERROR", "launches version 1 of its template")
		a.Do(func() { a.Template.AddVersion(ec2.Spec{Type: "m5.xlarge", AMI: "ami-0new"}) })
		a.expect(a.Apply(), "ERROR", "fresh_hosts.raise_max")
		hosts["raise_max"], a.Config["task_definition"] = true, "api:2"
		a.Converges()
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
		fresh := a.tf.Resource("ecs_deployment", block{"cluster": "prod", "service": "new", "task_definition": "api:1", "timeout": "30s"})
		time.Sleep(time.Minute)
		a.expect(fresh.Apply(), "ERROR", "will not settle", "api exited 1")
		fresh.Config["task_definition"] = "api:2"
		fresh.Converges()
		a.Do(func() { a.first, _ = a.ECR.Pull(sample.NextImage) })
		a.runs(a.first)
	})
}

func TestAnImportChangesNothing(t *testing.T) {
	withAPI(t, sample.Options{}, block{"triggers": block{"a": "b"}}, func(a api) {
		a.push("second", 0)
		a.Converges()
		a.ForgetCalls()
		a.Forget()
		a.expect(a.Import("prod"), "ERROR", "CLUSTER/SERVICE")
		a.expect(a.Import("prod/api"))
		a.Converges()
		rollouttest.WroteNothing(a.T, a.Sandbox)
	})
}

func TestAPlanOfFiftyServicesIsNeverThrottled(t *testing.T) {
	withAPI(t, sample.Options{InstanceType: "m5.xlarge", Hosts: 5}, nil, func(a api) {
		var all []*terraformtest.Resource
		a.Do(func() {
			d := must(a.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "small", Image: sample.APIImage, CPU: 64, MemoryMiB: 64}))
			for i := range 50 {
				must(a.Cluster.CreateService(ecs.ServiceSpec{Name: fmt.Sprint("s", i), Definition: d, Desired: 1}))
				all = append(all, a.tf.Resource("ecs_deployment", block{"cluster": "prod", "service": fmt.Sprint("s", i), "task_definition": d.ARN}))
			}
			a.Cluster.Settle()
		})
		together := func(act func(int)) {
			var group sync.WaitGroup
			for n := range all {
				group.Go(func() { act(n) })
			}
			group.Wait()
		}
		plans, results := make([]*terraformtest.Plan, len(all)), make([]terraformtest.Result, len(all))
		planner, applier := a.tf.StartPlan(a.Context(), a.tf.AWS), a.tf.StartApply(a.Context(), a.tf.AWS)
		together(func(n int) { plans[n] = planner.Plan(all[n]) })
		together(func(n int) { results[n] = applier.Apply(plans[n]) })
		began, before := time.Now(), len(a.Calls())
		planner = a.tf.StartPlan(a.Context(), a.tf.AWS)
		together(func(n int) { plans[n] = planner.Plan(all[n]) })
		for n := range all {
			a.expect(results[n])
			a.expect(plans[n], "no changes")
		}
		calls := slices.DeleteFunc(a.Calls()[before:], func(c gateway.Call) bool { return c.Service != "ecs" })
		a.Logf("the plan made %d calls to ECS, in %s", len(calls), time.Since(began))
		for _, call := range a.Calls() {
			if call.Service == "ecs" && call.Refusal != "" {
				a.Fatalf("%s: %s", call.Action(), call.Refusal)
			}
		}
	})
}
