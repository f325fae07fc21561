package provider_test

import (
	"fmt"
	"testing"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/tests/terraformtest"
)

// These are rollbacks in a service's life that other hands have touched too.

func (a api) deployByHand(revision string) {
	a.Do(func() { a.Service.Deploy(a.ECS.Definition(revision)) })
	time.Sleep(time.Minute)
}

func (a api) rollingBackBefore(id string) func() rollout.Request {
	return func() rollout.Request {
		return ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: "prod", Service: "api"}}, Before: id}
	}
}

// ship pushes and applies, and returns the digest and its rollout.
func (a api) ship(content string) (digest, id string) {
	digest = a.push(content, 0)
	a.expect(a.Apply())
	a.runs(digest)
	return digest, a.lastRollout().ID
}

func TestARejectedVersionThatServesIsNoEmptyPlan(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second, _ := a.ship("second")
		a.rollBack()
		a.deployByHand("api:1")
		a.runs(second)
		a.refused(a.Resource, "roll it back with the command line")
		a.rollBack()
		a.runs(a.first)
		a.Converges("stays rolled back")
	})
}

func TestARollbackTakesBackAVariableThatWasDeployedByHand(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second, _ := a.ship("second")
		a.deployByHand(a.register("bad"))
		a.rollBack()
		a.runs(second)
		a.has("")
		a.expect(a.Plan(), "no changes")
	})
}

func TestARollbackStaysWholeWhenTagsAreNotFollowed(t *testing.T) {
	withAPI(t, sample.Options{}, block{"follow_tags": false}, func(a api) {
		a.Config["task_definition"] = a.register("new")
		a.ship("second")
		a.rollBack()
		a.expect(a.Plan(), "no changes", "stays rolled back")
		a.Config["bake"] = "1s"
		a.Converges()
		a.runs(a.first)
		a.has("")
	})
}

func TestAPlanWithAnUnknownArgumentIsStaleAfterARollback(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.ship("second")
		a.Config["task_definition"] = terraformtest.Later("api:1")
		plan := a.Plan()
		a.rollBack()
		a.expect(a.ApplyPlan(plan), "ERROR", "has changed since the plan")
		a.expect(a.Apply())
		if a.runs(a.first); a.Attribute("digests", "api") != a.first {
			a.Errorf("dependents get %s", a.Attribute("digests", "api"))
		}
	})
}

func TestARollbackRejectsTheReleasesThatHaveLeftTheRecord(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		_, firstBad := a.ship("0")
		for i := range record.Depth + 2 {
			a.ship(fmt.Sprint(i + 1))
		}
		a.cli.Run(a.rollingBackBefore(firstBad), journal.Succeeded)
		for i := range record.Depth + 3 {
			a.push(fmt.Sprint(i), 0)
			a.cli.Rejected(a.deploying())
		}
		a.runs(a.first)
	})
}

func TestARollbackToADroppedReleaseKeepsTheOlderOnes(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second, _ := a.ship("second")
		third, _ := a.ship("third")
		_, fourth := a.ship("fourth")
		for _, content := range []string{"second", "fifth", "sixth"} {
			a.ship(content)
		}
		a.cli.Run(a.rollingBackBefore(fourth), journal.Succeeded)
		a.runs(third)
		a.push("fifth", 0)
		a.cli.Rejected(a.deploying())
		a.rollBack()
		a.runs(second)
	})
}

func TestARollbackAfterOneByHandRejectsWhatThatLeft(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.Converges()
		good := a.Attribute("running_task_definition")
		for _, content := range []string{"third", "fourth"} {
			a.push(content, 0)
			a.Converges()
		}
		a.deployByHand(good)
		a.rollBack()
		a.runs(second)
		a.Converges("stays rolled back")
		a.push("third", 0)
		a.refused(a.Resource)
		a.runs(second)
	})
}

func TestARollbackTakesSettingsBackFromAServiceThatWasAdopted(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.cli.Run(a.deploying(), journal.Succeeded)
		a.Forget()
		a.Converges()
		a.deployByHand(a.register("bad"))
		a.rollBack()
		a.runs(second)
		a.has("")
	})
}

func TestRejectedSettingsThatServeCanBeRolledBack(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		d := a.deploying()().(ecsdeploy.Deploy)
		d.Definition = a.register("bad")
		a.cli.Run(func() rollout.Request { return d }, journal.Succeeded)
		a.cli.Run(a.rollingBackBefore(""), journal.Succeeded)
		a.deployByHand(d.Definition)
		a.cli.Rejected(a.deploying(), "roll it back")
		a.cli.Run(a.rollingBackBefore(""), journal.Succeeded)
		a.has("")
	})
}
