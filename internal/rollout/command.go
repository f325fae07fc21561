package rollout

import (
	"context"
	"strings"

	"rollcall/internal/shell"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// keptLines bounds what is shown of a check's output.
const keptLines = 20

// runCommand runs a shell command, and returns the end of its output. The variables are never part of the command.
func runCommand(ctx context.Context, command string, variables []string) (lines []string, _ error) {
	environ := shell.Environ(usage.NotifyVariable)
	for _, v := range variables {
		environ = append(environ, text.Line(v))
	}
	output, err := shell.Run(ctx, command, environ)
	lines = strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-keptLines, 0):], err
}
