package batchreplace_test

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/rollouttest"
)

// contrary takes the other side of everything that AWS leaves open.
var contrary = batch.Switches{
	StaleFirstRead: true, WritesWhileUpdating: true, NameHeldWhileListed: true,
	DetachLosesJobs: true, DeleteKillsJobs: true, NoLatePlacement: true,
}

func TestCrash(t *testing.T) {
	rollouttest.Crash(t, rollouttest.Case{
		Name: "canary and both swaps", Poll: time.Second,
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb)
			s.ask.Canary = "short"
			s.Do(func() { s.every, s.Batch.Switches.DetachLosesJobs = 2*time.Minute, true })
			return rollouttest.Scene{Request: s.replacing, Finished: s.finished, Original: s.original}
		},
	}, rollouttest.Case{
		Name: "tags",
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb)
			s.ask.AMI, s.ask.Tags = "", map[string]string{"team": "ml", "cost": "7"}
			has := func(want map[string]string) func(*testing.T) {
				return func(t *testing.T) {
					s.original(t)
					s.Do(func() {
						if !maps.Equal(s.blue.Tags, want) {
							t.Errorf("the tags are %v, want %v", s.blue.Tags, want)
						}
					})
				}
			}
			return rollouttest.Scene{Request: s.replacing, Finished: has(s.ask.Tags), Original: has(map[string]string{"team": "data"})}
		},
	})
}

func TestTenHourJobIsWaitedFor(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() { s.every = 10 * time.Minute; s.submit(sample.Queue, "long") })
		s.Run(s.replacing, journal.Succeeded, "jobs still on crunch: 1")
		s.finished(s.t)
		s.Run(s.replacing, journal.Unneeded, "already has")
	})
}

func TestSeveralQueuesOneOfThemFull(t *testing.T) {
	for _, switches := range []batch.Switches{{}, {DetachLosesJobs: true, StaleFirstRead: true}, contrary} {
		t.Run(fmt.Sprint(switches), func(t *testing.T) {
			play(t, func(s *scene) {
				s.Do(func() { s.Batch.Switches = switches })
				s.addQueue("second", sample.Environment, "spare")
				s.addQueue("full", "spot", sample.Environment, "spare")
				s.Run(s.replacing, rollouttest.Refused, "full already has three", "--allow-full-queue")
				s.ask.AllowFullQueue, s.ask.Canary = true, "short"
				s.Run(s.replacing, journal.Succeeded, "its other two carry")
				s.finished(s.t)
			})
		})
	}
}

func TestQueueMadeDuringTheDrainIsMovedToo(t *testing.T) {
	play(t, func(s *scene) {
		rollouttest.After(s.Sandbox, "ListTasks", func() {
			q, err := s.Batch.AddQueue("late", batch.Place{Order: 1, Environment: sample.Environment})
			s.must(err)
			s.queues["late"] = q.Places
		})
		s.Run(s.replacing, journal.Succeeded)
		s.finished(s.t)
	})
}

func TestCopyIsFaithful(t *testing.T) {
	play(t, func(s *scene) {
		policy := map[string]any{"jobExecutionTimeoutMinutes": 90.0}
		s.Do(func() {
			s.blue.Document["newerThanTheSDK"], s.blue.Document["updatePolicy"] = "kept", policy
			s.blue.Document["computeResources"].(map[string]any)["desiredvCpus"] = 8
			s.blue.Tags["aws:cloudformation:stack-name"] = "old"
		})
		s.ask.Parameter, s.ask.InstanceTags, s.ask.Tags = "", map[string]string{"for": "${é}"}, map[string]string{"cost": "7"}
		s.Run(s.replacing, journal.Succeeded, `image_id_override = "`+sample.NewAMI,
			`compute_resources.tags = { "Name" = "crunch", "for" = "$${é}" }`)
		s.finished(s.t)
		s.Do(func() {
			e := s.Batch.Environment(sample.Environment)
			got := fmt.Sprint(e.Document["newerThanTheSDK"], e.Document["updatePolicy"],
				e.Document["computeResources"].(map[string]any)["desiredvCpus"], e.Tags, e.InstanceTags)
			if want := fmt.Sprint("kept", policy, nil, map[string]string{"cost": "7", "team": "data"}, map[string]string{"Name": "crunch", "for": "${é}"}); got != want {
				s.t.Errorf("got %s, want %s", got, want)
			}
		})
	})
}

func TestKeepNewName(t *testing.T) {
	play(t, func(s *scene) {
		s.ask.KeepNewName = true
		s.Run(s.replacing, journal.Succeeded, `the name "crunch-rc`)
		s.unharmed(s.t)
		s.Do(func() {
			all := s.Batch.Environments()
			if len(all) != 1 || all[0].Name == sample.Environment || all[0].AMI != sample.NewAMI ||
				!reflect.DeepEqual(s.Batch.Queue(sample.Queue).Places, []batch.Place{{Order: 1, Environment: all[0].ARN}}) {
				s.t.Errorf("want green alone: %+v", all)
			}
		})
	})
}

func TestBadGreenIsUndone(t *testing.T) {
	for says, spoil := range map[string]func(*scene){
		"INVALID: CLIENT_ERROR": func(s *scene) { s.Batch.BadRoles[sample.InstanceRole] = true },
		"is RUNNABLE":           func(s *scene) { s.ask.AMI, s.ask.Canary, s.ask.Timeout = sample.DeadAMI, "short", 10*time.Second },
		"failed: Essential":     func(s *scene) { s.ask.Canary, s.Batch.Definitions["bad"] = "bad:1", batch.Definition{Fails: true} },
	} {
		t.Run(says, func(t *testing.T) {
			play(t, func(s *scene) {
				s.Do(func() { spoil(s) })
				s.Run(s.replacing, journal.Failed, says)
				s.original(s.t)
			})
		})
	}
}

