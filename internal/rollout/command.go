package rollout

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

// NotifyVariable holds the webhook's URL, which is a secret.
const NotifyVariable = "ROLLCALL_NOTIFY"

// keptOutput and keptLines bound what is shown of a check's output.
const keptOutput, keptLines = 8 << 10, 20

// errNotRun means that the shell could not run the check, which says nothing of the release.
var errNotRun = errors.New("the check could not be run")

// runCommand runs a shell command, and returns the end of its output. The variables are never part of the command.
func runCommand(ctx context.Context, command string, variables []string) (output []string, _ error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, NotifyVariable+"=") })
	for _, v := range variables {
		cmd.Env = append(cmd.Env, text.Line(v))
	}
	var written tail
	cmd.Stdout, cmd.Stderr = &written, &written
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	output = strings.FieldsFunc(string(written), func(r rune) bool { return r == '\n' || r == '\r' })
	output = output[max(len(output)-keptLines, 0):]
	const cannotExecute, notFound = 126, 127
	switch code := cmd.ProcessState.ExitCode(); {
	case code == 0:
		return output, nil
	case cmd.ProcessState == nil, code == cannotExecute, code == notFound:
		return output, fmt.Errorf("%w: %w", errNotRun, err)
	}
	return output, err
}

// tail keeps the end of what is written to it.
type tail string

func (t *tail) Write(p []byte) (int, error) {
	*t = tail(text.Tail(string(*t)+string(p), keptOutput))
	return len(p), nil
}
