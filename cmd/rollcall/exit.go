package main

import (
	"errors"
	"fmt"

	"rollcall/internal/rollout"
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
	case is[*rollout.Error](err): // it began, whatever then stopped it
	case is[usage.Error](err):
		status = exitUsage
	case is[rollout.Decline](err):
		status = exitNo
	case is[*rollout.HeldError](err):
		status = exitHeld
	}
	return exitError{status, err}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
