package scaleout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
)

// Agent is the CodeDeploy agent on this instance.
type Agent interface {
	// Running reports whether the agent is up. If it is not, detail may say what
	// was seen. An error means that the check itself is at fault.
	Running(ctx context.Context) (running bool, detail string, err error)
	// Installed returns the deployment that the agent last installed for the
	// deployment group, or for any group if groupID is "". It returns "" for none.
	Installed(groupID string) string
}

// AgentHome is where both generations of the agent keep their files.
const AgentHome = "/opt/codedeploy-agent"

// LocalAgent is the real Agent.
type LocalAgent struct {
	// Home is the agent's folder, and Proc the kernel's list of processes.
	Home, Proc string
	// Check, if set, is a shell command that replaces the look for the process.
	Check string
}

// Running implements Agent. It does not ask systemd, which shows the agent's unit
// as active with no process behind it.
func (a LocalAgent) Running(ctx context.Context) (running bool, detail string, err error) {
	if a.Check != "" {
		return runCheck(ctx, a.Check)
	}
	content, err := os.ReadFile(filepath.Join(a.Home, "state/.pid/codedeploy-agent.pid"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, "", nil
	}
	if err != nil {
		// A strict umask hides the file from this unprivileged daemon.
		running, searchErr := a.findProcess()
		if searchErr != nil {
			return false, "", fmt.Errorf("%w, and %w: set --codedeploy-agent-check", err, searchErr)
		}
		return running, "", nil
	}
	// The kernel would cut a wider number down to one that means "any process".
	pid, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 32)
	return err == nil && pid > 0 && a.isAgentProcess(int(pid)), "", nil
}

func (a LocalAgent) commandLine(pid string) (string, error) {
	content, err := os.ReadFile(filepath.Join(a.Proc, pid, "cmdline"))
	return string(content), err
}

// isAgentProcess also checks the name, since a pid file left by an earlier boot,
// or baked into the image, can name some other process.
func (a LocalAgent) isAgentProcess(pid int) bool {
	if command, err := a.commandLine(strconv.Itoa(pid)); err == nil {
		return pid != os.Getpid() && strings.Contains(command, "codedeploy-agent")
	}
	process, err := os.FindProcess(pid) // /proc may hide other users' processes
	if err == nil {
		err = errors.Join(process.Signal(syscall.Signal(0)), process.Release())
	}
	return err == nil || errors.Is(err, syscall.EPERM)
}

// agentCommand matches the command lines of agent 1.x and 2.x, but not those of
// their installers and init scripts, or of a program that only mentions the agent.
var agentCommand = regexp.MustCompile(`^(codedeploy-agent: master |([^\x00]*/)?codedeploy-agent\x00start\x00)`)

func (a LocalAgent) findProcess() (bool, error) {
	// If init is hidden, so is the agent.
	if _, err := a.commandLine("1"); err != nil {
		return false, fmt.Errorf("%s hides other users' processes", a.Proc)
	}
	entries, err := os.ReadDir(a.Proc)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		command, _ := a.commandLine(entry.Name()) // it may have ended, or be no process
		return agentCommand.MatchString(command)
	}), err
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
		if id := path.Base(strings.TrimSpace(string(content))); awscodedeploy.IsID(id) {
			newest, deployment = info.ModTime(), id
		}
	}
	return deployment
}
