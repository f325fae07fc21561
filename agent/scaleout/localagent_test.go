package scaleout

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

func writeAgentFile(t *testing.T, home, name, content string, age time.Duration) {
	t.Helper()
	path, at := filepath.Join(home, name), time.Now().Add(-age)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, at, at)); err != nil {
		t.Fatal(err)
	}
}

// processNamed runs an idle shell with this in its command line, and returns its pid.
func processNamed(t *testing.T, name string) (pid string, end func()) {
	t.Helper()
	process := exec.Command("/bin/sh", "-c", "echo; read line", name)
	input, inErr := process.StdinPipe()
	output, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		t.Fatal(err)
	}
	end = func() { _, _ = input.Close(), process.Wait() } // it exits 1 at the end of its input
	t.Cleanup(end)
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return strconv.Itoa(process.Process.Pid), end
}

func TestLocalAgentLooksForItsProcess(t *testing.T) {
	local := LocalAgent{Home: t.TempDir()}
	if running, err := local.Running(t.Context()); running || err != nil {
		t.Errorf("with no pid file: got %v, %v", running, err)
	}
	live, _ := processNamed(t, "codedeploy-agent: master")
	other, _ := processNamed(t, "rollcalld --codedeploy-group web")
	dead, end := processNamed(t, "codedeploy-agent: master")
	end()
	for content, want := range map[string]bool{
		live: true, live + "\r\n": true,
		other: runtime.GOOS != "linux", // only /proc gives its name
		dead:  false, "": false, "0": false, "-1": false, "pid": false,
		"4294967296": false, "99999999999999999999": false,
	} {
		writeAgentFile(t, local.Home, "state/.pid/codedeploy-agent.pid", content, 0)
		if running, err := local.Running(t.Context()); running != want || err != nil {
			t.Errorf("pid file %q: got %v, %v; want %v", content, running, err, want)
		}
	}
}

func TestLocalAgentReportsAnUnreadablePidFile(t *testing.T) {
	local := LocalAgent{Home: t.TempDir()}
	writeAgentFile(t, local.Home, "state/.pid/codedeploy-agent.pid/inside", "", 0)
	if running, err := local.Running(t.Context()); running || err == nil || !strings.Contains(err.Error(), "--codedeploy-agent-check") {
		t.Errorf("got %v, %v; want an error that names the way out", running, err)
	}
}

func TestLocalAgentRunsItsCheck(t *testing.T) {
	for command, want := range map[string]struct{ running, broken bool }{
		"true":             {running: true},
		"exit 3":           {},
		"/no/such/program": {broken: true},
		"/dev/null":        {broken: true},
	} {
		if running, err := (LocalAgent{Check: command}).Running(t.Context()); running != want.running || (err != nil) != want.broken {
			t.Errorf("%s: got %v, %v; want %+v", command, running, err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if running, err := (LocalAgent{Check: "sleep 600 & wait"}).Running(ctx); running || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a check that hangs: got %v, %v", running, err)
	}
}

func TestLocalAgentNamesItsLastInstall(t *testing.T) {
	local := LocalAgent{Home: t.TempDir()}
	if got := local.Installed(""); got != "" {
		t.Errorf("with no files: got %q", got)
	}
	const folder, root = "deployment-root/deployment-instructions/", "/opt/codedeploy-agent/deployment-root/"
	writeAgentFile(t, local.Home, folder+"a_last_successful_install", root+"a/d-NEW\r\n", time.Hour)
	writeAgentFile(t, local.Home, folder+"b_last_successful_install", root+"b/d-OLD", 2*time.Hour)
	writeAgentFile(t, local.Home, folder+"b_most_recent_install", root+"b/d-TRIED", 0)
	writeAgentFile(t, local.Home, folder+"junk_last_successful_install", "not an id", 0)
	writeAgentFile(t, local.Home, folder+"huge_last_successful_install", strings.Repeat("x", 5000)+"/d-HUGE", 0)
	for group, want := range map[string]string{"": "d-NEW", "a": "d-NEW", "b": "d-OLD", "junk": "", "huge": "", "absent": ""} {
		if got := local.Installed(group); got != want {
			t.Errorf("group %q: got %q, want %q", group, got, want)
		}
	}
}
