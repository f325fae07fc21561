package main

import "fmt"

// The exit statuses are a contract with pipelines.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2 // bad usage or settings
	exitNo     = 3 // a check said no
	exitHeld   = 4 // another rollout holds the target
)

// exitError is an error that chooses the exit status. Any other from a command
// gives exitFailed.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

func checkFailedf(format string, args ...any) error {
	return exitError{exitNo, fmt.Errorf(format, args...)}
}
