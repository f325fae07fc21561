package ecsreplace_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func (s *scene) options() ecsdeploy.Options {
	return ecsdeploy.Options{Service: s.ask.Service, Timeout: s.ask.Timeout}
}

func (s *scene) rollingBack() rollout.Request {
	return kinds.ECSRollback(ecsdeploy.Rollback{Options: s.options()})
}

func (s *scene) digest(image string) (digest string) {
	s.Do(func() { digest, _ = s.ECR.Pull(image) })
	return digest
}

// runsOnFreshHosts checks the digest, and that no host is left from when the group was last remembered.
func (s *scene) runsOnFreshHosts(t *testing.T, digest string) {
	t.Helper()
	s.Do(func() {
		s.serves(t, s.Service.Definition.Image)
		for _, task := range s.Service.Tasks() {
			if task.Digests[sample.API] != digest || slices.Contains(s.old, task.Host.Instance.ID) {
				t.Errorf("a task runs %s on %s; want %s, and none of %v", task.Digests, task.Host.Instance.ID, digest, s.old)
			}
		}
		s.remember()
	})
}

// apply sets the group's sizes as Terraform would, and expects them to be the ones that it ends with.
func (s *scene) apply(minimum, maximum, desired int, resumes bool) {
	if resumes {
		s.Group.SetSuspended(false, "AZRebalance")
	}
	if err := s.Group.Resize(minimum, maximum, max(minimum, s.Group.Desired)); err != nil {
		s.t.Error(err)
	}
	s.settings = fmt.Sprintf("min %d, desired %d, max %d, %[2]d members, 0 protected, suspended []", minimum, desired, maximum)
}

func (s *scene) freshHost() *ecs.Host {
	ids := slices.DeleteFunc(s.Group.InstanceIDs(), func(id string) bool { return slices.Contains(s.old, id) })
	return s.ECS.Host(ids[0])
}

func TestARerunShipsTheFamilysNewestRevision(t *testing.T) {
	// At the first, the rollout's copy is yet to be registered, and comes to bury the newer revision.
	for _, step := range []string{"await", "deploy"} {
		t.Run(step, func(t *testing.T) {
			play(t, sample.Options{}, func(s *scene) {
				s.ask.IfNeeded, s.ask.Definition = true, sample.API
				s.Cancel(s.request, step)
				s.Do(func() {
					spec := s.Next.DefinitionSpec
					spec.Image = sample.NextImage + "1"
					s.ECR.Repository(spec.Image).Push("2.01", "newer")
					if _, err := s.ECS.RegisterDefinition(spec); err != nil {
						s.t.Error(err)
					}
				})
				s.Run(s.request, journal.Succeeded)
				s.runsOnFreshHosts(s.t, s.digest(sample.NextImage+"1"))
				s.Run(s.request, journal.Unneeded)
			})
		})
	}
}

func TestAMovedTagIsShipped(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		s.ask.Definition, s.ask.Images, s.ask.IfNeeded = "", []string{sample.APIImage}, true
		s.Do(func() { // a rebuilt index is no change
			r := s.ECR.Repository(sample.APIImage)
			r.PushIndex("1.0", "attestation", r.Push("", "api 1.0"))
		})
		s.Run(s.request, journal.Unneeded)
		s.Do(func() { s.ECR.Repository(sample.APIImage).Push("1.0", "rebuilt") })
		s.ask.IfNeeded = false
		s.Run(s.request, journal.Succeeded)
		s.runsOnFreshHosts(s.t, s.digest(sample.APIImage))
	})
}

func TestARollbackGoesOntoFreshHosts(t *testing.T) {
	for _, c := range controllers {
		t.Run(string(c), func(t *testing.T) {
			play(t, sample.Options{Controller: c, Wait: time.Minute}, func(s *scene) {
				first := s.digest(sample.APIImage)
				s.Run(s.request, journal.Succeeded)
				s.runsOnFreshHosts(s.t, s.digest(sample.NextImage))
				s.Do(func() { s.ECR.Repository(sample.APIImage).Push("1.0", "never ran") })
				s.Run(s.rollingBack, journal.Succeeded)
				s.runsOnFreshHosts(s.t, first)
				s.Run(s.rollingBack, rollouttest.Refused, "history has nothing")

				s.ask.IfNeeded = true
				s.Rejected(s.request, "was rolled back")
				s.ask.IfNeeded = false
				s.Retrying(s.request, "was rolled back").Run(s.request, journal.Succeeded, "is tried again")
				s.runsOnFreshHosts(s.t, s.digest(sample.NextImage))
			})
		})
	}
}

