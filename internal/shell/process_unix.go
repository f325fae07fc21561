//go:build unix

package shell

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// Group makes a command the leader of a process group, so that Terminate and Kill reach all that it starts.
func Group(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Terminate asks a leader and its group to end.
func Terminate(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGTERM) }

// Kill ends a leader and its group.
func Kill(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGKILL) }

// tether runs $1, and kills its process group if descriptor 3 is closed with no line on it, as when this process is killed.
const tether = `(read -r _ <&3 || kill -KILL 0) >/dev/null 2>&1 & exec /bin/sh -c "$1" 3<&-`

// interpreter returns the process that runs a command, and what to call once that has ended.
func interpreter(ctx context.Context, command string) (_ *exec.Cmd, release func(), _ error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", tether, "sh", command)
	cmd.ExtraFiles = []*os.File{theirs}
	return cmd, func() {
		_, _ = ours.WriteString("\n") // nobody reads it if the group has been killed
		_, _ = ours.Close(), theirs.Close()
	}, nil
}

func meansNotRun(status int) bool {
	const cannotExecute, notFound = 126, 127
	return status == cannotExecute || status == notFound
}
