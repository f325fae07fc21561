package ecsdeploy_test

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// withTwoReleases leaves the third ready to ship, under a long bake.
func withTwoReleases(t *testing.T, story func(s *scene, second, secondID string)) {
	play(t, sample.Options{}, true, func(s *scene) {
		second := s.push("second", 0)
		id := s.Run(s.deploying, journal.Succeeded).ID
		s.push("third", 0)
		s.Safeguards.Bake = time.Hour
		story(s, second, id)
	})
}

func TestTwoRollbacksAtOnceGoNoFurtherThanOne(t *testing.T) {
	both := func(s *scene, want journal.Status) {
		var all sync.WaitGroup
		for _, name := range []string{"alice", "bob"} {
			all.Go(func() { s.Colleague(name).Run(s.rollingBack, want) })
		}
		all.Wait()
	}
	withTwoReleases(t, func(s *scene, second, _ string) {
		s.During(s.deploying, "prove", time.Minute, func(*journal.Journal) { both(s, journal.Aborted) }, journal.Aborted)
		s.runs(s.t, second)
		s.Colleague("carol").DryRun(s.rollingBack, journal.Planned, "one release further back")
		both(s, journal.Succeeded)
		s.runs(s.t, s.first)
	})
}

func TestARollbackTakesOverFromAProcessThatHasStopped(t *testing.T) {
	withTwoReleases(t, func(s *scene, second, _ string) {
		s.Cancel(s.deploying, "prove")
		s.Run(s.rollingBack, journal.Aborted)
		s.runs(s.t, second)
		s.Rejected(s.deploying, "rolled it back")
	})
}

func TestARollbackToANamedReleaseStopsTheRolloutAndGoesOn(t *testing.T) {
	withTwoReleases(t, func(s *scene, _, secondID string) {
		before := func() rollout.Request {
			r := s.rollingBack().(ecsdeploy.Rollback)
			r.Before = secondID
			return r
		}
		s.During(s.deploying, "prove", time.Minute, func(*journal.Journal) {
			s.Colleague("alice").Run(before, journal.Succeeded)
		}, journal.Aborted)
		s.runs(s.t, s.first)
		s.Rejected(s.deploying)
	})
}

func TestARollbackDoesNotWaitForCodeDeploysTimer(t *testing.T) {
	play(t, sample.Options{Controller: sample.CodeDeploy, Wait: 48 * time.Hour}, true, func(s *scene) {
		s.push("second", 0)
		j := s.During(s.deploying, "deploy", time.Minute, func(*journal.Journal) {
			s.Colleague("alice").Run(s.rollingBack, journal.Aborted)
		}, journal.Aborted)
		if s.runs(s.t, s.first); j.Ended.Sub(j.Started) > 2*time.Minute {
			s.t.Errorf("it took %s", j.Ended.Sub(j.Started))
		}
	})
}

func TestAnAbortOfARollbackThatHasMovedCallersLetsItEnd(t *testing.T) {
	play(t, sample.Options{Controller: sample.BlueGreen, Wait: time.Hour}, true, func(s *scene) {
		s.push("second", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.During(s.rollingBack, "deploy", 20*time.Second, func(j *journal.Journal) {
			if _, err := s.Colleague("alice").Engine().Abort(s.t.Context(), j.ID); err == nil {
				s.t.Error("the abort has passed for done")
			}
		}, journal.Succeeded)
		s.runs(s.t, s.first)
	})
}

func TestAProcessThatReadsNoOrdersIsNamed(t *testing.T) {
	withTwoReleases(t, func(s *scene, _, _ string) {
		s.Safeguards.Bake = 59 * time.Second // it stores nothing meanwhile, so it sees no order that way either
		s.During(s.deploying, "prove", time.Second, func(j *journal.Journal) {
			alice := s.Colleague("alice")
			alice.AWS.Credentials = credentials.NewStaticCredentialsProvider("alice", "sandbox", "")
			defer s.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "GetItem", Failure: gateway.Deny})()
			alice.Abort(j, rollouttest.Refused, "has not answered", "end it and run this again")
		}, journal.Aborted)
	})
}

