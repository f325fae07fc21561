package ecsdeploy_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/inspect/drift"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ecs"
)

func TestAMonthOnFargate(t *testing.T) {
	for _, controller := range []sample.Controller{sample.Rolling, sample.BlueGreen, sample.CodeDeploy} {
		for _, spot := range []bool{false, true} {
			t.Run(fmt.Sprint(controller, " spot ", spot), func(t *testing.T) {
				play(t, sample.Options{}, false, func(s *scene) { monthOnFargate(s, sample.Options{Controller: controller, Spot: spot}) })
			})
		}
	}
}

func monthOnFargate(s *scene, o sample.Options) {
	t := s.t
	o.Tasks, o.Wait = 3, time.Minute
	s.Do(func() { s.Setup = sample.AddSite(s.Sandbox, o) })
	s.ask.Service.Service, s.ask.PreDeploy = sample.Site, ecssteps.PreDeploy{Command: "migrate"}
	push := func(content string) (digest string) {
		s.Do(func() { digest = s.ECR.Repository(sample.SiteImage).Push("latest", content).Digest })
		return digest
	}
	serves := func(digest string, state drift.State) {
		t.Helper()
		if found, err := drift.Check(t.Context(), s.Config(), s.ask.Service); err != nil || found.State != state {
			t.Errorf("drift says %s, want %s: %v", found.State, state, err)
		}
		s.Do(func() {
			tasks := s.Service.Tasks()
			wrong := slices.ContainsFunc(tasks, func(task *ecs.Task) bool { return task.Digests[sample.Site] != digest || !task.Healthy })
			onSpot := slices.ContainsFunc(tasks, func(task *ecs.Task) bool { return task.Host.Fargate == ecs.FargateSpot })
			if wrong || len(tasks) != 3 || onSpot != o.Spot || len(s.Service.Outages) > 0 {
				t.Fatalf("%d tasks; some wrong: %t, some on Spot: %t; outages: %v", len(tasks), wrong, onSpot, s.Service.Outages)
			}
		})
	}
	first, second := push("site 1"), push("site 2")
	serves(first, drift.Drifted)

	if o.Spot { // an interruption says nothing against the release
		s.Safeguards.Bake = 10 * time.Second
		s.During(s.deploying, "prove", time.Second, func(*journal.Journal) { s.Do(s.Service.Tasks()[2].Interrupt) }, journal.Succeeded)
	} else {
		s.Run(s.deploying, journal.Succeeded, "site | done")
	}
	serves(second, drift.Unchanged)
	task := s.ran(t, 1)
	s.ranBeforeTheService(t, task)
	own := s.Service.ServiceSpec
	want := ecs.ServiceSpec{
		Fargate: own.Fargate, Providers: own.Providers, PlatformVersion: own.PlatformVersion,
		Subnets: own.Subnets, Zones: own.Zones, SecurityGroups: own.SecurityGroups,
	}
	if !reflect.DeepEqual(task.OneOff.Hosting, want) {
		t.Errorf("the task ran with %+v, want %+v", task.OneOff.Hosting, want)
	}

	s.Run(s.rollingBack, journal.Succeeded, "has run, and is not undone")
	serves(first, drift.Drifted)
	s.Rejected(s.deploying)

	broken := push("broken")
	s.Do(func() { s.ECS.Flaws[broken] = ecs.FailsChecks })
	s.Run(s.deploying, journal.Failed, "GET /health 500")
	serves(first, drift.Drifted)

	fixed := push("fixed")
	s.ask.Images = []string{fixed}
	s.Run(s.deploying, journal.Succeeded)
	serves(fixed, drift.Unchanged)
	s.ran(t, 3)
}
