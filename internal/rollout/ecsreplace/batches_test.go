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
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// roomy has hosts with room for a second task, on which one could land and have to move again.
var roomy = sample.Options{Controller: sample.Rolling, Tasks: 5, Hosts: 5, MaxHosts: 7}

func inBatches(t *testing.T, o sample.Options, story func(*scene)) {
	play(t, o, func(s *scene) {
		s.ask.Definition, s.ask.BatchSize = "", 2
		story(s)
	})
}

// kept counts the old hosts that are left.
func (s *scene) kept() (n int) {
	s.Do(func() {
		s.serves(s.t, sample.APIImage)
		n = len(slices.DeleteFunc(s.Group.InstanceIDs(), func(id string) bool { return !slices.Contains(s.old, id) }))
	})
	return n
}

func TestBatchesNeedFewHostsAndMoveEachTaskOnce(t *testing.T) {
	for _, c := range controllers {
		for _, instanceType := range []string{"m5.xlarge", "t2.large"} {
			t.Run(string(c)+" "+instanceType, func(t *testing.T) {
				o := roomy
				o.Controller, o.InstanceType = c, instanceType
				inBatches(t, o, func(s *scene) {
					most, tasks := 0, map[*ecs.Task]bool{}
					s.Inject(gateway.Fault{After: func(gateway.Call) {
						s.Do(func() {
							most = max(most, len(s.Group.Members()))
							for _, task := range s.Service.Tasks() {
								tasks[task] = true
							}
						})
					}})
					s.Run(s.request, journal.Succeeded, "batch 3 of 3")
					s.finished(s.t)
					if most != 7 || len(tasks) != 10 {
						s.t.Errorf("it used %d hosts at once and %d tasks in all, want 7 and 10", most, len(tasks))
					}
				})
			})
		}
	}
}

func TestCrashInBatches(t *testing.T) {
	rollouttest.Crash(t, watched(sample.Options{Controller: sample.Rolling, Tasks: 2, Hosts: 2}, "", 1))
}

func TestTheFirstBatchIsTheCanary(t *testing.T) {
	rollouttest.Guarded(t, "ROLLCALL_SERVICE=api", watched(roomy, "", 2))
}

func TestALaterBatchIsUndoneAloneAndPauses(t *testing.T) {
	for name, spoil := range map[string]func(*scene, bool){
		"has not joined": func(s *scene, bad bool) { s.ECS.NeverJoins = func(*ec2.Instance) bool { return bad } },
		"ALARM": func(s *scene, bad bool) {
			s.CloudWatch.SetState(sample.Alarm, map[bool]cloudwatch.State{true: cloudwatch.Alarm, false: cloudwatch.OK}[bad])
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBatches(t, roomy, func(s *scene) {
				s.ask.Timeout, s.Safeguards = 20*time.Second, rollouttest.Watched
				spoilAt := map[string]string{"has not joined": "surge 2", "ALARM": "verify 2"}[name]
				s.Tell = func(e journal.Event) {
					if e.Kind == journal.StepBegan && e.Journal.Steps[e.Step].Name == spoilAt {
						s.Do(func() { spoil(s, true) })
					}
				}
				j := s.Run(s.request, journal.Paused, name, "those before are kept")
				if kept := s.kept(); kept != 3 {
					s.t.Errorf("%d old hosts are left, want 3", kept)
				}
				s.Tell = nil
				s.Do(func() { spoil(s, false) })
				s.Resume(j, journal.Succeeded)
				s.finished(s.t)
			})
		})
	}
}

func TestAStaleReadDoesNotMakeOneBatchsSurgeLast(t *testing.T) {
	for _, most := range []int{7, 5} { // at the second, each batch raises the maximum too
		t.Run(fmt.Sprint("maximum ", most), func(t *testing.T) {
			o := roomy
			o.MaxHosts = most
			inBatches(t, o, func(s *scene) {
				s.ask.RaiseMax = true
				s.RememberReads()
				s.Tell = func(e journal.Event) {
					if e.Kind == journal.StepBegan && e.Journal.Steps[e.Step].Name == "surge 2" {
						s.Inject(gateway.Fault{Operation: "DescribeAutoScalingGroups", Times: 3, Stale: 2 * time.Second})
					}
				}
				s.Run(s.request, journal.Succeeded)
				s.finished(s.t)
			})
		})
	}
}

func TestANewRevisionIsNotMovedInBatches(t *testing.T) {
	inBatches(t, roomy, func(s *scene) {
		s.ask.Definition = "api:2"
		s.Run(s.request, rollouttest.Refused, "`rollcall ecs deploy --cluster prod --service api --task-definition api:2`",
			"`rollcall ecs replace --cluster prod --service api --batch-size 2`")
		rollouttest.WroteNothing(s.t, s.Sandbox)
		s.Run(func() rollout.Request {
			return ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: s.ask.Service}, Revision: s.ask.Revision}
		}, journal.Succeeded)
		s.ask.Definition = ""
		s.Run(s.request, journal.Succeeded)
		s.Do(func() { s.serves(s.t, sample.NextImage) })
	})
}
