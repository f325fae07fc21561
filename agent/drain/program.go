package drain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/shell"
	"rollcall/internal/text"
)

const (
	// killAfter is the time between SIGTERM and SIGKILL.
	killAfter = 2 * time.Second
	// maxLines and maxLine bound what one run of a handler may put into the log.
	maxLines, maxLine = 200, 1000
)

// Program returns a Handler that runs a file, with no shell. It fails if this user cannot execute that.
func Program(path string) (Handler, error) {
	path, err := filepath.Abs(path) // or a bare name would be looked for on PATH
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the drain handler must be a file that this user can execute: %w", err)
	}
	return func(ctx context.Context, args, variables []string, log hclog.Logger) error {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env = append(shell.Environ(shell.NotifySocket), variables...)
		output := &lineLog{log: log}
		cmd.Stdout, cmd.Stderr = output, output
		cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, killAfter
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		err := cmd.Run()
		if ctx.Err() != nil && cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it fails if all have gone
		}
		output.endLine()
		switch {
		case err == nil, errors.Is(err, exec.ErrWaitDelay): // it has left something in the background
			return nil
		case output.last != "":
			return fmt.Errorf("%w: %s", err, output.last)
		}
		return err
	}, nil
}

// lineLog logs a program's first lines, and reads the rest so that the program never blocks.
type lineLog struct {
	log   hclog.Logger
	line  []byte
	last  string
	lines int
}

func (l *lineLog) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		l.line = append(l.line, part[:min(len(part), maxLine-len(l.line))]...)
		if part[len(part)-1] == '\n' {
			l.endLine()
		}
	}
	return len(p), nil
}

func (l *lineLog) endLine() {
	line := bytes.TrimRight(l.line, "\r\n")
	if l.line = l.line[:0]; len(line) == 0 {
		return
	}
	l.last = string(line)
	switch l.lines++; {
	case l.lines <= maxLines:
		l.log.Info("output", "line", text.Line(l.last))
	case l.lines == maxLines+1:
		l.log.Warn("the rest of its output is not logged", "lines", maxLines)
	}
}
