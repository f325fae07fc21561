package ecsdeploy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestARerunShipsWhatTheTagNamesNow(t *testing.T) {
	for _, pointed := range []bool{false, true} {
		for _, step := range []string{"deploy", "verify"} {
			t.Run(fmt.Sprint(pointed, " ", step), func(t *testing.T) {
				play(t, sample.Options{}, pointed, func(s *scene) {
					s.push("v2", 0)
					s.Cancel(s.deploying, step)
					v3 := s.push("v3", 0)
					s.Run(s.deploying, journal.Succeeded)
					s.runs(s.t, v3)
				})
			})
		}
	}
}

func TestAStalePointerIsMended(t *testing.T) {
	for name, images := range map[string][]string{"after a pinned revision": {sample.WorkerImage}, "after a moved tag": nil} {
		t.Run(name, func(t *testing.T) {
			play(t, sample.Options{}, false, func(s *scene) {
				s.Do(func() { s.SSM.Put(pointer, sample.WorkerImage+"@"+s.first) })
				next := s.push("next", 0)
				s.ask.Images = images
				s.Run(s.deploying, journal.Succeeded)

				s.ask.Images, s.ask.Parameters = nil, []string{pointer}
				s.Run(s.deploying, journal.Succeeded, "write the image")
				s.runs(s.t, next)
				s.Run(s.deploying, journal.Unneeded)
			})
		})
	}
}

func TestAPointerIsRememberedUntilItIsDeleted(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("second", 0)
		s.Run(s.deploying, journal.Succeeded)
		forgetful := s.ask
		forgetful.Parameters = nil
		third := s.push("third", 0)
		s.Run(func() rollout.Request { return forgetful }, journal.Succeeded)
		s.runs(s.t, third)

		s.Do(func() { s.SSM.Delete(pointer) })
		s.push("fourth", 0)
		s.ForgetCalls()
		s.Run(func() rollout.Request { return forgetful }, journal.Succeeded)
		if len(s.Calls("ssm:PutParameter")) > 0 {
			s.t.Error("the deleted parameter was made again")
		}
	})
}

func TestARejectedDigestStillGetsItsPointerMended(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		bad := s.push("bad", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.Run(s.rollingBack, journal.Succeeded)
		s.Do(func() { s.SSM.Put(pointer, sample.WorkerImage+"@"+bad) })
		s.Rejected(s.deploying, "write the image", "was rolled back")
		s.runs(s.t, s.first)
	})
}

func TestARollbackPausesOnTheGoodDigest(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("bad", 0)
		s.Run(s.deploying, journal.Succeeded)
		allow := s.Inject(gateway.Fault{Operation: "PutParameter", Failure: gateway.Deny})
		j := s.Run(s.rollingBack, journal.Paused, "ssm:PutParameter", "Serving now: worker:3", s.first[:19])
		s.Abort(j, rollouttest.Refused, "past its commit point")
		allow()
		s.Resume(j, journal.Succeeded)
		s.runs(s.t, s.first)
	})
}

func TestEachRollbackGoesOneRevisionFurther(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		for _, memory := range []int{512, 256} {
			s.Do(func() {
				spec := s.Service.Definition.DefinitionSpec
				spec.MemoryMiB = memory
				if _, err := s.ECS.RegisterDefinition(spec); err != nil {
					s.t.Error(err)
				}
			})
			s.ask.Definition = sample.Worker
			s.Run(s.deploying, journal.Succeeded)
		}
		for _, memory := range []int{512, 1024} {
			s.Run(s.rollingBack, journal.Succeeded)
			s.Do(func() {
				if got := s.Service.Definition.MemoryMiB; got != memory {
					s.t.Errorf("it runs with %d MiB, want %d", got, memory)
				}
			})
		}
	})
}

func TestADamagedJournalBlocksOnlyARollbackThatNeedsIt(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		second := s.push("second", 0)
		old := s.Run(s.deploying, journal.Succeeded)
		s.push("third", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.Damage(old)
		rollouttest.DeleteRecord(s.Sandbox, "prod/worker", "") // or it would need no journal
		s.Run(s.rollingBack, journal.Succeeded, "cannot be read")
		s.runs(s.t, second)

		s.Run(s.rollingBack, rollouttest.Refused, "rollout "+old.ID+" cannot be read", "ecs deploy --image")
		s.ask.Images = []string{sample.WorkerImage + "@" + s.first}
		s.Run(s.deploying, journal.Succeeded)
		s.runs(s.t, s.first)
	})
}

