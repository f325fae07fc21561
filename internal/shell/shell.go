// Package shell runs the commands with which an operator checks a host or a release.
package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// keptOutput is how much of a command's output is kept.
const keptOutput = 8 << 10

// ErrNotRun means that the shell could not run the command, which says nothing of what it checks.
var ErrNotRun = errors.New("the check could not be run")

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-keptOutput, 0):]
	return len(p), nil
}

// NotifySocket is the variable that the daemon keeps from its children. With it, systemd's tools would speak for the daemon.
const NotifySocket = "NOTIFY_SOCKET"

// Environ is this process's environment without one variable.
func Environ(without string) []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, without+"=") })
}

// Run returns the end of what the command printed, and an error unless it exited 0.
// A check that fails may be tried for hours, so it leaves nothing running.
func Run(ctx context.Context, command string, environ []string) (output string, err error) {
	cmd, release, err := interpreter(ctx, command)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNotRun, err)
	}
	defer release()
	var printed tail
	cmd.Env, cmd.Stdout, cmd.Stderr = environ, &printed, &printed
	Group(cmd)
	cmd.Cancel = func() error { return Kill(cmd.Process) }
	cmd.WaitDelay = time.Second // something that it left running may hold the output open
	err = cmd.Run()
	if cmd.Process != nil && !cmd.ProcessState.Success() {
		_ = cmd.Cancel() // it fails if all have gone
	}
	switch status := cmd.ProcessState.ExitCode(); {
	case status == 0:
		return string(printed), nil
	case cmd.ProcessState == nil, meansNotRun(status):
		return string(printed), fmt.Errorf("%w: %w", ErrNotRun, err)
	}
	return string(printed), err
}
