package provider_test

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
)

func (c core) migrations(want int) {
	c.Helper()
	c.Do(func() {
		if got := len(c.ECS.Cluster(sample.Cluster).OneOffs()); got != want {
			c.Fatalf("%d pre-deploy tasks have run, want %d", got, want)
		}
	})
}

func TestAnApplyRunsThePreDeployTaskAndNoPlanDoes(t *testing.T) {
	withAPI(t, sample.Options{}, block{"pre_deploy": block{"command": "false"}}, func(a api) {
		second := a.push("second", 0)
		a.Plan()
		a.migrations(0)
		a.tf.Expect(a.Apply(), "ERROR", "api exited 1", "Next: fix the cause", `| error: column "email"`)
		a.runs(a.first)

		a.Config["show_logs"] = false
		if failed := a.Apply(); !failed.Failed() || strings.Contains(failed.String(), "email") {
			a.Errorf("it says: %s", failed)
		}
		a.Config["pre_deploy"] = block{"command": "migrate"}
		a.Converges()
		a.runs(second)
		a.Config["pre_deploy"] = block{"command": "migrate --verbose", "timeout": "1h"}
		a.Converges()
		a.migrations(3)

		a.push("api 1.0", 0)
		a.Converges("has run, and is not undone")
		a.runs(a.first)
		a.migrations(3)
	})
}

func TestTheNextApplyWaitsForTheSameTask(t *testing.T) {
	withAPI(t, sample.Options{}, block{"pre_deploy": block{"command": "migrate", "timeout": "20s"}}, func(a api) {
		a.Do(func() { a.ECS.JobOf = func([]string) ecs.Job { return ecs.Job{Takes: time.Minute} } })
		second := a.push("second", 0)
		a.tf.Expect(a.Interrupt(a.Sandbox, "RunTask", time.Second), "ERROR", "is left running")
		a.tf.Expect(a.Apply(), "ERROR", "is paused", "is left running")
		a.Config["pre_deploy"] = block{"command": "migrate", "timeout": "5m"}
		a.Converges()
		a.runs(second)
		a.migrations(1)

		a.push("third", 0)
		a.Interrupt(a.Sandbox, "RunTask", time.Second)
		time.Sleep(2 * time.Hour)
		a.tf.Expect(a.Apply(), "ERROR", "cannot tell whether it passed", "Next: find that out")
		third := a.push("fourth", 0)
		a.tf.Expect(a.Apply(), "ERROR", "cannot tell whether it passed")
		delete(a.Config, "pre_deploy")
		a.Converges()
		a.runs(third)
		a.migrations(2)
	})
}

func TestAnUnfinishedRolloutDoesNotSkipATaskThatIsNowAskedFor(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.Interrupt(a.Sandbox, "RegisterTaskDefinition", 0)
		a.Config["pre_deploy"] = block{"command": "migrate"}
		a.Converges()
		a.runs(second)
		a.migrations(1)
	})
}

func TestANewServiceGetsItsFirstPreDeployTask(t *testing.T) {
	inSandbox(t, func(c core) {
		c.Do(func() {
			site := sample.AddSite(c.Sandbox, sample.Options{})
			must(site.Cluster.CreateService(ecs.ServiceSpec{
				Name: "new", Definition: site.Service.Definition, Desired: 1, Fargate: true, Subnets: site.Service.Subnets,
			}))
		})
		time.Sleep(time.Hour) // it is healthy long before its turn in the apply
		r := c.tf.Resource("ecs_deployment", block{
			"cluster": "prod", "service": "new", "task_definition": "site:1", "pre_deploy": block{"command": "false"},
		})
		c.tf.Expect(r.Apply(), "ERROR", "site exited 1")
		time.Sleep(24 * time.Hour)
		r.Config["pre_deploy"] = block{"command": "migrate"}
		r.Converges()
		r.Converges()
		c.migrations(2)
	})
}

func TestABadPreDeployBlockOrImageIsRefused(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		for says, wrong := range map[string]block{
			"pre_deploy.command has an unbalanced quote":      {"pre_deploy": block{"command": "migrate 'up"}},
			"pre_deploy.container: api:1 has no container":    {"pre_deploy": block{"command": "migrate", "container": "web"}},
			`"pre_deploy.command" must be specified`:          {"pre_deploy": block{}},
			`images: "sha256:12" is no digest`:                {"images": block{"api": "sha256:12"}},
			`api:1 has no container "web"`:                    {"images": block{"web": sample.NextImage}},
			"sha256:0000000000000000000000000000000000000000": {"images": block{"api": "sha256:" + strings.Repeat("0", 64)}},
		} {
			a.Config["pre_deploy"], a.Config["images"] = wrong["pre_deploy"], wrong["images"]
			if refused := a.Apply(); refused.Failed() {
				a.tf.Expect(refused, "ERROR", says)
			} else {
				a.Errorf("%v is accepted", wrong)
			}
		}
		rollouttest.WroteNothing(a.T, a.Sandbox)
	})
}

func TestAWorkerFollowsTheDigestsOfItsWebService(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(web api) {
		var service *ecs.Workload
		web.Do(func() {
			service = must(web.Cluster.CreateService(ecs.ServiceSpec{
				Name: "jobs", Desired: 1, Definition: must(web.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "jobs", Image: sample.APIImage})),
			}))
			web.Cluster.Settle()
		})
		jobs := web.tf.Resource("ecs_deployment", block{"cluster": "prod", "service": "jobs", "task_definition": "jobs:1"})
		follows := func(want string) {
			web.Helper()
			jobs.Config["images"] = block{"jobs": terraformtest.Later(web.Attribute("digests", "api"))}
			if applied := jobs.Apply(); applied.Failed() {
				web.Fatal(applied)
			}
			jobs.Config["images"] = block{"jobs": web.Attribute("digests", "api")}
			if plan := jobs.Plan(); !plan.NoChanges {
				web.Errorf("the plan is not empty: %s", plan.Result)
			}
			web.Do(func() {
				if got := service.Tasks()[0].Digests["jobs"]; got != want {
					web.Errorf("it runs %s, want %s", got, want)
				}
			})
		}
		follows(web.first)
		second := web.push("second", 0)
		follows(web.first)
		web.Converges()
		follows(second)

		web.push("broken", ecs.FailsChecks)
		web.Apply()
		follows(second)
		web.push("api 1.0", 0)
		web.Converges()
		follows(web.first)
	})
}