func TestARollbackJoinsSomeoneWhoIsGoingBackByHand(t *testing.T) {
	for _, c := range []sample.Controller{sample.Rolling, sample.BlueGreen, sample.CodeDeploy} {
		t.Run(string(c), func(t *testing.T) {
			play(t, sample.Options{Controller: c}, true, func(s *scene) {
				second := s.push("second", 0)
				s.Run(s.deploying, journal.Succeeded)
				var earlier *ecs.Definition
				s.Do(func() { earlier = s.Service.Definition })
				s.push("third", 0)
				s.Run(s.deploying, journal.Succeeded)
				time.Sleep(time.Minute)
				if err := rollouttest.DeployByHand(s.t.Context(), s.Config(), s.Setup, earlier); err != nil {
					s.t.Fatal(err)
				}
				s.Run(s.rollingBack, journal.Succeeded)
				s.runs(s.t, second)
				s.Rejected(s.deploying)
			})
		})
	}
}

func TestARollbackInTheLastInstantOfAnAbortStillRejects(t *testing.T) {
	withTwoReleases(t, func(s *scene, second, _ string) {
		var rolling sync.WaitGroup
		s.Inject(gateway.Fault{Operation: "UpdateItem", Times: 1, Delay: 500 * time.Millisecond, When: func(c gateway.Call) bool {
			last := bytes.Contains(c.Body, []byte(`\"status\":\"aborted\"`))
			if last {
				rolling.Go(func() { s.Colleague("bob").Run(s.rollingBack, journal.Aborted) })
			}
			return last
		}})
		s.During(s.deploying, "prove", time.Minute, func(j *journal.Journal) { s.Colleague("alice").Abort(j, journal.Aborted) }, journal.Aborted)
		rolling.Wait()
		s.runs(s.t, second)
		s.Rejected(s.deploying, "bob rolled it back")
	})
}

func TestARollbackFollowsARevertThatIsUnderWay(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		good := s.push("good", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.push("bad", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.push("good", 0)
		s.During(s.deploying, "deploy", 300*time.Millisecond, func(*journal.Journal) {
			s.Colleague("alice").Run(s.rollingBack, journal.Succeeded, "so this follows it")
		}, journal.Succeeded)
		s.runs(s.t, good)
		s.Run(s.deploying, journal.Unneeded)
		s.DryRun(s.rollingBack, journal.Planned, "back to an earlier release", "one release further back")
	})
}

func TestAMistypedRollbackStopsNothing(t *testing.T) {
	withTwoReleases(t, func(s *scene, second, _ string) {
		before := func(id string) func() rollout.Request {
			r := s.rollingBack().(ecsdeploy.Rollback)
			r.Before = id
			return func() rollout.Request { return r }
		}
		s.During(s.deploying, "prove", time.Minute, func(j *journal.Journal) {
			s.Colleague("alice").Run(before("20200101-000000-abcdef"), rollouttest.Refused, "no finished rollout", "Nothing was changed")
			s.Colleague("bob").Abort(j, journal.Aborted)
		}, journal.Aborted, "aborted by bob")
		s.runs(s.t, second)
	})
}

func TestAProcessThatWasCutOffSaysWhoStoppedItsRollout(t *testing.T) {
	withTwoReleases(t, func(s *scene, second, _ string) {
		alice := s.Colleague("alice")
		s.AWS.Credentials = credentials.NewStaticCredentialsProvider("pipeline", "sandbox", "")
		thawed, told := make(chan struct{}), false
		s.Tell = func(e journal.Event) {
			if e.Text != "baking: 59m0s left" || told {
				return
			}
			told = true
			thaw := s.Inject(gateway.Fault{Caller: "pipeline", Failure: gateway.Drop})
			go func() {
				defer close(thawed)
				alice.Run(s.rollingBack, journal.Aborted)
				thaw()
			}()
			<-thawed // as a frozen process would, it goes on where it was
		}
		s.Run(s.deploying, journal.Aborted, "rolled back by alice")
		s.runs(s.t, second)
	})
}
