package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"

	"rollcall/agent"
	"rollcall/internal/fleet/roster"
)

// host is one sandbox instance, with a disk and at most one rollcalld process.
type host struct {
	*account
	id, dir string
	// aws is the URL of the API, and of this instance's metadata and ECS agent.
	aws string
	// env is the process's whole environment. Of two values, the later wins.
	env []string
	// program is the daemon to run. It defaults to this tree's.
	program string

	process *exec.Cmd
	exited  chan struct{}
	logFile string
	address string
}

const settings = `
listen    = "127.0.0.1:0"
state_dir = "state"
log   { format = "json" }
lease { ttl = "3s" }
codedeploy {
  application = "shop"
  group       = "web"
  agent_check = "test -e agent-runs"
}
`

// hosts launches n instances, and starts nothing on them.
func (a *account) hosts(n int) []*host {
	var hosts []*host
	for _, id := range a.launch(n) {
		hosts = append(hosts, a.host(id))
	}
	return hosts
}

// host gives the process no region and no credentials: it must ask metadata.
func (a *account) host(id string) *host {
	server := httptest.NewServer(a.HostHandler(id))
	h := &host{account: a, id: id, dir: a.t.TempDir(), aws: server.URL, program: rollcalld}
	h.env = []string{"HOME=" + h.dir, "PATH=/usr/bin:/bin", "AWS_ENDPOINT_URL=" + h.aws, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + h.aws}
	h.write("rollcalld.hcl", settings)
	a.t.Cleanup(func() {
		h.kill()
		server.Close()
		if a.t.Failed() && h.process != nil {
			a.t.Logf("the log of %s:\n%s", id, h.log())
		}
	})
	return h
}

func (h *host) write(name, content string) {
	h.must(os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o600))
}

// spawn starts the process and does not wait for it.
func (h *host) spawn(args ...string) {
	h.t.Helper()
	log, err := os.CreateTemp(h.dir, "log")
	h.must(err)
	process, exited := exec.Command(h.program, append([]string{
		"--config", "rollcalld.hcl", "--drain-ecs-agent-url", h.aws,
	}, args...)...), make(chan struct{})
	process.Dir, process.Env, process.Stderr = h.dir, h.env, log
	h.must(process.Start())
	h.process, h.exited, h.logFile = process, exited, log.Name()
	go func() {
		_ = process.Wait() // exitCode reports the result
		close(exited)
	}()
	h.must(log.Close())
}

var listening = regexp.MustCompile(`address\W+(127\.0\.0\.1:\d+)\W`)

// start returns once the daemon listens.
func (h *host) start() {
	h.t.Helper()
	h.spawn()
	h.await(h.id+" to listen", func() bool {
		if h.gone() {
			h.t.Fatalf("the daemon of %s exited at start", h.id)
		}
		return listening.MatchString(h.log())
	})
	h.address = listening.FindStringSubmatch(h.log())[1]
}

// startAgent brings the CodeDeploy agent up, for the sandbox and for the daemon's check.
func (h *host) startAgent() {
	h.Do(func() { h.CodeDeploy.StartAgent(h.id) })
	h.write("agent-runs", "")
}

func (h *host) signal(s syscall.Signal) {
	h.t.Helper()
	h.must(h.process.Process.Signal(s))
}

func (h *host) kill() {
	if h.process != nil {
		_ = h.process.Process.Kill() // it may have exited already
		<-h.exited
	}
}

func (h *host) gone() bool {
	select {
	case <-h.exited:
		return true
	default:
		return false
	}
}

func (h *host) wantExit(code int) {
	h.t.Helper()
	h.await(h.id+" to exit", h.gone)
	if got := h.process.ProcessState; got.ExitCode() != code {
		h.t.Errorf("%s ended with %s, want exit status %d", h.id, got, code)
	}
}

// log is what the latest process has written.
func (h *host) log() string {
	content, err := os.ReadFile(h.logFile)
	h.must(err)
	return string(content)
}

func (h *host) get(path string) (code int, body string) {
	h.t.Helper()
	reply, err := (&http.Client{Timeout: patience}).Get("http://" + h.address + path)
	h.must(err)
	defer func() { h.must(reply.Body.Close()) }()
	content, err := io.ReadAll(reply.Body)
	h.must(err)
	return reply.StatusCode, string(content)
}

func (h *host) wantCode(path string, want int) {
	h.t.Helper()
	if code, body := h.get(path); code != want {
		h.t.Errorf("%s of %s: got %d (%s), want %d", path, h.id, code, body, want)
	}
}

func (h *host) status() (s agent.Status) {
	h.t.Helper()
	_, body := h.get("/status")
	h.must(json.Unmarshal([]byte(body), &s))
	return s
}

func (h *host) awaitState(state roster.State) {
	h.t.Helper()
	h.await(fmt.Sprintf("%s to be %s", h.id, state), func() bool { return h.status().State == state })
}
