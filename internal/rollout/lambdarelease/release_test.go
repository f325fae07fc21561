package lambdarelease_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/rollouttest"
)

func TestCrashAtEveryWrite(t *testing.T) {
	crashing := func(name string, setUp func(*scene) rollouttest.Scene) rollouttest.Case {
		return rollouttest.Case{Name: name, Rollback: name == "rollback", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			return setUp(newScene(t, sb))
		}}
	}
	rollouttest.Crash(t,
		crashing("release", func(s *scene) rollouttest.Scene {
			// The longest way: the zip must be saved, and the alias pinned.
			s.Do(func() {
				s.thumbs.Point(sample.Alias, lambda.Latest)
				s.S3.Put(sample.Bucket, sample.FirstKey, []byte("replaced"))
			})
			next := s.write("next")
			s.ask.Smoke = "{}"
			return rollouttest.Scene{
				Request:  s.releasing,
				Finished: func(t *testing.T) { s.live(t, next); s.at(t, "2", 128) },
				Original: func(t *testing.T) { s.holds(t, s.first, s.first, replaced); s.at(t, lambda.Latest, 128) },
			}
		}),
		crashing("publish", func(s *scene) rollouttest.Scene {
			next := s.write("next")
			s.Run(s.releasing, journal.Succeeded)
			s.resize(512)
			return rollouttest.Scene{
				Request:  s.publishing,
				Finished: func(t *testing.T) { s.live(t, next); s.at(t, "3", 512) },
				Original: func(t *testing.T) { s.live(t, next); s.at(t, "2", 128) },
			}
		}),
		crashing("rollback", func(s *scene) rollouttest.Scene {
			next := s.write("next")
			s.Run(s.releasing, journal.Succeeded)
			return rollouttest.Scene{
				Request:  s.rollingBack,
				Finished: func(t *testing.T) { s.live(t, s.first); s.at(t, "1", 128) },
				Original: func(t *testing.T) { s.live(t, next); s.at(t, "2", 128) },
			}
		}),
	)
}

func bothWays(t *testing.T, story func(*scene)) {
	for _, other := range []bool{false, true} {
		t.Run(fmt.Sprint(other), func(t *testing.T) {
			play(t, func(s *scene) {
				s.Do(func() {
					s.Lambda.Switches = lambda.Switches{
						SameBytesSameVersion: other, OmittedRoutingClears: other, FailedUpdateShowsNewHash: other, VersionsStartPending: other,
					}
				})
				story(s)
			})
		})
	}
}

func TestReleasesAndRollbacks(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.Do(func() { s.thumbs.Aliases[sample.Alias].Weights = map[string]float64{"9": 0.1} })
		s.Run(s.rollingBack, rollouttest.Refused, "history has nothing")
		second := s.write("second")
		s.ask.Label = "v2.0.0"
		s.Run(s.releasing, journal.Succeeded, "splits its traffic")
		s.live(s.t, second)
		s.ForgetCalls()
		s.Run(s.releasing, journal.Unneeded, "v2.0.0")
		rollouttest.WroteNothing(s.t, s.Sandbox)

		third := s.write("third")
		s.Run(s.releasing, rollouttest.Refused, "already names other code")
		s.ask.Label = "v3"
		s.Run(s.releasing, journal.Succeeded)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, second)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
		s.Run(s.rollingBack, rollouttest.Refused, "history has nothing")

		s.back.To = "v3"
		s.Do(func() { s.thumbs.Versions[2] = nil })
		s.Retrying(s.rollingBack, "was rolled back").Run(s.rollingBack, journal.Succeeded, "version 3 is gone")
		s.live(s.t, third)
		s.back.To = "v9"
		s.Run(s.rollingBack, rollouttest.Refused, `"v9"`)
	})
}

func TestFailuresAreUndone(t *testing.T) {
	for _, alias := range []string{sample.Alias, ""} {
		for flaw, says := range map[string]string{
			sample.FailsToDeploy: "the update failed: InvalidZip", sample.FailsWhenInvoked: "Unable to import",
		} {
			t.Run(alias+" "+flaw, func(t *testing.T) {
				bothWays(t, func(s *scene) {
					s.write(flaw)
					s.ask.Alias, s.ask.Smoke = alias, "{}"
					s.Run(s.releasing, journal.Failed, says)
					s.live(s.t, s.first)
					if calls := s.Calls("lambda:UpdateAlias", "ssm:PutParameter"); len(calls) > 0 {
						s.t.Errorf("it called %s", calls[0].Action())
					}
					good := s.write("good")
					s.Run(s.releasing, journal.Succeeded)
					s.holds(s.t, map[string]string{sample.Alias: good, "": s.first}[alias], good, good)
				})
			})
		}
	}
}

