package health

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestOnlyALoopThatStopsTurningIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var board Monitor
		log := hclog.NewNullLogger()
		failing, silent := board.Loop("failing", time.Minute, log), board.Loop("silent", time.Minute, log)
		board.Loop("done", time.Minute, log).Retire()
		time.Sleep(time.Minute)
		if err := board.Stuck(); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		failing.Report(errors.New("no route"))
		time.Sleep(time.Second)
		if err := board.Stuck(); err == nil || err.Error() != "the silent loop has made no pass for 1m1s" {
			t.Errorf("past the limit: got %v", err)
		}
		silent.Report(nil)
		if err := board.Stuck(); err != nil {
			t.Errorf("after a pass: %v", err)
		}
	})
}

func TestAProblemIsShownWhileItLastsAndLoggedSparingly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			board Monitor
			log   strings.Builder
		)
		loop := board.Loop("beat", time.Hour, hclog.New(&hclog.LoggerOptions{Output: &log}))
		down := errors.New("down")
		for _, step := range []struct {
			name   string
			after  time.Duration
			err    error
			shown  []string
			logged string
		}{
			{"all is well", 0, nil, nil, ""},
			{"it begins", 0, down, []string{"beat: down"}, "will keep trying"},
			{"it goes on", time.Minute, down, []string{"beat: down"}, ""},
			{"a reminder", remindEvery, down, []string{"beat: down"}, "will keep trying"},
			{"a stop is no news", 0, context.Canceled, []string{"beat: down"}, ""},
			{"it changes", 0, errors.New("a\n\x1b[2J"), []string{`beat: a\n\x1b[2J`}, "will keep trying"},
			{"it ends", 0, nil, nil, "recovered"},
		} {
			time.Sleep(step.after)
			log.Reset()
			loop.Report(step.err)
			if got := board.Problems(); !slices.Equal(got, step.shown) {
				t.Errorf("%s: shown %q, want %q", step.name, got, step.shown)
			}
			if got := log.String(); !strings.Contains(got, step.logged) || step.logged == "" && got != "" {
				t.Errorf("%s: logged %q, want %q", step.name, got, step.logged)
			}
		}
	})
}
