package ecsdeploy_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestTheWaitsThatAServiceIsSetUpToMakeAreNotSlowness(t *testing.T) {
	for says, c := range map[string]struct {
		controller sample.Controller
		setUp      func(*scene)
	}{
		"traffic shifts 54m0s, bake 1m0s":       {sample.BlueGreen, func(s *scene) { s.Service.Shift = "LINEAR" }},
		"canary 10m0s, lifecycle hooks 1h0m0s":  {sample.BlueGreen, func(s *scene) { s.Service.Shift, s.Service.Pause = "CANARY", time.Hour }},
		"longer deregistration 55m0s":           {sample.BlueGreen, func(s *scene) { s.Service.TargetGroup.DeregistrationDelay = time.Hour }},
		"traffic shifts 27m0s, termination":     {sample.CodeDeploy, func(s *scene) { s.DeploymentGroup.Config = codedeploy.ECSLinear }},
		"canary 15m0s, termination wait 1m0s),": {sample.CodeDeploy, func(s *scene) { s.DeploymentGroup.Config = codedeploy.ECSCanary }},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, rollouttest.SandboxAt(t, 1), sample.Options{Controller: c.controller}, false)
				s.Poll, s.ask.Timeout = 20*time.Second, 10*time.Minute
				s.Do(func() { c.setUp(s) })
				next := s.push("next", 0)
				s.DryRun(s.deploying, journal.Planned, says)
				s.Run(s.deploying, journal.Succeeded)
				s.runs(t, next)
			})
		})
	}
}

func TestHooksOfAnAppSpecInS3StillRun(t *testing.T) {
	play(t, sample.Options{Controller: sample.CodeDeploy}, false, func(s *scene) {
		s.Do(func() {
			s.S3.Put("releases", "appspec.yaml", []byte("\ufeff"+strings.ReplaceAll(s.AppSpec(s.Service.Definition)+"Hooks:\n  - BeforeAllowTraffic: migrate\n", "\n", "\r\n")))
			s.DeploymentGroup.ECS.AppSpecBucket, s.DeploymentGroup.ECS.AppSpecKey = "releases", "appspec.yaml"
		})
		s.push("next", 0)
		allow := s.Inject(gateway.Fault{Service: "s3", Failure: gateway.Deny})
		s.DryRun(s.deploying, rollouttest.Refused, "s3://releases/appspec.yaml", "s3:GetObject")
		allow()
		s.Run(s.deploying, journal.Succeeded)
		if sent := string(s.Calls("codedeploy:CreateDeployment")[0].Body); !strings.Contains(sent, `BeforeAllowTraffic\":\"migrate`) {
			s.t.Errorf("the hook is not in %s", sent)
		}
	})
}

func TestACopyIsComparedByMeaning(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.Do(func() { s.ECS.Switches.ReordersEnvironment = true })
		next := s.push("next", 0)
		s.Inject(gateway.Fault{Operation: "RegisterTaskDefinition", Times: 1, Failure: gateway.HangUp})
		s.Run(s.deploying, journal.Succeeded)
		s.runs(s.t, next)
		s.made(s.t, 2, 1)
	})
}

func TestWhenECSCannotRollBackBlueIsDeployedAgain(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.Do(func() { s.ECS.Switches.RollbackFails = true })
		s.push("bad", ecs.FailsChecks)
		s.Run(s.deploying, journal.Failed, "ECS's own rollback has failed")
		s.runs(s.t, s.first)
	})
}

func TestADeploymentThatEndsJustAsItIsStoppedIsLookedAtAgain(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("next", 0)
		j := s.CancelAfter(s.deploying, s.Sandbox, "UpdateService", time.Millisecond)
		s.Inject(gateway.Fault{Operation: "StopServiceDeployment", Times: 1, Delay: 5 * time.Second})
		s.Abort(j, journal.Aborted)
		s.runs(s.t, s.first)
		if stops := s.Calls("ecs:StopServiceDeployment"); len(stops) != 1 || stops[0].Refusal != "ConflictException" {
			s.t.Errorf("want one stop that came too late: %+v", stops)
		}
	})
}

func TestAParameterThatHoldsLessThanAnImageIsLeftAlone(t *testing.T) {
	for _, held := range []string{"v1.4.2", "latest", "sha256:" + strings.Repeat("a", 64)} {
		t.Run(held, func(t *testing.T) {
			play(t, sample.Options{}, true, func(s *scene) {
				s.Do(func() { s.SSM.Put(pointer, held) })
				next := s.push("next", 0)
				s.DryRun(s.deploying, rollouttest.Refused, "does not hold an image", "name a new parameter")
				s.ask.Parameters = []string{"/rollcall/new"}
				s.Run(s.deploying, journal.Succeeded)
				s.ask.Parameters = nil
				s.runs(s.t, next)
			})
		})
	}
}