func TestTwoReleasesRace(t *testing.T) {
	play(t, func(s *scene) {
		s.write("theirs")
		theirs, ours := s.ask, s.write("ours")
		refused := make(chan error, 1)
		s.Inject(gateway.Fault{Operation: "UpdateFunctionCode", Times: 1, After: func(gateway.Call) {
			e := s.Engine()
			_, err := e.Start(s.t.Context(), theirs)
			refused <- err
		}})
		s.Run(s.releasing, journal.Succeeded)
		if _, held := errors.AsType[*rollout.HeldError](<-refused); !held {
			s.t.Error("the second release was not refused")
		}
		s.live(s.t, ours)
	})
}

func TestSomeoneElseMovesTheAlias(t *testing.T) {
	play(t, func(s *scene) {
		s.write("ours")
		s.Inject(gateway.Fault{Operation: "UpdateAlias", Times: 1, Before: func(gateway.Call) {
			s.Do(func() { s.thumbs.Point(sample.Alias, lambda.Latest) })
		}})
		s.Run(s.releasing, journal.Failed, "someone else has moved live")
		s.at(s.t, lambda.Latest, 128)
	})
}

func TestAdoptionSavesTheLiveZip(t *testing.T) {
	play(t, func(s *scene) {
		s.Do(func() { s.S3.Put(sample.Bucket, sample.FirstKey, []byte("replaced")) })
		s.write("next")
		s.Run(s.releasing, journal.Succeeded, "save the live zip")
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
	})
}

func TestSettingsAlone(t *testing.T) {
	play(t, func(s *scene) {
		s.Run(s.publishing, rollouttest.Refused, "no pointer")
		next := s.write("next")
		s.Run(s.releasing, journal.Succeeded)
		s.Run(s.publishing, journal.Unneeded)
		s.resize(512)
		s.Run(s.releasing, journal.Unneeded, "not published: MemorySize; `rollcall lambda publish`")
		s.Run(s.publishing, journal.Succeeded, "MemorySize")
		s.live(s.t, next)
		s.at(s.t, "3", 512)

		s.Run(s.rollingBack, journal.Succeeded, "brings back its own MemorySize")
		s.at(s.t, "2", 128)
		s.Rejected(s.publishing, "the change of MemorySize was rolled back")
		s.back.KeepSettings = true
		s.Retrying(s.rollingBack, "MemorySize").Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
		s.at(s.t, "4", 512)

		// An apply uploads the key that its state remembers.
		s.Do(func() { s.thumbs.Update(*s.thumbs.Versions[1]) })
		s.Run(s.publishing, rollouttest.Refused, "was not released")
	})
}

func TestPointerOnly(t *testing.T) {
	play(t, func(s *scene) {
		next := s.write("next")
		s.ask.Alias, s.ask.PointerOnly, s.back.PointerOnly = "", true, true
		s.Run(s.releasing, journal.Succeeded)
		s.holds(s.t, s.first, s.first, next)
		s.Run(s.releasing, journal.Unneeded)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)

		s.ask.Function, s.ask.Parameter = "unborn", "/rollcall/unborn"
		s.Run(s.releasing, journal.Succeeded, "write the artifact")
	})
}

func TestRefusals(t *testing.T) {
	for says, spoil := range map[string]func(*scene){
		"not the expected JSON":    func(s *scene) { s.SSM.Put(pointer, "s3://artifacts/thumbs.zip") },
		"container-image function": func(s *scene) { s.thumbs.Latest.Image = sample.ResizeImage },
		"--pointer-only":           func(s *scene) { s.ask.Function = "unborn" },
		`alias "prod"`:             func(s *scene) { s.ask.Alias = "prod" },
		"is empty":                 func(s *scene) { s.ask.Source = s.t.TempDir() },
	} {
		t.Run(says, func(t *testing.T) {
			play(t, func(s *scene) {
				s.write("next")
				s.Do(func() { spoil(s) })
				s.Run(s.releasing, rollouttest.Refused, says)
				rollouttest.WroteNothing(s.t, s.Sandbox)
			})
		})
	}
}

func TestHistoryKeepsNoSmokePayload(t *testing.T) {
	play(t, func(s *scene) {
		s.ask.Smoke = `{"token": "hunter2"}`
		s.write("main.py")
		s.Resume(s.Cancel(s.releasing, "publish"), journal.Succeeded)
		if calls := s.Calls("lambda:InvokeFunction"); len(calls) != 1 || string(calls[0].Body) != s.ask.Smoke {
			s.t.Errorf("the resume did not invoke it with the payload: %v", calls)
		}
		s.write(sample.FailsWhenInvoked)
		s.Run(s.releasing, journal.Failed)
		stored, err := s.Engine().History().Table.Records(s.t.Context(), store.JournalPartition, "")
		if err != nil || len(stored) < 2 || strings.Contains(fmt.Sprint(stored), "hunter2") {
			s.t.Errorf("the table holds %v: %v", stored, err)
		}
	})
}
