package scaleout

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"rollcall/internal/text"
)

const (
	checkTimeout = 10 * time.Second
	// keptOutput is how much of a check's output is shown. It is stored in the node's record.
	keptOutput = 200
)

// tail keeps the end of what is written to it.
type tail struct{ text string }

func (t *tail) Write(p []byte) (int, error) {
	t.text = text.Tail(t.text+string(p), keptOutput)
	return len(p), nil
}

// runCheck runs the operator's --codedeploy-agent-check.
func runCheck(ctx context.Context, command string) (running bool, detail string, err error) {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	check := exec.CommandContext(limited, "/bin/sh", "-c", command)
	// A group of its own, so that a time-out also ends what the shell started.
	check.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check.Cancel = func() error { return syscall.Kill(-check.Process.Pid, syscall.SIGKILL) }
	var output tail
	check.Stdout, check.Stderr = &output, &output
	check.WaitDelay = time.Second // something that it left running may hold the output open
	err = check.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return true, "", nil
	}
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return false, "", ctx.Err()
	case limited.Err() != nil:
		return false, "", fmt.Errorf("the agent check took longer than %s", checkTimeout)
	case !ran:
		return false, "", err
	}
	detail = exit.Error()
	if said := strings.TrimSpace(output.text); said != "" {
		detail += ": " + said
	}
	if exit.ExitCode() == 126 || exit.ExitCode() == 127 {
		return false, "", fmt.Errorf("the shell cannot run the agent check (%s)", detail)
	}
	return false, "the agent check fails with " + detail, nil
}
