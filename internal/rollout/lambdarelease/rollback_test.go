package lambdarelease_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

func (s *scene) ship(name string) string {
	code := s.write(name)
	s.Run(s.releasing, journal.Succeeded)
	return code
}

func TestARollbackTakesBackWhatSomeoneHasPutBehindTheAlias(t *testing.T) {
	play(t, func(s *scene) {
		good := s.ship("good")
		s.ship("bad")
		s.Run(s.rollingBack, journal.Succeeded)
		s.Do(func() { s.thumbs.Point(sample.Alias, "3") })
		time.Sleep(time.Second)
		s.Rejected(s.releasing)
		if j := s.Run(s.rollingBack, journal.Succeeded); j.Warnings != nil {
			t.Errorf("it goes no further back, and warns: %q", j.Warnings)
		}
		s.live(s.t, good)
		s.write("good")
		s.Run(s.releasing, journal.Unneeded)
	})
}

func TestARollbackNeverTakesAnAliasForward(t *testing.T) {
	play(t, func(s *scene) {
		one := s.ship("one")
		s.ship("two")
		s.ship("three")
		moveTo := func(version string) {
			s.Do(func() { s.thumbs.Point(sample.Alias, version) })
			time.Sleep(time.Second)
		}
		moveTo("3") // it has only $LATEST and the pointer left to take back
		s.Run(s.rollingBack, journal.Succeeded)
		s.at(s.t, "3", 128)
		s.Rejected(s.releasing)

		s.ship("four")
		moveTo("2")
		s.holds(s.t, one, s.write("four"), s.write("four"))
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, one)
		s.Rejected(s.releasing)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
	})
}

func TestKeepingTheSettingsGoesPastAPublish(t *testing.T) {
	play(t, func(s *scene) {
		one := s.ship("one")
		s.ship("two")
		s.resize(512)
		s.Run(s.publishing, journal.Succeeded)
		s.back.KeepSettings = true
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, one)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, s.first)
	})
}

func TestAZipThatLeftTheAliasStaysOutOfThePointerAndLatest(t *testing.T) {
	play(t, func(s *scene) {
		bad := s.ship("bad")
		s.Run(s.rollingBack, journal.Succeeded)
		s.ask.Alias = ""
		s.Rejected(s.releasing)
		s.ask.PointerOnly = true
		s.Rejected(s.releasing)
		s.live(s.t, s.first)
		s.Retrying(s.releasing).Run(s.releasing, journal.Succeeded)
		s.holds(s.t, s.first, s.first, bad)
	})
}

func TestGoingToAnOldLabelRejectsAllThatCameSince(t *testing.T) {
	play(t, func(s *scene) {
		s.ask.Label, s.back.To = "good", "good"
		good := s.ship("good")
		s.ask.Label = ""
		for i := range record.Depth + 2 {
			s.ship(fmt.Sprint(i))
		}
		s.Run(s.rollingBack, journal.Succeeded)
		for i := range record.Depth + 2 {
			s.write(fmt.Sprint(i))
			s.Rejected(s.releasing)
		}
		s.live(s.t, good)
	})
}

func TestARollbackTakesBackACanaryThatWasLeft(t *testing.T) {
	play(t, func(s *scene) {
		good := s.ship("good")
		s.write("bad")
		s.ask.Shift, s.Safeguards.Bake = []int{50}, time.Hour
		j := s.CancelAfter(s.releasing, s.Sandbox, "UpdateAlias", time.Minute)
		if !strings.Contains(j.Serves, "version 3 for 50% of calls") {
			s.t.Errorf("it says that this serves: %s", j.Serves)
		}
		s.Leave(j)
		s.Run(s.rollingBack, journal.Succeeded)
		s.live(s.t, good)
		s.splits(s.t, nil)
		s.Rejected(s.releasing)
	})
}
