package scaleout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"rollcall/internal/cloud/deployments"
)

// Agent is the CodeDeploy agent on this instance.
type Agent interface {
	// Running reports whether the agent is up. An error means that the check
	// itself is at fault.
	Running(ctx context.Context) (bool, error)
	// Installed returns the deployment that the agent last installed for the
	// deployment group, or for any group if groupID is "". It returns "" for none.
	Installed(groupID string) string
}

// AgentHome is where both generations of the agent keep their files.
const AgentHome = "/opt/codedeploy-agent"

// LocalAgent is the real Agent.
type LocalAgent struct {
	Home string
	// Check, if set, is a shell command that replaces the look for the process.
	Check string
}

const checkTimeout = 10 * time.Second

// Running implements Agent. It does not ask systemd, which shows the agent's unit
// as active with no process behind it.
func (a LocalAgent) Running(ctx context.Context) (bool, error) {
	if a.Check != "" {
		return runCheck(ctx, a.Check)
	}
	content, err := os.ReadFile(filepath.Join(a.Home, "state/.pid/codedeploy-agent.pid"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("%w: make it readable, or set --codedeploy-agent-check", err)
	}
	// The kernel would cut a wider number down to one that means "any process".
	pid, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 32)
	return err == nil && pid > 0 && isAgentProcess(int(pid)), nil
}

// isAgentProcess also checks the name, since a pid file left by an earlier boot,
// or baked into the image, can name some other process: even this daemon, whose
// flags also say "codedeploy".
func isAgentProcess(pid int) bool {
	if command, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); err == nil {
		return strings.Contains(string(command), "codedeploy-agent")
	}
	err := syscall.Kill(pid, 0) // /proc may hide other users' processes
	return err == nil || errors.Is(err, syscall.EPERM)
}

func runCheck(ctx context.Context, command string) (bool, error) {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	check := exec.CommandContext(limited, "/bin/sh", "-c", command)
	// A group of its own, so that a time-out also ends what the shell started.
	check.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check.Cancel = func() error { return syscall.Kill(-check.Process.Pid, syscall.SIGKILL) }
	err := check.Run()
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case limited.Err() != nil:
		return false, fmt.Errorf("the agent check took longer than %s", checkTimeout)
	case ran && (exit.ExitCode() == 126 || exit.ExitCode() == 127):
		return false, fmt.Errorf("the shell cannot run the agent check %q (%w)", command, err)
	case ran:
		return false, nil
	}
	return err == nil, err
}

// Installed implements Agent.
func (a LocalAgent) Installed(groupID string) string {
	folder := filepath.Join(a.Home, "deployment-root/deployment-instructions")
	files, _ := os.ReadDir(folder) // without a hint, proof is found in history
	var (
		newest     time.Time
		deployment string
	)
	for _, file := range files {
		group, ok := strings.CutSuffix(file.Name(), "_last_successful_install")
		info, err := file.Info()
		if !ok || groupID != "" && group != groupID || err != nil || info.Size() > 4096 || info.ModTime().Before(newest) {
			continue
		}
		content, _ := os.ReadFile(filepath.Join(folder, file.Name()))
		if id := path.Base(strings.TrimSpace(string(content))); deployments.IsID(id) {
			newest, deployment = info.ModTime(), id
		}
	}
	return deployment
}
