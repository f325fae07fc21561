package ecsreplace_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// moveToNewAMI asks for the running revision, on hosts of a newer launch template.
func (s *scene) moveToNewAMI(batchSize int) {
	s.ask.Definition, s.ask.BatchSize, s.ask.IfNeeded = "", batchSize, true
	s.Do(func() { s.Template.AddVersion(ec2.Spec{AMI: sample.NewAMI}) })
}

// withSpare has a host that runs no task, and so is not replaced.
var withSpare = sample.Options{Controller: sample.Rolling, InstanceType: "t2.large", Tasks: 2, Hosts: 3, Wait: time.Minute}

// leftTheOldAMI checks the end of a move beside a spare host.
func (s *scene) leftTheOldAMI(t *testing.T) {
	t.Helper()
	s.Do(func() {
		s.serves(t, sample.APIImage)
		for _, task := range s.Service.Tasks() {
			if i := task.Host.Instance; i.AMI != sample.NewAMI {
				t.Errorf("a task runs on %s, which has %s", i.ID, i.AMI)
			}
		}
	})
}

func TestNoTaskMovesToASpareHostOfTheOldAMI(t *testing.T) {
	for _, c := range controllers {
		for batchSize := range 2 {
			t.Run(fmt.Sprint(c, " in batches of ", batchSize), func(t *testing.T) {
				o := withSpare
				o.Controller = c
				play(t, o, func(s *scene) {
					s.moveToNewAMI(batchSize)
					s.Run(s.request, journal.Succeeded)
					s.leftTheOldAMI(s.t)
					s.Run(s.request, journal.Unneeded)
				})
			})
		}
	}
}

func TestATaskThatReachesASpareHostAnywayIsNoSuccess(t *testing.T) {
	play(t, withSpare, func(s *scene) {
		s.moveToNewAMI(0)
		s.Tell = func(e journal.Event) {
			if e.Kind == journal.StepBegan && e.Journal.Steps[e.Step].Name == "verify" {
				s.Do(func() { s.Service.ScaleTo(3) }) // the fence is lifted, and only the spare has room
			}
		}
		s.Run(s.request, journal.Abandoned, "is not of the group's current launch template", "run it again")
		s.Tell = nil
		s.Run(s.request, journal.Succeeded)
		s.leftTheOldAMI(s.t)
	})
}

func TestAScaleInThatTheProtectionHoldsUpStillGetsNewHosts(t *testing.T) {
	play(t, withSpare, func(s *scene) {
		s.moveToNewAMI(0)
		resize := func(desired int) {
			s.Do(func() {
				if err := s.Group.Resize(2, 6, desired); err != nil {
					s.t.Error(err)
				}
			})
		}
		resize(3)
		s.Inject(gateway.Fault{Operation: "SuspendProcesses", Times: 1, After: func(gateway.Call) { resize(2) }})
		s.Run(s.request, journal.Succeeded)
		time.Sleep(time.Minute) // for the scale-in, which goes ahead once the protection is lifted
		s.settings = "min 2, desired 2, max 6, 2 members, 0 protected, suspended []"
		s.Do(func() { s.serves(s.t, sample.APIImage) })
	})
}

func TestCrashBesideASpareHost(t *testing.T) {
	rollouttest.Crash(t, rollouttest.Case{Name: "spare", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		o := withSpare
		o.Tasks, o.Hosts = 1, 2
		s := newScene(t, sb, o)
		s.moveToNewAMI(0)
		return rollouttest.Scene{Request: s.request, Finished: s.leftTheOldAMI, Original: s.original}
	}})
}

func TestAMoveThatCannotBeFencedIsRefused(t *testing.T) {
	for batchSize, o := range []sample.Options{withSpare, roomy} {
		t.Run(fmt.Sprint("in batches of ", batchSize), func(t *testing.T) {
			play(t, o, func(s *scene) {
				s.moveToNewAMI(batchSize)
				s.Do(func() {
					for _, id := range s.old {
						for i := range 10 {
							s.ECS.Host(id).Attributes[fmt.Sprint("team.", i)] = ""
						}
					}
				})
				s.DryRun(s.request, rollouttest.Refused, "limit of 10 custom attributes")
			})
		})
	}
}

// The old host never has room for long, because one task after another fails on it.
func TestAnUndoEndsBesideACrashLoop(t *testing.T) {
	play(t, sample.Options{Controller: sample.Rolling, Tasks: 1, MaxHosts: 2}, func(s *scene) {
		j := s.Cancel(s.request, "await")
		var broken *ecs.Definition
		s.Do(func() {
			broken = s.Service.Definition
			s.ECS.Flaws[s.ECR.Repository(sample.APIImage).Push("1.0", "broken").Digest] = ecs.FailsChecks
		})
		if err := rollouttest.DeployByHand(s.t.Context(), s.Config(), s.Setup, broken); err != nil {
			s.t.Fatal(err)
		}
		time.Sleep(15 * time.Second)
		s.Abort(j, journal.Aborted)
		s.Do(func() {
			if s.Group.Min != 1 || len(s.Group.SuspendedProcesses()) > 0 {
				s.t.Errorf("the group has %s", s.describeGroup())
			}
		})
	})
}

// The old host has room for only one task, and the one that is stopping on it holds that.
func TestAnUndoLaunchesNoFurtherHostOfTheBadAMI(t *testing.T) {
	play(t, sample.Options{Controller: sample.Rolling, InstanceType: "t2.large", MaxHosts: 4}, func(s *scene) {
		s.moveToNewAMI(0)
		s.Safeguards = rollouttest.Watched
		s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
		s.Tell = func(e journal.Event) {
			if strings.Contains(e.Text, "its load balancer is draining its connections") {
				s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
			}
		}
		s.Run(s.request, journal.Failed, "ALARM")
		s.original(s.t)
	})
}
