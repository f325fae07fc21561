package scaleout

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"rollcall/internal/shell"
	"rollcall/internal/text"
)

const (
	checkTimeout = 10 * time.Second
	// shownOutput is how much of a check's output goes into the node's reason.
	shownOutput = 200
)

// runCheck runs the operator's --codedeploy-agent-check.
func runCheck(ctx context.Context, command string) (running bool, detail string, err error) {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	output, err := shell.Run(limited, command, shell.Environ(shell.NotifySocket))
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return true, "", nil
	case ctx.Err() != nil:
		return false, "", ctx.Err()
	case limited.Err() != nil:
		return false, "", fmt.Errorf("the agent check took longer than %s", checkTimeout)
	case !ran:
		return false, "", err
	}
	detail = exit.Error()
	if output = strings.TrimSpace(output); output != "" {
		detail += ": " + text.Tail(output, shownOutput)
	}
	if errors.Is(err, shell.ErrNotRun) {
		return false, "", fmt.Errorf("the shell cannot run the agent check (%s)", detail)
	}
	return false, "the agent check fails with " + detail, nil
}
