package lambdarelease_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/rollouttest"
)

// canary releases in two shares, onto an alias that already splits its calls.
var canary = rollouttest.Case{Name: "canary", Safeguards: rollouttest.Watched, Poll: time.Second,
	SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		s := newScene(t, sb)
		second := s.write("second")
		s.Run(s.releasing, journal.Succeeded)
		theirs := map[string]float64{"1": 0.25}
		s.Do(func() { s.thumbs.Aliases[sample.Alias].Weights = theirs })
		third := s.write("third")
		s.ask.Shift = []int{10, 50}
		return rollouttest.Scene{
			Request:  s.releasing,
			TakeBack: s.rollingBack,
			Finished: func(t *testing.T) { s.live(t, third); s.splits(t, nil) },
			Original: func(t *testing.T) { s.live(t, second); s.splits(t, theirs) },
		}
	}}

func (s *scene) splits(t *testing.T, want map[string]float64) {
	t.Helper()
	s.Do(func() {
		if got := s.thumbs.Aliases[sample.Alias].Weights; !maps.Equal(got, want) {
			t.Errorf("the weights are %v, want %v", got, want)
		}
	})
}

func TestSafeguards(t *testing.T) { rollouttest.Guarded(t, "ROLLCALL_FUNCTION_VERSION=3", canary) }

func TestCrashDuringACanary(t *testing.T) { rollouttest.Crash(t, canary) }

func TestEachShareIsBakedInTurn(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.write("next")
		s.ask.Shift, s.Safeguards.Bake = []int{10, 50}, 20*time.Second
		var seen []string
		s.Tell = func(e journal.Event) {
			if e.Text == "baking: 10s left" {
				s.Do(func() {
					seen = append(seen, fmt.Sprint(s.thumbs.Aliases[sample.Alias].Version, s.thumbs.Aliases[sample.Alias].Weights))
				})
			}
		}
		s.Run(s.releasing, journal.Succeeded)
		if want := []string{"1map[2:0.1]", "1map[2:0.5]", "2map[]"}; !slices.Equal(seen, want) {
			s.t.Errorf("it baked at %q, want %q", seen, want)
		}
	})
}

func TestAnAlarmAtTheFirstShareMarksTheZipAsBad(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.write("next")
		s.ask.Shift, s.Safeguards = []int{10, 50}, rollouttest.Watched
		rollouttest.After(s.Sandbox, "UpdateAlias", func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
		s.Run(s.releasing, journal.Failed, "shift 10", "ALARM")
		s.live(s.t, s.first)
		s.splits(s.t, nil)
		s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
		s.Rejected(s.releasing, "failed in rollout", "errors is in the state ALARM")
	})
}

func TestAShiftThatCannotWorkIsRefused(t *testing.T) {
	play(t, func(s *scene) {
		next := s.write("next")
		for _, s.ask.Shift = range [][]int{{0}, {100}, {50, 10}, {10, 10}} {
			s.Run(s.releasing, rollouttest.Refused, "rising percentages from 1 to 99")
		}
		s.ask.Shift, s.ask.Alias = []int{10}, ""
		s.Run(s.releasing, rollouttest.Refused, "needs --alias")
		s.ask.Alias = sample.Alias
		s.Do(func() { s.thumbs.Latest.Role = "wider" })
		s.Run(s.releasing, rollouttest.Refused, "differ in Role", "without --shift")
		rollouttest.WroteNothing(s.t, s.Sandbox)
		s.ask.Shift = nil
		s.Run(s.releasing, journal.Succeeded)
		s.live(s.t, next)
	})
}
