package ecsdeploy_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/usage"
)

const migrate = `bin/migrate --password 'hunter 2' \
	"a\b" $HOME '|' \;`

// migrating pushes an image that is to be deployed after a command.
func (s *scene) migrating(command string) (digest string) {
	s.ask.PreDeploy = ecssteps.PreDeploy{Command: command}
	return s.push("worker 2", 0)
}

func (s *scene) setJob(job ecs.Job) {
	s.Do(func() { s.ECS.JobOf = func([]string) ecs.Job { return job } })
}

// ran checks how many one-off tasks there have been, and returns the last.
func (s *scene) ran(t *testing.T, want int) (last *ecs.Task) {
	t.Helper()
	s.Do(func() {
		all := s.Cluster.OneOffs()
		if len(all) != want {
			t.Fatalf("%d one-off tasks, want %d", len(all), want)
		}
		if want > 0 {
			last = all[want-1]
		}
	})
	return last
}

func (s *scene) untouched() {
	s.t.Helper()
	s.runs(s.t, s.first)
	if sent := s.Calls("ecs:UpdateService", "codedeploy:CreateDeployment", "ssm:PutParameter"); len(sent) > 0 {
		s.t.Errorf("it called %s", sent[0].Action())
	}
}

// neverStored requires that no write to the table has had any of some words.
func (s *scene) neverStored(words ...string) {
	s.t.Helper()
	for _, call := range s.Calls("dynamodb:UpdateItem") {
		for _, word := range words {
			if strings.Contains(string(call.Body), word) {
				s.t.Fatalf("%q was written to the table", word)
			}
		}
	}
}

func TestThePreDeployTaskSurvivesACrashAtEveryWrite(t *testing.T) {
	crash := func(name, command string, pointed bool) rollouttest.Case {
		return rollouttest.Case{
			Name: name, Fails: command == "false", Amend: ecssteps.PreDeploy{Command: command},
			SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
				s := newScene(t, sb, sample.Options{}, pointed)
				next := s.migrating(command)
				return rollouttest.Scene{
					Request: s.deploying,
					Finished: func(t *testing.T) {
						s.runs(t, next)
						s.ranBeforeTheService(t, s.ran(t, 1))
					},
					Original: func(t *testing.T) {
						s.runs(t, s.first)
						s.Do(func() {
							if n, newest := len(s.Cluster.OneOffs()), s.ECS.Definition(sample.Worker); n > 1 || strings.Contains(newest.Image, next) {
								t.Errorf("%d one-off tasks, and the newest revision has %s", n, newest.Image)
							}
						})
					},
				}
			},
		}
	}
	rollouttest.Crash(t, crash("pre-deploy", "migrate", false), crash("pre-deploy with a pointer", "migrate", true),
		crash("pre-deploy that fails", "false", false))
}

// ranBeforeTheService requires that the service runs what the task did, and began to only after it.
func (s *scene) ranBeforeTheService(t *testing.T, task *ecs.Task) {
	t.Helper()
	s.Do(func() {
		serving := s.Service.Serving()
		if serving.Definition != task.Definition || serving.CreatedAt.Before(task.StoppedAt) || task.StoppedAt.IsZero() {
			t.Errorf("the task ran %s until %s, and the service got %s at %s", task.Definition.ARN, task.StoppedAt, serving.Definition.ARN, serving.CreatedAt)
		}
		if newest := s.ECS.Definition(task.Definition.Family); newest != task.Definition {
			t.Errorf("the family names %s", newest.ARN)
		}
	})
}

func TestThePreDeployTaskRunsWhatShips(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		next := s.migrating(migrate)
		s.DryRun(s.deploying, journal.Planned, "gets its $ as written")
		rollouttest.WroteNothing(t, s.Sandbox)

		rollouttest.After(s.Sandbox, "RunTask", func() {
			s.ECR.Repository(sample.WorkerImage).Push("latest", "pushed meanwhile")
			if newest := s.ECS.Definition(sample.Worker); !strings.HasSuffix(newest.Image, s.first) {
				t.Errorf("a schedule would run %s before its migration", newest.ARN)
			}
		})
		s.Run(s.deploying, journal.Succeeded, "worker | running bin/migrate", "worker | done")
		task := s.ran(t, 1)
		if want := []string{"bin/migrate", "--password", "hunter 2", `a\b`, "$HOME", "|", ";"}; !slices.Equal(task.OneOff.Command, want) {
			t.Errorf("it ran %q", task.OneOff.Command)
		}
		s.runs(t, next)
		s.ranBeforeTheService(t, task)
		s.neverStored("hunter", "running bin")
	})
}