func TestGreenBreakingDuringTheDrainGivesBlueItsJobsBack(t *testing.T) {
	play(t, func(s *scene) {
		rollouttest.After(s.Sandbox, "ListTasks", func() { s.Batch.Environments()[1].Break("its role is gone") })
		s.Run(s.replacing, journal.Failed, "cannot take jobs", "its role is gone")
		s.Do(func() { s.Batch.Outages = nil }) // AWS caused it; the jobs must still all run
		s.original(s.t)
	})
}

func TestDeadlinePausesAndListsJobs(t *testing.T) {
	for _, abort := range []bool{false, true} {
		t.Run(fmt.Sprint("abort ", abort), func(t *testing.T) {
			play(t, func(s *scene) {
				var long *batch.Job
				s.Do(func() { s.every, s.Batch.Switches, long = 5*time.Minute, contrary, s.submit(sample.Queue, "long") })
				s.ask.Timeout = 20 * time.Second
				s.Run(s.replacing, journal.Paused, "job long ("+long.ID+")")
				if abort {
					_, err := s.Engine().Abort(s.t.Context(), s.last())
					s.must(err)
					time.Sleep(10 * time.Minute)
					s.original(s.t)
					return
				}
				time.Sleep(10 * time.Minute)
				s.Run(s.replacing, journal.Succeeded)
				s.finished(s.t)
			})
		})
	}
}

func TestApplyRecreatesBlueBetweenTheSwaps(t *testing.T) {
	for _, ami := range []string{sample.OldAMI, sample.NewAMI} {
		for _, pointsQueueBack := range []bool{false, true} {
			t.Run(fmt.Sprint(ami, " ", pointsQueueBack), func(t *testing.T) {
				play(t, func(s *scene) {
					var apply func()
					apply = func() {
						if s.Batch.Environment(sample.Environment) == s.blue {
							s.Work(time.Second, apply)
							return
						}
						s.addEnvironment(sample.EnvironmentRequest(sample.Environment, ami))
						if pointsQueueBack {
							s.must(s.Batch.Arrange(s.Batch.Queue(sample.Queue), s.queues[sample.Queue]...))
						}
					}
					rollouttest.After(s.Sandbox, "DeleteComputeEnvironment", apply)
					if ami == sample.OldAMI {
						s.Run(s.replacing, journal.Paused, "has re-created crunch without the change")
						time.Sleep(10 * time.Second)
					}
					s.Run(s.replacing, journal.Succeeded)
					s.finished(s.t)
				})
			})
		}
	}
}

func TestRefusedBeforeAnythingChanges(t *testing.T) {
	other := func(old, instead string) func(*scene) {
		return func(s *scene) {
			s.ask.Environment = "other"
			s.addEnvironment(strings.Replace(sample.EnvironmentRequest("other", sample.OldAMI), old, instead, 1))
		}
	}
	image := func(i ec2.Image) func(*scene) { return func(s *scene) { s.EC2.Images[sample.NewAMI] = i } }
	for says, spoil := range map[string]func(*scene){
		"Fargate":                  other(`"EC2"`, `"FARGATE_SPOT"`),
		"unmanaged":                other(`"MANAGED"`, `"UNMANAGED"`),
		"EKS":                      other(`"tags"`, `"eksConfiguration": {}, "tags"`),
		"ECS_MANAGED_INSTANCES":    other(`"EC2"`, `"ECS_MANAGED_INSTANCES"`),
		"two images":               other(`[{`, `[{"imageType": "ECS_AL2023_NVIDIA"}, {`),
		"other runs on arm64":      other(`m5.large`, `default_arm64`),
		"is for arm64":             image(ec2.Image{Architecture: "arm64"}),
		"there is no AMI":          image(ec2.Image{Missing: true}),
		"is pending":               image(ec2.Image{State: "pending"}),
		"no compute environment":   func(s *scene) { s.ask.Environment = "typo" },
		"no active job definition": func(s *scene) { s.ask.Canary = "work:2" },
		"other than an AMI":        func(s *scene) { s.SSM.Put(pointer, `{"bucket":"b"}`) },
		"is disabled":              func(s *scene) { s.blue.State = batch.Disabled },
		"quota of 50": func(s *scene) {
			for i := range 49 {
				s.addEnvironment(sample.EnvironmentRequest(fmt.Sprint("e", i), sample.OldAMI))
			}
		},
	} {
		t.Run(says, func(t *testing.T) {
			play(t, func(s *scene) {
				s.Do(func() { spoil(s) })
				s.Run(s.replacing, rollouttest.Refused, says)
				rollouttest.WroteNothing(s.t, s.Sandbox)
			})
		})
	}
}

func TestSharedQueueIsLeased(t *testing.T) {
	play(t, func(s *scene) {
		s.addQueue("shared", sample.Environment, "spare")
		s.Do(func() { s.submit(sample.Queue, "long") })
		s.ask.Timeout = time.Second
		s.Run(s.replacing, journal.Paused)
		s.ask.Environment, s.ask.Parameter, s.ask.AllowFullQueue = "spare", "", true
		s.Run(s.replacing, rollouttest.Refused, "batch-queue:shared is held")
	})
}
