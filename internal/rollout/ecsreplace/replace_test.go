package ecsreplace_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestCrashAtEveryWrite(t *testing.T) {
	replacing := func(name string, c sample.Controller, definition string) rollouttest.Case {
		return rollouttest.Case{Name: name, Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, sample.Options{Controller: c, Wait: time.Minute})
			s.ask.Definition = definition
			return rollouttest.Scene{Request: s.request, Finished: s.finished, Original: s.original}
		}}
	}
	rollouttest.Crash(t, replacing("codedeploy", sample.CodeDeploy, "api:2"),
		replacing("rolling", sample.Rolling, "api:2"), replacing("move", sample.CodeDeploy, ""))
}

func (s *scene) otherwise() {
	s.Do(func() {
		s.ECS.Switches = ecs.Switches{
			ReadLag: time.Second, RedrainFails: true, StateRefusalIsError: true, TaskSetsShareCeiling: true, BlueDrainingHolds: true,
			DistinctPerSet: true, ScalingIgnoresDraining: true, MemberOfStaysAtZero: true, RollbackUnderFreshID: true,
		}
		s.AutoScaling.Switches = autoscaling.Switches{
			ReplaceAfterWait: true, TerminateTwice: autoscaling.RepeatDecrements, LaunchKeepsDesired: true, PolicyReclaimsSlowly: true,
		}
		s.CodeDeploy.Switches.WaitFlagTurnsTrue, s.CodeDeploy.Switches.ReadLag = true, time.Second
	})
	time.Sleep(2 * time.Second) // until the set-up shows
}

func TestReplace(t *testing.T) {
	for _, c := range controllers {
		for name, o := range map[string]sample.Options{
			"two fit":   {},
			"one fits":  {InstanceType: "t2.large", ManagedProtection: true},
			"many":      {Tasks: 5, Hosts: 3},
			"otherwise": {},
		} {
			t.Run(string(c)+"/"+name, func(t *testing.T) {
				o.Controller = c
				play(t, o, func(s *scene) {
					if name == "otherwise" {
						s.otherwise()
					}
					s.replace(journal.Succeeded)
					s.finished(s.t)

					// What is left must not keep a later host from taking a task.
					s.Do(func() {
						s.Group.Subnets, s.Group.Zones = s.Group.Subnets[:1], s.Group.Zones[:1]
						s.EC2.Terminate(s.Service.Tasks()[0].Host.Instance.ID)
						s.Service.ScaleTo(s.Service.Desired + 1)
					})
					time.Sleep(40 * time.Second)
					s.Do(func() {
						tasks := s.Service.Tasks()
						if len(tasks) != s.Service.Desired || slices.ContainsFunc(tasks, func(t *ecs.Task) bool { return !t.Healthy }) {
							s.t.Errorf("after a host failure and a scale-out, not all %d tasks are healthy", s.Service.Desired)
						}
					})
				})
			})
		}
	}
}

func TestIfNeeded(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		s.ask.IfNeeded, s.ask.Definition = true, "api:1"
		s.replace(journal.Unneeded)
		s.ask.Definition = "api:2"
		s.replace(journal.Succeeded)
		s.finished(s.t)
		// The service runs a fenced copy, which counts as the revision that it is of.
		s.replace(journal.Unneeded)

		s.Do(func() { s.Template.AddVersion(ec2.Spec{Type: "m5.large", AMI: "ami-0new"}) })
		e := s.engine("first")
		plan, err := e.DryRun(s.t.Context(), s.request())
		if notes := strings.Join(plan.Notes, "\n"); err != nil || !strings.Contains(notes, "from m5.xlarge to m5.large") || !strings.Contains(notes, "to ami-0new") {
			s.t.Errorf("the dry run says %q, %v", notes, err)
		}
		s.replace(journal.Succeeded)
		s.replace(journal.Unneeded)
	})
}

func TestFailureLeavesBlueServing(t *testing.T) {
	unhealthy := func(s *scene) { s.ECS.Unhealthy = func(image string) bool { return image == sample.NextImage } }
	for name, c := range map[string]struct {
		options sample.Options
		spoil   func(*scene) // with the world held
		says    string
	}{
		"unhealthy green, CodeDeploy": {sample.Options{}, unhealthy, "health check"},
		"unhealthy green, rolling":    {sample.Options{Controller: sample.Rolling}, unhealthy, "health check"},
		"unhealthy green, native":     {sample.Options{Controller: sample.BlueGreen}, unhealthy, "health check"},
		"no capacity in the zone":     {sample.Options{}, func(s *scene) { s.Group.LimitLaunches(0) }, "apacity"},
		"capacity for only some":      {sample.Options{Tasks: 2}, func(s *scene) { s.Group.LimitLaunches(1) }, "1 host not launched yet: "},
		"a host that never joins": {sample.Options{}, func(s *scene) {
			s.ECS.NeverJoins = func(*ec2.Instance) bool { return true }
		}, "has not joined"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Wait = time.Minute
			play(t, c.options, func(s *scene) {
				s.ask.Timeout = 20 * time.Second
				s.Do(func() { c.spoil(s) })
				s.replace(journal.Failed, c.says)
				s.original(s.t)
			})
		})
	}
}

