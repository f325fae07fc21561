package lambdarelease_test

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/tests/rollouttest"
)

func (s *scene) hasVersions(t *testing.T, want ...string) {
	t.Helper()
	s.Do(func() {
		if got := s.thumbs.Published(); !slices.Equal(got, want) {
			t.Errorf("the versions are %v, want %v", got, want)
		}
	})
}

// releases ships each as a zip with that label, and returns the hash of the last.
func (s *scene) releases(labels ...string) (hash string) {
	for _, label := range labels {
		hash, s.ask.Label = s.write(label), label
		s.Run(s.releasing, journal.Succeeded)
	}
	s.ask.Label = ""
	return hash
}

func TestAFullCodeStoreNamesTheWayOut(t *testing.T) {
	play(t, func(s *scene) {
		second := s.releases("v2")
		s.releases("v3", "v4", "v5", "v6")
		s.Do(func() {
			s.Lambda.Room = 6
			s.thumbs.Point("staging", "3")
			s.thumbs.Aliases["staging"].Weights = map[string]float64{"4": 0.1}
		})
		next := s.write("next")
		s.Run(s.releasing, journal.Failed, "CodeStorageExceededException", "--keep-versions")
		s.ask.KeepVersions = 1
		s.DryRun(s.releasing, journal.Planned, "these versions are deleted first: 2, 5")
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, next)
		s.hasVersions(s.t, "1", "3", "4", "7") // the first is not rollcall's

		s.back.To = "v2"
		s.Run(s.rollingBack, journal.Succeeded, "published afresh")
		s.live(s.t, second)
	})
}

func TestARollbackCannotBringBackDeletedSettings(t *testing.T) {
	play(t, func(s *scene) {
		s.releases("v2")
		s.resize(512)
		s.back.KeepVersions = 1
		s.Run(s.publishing, journal.Succeeded)
		s.back.KeepVersions = 0
		s.Run(s.rollingBack, rollouttest.Refused, "version 2 is gone", "change MemorySize back")
		s.resize(128)
		s.Run(s.publishing, journal.Succeeded)
		s.at(s.t, "4", 128)
	})
}

func TestPruningSurvivesCrashes(t *testing.T) {
	rollouttest.Crash(t, rollouttest.Case{Name: "prune", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		s := newScene(t, sb)
		third := s.releases("v2", "v3")
		next := s.write("next")
		s.ask.KeepVersions, s.ask.Alias = 1, sample.Alias
		return rollouttest.Scene{
			Request:  s.releasing,
			Finished: func(t *testing.T) { s.live(t, next); s.hasVersions(t, "1", "4") },
			Original: func(t *testing.T) { s.live(t, third); s.at(t, "3", 128) },
		}
	}})
}

func TestARollbackAndAnUnchangedReleaseCanMakeRoom(t *testing.T) {
	play(t, func(s *scene) {
		third := s.releases("v2", "v3")
		s.releases("v4", "v5")
		s.Do(func() { s.Lambda.Room = 5 })
		s.back.To, s.back.KeepVersions = "v3", 2
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, third)
		s.hasVersions(s.t, "1", "3", "4", "5")
		s.write("v3")
		s.ask.KeepVersions = 1
		s.Run(s.releasing, journal.Succeeded)
		s.Run(s.releasing, journal.Unneeded)
		s.hasVersions(s.t, "1", "3", "5")
	})
}