func TestGoingBackRunsNoPreDeployTask(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		second := s.migrating("migrate")
		s.Run(s.deploying, journal.Succeeded)
		s.Run(s.deploying, journal.Unneeded)
		s.push("worker 3", 0)
		third := s.Run(s.deploying, journal.Succeeded)

		s.push("worker 2", 0)
		s.Run(s.deploying, journal.Succeeded, "runs no pre-deploy task", "of rollout "+third.ID+" has run, and is not undone")
		s.runs(t, second)
		s.Run(s.rollingBack, journal.Succeeded, "has run, and is not undone")
		s.runs(t, s.first)
		s.Do(func() {
			if newest := s.ECS.Definition(sample.Worker); newest != s.Service.Definition {
				t.Errorf("a schedule would run %s", newest.Image)
			}
		})
		s.ran(t, 2)

		s.push("broken", ecs.CrashLoops)
		s.Run(s.deploying, journal.Failed, "has run, and what it changed is not undone")
		s.ran(t, 3)
	})
}

func TestOnlyAnExitCodeOfZeroPasses(t *testing.T) {
	last := func(s *scene) *ecs.Task { return s.Cluster.OneOffs()[0] }
	for name, c := range map[string]struct {
		spoil func(*scene)
		says  []string
	}{
		"exit 1": {func(s *scene) { s.ask.PreDeploy.Command = "false" }, []string{"worker exited 1", "already exists", "part of its work"}},
		"a sidecar exits 0": {func(s *scene) {
			s.withSidecar()
			s.ask.PreDeploy = ecssteps.PreDeploy{Command: "false", Container: sample.Worker}
		}, []string{"sidecar exited 0", "worker exited 1"}},
		"exit 0 on SIGTERM": {func(s *scene) {
			s.setJob(ecs.Job{Takes: 3 * time.Second})
			rollouttest.After(s.Sandbox, "RunTask", func() { s.After(time.Second, last(s).Interrupt) })
		}, []string{"was interrupted", "worker exited 0"}},
		"no exit code": {func(s *scene) {
			rollouttest.After(s.Sandbox, "RunTask", func() {
				pull := s.ECS.Pull
				s.ECS.Pull = func(string) (string, bool) { s.ECS.Pull = pull; return "", false }
			})
		}, []string{"CannotPullContainerError"}},
		"no task": {func(s *scene) {
			s.Do(func() {
				s.Service.Providers, s.Service.Serving().Providers, s.Cluster.Hosts()[0].Registered.MemoryMiB = nil, nil, 1024
			})
			s.Inject(gateway.Fault{Operation: "RunTask", Times: 1, After: func(gateway.Call) {
				s.Do(func() { s.Cluster.Hosts()[0].Registered.MemoryMiB = 4096 })
			}})
		}, []string{"ECS started no pre-deploy task: RESOURCE:MEMORY"}},
		"denied": {func(s *scene) { s.Inject(gateway.Fault{Operation: "RunTask", Times: 1, Failure: gateway.Deny}) }, []string{"ecs:RunTask"}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, sample.Options{}, false, func(s *scene) {
				next := s.migrating("migrate")
				c.spoil(s)
				s.Run(s.deploying, journal.Failed, c.says...)
				s.untouched()
				s.neverStored("already exists")

				s.ask.PreDeploy.Command = "migrate"
				s.Run(s.deploying, journal.Succeeded)
				s.runs(t, next)
			})
		})
	}
}

func (s *scene) withSidecar() {
	s.Do(func() {
		spec := s.Service.Definition.DefinitionSpec
		spec.Sidecar = strings.Replace(sample.WorkerImage, "worker", "proxy", 1)
		s.ECR.Repository(spec.Sidecar).Push("latest", "proxy")
		d, err := s.ECS.RegisterDefinition(spec)
		if err != nil {
			s.t.Fatal(err)
		}
		s.ask.Definition = d.ARN
	})
}

func TestALostReplyStartsNoSecondTask(t *testing.T) {
	for _, failure := range []gateway.Failure{gateway.HangUp, gateway.ErrorAfter, gateway.Drop, gateway.Throttle} {
		t.Run(string(failure), func(t *testing.T) {
			play(t, sample.Options{}, false, func(s *scene) {
				s.migrating("migrate")
				// Reads then lag for longer than the search takes, so that only the token helps.
				s.Inject(gateway.Fault{Operation: "RunTask", Times: 1, Failure: failure, After: func(gateway.Call) {
					s.Do(func() {
						s.ECS.Switches.ReadLag = time.Minute
						s.After(10*time.Second, func() { s.ECS.Switches.ReadLag = 0 })
					})
				}})
				s.Run(s.deploying, journal.Succeeded)
				s.ran(t, 1)
			})
		})
	}
}

func TestAResultThatIsLostIsAskedFor(t *testing.T) {
	for name, failure := range map[string]gateway.Failure{"after the reply": "", "with no reply": gateway.HangUp} {
		t.Run(name, func(t *testing.T) {
			play(t, sample.Options{}, false, func(s *scene) {
				next := s.migrating("migrate")
				ctx, stop := context.WithCancel(s.t.Context())
				s.Inject(gateway.Fault{Operation: "RunTask", Times: 1, Failure: failure, After: func(gateway.Call) { time.AfterFunc(time.Millisecond, stop) }})
				j, _ := s.Engine().Start(ctx, s.ask) // it is interrupted, as the resume shows
				time.Sleep(2 * time.Hour)

				s.Resume(j, journal.Paused, "cannot tell whether it passed", "may have run", usage.Abort(j.ID))
				s.Run(s.deploying, journal.Paused, "cannot tell whether it passed")
				s.untouched()
				s.Abort(j, journal.Aborted, "may have run")
				s.ask.PreDeploy = ecssteps.PreDeploy{}
				s.Run(s.deploying, journal.Succeeded, "was not seen to pass")
				s.runs(t, next)
				s.ran(t, 1)
			})
		})
	}
}

