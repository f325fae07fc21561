package ecsreplace_test

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
)

var (
	migration = ecssteps.PreDeploy{Command: "bin/migrate"}
	// oneFits has hosts that are sized for one task.
	oneFits = sample.Options{InstanceType: "t2.large", Wait: time.Minute}
)

func (s *scene) migrated(t *testing.T) {
	t.Helper()
	s.finished(t)
	s.Do(func() {
		all, green := s.Cluster.OneOffs(), s.Service.Tasks()[0]
		if len(all) != 1 {
			t.Fatalf("%d one-off tasks", len(all))
		}
		if task := all[0]; task.Host != green.Host || task.Definition != green.Definition || green.Deployment.CreatedAt.Before(task.StoppedAt) {
			t.Errorf("it ran %s on %s until %s", task.Definition.ARN, task.Host.Instance.ID, task.StoppedAt)
		}
	})
}

func TestThePreDeployTaskRunsOnceOnTheNewHost(t *testing.T) {
	rollouttest.Crash(t, rollouttest.Case{
		Name: "pre-deploy", Poll: time.Second, Amend: migration,
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, oneFits)
			s.ask.PreDeploy = migration
			return rollouttest.Scene{Request: s.request, Finished: s.migrated, Original: s.original}
		},
	})
}

func TestAFailedPreDeployTaskTakesTheNewHostsAwayAndRejectsNothing(t *testing.T) {
	play(t, oneFits, func(s *scene) {
		s.ask.PreDeploy.Command = "false"
		s.Run(s.request, journal.Failed, "api exited 1", "already exists")
		s.original(t)
		s.ask.PreDeploy = migration
		s.Run(s.request, journal.Succeeded)

		s.ask.Definition = ""
		s.Run(s.request, journal.Succeeded, "no pre-deploy task runs")
		s.Do(func() {
			if ran := len(s.Cluster.OneOffs()); ran != 2 {
				t.Errorf("%d one-off tasks", ran)
			}
		})
	})
}

func TestAnAbortKeepsTheHostOfATaskThatRuns(t *testing.T) {
	play(t, oneFits, func(s *scene) {
		s.ask.PreDeploy = migration
		s.Do(func() { s.ECS.JobOf = func([]string) ecs.Job { return ecs.Job{Takes: time.Minute} } })
		s.Abort(s.CancelAfter(s.request, s.Sandbox, "RunTask", time.Second), journal.Aborted, "is not undone")
		s.original(t)
		s.Do(func() {
			if task := s.Cluster.OneOffs()[0]; task.OneOff.ExitCode == nil || slices.Contains(task.Host.Killed, task) {
				t.Error("the task was killed")
			}
		})
	})
}

func TestAScheduleThatNamesTheFamilyNeverGetsGreen(t *testing.T) {
	play(t, oneFits, func(s *scene) {
		runs := func(image string) func(*journal.Journal) {
			return func(*journal.Journal) {
				s.Do(func() {
					if newest := s.ECS.Definition(sample.API); !forFargate(newest) || newest.Image[:len(image)] != image {
						t.Errorf("the family names %s, of %s", newest.ARN, newest.Image)
					}
				})
			}
		}
		s.Do(func() { s.Next.DeregisteredAt = s.Now() })
		s.ask.Revision = ecssteps.Revision{Images: []string{sample.NextImage}}
		s.During(s.request, "deploy", 0, runs(sample.APIImage), journal.Succeeded)
		runs(sample.NextImage)(nil)

		back := func() rollout.Request {
			return kinds.ECSRollback(ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: s.ask.Service}})
		}
		s.During(back, "deploy", 0, runs(sample.APIImage), journal.Succeeded)
		runs(sample.APIImage)(nil)
	})
}
