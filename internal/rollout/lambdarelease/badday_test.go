package lambdarelease_test

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

func TestARollbackPausesOnTheGoodCode(t *testing.T) {
	for _, denied := range []string{"PutParameter", "UpdateFunctionCode"} {
		t.Run(denied, func(t *testing.T) {
			play(t, func(s *scene) {
				s.write("bad")
				s.Run(s.releasing, journal.Succeeded)
				allow := s.Inject(gateway.Fault{Operation: denied, Failure: gateway.Deny})
				j := s.Run(s.rollingBack, journal.Paused, denied, "Serving now: code ", "version 1")
				s.Abort(j, rollouttest.Refused, "past its commit point")
				s.at(s.t, "1", 128)
				allow()
				s.Resume(j, journal.Succeeded)
				s.live(s.t, s.first)
			})
		})
	}
}

func TestAPlainRollbackDoesNotTakeBackARollbackToALabel(t *testing.T) {
	play(t, func(s *scene) {
		for _, label := range []string{"v2", "v3", "v4"} {
			s.write(label)
			s.ask.Label = label
			s.Run(s.releasing, journal.Succeeded)
		}
		s.back.To = "v2"
		s.Run(s.rollingBack, journal.Succeeded)
		s.back.To = ""
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
	})
}

func TestARejectedZipShipsOnlyOnARetry(t *testing.T) {
	play(t, func(s *scene) {
		bad := s.write("bad")
		s.Run(s.releasing, journal.Succeeded)
		back := s.Run(s.rollingBack, journal.Succeeded)
		retrying := s.Retrying(s.releasing, "was rolled back by rollout "+back.ID)
		s.live(s.t, s.first)
		retrying.Run(s.releasing, journal.Succeeded)
		s.live(s.t, bad)
		retrying.Run(s.releasing, rollouttest.Refused, "is no rollout whose rejection stands")
		s.Run(s.releasing, journal.Unneeded)

		s.write(sample.FailsWhenInvoked)
		s.ask.Smoke = "{}"
		failed := s.Run(s.releasing, journal.Failed)
		again := s.Retrying(s.releasing, "failed its smoke test", "failed in rollout "+failed.ID).Run(s.releasing, journal.Failed)
		if ids := s.Rejected(s.releasing); !slices.Equal(ids, []string{again.ID}) {
			s.t.Errorf("it asks for %v, want only %s", ids, again.ID)
		}
	})
}

func TestEachAliasHasItsOwnWayBack(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() { s.thumbs.Point("staging", "1") })
		second := s.write("second")
		s.Run(s.releasing, journal.Succeeded)
		s.ask.Alias, s.ask.Parameter = "staging", "/rollcall/thumbs/staging"
		s.write("third")
		s.Run(s.releasing, journal.Succeeded)
		s.back.Alias = sample.Alias
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
		rollouttest.DeleteRecord(s.Sandbox, sample.Function, sample.Alias)
		s.write("second")
		s.Run(s.releasing, journal.Succeeded) // it is rejected for the other alias alone
		s.ask.Alias, s.ask.Parameter = sample.Alias, pointer
		s.Rejected(s.releasing, s3artifact.Short(second))
	})
}

func TestVariablesThatCannotBeReadAreNotTheSame(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() { s.thumbs.Sealed = true })
		next := s.write("next")
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, next)
		s.Run(s.publishing, rollouttest.Refused, "cannot be read", "kms:Decrypt")
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
		s.Do(func() { s.thumbs.Sealed = false })
		s.Run(s.publishing, journal.Unneeded)
	})
}

func TestADamagedJournalBlocksOnlyARollbackThatNeedsIt(t *testing.T) {
	play(t, func(s *scene) {
		second := s.write("second")
		old := s.Run(s.releasing, journal.Succeeded)
		s.write("third")
		s.Run(s.releasing, journal.Succeeded)
		s.Damage(old)
		rollouttest.DeleteRecord(s.Sandbox, sample.Function, sample.Alias) // or it would need no journal
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, second)
		s.Run(s.rollingBack, rollouttest.Refused, "rollout "+old.ID+" cannot be read")
	})
}

func TestARerunMovesAnAliasThatSomeoneHasPutBack(t *testing.T) {
	play(t, func(s *scene) {
		next := s.write("next")
		s.Cancel(s.releasing, "point")
		s.Do(func() { s.thumbs.Point(sample.Alias, "1") })
		s.Run(s.releasing, journal.Abandoned, "live points at version 1", "run it again")
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, next)
	})
}

func TestASplitAliasIsNotAlreadyReleased(t *testing.T) {
	play(t, func(s *scene) {
		s.write("next")
		s.Run(s.releasing, journal.Succeeded)
		s.Do(func() { s.thumbs.Aliases[sample.Alias].Weights = map[string]float64{"1": 0.5} })
		s.Run(s.releasing, journal.Succeeded)
		s.Do(func() {
			if weights := s.thumbs.Aliases[sample.Alias].Weights; len(weights) > 0 {
				s.t.Errorf("callers are still split: %v", weights)
			}
		})
	})
}

func TestASmokeTestWithNoReplyIsNotInvokedAgain(t *testing.T) {
	play(t, func(s *scene) {
		s.write("next")
		s.ask.Smoke = "{}"
		s.Inject(gateway.Fault{Service: "lambda", Operation: "InvokeFunction", Failure: gateway.HangUp})
		j := s.Run(s.releasing, journal.Failed, "is not invoked twice")
		s.live(s.t, s.first)
		s.Do(func() {
			if len(s.thumbs.Invoked) != 1 || j.Blame != "" {
				s.t.Errorf("it was invoked %d times, and blamed for %q", len(s.thumbs.Invoked), j.Blame)
			}
		})
	})
}

func TestAHungUploadEndsAtTheTimeOut(t *testing.T) {
	play(t, func(s *scene) {
		s.write("next")
		s.Inject(gateway.Fault{Operation: "PutObject", Delay: 24 * time.Hour})
		j := s.Run(s.releasing, journal.Failed, "still waiting after 1m0s: the transfer of")
		if took := j.Ended.Sub(j.Started); took > s.ask.Timeout+10*time.Second {
			s.t.Errorf("it took %s of virtual time", took)
		}
	})
}

func TestTheDownloadOfTheLiveZipIsRetried(t *testing.T) {
	for _, failure := range []gateway.Failure{gateway.Drop, gateway.ErrorBefore} {
		t.Run(string(failure), func(t *testing.T) {
			play(t, func(s *scene) {
				s.Do(func() { s.S3.Put(sample.Bucket, sample.FirstKey, []byte("replaced")) })
				s.write("next")
				s.Inject(gateway.Fault{Service: "s3", Times: 2, Failure: failure, When: func(c gateway.Call) bool {
					return c.Caller != sandbox.Operator
				}})
				s.Run(s.releasing, journal.Succeeded, "retrying: download the zip")
				s.Run(s.rollingBack, journal.Succeeded)
				s.live(s.t, s.first)
			})
		})
	}
}
