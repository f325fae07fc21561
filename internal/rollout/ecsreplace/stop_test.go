package ecsreplace_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/rollouttest"
)

func (s *scene) takingBack() rollout.Request {
	return kinds.ECSRollback(ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: s.ask.Service, Timeout: s.ask.Timeout}})
}

// rollsBackSoon requires a colleague's rollback to end so, and sooner than any timer of the scene.
func (s *scene) rollsBackSoon(want journal.Status, says ...string) func(*journal.Journal) {
	return func(*journal.Journal) {
		began := time.Now()
		if s.Colleague("alice").Run(s.takingBack, want, says...); time.Since(began) > 90*time.Second {
			s.t.Errorf("the rollback took %s", time.Since(began))
		}
	}
}

func TestARollbackDoesNotWaitForOldHostsToDrain(t *testing.T) {
	for _, c := range controllers {
		t.Run(string(c), func(t *testing.T) {
			play(t, sample.Options{Controller: c, Wait: time.Minute}, func(s *scene) {
				s.ask.Timeout = time.Hour
				rollouttest.After(s.Sandbox, "PutAttributes", func() { // a task that ECS will never move
					if _, err := s.ECS.Host(s.old[0]).RunTask(s.Service.Definition); err != nil {
						s.t.Error(err)
					}
				})
				s.During(s.request, "drain", time.Minute, func(j *journal.Journal) {
					s.Colleague("bob").Abort(j, rollouttest.Refused, "past its commit point", "a rollback takes it back")
					s.rollsBackSoon(journal.Aborted)(j)
				}, journal.Aborted, "rolled back by alice")
				s.original(s.t)
				s.Rejected(s.request)
			})
		})
	}
}

func TestARollbackDoesNotWaitForATerminationHook(t *testing.T) {
	play(t, sample.Options{Controller: sample.Rolling}, func(s *scene) {
		s.ask.Timeout = 3 * time.Hour
		s.Do(func() {
			s.Group.PutHook(autoscaling.Hook{Name: "theirs", Transition: autoscaling.Ending, Timeout: time.Hour})
		})
		var ending sync.WaitGroup
		s.During(s.request, "restore", time.Minute, func(*journal.Journal) {
			ending.Go(func() { s.Colleague("alice").Run(s.takingBack, journal.Succeeded) })
		}, journal.Succeeded)
		time.Sleep(90 * time.Second)
		s.Do(func() {
			if tasks := s.Service.Tasks(); len(tasks) != 1 || !strings.HasPrefix(tasks[0].Definition.Image, sample.APIImage) {
				s.t.Errorf("the rollback has not got the earlier image serving: %v", tasks[0].Definition.Image)
			}
		})
		ending.Wait()
		s.Do(func() {
			if got := s.describeGroup(); got != s.settings {
				s.t.Errorf("the group has %s; it had %s", got, s.settings)
			}
		})
	})
}

func TestARollbackRefusesToTakeBackHostsAndSaysHow(t *testing.T) {
	play(t, sample.Options{Controller: sample.Rolling}, func(s *scene) {
		var first ec2.Spec
		s.Do(func() { first, _ = s.Group.Next() })
		release := s.replace(journal.Succeeded)
		s.moveToNewAMI(0)
		s.Run(s.request, journal.Succeeded)
		s.Run(s.takingBack, rollouttest.Refused, "of its hosts alone", first.AMI, "--if-needed", "--before "+release.ID)

		s.Do(func() { s.Template.AddVersion(first) })
		s.Run(s.request, journal.Succeeded)
		s.Do(func() {
			s.serves(s.t, sample.NextImage)
			if ami := s.Service.Tasks()[0].Host.Instance.AMI; ami != first.AMI {
				s.t.Errorf("the host has %s", ami)
			}
		})

		before := ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: s.ask.Service}, Before: release.ID}
		s.Run(func() rollout.Request { return kinds.ECSRollback(before) }, journal.Succeeded)
		s.Do(func() {
			if image := s.Service.Tasks()[0].Definition.Image; !strings.HasPrefix(image, sample.APIImage) {
				s.t.Errorf("it runs %s", image)
			}
		})
	})
}

func TestARollbackStopsLaterBatches(t *testing.T) {
	inBatches(t, roomy, func(s *scene) {
		s.moveToNewAMI(2)
		s.During(s.request, "drain 2", 0, s.rollsBackSoon(journal.Abandoned, "of its hosts alone"), journal.Abandoned, "rolled back by alice")
		if kept := s.kept(); kept != 3 {
			s.t.Errorf("%d old hosts are left, want 3", kept)
		}
		s.Do(func() { s.serves(s.t, sample.APIImage) })
		s.Rejected(s.request, "alice rolled it back")
	})
}

func TestARollbackAlsoRefusesAfterAMoveToHostsLikeTheOld(t *testing.T) {
	play(t, sample.Options{Controller: sample.Rolling}, func(s *scene) {
		release := s.replace(journal.Succeeded)
		s.ask.Revision = ecssteps.Revision{}
		s.Run(s.request, journal.Succeeded)
		s.Run(s.takingBack, rollouttest.Refused, "of its hosts alone", "the same launch template version", "--before "+release.ID)
		s.Do(func() { s.serves(s.t, sample.NextImage) })
	})
}
