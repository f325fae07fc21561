package hostsreplace_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
)

func TestEveryHostIsReplacedOnceAndKeepsItsZone(t *testing.T) {
	for name, shape := range map[string]func(*scene){
		"aimed": func(*scene) {},
		"mixed": func(s *scene) {
			s.Group.Overrides = []autoscaling.Override{{InstanceType: "m5.large"}, {InstanceType: "m4.large"}}
		},
		"managed": func(s *scene) { s.Group.Track(func() int { return 1 }) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, sample.PoolOptions{Hosts: 10, Services: 3, Balanced: true}, func(s *scene) {
				s.Do(func() { shape(s) })
				overrides := len(s.Group.Overrides)
				s.ship(newAMI, "10 hosts outdated, and the next batch replaces 2", "app1, app2, app3")
				zones := s.perZone()
				s.Do(func() {
					if launched := len(s.EC2.Instances()) - 10; launched != 10 || s.most != 12 || slices.Max(zones)-slices.Min(zones) > 1 {
						t.Errorf("it launched %d hosts, had %d at most, and left the zones with %v", launched, s.most, zones)
					}
					if len(s.Group.Overrides) != overrides {
						t.Errorf("the group has the types %v", s.Group.Overrides)
					}
				})
				s.Run(s.replace, journal.Unneeded)
			})
		})
	}
}

func TestAMonthOfPatching(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.Run(s.rollBack, rollouttest.Refused, "history has nothing", "hosts replace")
		s.add(ec2.Spec{AMI: ec2.DeadAMI})
		s.Run(s.replace, journal.Failed, "not healthy in the target group pool")
		s.allOn(s.t, oldAMI)
		s.Rejected(s.replace, ec2.DeadAMI)
		s.add(ec2.Spec{AMI: ec2.DeadAMI, UserData: "unrelated"})
		s.Rejected(s.replace, ec2.DeadAMI)

		s.ship(newAMI)
		s.ship(thirdAMI)
		s.Run(s.rollBack, journal.Succeeded)
		s.allOn(s.t, newAMI)
		s.Retrying(s.replace, "rolled back").Run(s.replace, journal.Succeeded)
		s.allOn(s.t, thirdAMI)

		s.ask.Version, s.Safeguards.Approve = "1", true
		s.Run(s.replace, journal.Succeeded, "earlier release")
		s.allOn(s.t, oldAMI)
		s.ask.Version, s.Safeguards.Approve = "", false
		s.Run(s.replace, journal.Unneeded, "--launch-template-version 5")
	})
}

func TestBadUserDataIsRejectedAndItsFixShips(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.Do(func() { s.Group.Ailing = func(i *ec2.Instance) bool { return i.UserData == "typo" } })
		s.add(ec2.Spec{AMI: newAMI, UserData: "typo"})
		s.Run(s.replace, journal.Failed)
		s.ship(newAMI)
	})
}

func TestAGroupThatNamesTheNewVersionAlreadyIsPutBack(t *testing.T) {
	for _, named := range []string{"2", ec2.Latest} {
		t.Run(named, func(t *testing.T) {
			play(t, clustered, func(s *scene) {
				s.add(ec2.Spec{AMI: ec2.DeadAMI})
				s.Do(func() { s.Group.TemplateVersion, s.ask.Version = named, "" })
				s.Run(s.replace, journal.Failed, "has not joined cluster prod")
				s.allOn(s.t, oldAMI)
				if named == ec2.Latest { // it is followed still
					s.Do(func() { s.Template.AddVersion(ec2.Spec{AMI: newAMI}) })
					s.Run(s.replace, journal.Succeeded)
					s.allOn(s.t, newAMI)
				}
			})
		})
	}
}

