package drain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/pace"
	"rollcall/internal/shell"
	"rollcall/internal/text"
)

const (
	// killAfter is the time between SIGTERM and SIGKILL.
	killAfter = 2 * time.Second
	// stopShowsWithin lets the daemon hear a signal that was sent to it and its handler together.
	// The handler can end of that first, and would then pass for finished.
	stopShowsWithin = 250 * time.Millisecond
	// maxLines and maxLine bound what one run of a handler may put into the log.
	maxLines, maxLine = 200, 1000
)

// Program is the path of a handler, which is run with no shell. It may come and go, as when a revision brings it.
type Program string

// path is absolute, or a bare name would be looked for on PATH.
func (p Program) path() (string, error) { return filepath.Abs(string(p)) }

// Run is a Handler.
func (p Program) Run(ctx context.Context, args, variables []string, log hclog.Logger) error {
	path, err := p.path()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(shell.Environ(shell.NotifySocket), variables...)
	output := &lineLog{log: log}
	cmd.Stdout, cmd.Stderr = output, output
	shell.Group(cmd)
	cmd.Cancel, cmd.WaitDelay = func() error { return shell.Terminate(cmd.Process) }, killAfter
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, cmp.Or(p.Check(), err))
	}
	err = cmd.Wait()
	if pace.Sleep(ctx, stopShowsWithin) != nil {
		_ = shell.Kill(cmd.Process) // it fails if all have gone
	}
	output.endLine()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // it has left something in the background
		return nil
	case output.last != "":
		return fmt.Errorf("%w: %s", err, output.last)
	}
	return err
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
