package lambdarelease_test

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/rollouttest"
)

// onManagedInstances has callers use the bare name.
func (s *scene) onManagedInstances() {
	s.ask.Alias = ""
	s.Do(func() { s.thumbs.Managed = true; s.thumbs.Promote() })
	time.Sleep(2 * time.Second)
}

func (s *scene) promoted(t *testing.T, code string) {
	t.Helper()
	s.holds(t, s.first, code, code)
	s.Do(func() {
		if got := s.thumbs.Promoted; got.SHA256 != code || !got.Callable() {
			t.Errorf("the bare name runs %+v, want %s", got, code)
		}
	})
}

func TestTheBareNameOnManagedInstances(t *testing.T) {
	onManaged := func(name string, setUp func(s *scene, next string) rollouttest.Scene) rollouttest.Case {
		return rollouttest.Case{Name: name, Rollback: name == "managed-rollback", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb)
			s.onManagedInstances()
			return setUp(s, s.write("next"))
		}}
	}
	rollouttest.Crash(t,
		onManaged("managed", func(s *scene, next string) rollouttest.Scene {
			return rollouttest.Scene{
				Request: s.releasing, Finished: func(t *testing.T) { s.promoted(t, next) }, Original: func(t *testing.T) { s.promoted(t, s.first) },
			}
		}),
		onManaged("managed-rollback", func(s *scene, next string) rollouttest.Scene {
			s.Run(s.releasing, journal.Succeeded)
			s.Run(s.releasing, journal.Unneeded)
			return rollouttest.Scene{
				Request: s.rollingBack, Finished: func(t *testing.T) { s.promoted(t, s.first) }, Original: func(t *testing.T) { s.promoted(t, next) },
			}
		}),
	)
}

func TestCodeThatIsStoredByReference(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() {
			s.S3.Versioned = true
			theirs := s.S3.Put("theirs", "thumbs.zip", s.S3.Get(sample.Bucket, sample.FirstKey).Content)
			s.S3.Put(sample.Bucket, sample.FirstKey, []byte("replaced"))
			s.thumbs.Latest.Reference = lambda.Reference{S3Bucket: "theirs", S3Key: "thumbs.zip", S3ObjectVersion: theirs.Version()}
		})
		next := s.write("next")
		s.Run(s.releasing, journal.Succeeded, "save the live zip")
		s.live(s.t, next)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
		s.Do(func() {
			if s.thumbs.Latest.Reference.S3Bucket != sample.Bucket {
				s.t.Error("Lambda now keeps a copy")
			}
		})
	})
}

func TestADurableFunctionIsTestedAndWoken(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() { s.thumbs.Durable, s.thumbs.Tenanted = true, true })
		s.ask.Smoke = "{}"
		s.write(sample.FailsWhenInvoked)
		s.Run(s.releasing, journal.Failed, "failed its smoke test", "Unable to import")
		s.Rejected(s.releasing)

		next := s.write("next")
		s.Inject(gateway.Fault{Operation: "InvokeFunction", Failure: gateway.HangUp, Times: 1})
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, next)
		s.Do(func() {
			if s.thumbs.Versions[0].State = "Inactive"; !slices.Equal(s.thumbs.Invoked, []string{"2", "3"}) {
				s.t.Errorf("it started executions of %v", s.thumbs.Invoked)
			}
		})
		s.Run(s.rollingBack, journal.Succeeded)
		s.at(s.t, "1", 128)
	})
}

func TestASmokeTestMayTakeHalfAnHour(t *testing.T) {
	play(t, func(s *scene) {
		s.write("next")
		s.ask.Smoke = "{}"
		s.Inject(gateway.Fault{Operation: "InvokeFunction", Delay: 30 * time.Minute})
		s.Run(s.releasing, journal.Succeeded)
	})
}

func TestFailedProvisionedConcurrencyIsBlamed(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() { s.thumbs.Provisioned = true })
		s.write(sample.FailsWhenInvoked)
		j := s.Run(s.releasing, journal.Failed, "provisioned concurrency has failed", "FUNCTION_ERROR_INIT_FAILURE")
		if took := j.Ended.Sub(j.Started); took >= s.ask.Timeout || j.Trouble != journal.Unhealthy {
			s.t.Errorf("it took %s of virtual time, and its trouble is %q", took, j.Trouble)
		}
		s.Rejected(s.releasing)
		s.live(s.t, s.first)
		fix := s.write("fix")
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, fix)
	})
}

func TestSettingsReachTheBareNameOnManagedInstances(t *testing.T) {
	play(t, func(s *scene) {
		s.onManagedInstances()
		s.write("next")
		s.Run(s.releasing, journal.Succeeded)
		s.resize(512)
		s.Run(s.releasing, journal.Succeeded)
		s.Run(s.releasing, journal.Unneeded)
		s.Do(func() {
			if got := s.thumbs.Promoted.MemoryMiB; got != 512 {
				s.t.Errorf("the bare name has %d MiB", got)
			}
		})
	})
}