func TestAnAMIBehindAParameter(t *testing.T) {
	play(t, balanced, func(s *scene) {
		point := func(ami string) { s.Do(func() { s.SSM.Put("/ami", ami) }) }
		point(newAMI)
		s.add(ec2.Spec{AMI: "resolve:ssm:/ami"})
		s.Run(s.replace, journal.Succeeded)
		s.Run(s.replace, journal.Unneeded)

		point(ec2.DeadAMI)
		s.Run(s.replace, journal.Failed, "version 3 of the launch template is a copy")
		s.allOn(s.t, newAMI)
		s.Do(func() { s.Group.ScaleTo(4) })
		s.Rejected(s.replace)
		s.Do(func() { s.settings = s.describe() })
		s.allOn(s.t, newAMI)

		point(thirdAMI)
		time.Sleep(time.Minute)
		s.Run(s.replace, journal.Succeeded)
		s.allOn(s.t, thirdAMI)
		s.Run(s.rollBack, journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestALaterFailureUndoesItsBatchAndPauses(t *testing.T) {
	for _, next := range []string{"resume", "rollback", "leave and roll back"} {
		t.Run(next, func(t *testing.T) {
			play(t, clustered, func(s *scene) {
				s.add(ec2.Spec{AMI: newAMI})
				s.atBatch(2, func() { s.ECS.NeverJoins = func(*ec2.Instance) bool { return true } })
				j := s.Run(s.replace, journal.Paused, "has not joined", "rollcall hosts rollback --asg pool")
				s.has(s.t, oldAMI, oldAMI, oldAMI, newAMI)
				s.Do(func() { s.ECS.NeverJoins = nil })
				if next == "resume" {
					s.Resume(j, journal.Succeeded)
					s.allOn(s.t, newAMI)
					return
				}
				if next != "rollback" {
					s.Leave(j)
				}
				s.Run(s.rollBack, journal.Succeeded)
				s.allOn(s.t, oldAMI)
				s.Rejected(s.replace)
			})
		})
	}
}

func TestALackOfCapacityRejectsNothingAndAResumeLaunchesAgain(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.add(ec2.Spec{AMI: newAMI})
		s.Do(func() { s.Group.LimitLaunches(0) })
		s.Run(s.replace, journal.Failed, "InsufficientInstanceCapacity")
		s.Do(func() { s.Group.LimitLaunches(1) })
		j := s.Run(s.replace, journal.Paused, "InsufficientInstanceCapacity")
		s.Do(func() { s.Group.LimitLaunches(-1) })
		s.Resume(j, journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestAGroupThatCannotLaunchByItselfSaysWhy(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.add(ec2.Spec{AMI: newAMI, Spot: true})
		s.Do(func() { s.Group.LimitLaunches(0) })
		s.Run(s.replace, journal.Failed, "1 host not launched yet: ", "capacity")
		s.allOn(s.t, oldAMI)
		s.Do(func() { s.Group.LimitLaunches(-1) })
		s.Run(s.replace, journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestARollbackAtAnyMomentGoesOneReleaseBack(t *testing.T) {
	for after := time.Duration(0); after < 15*time.Second; after += 1500 * time.Millisecond {
		t.Run(after.String(), func(t *testing.T) {
			play(t, sample.PoolOptions{Hosts: 1, Balanced: true}, func(s *scene) {
				s.ship(newAMI)
				s.add(ec2.Spec{AMI: thirdAMI})
				done := make(chan error)
				rollouttest.After(s.Sandbox, "LaunchInstances", func() {
					time.AfterFunc(after, func() { _, err := s.Colleague("alice").Engine().Start(s.t.Context(), s.rollBack()); done <- err })
				})
				_, _ = s.Engine().Start(s.t.Context(), s.replace()) // how it ends depends on the moment
				if err := <-done; err != nil {
					s.t.Fatal(err)
				}
				s.allOn(s.t, newAMI)
				s.Rejected(s.replace)
			})
		})
	}
}

func TestAScaleOutDuringTheRolloutIsKept(t *testing.T) {
	for ami, want := range map[string]journal.Status{newAMI: journal.Succeeded, ec2.DeadAMI: journal.Failed} {
		t.Run(ami, func(t *testing.T) {
			play(t, sample.PoolOptions{Balanced: true, Max: 9}, func(s *scene) {
				s.add(ec2.Spec{AMI: ami})
				s.During(s.replace, "await", 0, func(*journal.Journal) { s.Do(func() { s.Group.ScaleTo(6); s.fewest = 6 }) }, want)
				s.settings = "min 3, desired 6, max 9, 0 protected, suspended []"
				if want == journal.Failed {
					ami = oldAMI
				} else if s.fewest < 6 {
					s.t.Errorf("only %d hosts served, and the group wanted 6", s.fewest)
				}
				s.allOn(s.t, ami)
			})
		})
	}
}

func TestAnApplyThatSetsTheVersionPausesIt(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.add(ec2.Spec{AMI: newAMI})
		s.Safeguards.Bake = 10 * time.Second
		apply := func(*journal.Journal) { s.Do(func() { s.Group.TemplateVersion = "1" }) }
		s.Resume(s.During(s.replace, "prove", 0, apply, journal.Paused, "Have Terraform ignore"), journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestTasksThatFailOnTheNewAMIUndoIt(t *testing.T) {
	play(t, sample.PoolOptions{Hosts: 1, Services: 2, Tasks: 1, Balanced: true}, func(s *scene) {
		s.Do(func() { s.ECS.BreaksTasks = func(i *ec2.Instance) bool { return i.AMI == newAMI } })
		s.add(ec2.Spec{AMI: newAMI})
		s.Run(s.replace, journal.Failed, "and none elsewhere")
		s.allOn(s.t, oldAMI)
		s.Rejected(s.replace)
	})
}

func TestAServiceThatWouldBeDownMustBeNamed(t *testing.T) {
	play(t, sample.PoolOptions{Hosts: 1, Services: 1, Tasks: 1}, func(s *scene) {
		app := s.Services[0]
		s.Do(func() { app.Limits, app.NewTasksFail, s.Services = ecs.Limits{Maximum: 100}, true, nil })
		s.add(ec2.Spec{AMI: newAMI})
		s.Run(s.replace, rollouttest.Refused, "last task of app1", "--allow-outage")
		s.ask.AllowOutage = []string{"app1"}
		s.Run(s.replace, journal.Failed, "app1")
		s.allOn(s.t, oldAMI)
		s.Do(func() { app.NewTasksFail = false })
		time.Sleep(time.Minute)
		s.ship(thirdAMI)
	})
}

func TestAStandaloneTaskIsWaitedFor(t *testing.T) {
	play(t, sample.PoolOptions{Hosts: 1, Services: 1}, func(s *scene) {
		var job *ecs.Task
		s.Do(func() { job, _ = s.Cluster.Hosts()[0].RunTask(s.Services[0].Definition) })
		s.add(ec2.Spec{AMI: newAMI})
		s.Run(s.replace, journal.Failed, "1 standalone task", "belongs to no service")
		s.During(s.replace, "drain", 20*time.Second, func(*journal.Journal) { s.Do(job.Exit) }, journal.Succeeded)
		s.Do(func() {
			if len(job.Host.Killed) > 0 {
				s.t.Error("the task was killed with its host")
			}
		})
	})
}

func TestARetainedHostHoldsNothingUp(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.Do(func() {
			s.Group.RetainAbandoned = true
			s.Group.PutHook(autoscaling.Hook{Name: "backup", Transition: autoscaling.Ending, Timeout: 40 * time.Second})
		})
		s.ship(newAMI, "Terminating:Retained")
	})
}

func TestWithNoProofThePlanSaysSo(t *testing.T) {
	play(t, sample.PoolOptions{}, func(s *scene) {
		s.add(ec2.Spec{AMI: newAMI})
		s.DryRun(s.replace, journal.Planned, "nothing but InService")
		rollouttest.WroteNothing(s.t, s.Sandbox)
	})
}

func TestHostsWithTheDaemonMustBeReady(t *testing.T) {
	const failsInstall, failsCheck = "ami-0000000000000000a", "ami-0000000000000000b"
	for name, selects := range map[string]codedeploy.GroupSpec{
		"attached": {AutoScalingGroups: []string{"pool"}},
		"by tag":   {TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "pool"}}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, sample.PoolOptions{Hosts: 2}, func(s *scene) {
				var web *codedeploy.Group
				selects.Application, selects.Name = sample.Application, sample.DeploymentGroup
				selects.Fails = func(id, _ string) *codedeploy.Failure {
					return map[string]*codedeploy.Failure{failsInstall: {Script: "start.sh"}}[s.EC2.Instance(id).AMI]
				}
				s.Do(func() {
					web = s.CodeDeploy.CreateGroup(selects)
					web.SeedRelease(sample.Revision, time.Hour, s.Group.InstanceIDs()...)
				})
				settings := sample.Settings(rollouttest.Table)
				settings.Launch.ReadyCheck, settings.Launch.ReadyTimeout = "check", 20*time.Second
				check := func(_ context.Context, id string) (_ string, err error) {
					s.Do(func() { err = map[string]error{failsCheck: errors.New("exit status 1")}[s.EC2.Instance(id).AMI] })
					return "", err
				}
				defer daemons.Start(s.Sandbox, daemons.Options{Config: settings, ReadyCheck: check}).Close()
				time.Sleep(time.Minute)

				s.ask.Timeout = 2 * time.Minute
				for _, ami := range []string{ec2.DeadAMI, failsInstall, failsCheck} {
					s.add(ec2.Spec{AMI: ami})
					s.Run(s.replace, journal.Failed, "rollcalld says that it is ready")
					s.allOn(s.t, oldAMI)
					s.Rejected(s.replace)
				}
				s.ship(newAMI)
				s.Do(func() {
					if slices.ContainsFunc(s.Group.InstanceIDs(), func(id string) bool { return !web.Serving(id) }) {
						s.t.Error("a host lacks the application")
					}
				})
			})
		})
	}
}

func TestRefusals(t *testing.T) {
	for says, spoil := range map[string]func(*scene){
		"no such version: 9":       func(s *scene) { s.ask.Version = "9" },
		"must be a number":         func(s *scene) { s.ask.Version = "latest" },
		"no Auto Scaling group":    func(s *scene) { s.ask.Group = "poll" },
		"instance refresh of pool": func(s *scene) { s.Group.Refreshes = []autoscaling.Refresh{{Status: "InProgress"}} },
		"its maximum is 3":         func(s *scene) { s.Group.Max = 3 },
		"needs 6 instances":        func(s *scene) { s.Group.Max, s.ask.BatchSize = 5, 3 },
		"is for arm64":             func(s *scene) { s.EC2.Images[newAMI] = ec2.Image{Architecture: "arm64"} },
		"a m6g.large is arm64":     func(s *scene) { s.Template.AddVersion(ec2.Spec{Type: "m6g.large"}) },
		"its AMI does not exist":   func(s *scene) { s.EC2.Images[newAMI] = ec2.Image{Missing: true} },
		"its AMI is pending":       func(s *scene) { s.EC2.Images[newAMI] = ec2.Image{State: "pending"} },
		"with the type t3.micro":   func(s *scene) { s.Template.AddVersion(ec2.Spec{Type: "t3.micro"}) },
		"weights its instance": func(s *scene) {
			s.Group.Overrides = []autoscaling.Override{{InstanceType: "m5.large", WeightedCapacity: "2"}}
		},
		"has a warm pool":            func(s *scene) { s.Group.WarmPool.Size = 1 },
		"a launch configuration":     func(s *scene) { s.Group.LaunchTemplate = nil },
		"Launch process suspended":   func(s *scene) { s.Group.SetSuspended(true, autoscaling.Launch) },
		"app1 is on an old host and": func(s *scene) { s.Services[0].Limits = ecs.Limits{MinimumHealthy: 100, Maximum: 100} },
	} {
		t.Run(says, func(t *testing.T) {
			play(t, clustered, func(s *scene) {
				s.add(ec2.Spec{AMI: newAMI})
				s.Do(func() { s.ask.Version = ec2.Latest; spoil(s) })
				s.Run(s.replace, rollouttest.Refused, says)
				rollouttest.WroteNothing(s.t, s.Sandbox)
			})
		})
	}
}

func TestRaiseMaxIsPutBack(t *testing.T) {
	play(t, sample.PoolOptions{Balanced: true, Max: 3}, func(s *scene) {
		s.ask.RaiseMax = true
		s.ship(newAMI, "raised from 3 to 4")
	})
}
