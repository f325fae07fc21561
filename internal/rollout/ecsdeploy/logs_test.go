package ecsdeploy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// failure runs a request that must be undone.
func (s *scene) failure() *journal.Error {
	s.t.Helper()
	_, err := s.Engine().Start(s.t.Context(), s.ask)
	failure, began := errors.AsType[*journal.Error](err)
	if !began || failure.Journal.Status != journal.Failed {
		s.t.Fatalf("it was not undone: %v", err)
	}
	return failure
}

func TestAFailureShowsTheEndOfTheLog(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		s.migrating("migrate")
		var logged []string
		for i := range 50 {
			logged = append(logged, fmt.Sprint("line ", i))
		}
		s.Do(func() { s.Logs.Switches.PageSize, s.Logs.Switches.Lag = 3, 300*time.Millisecond })
		s.setJob(ecs.Job{Log: logged, LastLog: []string{"\x1b]0;title\a\u202e\rtrace:\r\n\tat main\n", strings.Repeat("é", 100_000)}, Exit: 2})
		failure := s.failure()
		lines := failure.Log.Lines
		if len(lines) != 20 || !slices.Equal(lines[:17], logged[33:]) || lines[18] != "    at main" || len(lines[19]) > 600 {
			t.Errorf("it shows %.700q", lines)
		}
		if strings.ContainsFunc(strings.Join(lines, ""), func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("a terminal could act on %q", lines[17])
		}
		if words := failure.Error(); strings.Contains(words, "line 49") || !strings.Contains(words, "/ecs/worker") {
			t.Errorf("the error's own words have the log, or lack where it is: %s", words)
		}
		s.neverStored("line 49")
	})
}

func TestAServiceTaskThatFailsShowsItsLog(t *testing.T) {
	for says, flaw := range map[string]ecs.Flaw{"panic: DATABASE_URL": ecs.CrashLoops, "GET /health 500": ecs.FailsChecks} {
		t.Run(says, func(t *testing.T) {
			play(t, sample.Options{}, false, func(s *scene) {
				s.push("broken", flaw)
				s.Run(s.deploying, journal.Failed, "The end of the log of worker", says)
				s.neverStored(says)
			})
		})
	}
}

func TestNoLogsHoldsForWhoeverResumes(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		s.migrating("migrate")
		s.push("broken", ecs.CrashLoops)
		s.ask.NoLogs = true
		s.Resume(s.CancelAfter(s.deploying, s.Sandbox, "RunTask", time.Second), journal.Failed, "of the log group /ecs/worker")
		if read := s.Calls("logs:GetLogEvents"); len(read) > 0 {
			t.Errorf("it read a log %d times", len(read))
		}
	})
}

func TestALogThatCannotBeReadChangesAndDelaysNothing(t *testing.T) {
	took := func(fault gateway.Fault, says string) (passing, failing time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, rollouttest.Sandbox(t), sample.Options{}, false)
			fault.Service = "logs"
			s.Inject(fault)
			s.migrating("migrate")
			began := time.Now()
			s.Run(s.deploying, journal.Succeeded)
			passing = time.Since(began)
			s.push("broken", ecs.CrashLoops)
			s.Run(s.deploying, journal.Failed, says)
			failing = time.Since(began) - passing
		})
		return passing, failing
	}
	passing, failing := took(gateway.Fault{}, "panic")
	for says, fault := range map[string]gateway.Fault{
		"allow the IAM action logs:GetLogEvents": {Failure: gateway.Deny},
		"cannot be read":                         {Failure: gateway.Throttle},
		"of the log group":                       {Delay: time.Hour},
	} {
		if p, f := took(fault, says); p != passing || f != failing {
			t.Errorf("%s: it took %s and %s, and otherwise %s and %s", says, p, f, passing, failing)
		}
	}
}
