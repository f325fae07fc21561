package main

import (
	"cmp"
	"errors"
	"fmt"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// The exit statuses are a contract with pipelines.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2 // bad usage or settings
	exitNo     = 3 // a check said no
	exitHeld   = 4 // another rollout holds the target
)

// exitError is an error that has been given its exit status.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func checkFailedf(format string, args ...any) error {
	return exitError{exitNo, fmt.Errorf(format, args...)}
}

// withStatus gives a command's error its exit status.
func withStatus(err error) error {
	status := exitFailed
	switch {
	case err == nil, is[exitError](err):
		return err
	case awaitsApproval(err):
		status = exitNo
	case is[*journal.Error](err): // it began, whatever then stopped it
	case is[usage.Error](err):
		status = exitUsage
	case is[rollout.Decline](err), is[*rollout.RejectedError](err):
		status = exitNo
	case is[*rollout.HeldError](err):
		status = exitHeld
	}
	return exitError{status, err}
}

func awaitsApproval(err error) bool {
	stopped, ok := errors.AsType[*journal.Error](err)
	return ok && stopped.Journal.Phase == journal.AwaitingApproval && !stopped.Journal.Status.Finished()
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// errorLines words why a command failed. A rollout's failure is a summary, what serves, and what to do, and then its details.
func errorLines(err error) []line {
	if rejected, ok := errors.AsType[*rollout.RejectedError](err); ok {
		return []line{
			prose(bad, "rollcall: %s", rejected.Why()), prose(plain, "Serving now: %s", cmp.Or(rejected.Serving, "nothing")),
			prose(heading, "Next: %s", rejected.Next()),
		}
	}
	failure, ok := errors.AsType[*journal.Error](err)
	if !ok || failure.Error() != err.Error() {
		return []line{prose(bad, "rollcall: %s", cloud.Explain(err))}
	}
	lines := []line{prose(bad, "rollcall: %s", failure.Summary)}
	if lasting := failure.Journal.Lasting; lasting != "" {
		lines = append(lines, prose(caution, "Note: %s", lasting))
	}
	if serves := failure.Journal.Serves; serves != "" {
		lines = append(lines, prose(plain, "Serving now: %s", serves))
	}
	lines = append(lines, prose(heading, "Next: %s", failure.Next))
	if len(failure.Journal.Details) > 0 {
		lines = append(lines, line{}, prose(plain, "Details:"))
	}
	for _, detail := range failure.Journal.Details {
		lines = append(lines, prose(aside, "  %s", detail))
	}
	return append(lines, excerptLines(failure.Log)...)
}

// excerptLines marks each line, so that none can pass for rollcall's own, or for a command to a CI system.
func excerptLines(log journal.Excerpt) []line {
	switch {
	case log.Title == "":
		return nil
	case log.Lines == nil:
		return []line{{}, prose(plain, "%s.", log.Title)}
	}
	lines := []line{{}, prose(plain, "%s:", log.Title)}
	for _, logged := range log.Lines {
		lines = append(lines, line{text: "  | " + logged})
	}
	return lines
}