func TestCrashAtEveryWriteOfARollback(t *testing.T) {
	rollouttest.Crash(t, rollouttest.Case{Name: "rollback", Rollback: true, Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		s := newScene(t, sb, sample.Options{Controller: sample.Rolling})
		s.Run(s.request, journal.Succeeded)
		s.Do(s.remember)
		return rollouttest.Scene{
			Request:  s.rollingBack,
			Finished: func(t *testing.T) { s.runsOnFreshHosts(t, s.digest(sample.APIImage)) },
			Original: func(t *testing.T) { s.Do(func() { s.serves(t, sample.NextImage) }) },
		}
	}})
}

func TestARollbackDoesNotWaitForTheBadReleaseToBeSteady(t *testing.T) {
	play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
		s.Run(s.request, journal.Succeeded)
		bad := s.digest(sample.NextImage)
		s.Do(func() {
			s.ECS.Flaws[bad] = ecs.CrashLoops
			s.Service.Tasks()[0].Exit()
		})
		time.Sleep(5 * time.Second) // managed scaling makes room for the tasks that keep starting
		s.Do(s.remember)
		s.Run(s.rollingBack, rollouttest.Refused, "--raise-max")
		s.Run(func() rollout.Request {
			return kinds.ECSRollback(ecsdeploy.Rollback{Options: s.options(), RaiseMax: true})
		}, journal.Succeeded)
		s.Do(func() { s.Service.Outages = nil }) // the bad release caused those
		s.runsOnFreshHosts(s.t, s.digest(sample.APIImage))
	})
}

func TestAReplacementKeepsThePointerThatADeployKept(t *testing.T) {
	const pointer = "/rollcall/api/image"
	play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
		s.Do(func() { s.SSM.Put(pointer, "stale:1") })
		deploy := ecsdeploy.Deploy{Options: s.options()}
		deploy.Parameters = []string{pointer}
		s.Run(func() rollout.Request { return deploy }, journal.Succeeded)
		for _, c := range []struct {
			request func() rollout.Request
			image   string
		}{{s.request, sample.NextImage}, {s.rollingBack, sample.APIImage}} {
			s.Run(c.request, journal.Succeeded)
			want := c.image + "@" + s.digest(c.image)
			s.Do(func() {
				if held, _ := s.SSM.Get(pointer); held != want || s.Service.Definition.Image != want {
					s.t.Errorf("the pointer holds %s and the service runs %s, want %s", held, s.Service.Definition.Image, want)
				}
			})
		}
	})
}

func TestTheOnlyServingHostIsNotTerminated(t *testing.T) {
	for _, step := range []string{"drain", "retire"} {
		t.Run(step, func(t *testing.T) {
			play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
				j := s.Cancel(s.request, step)
				var fresh *ecs.Host
				s.Do(func() {
					fresh = s.freshHost()
					s.ECS.Host(s.old[0]).SetStatus(ecs.Active)
					fresh.SetStatus(ecs.Draining)
				})
				time.Sleep(time.Minute)
				s.Resume(j, journal.Paused, "--status ACTIVE --cluster prod --container-instances "+fresh.ARN)
				if len(s.Calls("autoscaling:TerminateInstanceInAutoScalingGroup")) > 0 {
					s.t.Fatal("a host was terminated")
				}
				s.Do(func() { fresh.SetStatus(ecs.Active) })
				if step == "retire" {
					s.Resume(j, journal.Paused, "ACTIVE again; a resume drains and terminates it")
				}
				s.Resume(j, journal.Succeeded)
				s.finished(s.t)
			})
		})
	}
}

func TestAnAppliedMinimumIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		hosts, minimum, maximum int
		resumes                 bool
		step                    string
	}{
		"before the surge":            {1, 2, 2, false, "surge"},
		"the same as the rollout's":   {1, 2, 2, true, "deploy"},
		"above the rollout's":         {1, 3, 4, false, "deploy"},
		"below the rollout's":         {2, 3, 4, false, "deploy"},
		"after the commit point":      {2, 3, 4, false, "retire"},
		"once the sizes are put back": {1, 2, 2, false, "restore"},
	} {
		for _, end := range []journal.Status{journal.Succeeded, journal.Aborted} {
			if end == journal.Aborted && c.step != "deploy" {
				continue
			}
			t.Run(fmt.Sprint(name, " ", end), func(t *testing.T) {
				play(t, sample.Options{Hosts: c.hosts, Tasks: c.hosts, Wait: time.Minute}, func(s *scene) {
					j := s.Cancel(s.request, c.step)
					s.Do(func() { s.apply(c.minimum, c.maximum, c.minimum, c.resumes) })
					image := sample.NextImage
					if end == journal.Aborted {
						image = sample.APIImage
						s.Abort(j, end)
					} else {
						s.Resume(j, end)
					}
					time.Sleep(10 * time.Second)
					s.Do(func() { s.serves(s.t, image) })
				})
			})
		}
	}
}

func TestAnApplyThatMayHaveAskedForTheRolloutsMinimumIsNamed(t *testing.T) {
	play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
		rollouttest.After(s.Sandbox, "CreateDeployment", func() { s.apply(2, 5, 2, false) })
		j := s.Run(s.request, journal.Paused, "set the maximum of api-hosts to 5", "goes back to 1")
		s.Resume(j, journal.Succeeded)
		s.settings = "min 1, desired 1, max 5, 1 members, 0 protected, suspended []"
		s.finished(s.t)
	})
}

func TestAnOldHostThatDiesLeavesNoHostOver(t *testing.T) {
	for _, step := range []string{"verify", "drain", "retire"} {
		t.Run(step, func(t *testing.T) {
			play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
				j := s.Cancel(s.request, step)
				s.Do(func() { s.EC2.Terminate(s.old[0]) })
				time.Sleep(10 * time.Second)
				s.Resume(j, journal.Succeeded)
				s.finished(s.t)
			})
		})
	}
}

func TestOneStaleReadOfTheGroupChangesNothing(t *testing.T) {
	for _, after := range []string{"UpdateAutoScalingGroup", "SuspendProcesses", "TerminateInstanceInAutoScalingGroup"} {
		for _, later := range []int{0, 1} {
			t.Run(fmt.Sprint(after, later), func(t *testing.T) {
				play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
					s.Inject(gateway.Fault{Operation: after, After: func(gateway.Call) {
						skip := later
						s.Inject(gateway.Fault{Operation: "DescribeAutoScalingGroups", Stale: 2 * time.Second, Times: 1, When: func(gateway.Call) bool {
							skip--
							return skip < 0
						}})
					}})
					s.RememberReads()
					s.Run(s.request, journal.Succeeded)
					s.finished(s.t)
				})
			})
		}
	}
}

func TestADeletedGroupHasAWayOut(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		j := s.Cancel(s.request, "register")
		s.Do(s.Group.Delete)
		s.Resume(j, journal.Paused, `no Auto Scaling group "api-hosts"`, "rollouts abort --leave "+j.ID)
		s.Abort(j, journal.Paused, "rollouts abort --leave "+j.ID)
		s.Leave(j, "api-hosts may still be raised from min 1, desired 1, max 2", "rollcall.fence.")
	})
}

func TestAGroupTooLargeForAJournalIsRefused(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		s.Do(func() {
			if err := s.Group.Resize(2400, 2500, 2400); err != nil {
				s.t.Error(err)
			}
			s.Group.FinishBoots()
		})
		s.ask.IfNeeded = true
		s.Run(s.request, rollouttest.Refused, "its journal would take", "DynamoDB has room for")
		rollouttest.WroteNothing(s.t, s.Sandbox)
	})
}
