// Package shell runs the commands with which an operator checks a host.
package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"rollcall/internal/text"
)

// keptOutput is how much of a command's output is kept. It is stored in the node's record.
const keptOutput = 1024

// ErrCannotRun means that the shell did not find the command, or may not execute it.
var ErrCannotRun = errors.New("the shell cannot run it")

// tail keeps the end of what is written to it.
type tail struct{ text string }

func (t *tail) Write(p []byte) (int, error) {
	t.text = text.Tail(t.text+string(p), keptOutput)
	return len(p), nil
}

// Environ is the environment for a program that the daemon starts.
// With the notify socket in it, systemd's tools would speak for the daemon.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NOTIFY_SOCKET=") })
}

// Run returns the end of what the command printed, and an error unless it exited 0.
// When it returns, the command and all that it started have been ended.
func Run(ctx context.Context, command string) (output string, err error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	var printed tail
	cmd.Env, cmd.Stdout, cmd.Stderr = Environ(), &printed, &printed
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // something that it left running may hold the output open
	err = cmd.Run()
	if cmd.Process != nil {
		_ = cmd.Cancel() // it fails if all have gone
	}
	output = strings.TrimSpace(printed.text)
	switch status := cmd.ProcessState.ExitCode(); {
	case status == 0:
		return output, nil
	case status == 126, status == 127:
		return output, fmt.Errorf("%w (%w)", ErrCannotRun, err)
	}
	return output, err
}
