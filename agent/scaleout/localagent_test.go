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
	local := LocalAgent{Home: t.TempDir(), Proc: "/proc"}
	if running, _, err := local.Running(t.Context()); running || err != nil {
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
		if running, _, err := local.Running(t.Context()); running != want || err != nil {
			t.Errorf("pid file %q: got %v, %v; want %v", content, running, err, want)
		}
	}
}

func TestLocalAgentFindsItsProcessWhenThePidFileIsUnreadable(t *testing.T) {
	for command, want := range map[string]bool{
		"codedeploy-agent: master 812\x00\x00":                     true,
		"/opt/codedeploy-agent/bin/codedeploy-agent\x00start\x00":  true,
		"/opt/codedeploy-agent/bin/codedeploy-agent\x00status\x00": false,
		"/bin/sh\x00/etc/init.d/codedeploy-agent\x00start\x00":     false,
		"rpm\x00-i\x00codedeploy-agent.noarch.rpm\x00":             false,
		"rollcalld\x00--codedeploy-agent-check=\x00":               false,
	} {
		local := LocalAgent{Home: t.TempDir(), Proc: t.TempDir()}
		// Root can read any file, but not a folder in its place.
		writeAgentFile(t, local.Home, "state/.pid/codedeploy-agent.pid/inside", "", 0)
		writeAgentFile(t, local.Proc, "812/cmdline", command, 0)
		if running, _, err := local.Running(t.Context()); running || err == nil || !strings.Contains(err.Error(), "--codedeploy-agent-check") {
			t.Errorf("with init hidden: got %v, %v; want an error that names the way out", running, err)
		}
		writeAgentFile(t, local.Proc, "1/cmdline", "/sbin/init\x00", 0)
		if running, _, err := local.Running(t.Context()); running != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", command, running, err, want)
		}
	}
}

func TestLocalAgentRunsItsCheck(t *testing.T) {
	for command, want := range map[string]struct {
		running, broken bool
		detail          string
	}{
		"true":                      {running: true},
		"sleep 2 &":                 {running: true},
		"echo not root >&2; exit 3": {detail: "the agent check fails with exit status 3: not root"},
		"seq 100000; exit 1":        {detail: "99999\n100000"},
		"/no/such/program":          {broken: true},
		"/dev/null":                 {broken: true},
	} {
		running, detail, err := (LocalAgent{Check: command}).Running(t.Context())
		if running != want.running || (err != nil) != want.broken || !strings.HasSuffix(detail, want.detail) || len(detail) > 2*shownOutput {
			t.Errorf("%s: got %v, %q, %v; want %+v", command, running, detail, err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if running, _, err := (LocalAgent{Check: "sleep 600 & wait"}).Running(ctx); running || !errors.Is(err, context.DeadlineExceeded) {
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