func TestNewHostInAZoneTheServiceCannotUse(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		// The aimed host dies, and the group replaces it where it likes.
		rollouttest.After(s.Sandbox, "UpdateAutoScalingGroup", func() { s.EC2.Terminate(s.Group.InstanceIDs()[1]) })
		s.replace(journal.Failed, "where the service has no subnet")
		s.original(s.t)
	})
}

func TestTerraformResetsTheGroup(t *testing.T) {
	for _, moment := range []string{"UpdateAutoScalingGroup", "RegisterTaskDefinition", "CreateDeployment"} {
		t.Run(moment, func(t *testing.T) {
			play(t, sample.Options{}, func(s *scene) {
				rollouttest.After(s.Sandbox, moment, func() {
					s.Group.SetSuspended(false, "AZRebalance")
					if err := s.Group.Resize(1, 2, 1); err != nil {
						s.t.Error(err)
					}
				})
				paused := s.replace(journal.Paused, "terraform apply", "rollouts resume")
				time.Sleep(time.Minute)
				if resumed := s.replace(journal.Succeeded); resumed.ID != paused.ID {
					s.t.Errorf("began %s, rather than resuming %s", resumed.ID, paused.ID)
				}
				s.finished(s.t)
			})
		})
	}
}

// addNeighbour runs another service on api's host.
func (s *scene) addNeighbour(limits ecs.Limits) {
	d, err := s.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "side", CPU: 128, MemoryMiB: 256})
	if err == nil {
		_, err = s.Cluster.CreateService(ecs.ServiceSpec{Name: "side", Definition: d, Desired: 1, Limits: limits})
	}
	s.Cluster.Settle()
	if err != nil {
		s.t.Error(err)
	}
}

func TestTwoOperators(t *testing.T) {
	for _, service := range []string{"api", "side"} {
		t.Run(service, func(t *testing.T) {
			play(t, sample.Options{}, func(s *scene) {
				s.Do(func() { s.addNeighbour(ecs.Limits{}) })
				s.ask.MoveOthers = true
				second, rival := s.engine("second"), s.ask
				rival.Service.Service, rival.Definition = service, ""
				refused := make(chan error, 1)
				go func() {
					time.Sleep(time.Second)
					_, err := second.Start(s.t.Context(), rival)
					refused <- err
				}()
				j := s.replace(journal.Succeeded)
				err := <-refused
				if _, held := errors.AsType[*rollout.HeldError](err); !held {
					s.t.Errorf("the second operator got %v", err)
				}
				s.wantWords(err, j.ID, "first")
				s.finished(s.t)
			})
		})
	}
}

func TestRefusals(t *testing.T) {
	rolling := sample.Options{Controller: sample.Rolling}
	for says, c := range map[string]struct {
		options sample.Options
		spoil   func(*scene) // with the world held
	}{
		`cluster "nope"`:          {spoil: func(s *scene) { s.ask.Service.Cluster = "nope" }},
		`service "nope"`:          {spoil: func(s *scene) { s.ask.Service.Service = "nope" }},
		`task definition "api:9"`: {spoil: func(s *scene) { s.ask.Definition = "api:9" }},
		`no container "web"`:      {spoil: func(s *scene) { s.ask.Images = []string{"web=x:1"} }},
		"api:2.00: no such image": {spoil: func(s *scene) { s.ask.Images = []string{sample.NextImage + "0"} }},
		"Fargate":                 {spoil: func(s *scene) { s.Service.Providers, s.Service.Fargate = nil, true }},
		"DAEMON":                  {rolling, func(s *scene) { s.Service.Strategy = ecs.Daemon }},
		"EXTERNAL":                {spoil: func(s *scene) { s.Service.Controller = "EXTERNAL" }},
		"several capacity": {rolling, func(s *scene) {
			s.Service.Deployments[0].Providers = []ecs.Share{{Provider: "a"}, {Provider: "b"}}
		}},
		"not steady":         {spoil: func(s *scene) { s.Service.ScaleTo(2) }},
		"instance refresh":   {spoil: func(s *scene) { s.Group.Refreshes = []autoscaling.Refresh{{Status: "InProgress"}} }},
		"is scaling":         {spoil: func(s *scene) { s.Group.ScaleTo(2) }},
		"Launch process":     {spoil: func(s *scene) { s.Group.SetSuspended(true, "Launch") }},
		"minimum to 100%":    {rolling, func(s *scene) { s.Service.Limits = ecs.Limits{MinimumHealthy: 0, Maximum: 200} }},
		"maximum to 200%":    {rolling, func(s *scene) { s.Service.Limits = ecs.Limits{MinimumHealthy: 100, Maximum: 150} }},
		"--raise-max":        {sample.Options{MaxHosts: 1}, func(*scene) {}},
		"ecs rightsize":      {spoil: func(s *scene) { s.Template.AddVersion(ec2.Spec{Type: "t3.medium"}) }},
		"would seat 1 tasks": {sample.Options{Tasks: 2, Hosts: 1}, func(s *scene) { s.Template.AddVersion(ec2.Spec{Type: "t3.large"}) }},
		"--move-others":      {spoil: func(s *scene) { s.addNeighbour(ecs.Limits{}) }},
		"cannot move":        {spoil: func(s *scene) { s.ask.MoveOthers = true; s.addNeighbour(ecs.Limits{MinimumHealthy: 100, Maximum: 100}) }},
	} {
		t.Run(says, func(t *testing.T) {
			play(t, c.options, func(s *scene) {
				s.Do(func() { c.spoil(s) })
				e := s.engine("first")
				j, err := e.Start(s.t.Context(), s.request())
				s.wantWords(err, says)
				if j != nil {
					s.t.Errorf("it began: %+v", j)
				}
				rollouttest.WroteNothing(s.t, s.Sandbox)
			})
		})
	}
}

