package shell

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Group keeps a Ctrl-C in the console from reaching a command, as a process group does on Unix.
func Group(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= syscall.CREATE_NEW_PROCESS_GROUP
}

// Terminate is Kill, since Windows has no signal that asks.
func Terminate(leader *os.Process) error { return Kill(leader) }

// Kill ends a leader and all that it has started.
func Kill(leader *os.Process) error {
	var tree error
	// While the handle is held, the id cannot pass to another process.
	held := leader.WithHandle(func(uintptr) {
		tree = exec.CommandContext(context.Background(), "taskkill", "/t", "/f", "/pid", strconv.Itoa(leader.Pid)).Run()
	})
	if errors.Join(held, tree) != nil {
		return leader.Kill()
	}
	return nil
}

// interpreter returns the process that runs a command, and what to call once that has ended.
func interpreter(ctx context.Context, command string) (_ *exec.Cmd, release func(), _ error) {
	if command = strings.TrimSpace(command); strings.ContainsAny(command, "\r\n") {
		return nil, nil, errors.New("cmd.exe would run only the first of its lines: put them in a script")
	}
	cmd := exec.CommandContext(ctx, "cmd.exe")
	// cmd.exe does not undo Go's quoting. With /s it drops the outer quotes, and reads the rest as typed.
	// By itself it exits 1 for a program that it cannot find, as a check that fails does.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + command + ` & call exit %^errorlevel%"`}
	return cmd, func() {}, nil
}

func meansNotRun(status int) bool {
	const notFound = 9009
	return status == notFound
}
