package codedeployrelease_test

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestEachRollbackGoesOneReleaseBackWhoeverMadeThem(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.byPipeline("v2.zip", 72*time.Hour)
		s.ship("v3.zip")
		s.byPipeline("bad.zip", time.Minute)
		s.byPipeline("v4.zip", time.Minute)
		for _, earlier := range []string{"v3.zip", "v2.zip", "v1.zip"} {
			s.Run(s.rollingBack, journal.Succeeded)
			s.serves(s.t, earlier)
		}
		s.Run(s.rollingBack, rollouttest.Refused, "no earlier revision")
		for _, left := range []string{"v4.zip", "v3.zip", "v2.zip"} {
			s.Rejected(s.releasing(left), "was rolled back")
		}
		s.ship("v5.zip")
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v1.zip")
	})
}

func TestARollbackTakesBackOnlyAPipelinesUnfinishedRelease(t *testing.T) {
	for key, wait := range map[string]time.Duration{"v3.zip": 6 * time.Second, "bad.zip": time.Minute} {
		t.Run(key, func(t *testing.T) {
			play(t, spec{}, func(s *scene) {
				s.byPipeline("v2.zip", time.Minute)
				s.byPipeline(key, wait)
				s.Run(s.rollingBack, journal.Succeeded)
				s.serves(s.t, "v2.zip")
				s.Rejected(s.releasing(key))
			})
		})
	}
}

func TestARollbackGoesNoFurtherThanOneThatOthersHaveMade(t *testing.T) {
	play(t, spec{AutoRollback: true}, func(s *scene) {
		s.byPipeline("v2.zip", time.Minute)
		s.byPipeline("bad.zip", time.Minute)
		s.Run(s.rollingBack, journal.Succeeded, "taken back already")
		s.Rejected(s.releasing("bad.zip"))
		s.byPipeline("v3.zip", time.Minute)
		s.byPipeline("v2.zip", time.Minute)
		s.Run(s.rollingBack, journal.Succeeded, "taken back already")
		s.Rejected(s.releasing("v3.zip"))
		s.serves(s.t, "v2.zip")
		s.made(s.t, 0)

		s.byPipeline("bad-too.zip", 7*time.Second) // CodeDeploy's own rollback is under way
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v2.zip")
		s.Rejected(s.releasing("bad-too.zip"))
		s.Run(s.rollingBack, journal.Succeeded, "one release further back")
		s.serves(s.t, "v1.zip")
	})
}

func TestNothingOfTheBadRevisionHoldsARollbackUp(t *testing.T) {
	play(t, spec{Alarms: []string{sample.Alarm}}, func(s *scene) {
		s.ship("v2.zip")
		s.Do(func() {
			s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm)
			s.web.Fails = func(id, _ string) *codedeploy.Failure {
				if s.web.Installed(id) != "v2.zip" {
					return nil
				}
				return &codedeploy.Failure{Event: "ApplicationStop"}
			}
		})
		overrides := func(c gateway.Call) bool { return bytes.Contains(c.Body, []byte("overrideAlarm")) }
		allow := s.Inject(gateway.Fault{Failure: gateway.Deny, When: overrides})
		j := s.Run(s.rollingBack, journal.Paused, "alarms could not be set aside")
		allow()
		s.Resume(j, journal.Succeeded)
		s.serves(s.t, "v1.zip")
	})
}

func TestARollbackThatFailsNeverReturnsToTheBadRevision(t *testing.T) {
	play(t, spec{AutoRollback: true}, func(s *scene) {
		s.ship("v2.zip")
		s.Do(func() { s.web.Fails = func(id, _ string) *codedeploy.Failure { return sample.FailsIfBad(id, "bad") } })
		s.Leave(s.Run(s.rollingBack, journal.Paused, "start.sh"))
		s.Do(func() {
			s.web.Fails = nil
			if last := s.web.Deployments()[len(s.web.Deployments())-1]; last.Revision != "v1.zip" {
				s.t.Errorf("%s has been deployed again", last.Revision)
			}
		})
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v1.zip")
	})
}

func TestARollbackOfAFailedReleasePassesARejectedOne(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.ship("v2.zip")
		s.Run(s.rollingBack, journal.Succeeded)
		s.byPipeline("v2.zip", time.Minute)
		s.byPipeline("bad.zip", time.Minute)
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v1.zip")
	})
}

func TestARollbackIsNotMisledByAPipelineThatRunsAgain(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.ship("v2.zip")
		s.byPipeline("v2.zip", 6*time.Second)
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v1.zip")
	})
}

func TestAReleaseThatHasWaitedDoesNotLandOnARollback(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.byPipeline("v2.zip", 3*time.Second)
		var rolling sync.WaitGroup
		alice := s.Colleague("alice")
		rolling.Go(func() {
			time.Sleep(3500 * time.Millisecond)
			alice.Run(s.rollingBack, journal.Succeeded)
		})
		s.Poll = 30 * time.Second // so that its next look comes after the rollback
		s.Run(s.releasing("v3.zip"), rollouttest.Refused, "alice rolled fleet/shop/web back while this waited")
		rolling.Wait()
		s.serves(s.t, "v1.zip")
	})
}