func TestDrainThatCannotEndPauses(t *testing.T) {
	play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
		var side *ecs.Task
		s.Do(func() {
			s.addNeighbour(ecs.Limits{})
			side = s.Cluster.Workload("side").Tasks()[0]
			side.Protect(time.Hour)
		})
		s.ask.MoveOthers, s.ask.Timeout = true, 20*time.Second
		j := s.replace(journal.Paused, side.ID, "scale-in protection")
		if _, err := s.engine("first").Abort(s.t.Context(), j.ID); !errors.Is(err, rollout.ErrCommitted) {
			s.t.Errorf("an abort after the commit: %v", err)
		}
		s.Do(func() { side.Protect(0) })
		s.replace(journal.Succeeded)
		s.finished(s.t)
	})
}

func TestImageAndRaiseMax(t *testing.T) {
	play(t, sample.Options{MaxHosts: 1}, func(s *scene) {
		s.ask.RaiseMax, s.ask.Definition, s.ask.Images = true, "", []string{sample.NextImage}
		s.replace(journal.Succeeded)
		s.finished(s.t)
	})
}

func TestImageInARegistryThatCannotBeRead(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		s.ask.Definition, s.ask.Images = "", []string{sample.NextImage}
		s.Inject(gateway.Fault{Service: "ecr", Failure: gateway.Deny})
		notes := strings.Join(s.replace(journal.Succeeded).Notes, "\n")
		if !strings.Contains(notes, "was not checked") || !strings.Contains(notes, "ecr:DescribeImages") {
			s.t.Errorf("the notes do not say why the image went unchecked: %s", notes)
		}
		s.finished(s.t)
	})
}

func TestAbortWhileBlueIsKept(t *testing.T) {
	for _, c := range []sample.Controller{sample.CodeDeploy, sample.BlueGreen} {
		t.Run(string(c), func(t *testing.T) {
			play(t, sample.Options{Controller: c, Wait: time.Hour}, func(s *scene) {
				ctx, interrupt := context.WithTimeout(s.t.Context(), 20*time.Second)
				defer interrupt()
				e := s.engine("first")
				j, _ := e.Start(ctx, s.request())
				if j, err := s.engine("second").Abort(s.t.Context(), j.ID); err != nil || j.Status != journal.Aborted {
					s.t.Fatalf("abort: %v", err)
				}
				s.original(s.t)
				if stops := s.Calls("codedeploy:StopDeployment", "ecs:StopServiceDeployment"); len(stops) == 0 {
					s.t.Error("it went back by a new deployment, while blue was still there")
				}
			})
		})
	}
}

func TestADeniedLookUpIsNotTakenForARejectedImage(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		push := func(content string, flaw ecs.Flaw) {
			s.Do(func() { s.ECS.Flaws[s.ECR.Repository(sample.APIImage).Push("1.0", content).Digest] = flaw })
		}
		s.ask.Revision = ecssteps.Revision{Definition: "api:1"}
		push("broken", ecs.FailsChecks)
		s.replace(journal.Failed)
		push("fixed", 0)
		allow := s.Inject(gateway.Fault{Service: "ecr", Failure: gateway.Deny})
		s.Run(s.request, rollouttest.Refused, "cannot tell what", "allow the IAM action ecr:")
		allow()
		s.replace(journal.Succeeded)
	})
}

func TestFinishingAnEarlierRolloutDoesNotExcuseATagThatCannotBeRead(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		s.ask.Revision = ecssteps.Revision{Images: []string{sample.NextImage}}
		s.Cancel(s.request, "drain")
		var pushed string
		s.Do(func() { pushed = s.ECR.Repository(sample.NextImage).Push("2.0", "fixed").Digest })
		s.Inject(gateway.Fault{Service: "ecr", Failure: gateway.Deny})
		s.replace(journal.Succeeded)
		s.Do(func() {
			for _, task := range s.Service.Tasks() {
				if runs := task.Digests[sample.API]; runs != pushed {
					s.t.Errorf("task %s runs %s, though the tag names %s", task.ID, runs, pushed)
				}
			}
		})
	})
}