func TestAStopLeavesTheTaskRunning(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		next := s.migrating("migrate")
		s.setJob(ecs.Job{Takes: 70 * time.Second})
		j := s.CancelAfter(s.deploying, s.Sandbox, "RunTask", time.Second)
		if !strings.Contains(j.Lasting, "is left running") || strings.Contains(j.NextMoves(), usage.PreDeploy.String()) {
			t.Errorf("it says %q, and %q", j.Lasting, j.NextMoves())
		}
		s.Resume(j, journal.Paused, "still waiting after 30s", "is left running")
		s.Abort(j, journal.Aborted, "is left running")
		s.untouched()

		s.setJob(ecs.Job{})
		s.ask.Timeout = time.Minute
		first := s.ran(t, 1)
		s.Run(s.deploying, journal.Succeeded, "an earlier pre-deploy task")
		if second := s.ran(t, 2); first.OneOff.ExitCode == nil || second.StartedAt.Before(first.ExitedAt) {
			t.Error("the first task was stopped, or the second ran beside it")
		}
		s.runs(t, next)
	})
}

func TestAResumeNeedsTheSameCommandUntilTheTaskHasStarted(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		next := s.migrating("migrate up")
		j := s.Cancel(s.deploying, "register")
		s.Resume(j, journal.Paused, "never stored", j.ID+" --pre-deploy COMMAND")
		s.Amend = ecssteps.PreDeploy{Command: "migrate down"}
		s.Resume(j, journal.Paused, "not the pre-deploy command")
		s.ran(t, 0)
		s.Amend = ecssteps.PreDeploy{Command: "migrate  'up'"}
		s.Resume(j, journal.Succeeded)
		s.runs(t, next)
	})
}

func TestABadPreDeployCommandChangesNothing(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		s.migrating("")
		s.withSidecar()
		for says, p := range map[string]ecssteps.PreDeploy{
			"unbalanced quote":                       {Command: `migrate "up`},
			"ECS allows 8192":                        {Command: "migrate " + strings.Repeat("x", 8192)},
			"an operator":                            {Command: "migrate&&seed"},
			"several commands":                       {Command: "migrate up\nseed"},
			"a redirection":                          {Command: "migrate >/dev/null"},
			"a comment":                              {Command: "migrate # up"},
			"a variable to set":                      {Command: "STAGE=prod migrate"},
			"with spaces between":                    {Command: `["migrate","up"]`},
			"must name a program":                    {Container: sample.Worker},
			`has no container "web"`:                 {Command: "migrate", Container: "web"},
			"essential containers (worker, sidecar)": {Command: "migrate"},
		} {
			s.ask.PreDeploy = p
			_, err := s.Engine().Start(s.t.Context(), s.ask)
			if _, misused := errors.AsType[usage.Error](err); !misused || !strings.Contains(fmt.Sprint(err), says) {
				t.Errorf("want %q, got %v", says, err)
			}
		}
		s.ask.Containers, s.ask.PreDeploy = []string{"sidecar"}, ecssteps.PreDeploy{Command: "migrate", Container: sample.Worker}
		s.Run(s.deploying, rollouttest.Refused, "could run another image")
		rollouttest.WroteNothing(t, s.Sandbox)
	})
}

func TestARestartOntoAnImageDoesNotStandInForItsMigration(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		next := s.migrating("false")
		s.Run(s.deploying, journal.Failed)
		s.Do(func() { s.Service.Deploy(s.Service.Definition) })
		time.Sleep(time.Minute)
		s.runs(t, next)
		s.ask.PreDeploy.Command = "migrate"
		s.Run(s.deploying, journal.Succeeded)
		s.Run(s.deploying, journal.Unneeded)
		s.ran(t, 2)
	})
}

func TestARollbackTellsOfTheMigrationOfAReleaseThatFailed(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		s.push("worker 2", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.ask.PreDeploy.Command = "migrate"
		s.push("broken", ecs.CrashLoops)
		failed := s.Run(s.deploying, journal.Failed)
		s.Run(s.rollingBack, journal.Succeeded, "of rollout "+failed.ID+" has run")
	})
}

func TestAResultThatIsSeenAtTheLastMomentIsKept(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		next := s.migrating("migrate")
		s.Poll = 10 * time.Second
		j := s.CancelAfter(s.deploying, s.Sandbox, "RunTask", 5*time.Second)
		time.Sleep(2 * time.Hour)
		s.Resume(j, journal.Succeeded)
		s.runs(t, next)
		s.ran(t, 1)
	})
}