// deployForever starts a deployment of someone else's, whose tasks keep crashing.
func (s *scene) deployForever() {
	s.push("theirs", ecs.CrashLoops)
	var d *ecs.Definition
	s.Do(func() { d = s.Service.Definition })
	if err := rollouttest.DeployByHand(s.t.Context(), s.Config(), s.Setup, d); err != nil {
		s.t.Fatal(err)
	}
	time.Sleep(3 * time.Second)
}

func TestADeploymentThatNeverEndsCanBeDisplaced(t *testing.T) {
	for _, c := range []sample.Controller{sample.Rolling, sample.BlueGreen, sample.CodeDeploy} {
		t.Run(string(c)+" by a rollback", func(t *testing.T) {
			play(t, sample.Options{Controller: c}, false, func(s *scene) {
				second := s.push("second", 0)
				s.Run(s.deploying, journal.Succeeded)
				s.deployForever()
				s.Run(s.rollingBack, journal.Succeeded, "takes its place")
				s.runs(s.t, second)
				s.Rejected(s.deploying, "was rolled back")
			})
		})
		t.Run(string(c)+" by force", func(t *testing.T) {
			play(t, sample.Options{Controller: c}, false, func(s *scene) {
				s.deployForever()
				fixed := s.push("fixed", 0)
				s.Run(s.deploying, rollouttest.Refused, "is under way", "worker:1 still serves", "--force")
				s.ask.Force = true
				s.Run(s.deploying, journal.Succeeded)
				s.runs(s.t, fixed)
			})
		})
	}
}

func TestAGoodDigestIsNotBlamed(t *testing.T) {
	for name, undo := range map[string]func(*scene){
		"for a denial": func(s *scene) {
			s.Inject(gateway.Fault{Operation: "UpdateService", Times: 1, After: func(gateway.Call) {
				s.Inject(gateway.Fault{Operation: "ListTasks", Failure: gateway.Deny, Times: 1})
			}})
			s.Run(s.deploying, journal.Failed, "ecs:ListTasks")
		},
		"for an abort": func(s *scene) { s.Abort(s.Cancel(s.deploying, "verify"), journal.Aborted) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, breaker, true, func(s *scene) {
				good := s.push("good", 0)
				undo(s)
				s.runs(s.t, s.first)
				s.Run(s.deploying, journal.Succeeded)
				s.runs(s.t, good)
			})
		})
	}
}

func TestCodeDeployIsGivenUpOnAfterAFewTasks(t *testing.T) {
	play(t, sample.Options{Controller: sample.CodeDeploy}, false, func(s *scene) {
		s.push("bad", ecs.FailsChecks)
		s.ask.Timeout = time.Hour
		s.Run(s.deploying, journal.Failed, "in a row have failed", "health checks")
		s.runs(s.t, s.first)
		s.Do(func() {
			if n := len(s.Cluster.Tasks()); n > 8 {
				s.t.Errorf("%d tasks were started", n)
			}
		})
	})
}

func TestARevisionThatAnApplyHasDeployedIsNotDeregistered(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("next", 0)
		rollouttest.After(s.Sandbox, "PutParameter", func() { s.Service.Deploy(s.ECS.Definition(sample.Worker)) })
		s.Run(s.deploying, journal.Failed, "someone else has deployed worker:2")
		s.Do(func() {
			if d := s.Service.Definition; !d.Active() || !strings.HasSuffix(d.ARN, ":2") {
				s.t.Errorf("the service runs %s, and it is active: %t", d.ARN, d.Active())
			}
		})
	})
}

func TestAResultThatSomeoneHasChangedIsNoSuccess(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("next", 0)
		j := s.Cancel(s.deploying, "verify")
		s.Do(func() { s.SSM.Put(pointer, sample.WorkerImage+"@"+s.first) })
		s.Resume(j, journal.Abandoned, "someone else has changed the result", pointer)
	})
}
