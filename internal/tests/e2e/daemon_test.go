package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/gateway"
)

// lone is one host with its agent up, in an account with no table.
func lone(t *testing.T) *host {
	t.Parallel()
	h := newAccount(t).hosts(1)[0]
	h.startAgent()
	return h
}

func serving(t *testing.T) *host {
	h := lone(t)
	h.createTable()
	h.start()
	h.wantOneCall(h)
	return h
}

func TestStopAndRestart(t *testing.T) {
	h := serving(t)
	h.signal(syscall.SIGHUP)
	h.await("SIGHUP to be noted", func() bool { return strings.Contains(h.log(), "SIGHUP") })
	h.wantCode("/readyz", http.StatusOK)

	for _, stop := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		h.signal(stop)
		h.wantExit(0)
		if node := h.record(h.id); !node.Presence.Stopped || !node.Proven() {
			t.Errorf("after %q: got %+v and %+v, want stopped with its proof", stop, node.Presence, node.Verdict)
		}
		h.start()
		h.await("the stop to be lifted", func() bool { return !h.record(h.id).Presence.Stopped })
		h.wantOneCall(h)
	}

	h.kill()
	h.must(os.RemoveAll(filepath.Join(h.dir, "state")))
	h.start()
	h.wantOneCall(h)
}

func TestAMissingTableIsNamedAndOutlasted(t *testing.T) {
	h := lone(t)
	h.start()
	h.await("a problem in /status", func() bool { return len(h.status().Problems) > 0 })
	h.wantWords("the reason", h.status().Reason, "table", "rollcall init")
	h.await("the log to name the cure", func() bool { return strings.Contains(h.log(), "rollcall init") })
	h.wantCode("/healthz", http.StatusOK)
	h.wantCode("/readyz", http.StatusServiceUnavailable)

	h.createTable()
	h.wantOneCall(h)
}

func TestAWrongSettingExits2(t *testing.T) {
	h := lone(t)
	h.write("rollcalld.hcl", "\ufeffcodedeploy {\r\n  application = \"shop\"\r\n  max_wiat = \"1m\"\r\n}")
	h.spawn()
	h.wantExit(2)
	h.wantWords("the error", h.log(), "rollcalld.hcl:3", "max_wiat", `"max_wait"`)
}

func TestABusyPortExits1(t *testing.T) {
	h := lone(t)
	busy := strings.TrimPrefix(h.aws, "http://")
	h.spawn("--listen", busy, "--log-format", "text")
	h.wantExit(1)
	h.wantWords("the error", h.log(), "[ERROR]", busy+" is already in use", "--listen")
	if calls := h.Calls(); len(calls) > 0 {
		t.Errorf("it called %s first", calls[0].Action())
	}
}

func TestItServesWhileMetadataIsDown(t *testing.T) {
	h := lone(t)
	h.createTable()
	lift := h.Inject(gateway.Fault{Service: "imds", Failure: gateway.Drop})
	h.start()
	h.await("a problem in /status", func() bool { return len(h.status().Problems) > 0 })
	h.wantWords("the reason", h.status().Reason, "instance metadata")
	h.wantCode("/healthz", http.StatusOK)
	h.wantCode("/metrics", http.StatusOK)
	h.wantCode("/readyz", http.StatusServiceUnavailable)
	lift()
	h.awaitState(roster.Ready)
}

func TestMetadataIsVersion2AndNeverProxied(t *testing.T) {
	h := lone(t)
	h.createTable()
	var tokens, tokenless, proxied atomic.Int32
	sandbox := h.HostHandler(h.id)
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut && tokens.Add(1) == 1:
			http.NotFound(w, r) // the SDK's cue to fall back to version 1
			return
		case r.Method == http.MethodGet && r.Header.Get("X-Aws-Ec2-Metadata-Token") == "":
			tokenless.Add(1)
		}
		sandbox.ServeHTTP(w, r)
	}))
	defer metadata.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied.Add(1)
		sandbox.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	// Go exempts loopback from proxies, but not under this spelling.
	h.env = append(h.env, "HTTP_PROXY="+proxy.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+
		strings.Replace(metadata.URL, "127.0.0.1", "LOCALHOST", 1))

	h.start()
	h.await("a signed call", func() bool { return h.record(h.id).Presence != nil })
	// One token is refused and the next serves all, so credentials use the same client.
	if tokens.Load() != 2 || tokenless.Load() != 0 || proxied.Load() != 0 {
		t.Errorf("got %d token requests, %d reads with no token and %d through the proxy; want 2, 0 and 0",
			tokens.Load(), tokenless.Load(), proxied.Load())
	}
}

func TestAFailingAgentCheckShowsInTheRecord(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	h := a.hosts(1)[0]
	h.env = append(h.env, "ROLLCALL_CODEDEPLOY_AGENT_CHECK=test -e agent-runs || { echo must be root; exit 4; }")
	h.start()
	a.await("the reason that status shows", func() bool {
		s := shop.StatusOf(a.record(h.id), roster.Ledger{}, time.Now())
		return s.State == roster.NoAgent && strings.HasSuffix(s.Reason, "fails with exit status 4: must be root")
	})
	h.startAgent()
	h.awaitState(roster.Ready)
}
