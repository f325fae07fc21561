package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
)

const handlerSettings = `listen = "127.0.0.1:0"` + "\n" + `state_dir = "state"` + "\n" + `drain { handler = "on notice" }`

// installHandler gives the host a handler that writes what it is told to a file.
func (h *host) installHandler() {
	h.write("on notice", "#!/bin/sh\necho \"$* $ROLLCALL_NOTICE $ROLLCALL_DEADLINE\" >told.new\nmv told.new told\n")
	h.must(os.Chmod(filepath.Join(h.dir, "on notice"), 0o700))
}

func (a *account) handlerHost() *host {
	h := a.hosts(1)[0]
	h.write("rollcalld.hcl", handlerSettings)
	h.installHandler()
	h.start()
	h.awaitState(roster.Ready)
	return h
}

// interrupt gives a Spot notice, and returns its time.
func (h *host) interrupt() string {
	at := time.Now().Add(2 * time.Minute).UTC()
	h.Do(func() { h.Metadata.Notices(h.id).SpotAction, h.Metadata.Notices(h.id).SpotTime = "terminate", at })
	return at.Format(time.RFC3339)
}

func (h *host) told() (words string, at time.Time) {
	h.t.Helper()
	file := filepath.Join(h.dir, "told")
	h.await("the handler to run", func() bool {
		info, err := os.Stat(file)
		if err == nil {
			at = info.ModTime()
		}
		return err == nil
	})
	content, err := os.ReadFile(file)
	h.must(err)
	return strings.TrimSpace(string(content)), at
}

func TestAHandlerRunsAndTheDaemonAnswersWhileTheDiskHangs(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	h := a.handlerHost()
	h.await("a first save", func() bool { _, err := os.Stat(filepath.Join(h.dir, "state/drain.json")); return err == nil })
	h.await("the disk to hang", func() bool { return syscall.Mkfifo(filepath.Join(h.dir, "state/drain.json.new"), 0o600) == nil })
	at := h.interrupt()
	if got, _ := h.told(); got != "ec2:SPOT_INSTANCE_TERMINATION "+h.id+" "+at+" spot "+at {
		t.Errorf("the handler was told %q", got)
	}
	h.await("the run to be counted", func() bool {
		_, scrape := h.get("/metrics")
		return strings.Contains(scrape, `rollcall_drain_handler_runs_total{outcome="succeeded"} 1`)
	})
	h.Do(func() { h.Metadata.Notices(h.id).SpotAction = "" })
	h.awaitState(roster.Ready) // metadata is still being read
}

func TestAHandlerMayComeWithTheRevision(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	h := a.hosts(1)[0]
	h.write("rollcalld.hcl", handlerSettings)
	h.start()
	h.awaitState(roster.Ready)
	h.await("the problem to show", func() bool { return strings.Contains(h.status().DrainProblems.Handler, "no such file") })
	_, scrape := h.get("/metrics")
	h.wantWords("the scrape", scrape, `rollcall_drain_problem{part="handler"} 1`)
	h.installHandler()
	h.interrupt()
	if got, _ := h.told(); !strings.HasPrefix(got, "ec2:SPOT_INSTANCE_TERMINATION") {
		t.Errorf("the handler was told %q", got)
	}
}

func TestIdleClientsCannotKeepAHealthCheckOut(t *testing.T) {
	h := serving(t)
	var idle []net.Conn
	for range 500 {
		conn, err := net.Dial("tcp", h.address)
		h.must(err)
		idle = append(idle, conn)
		t.Cleanup(func() { h.must(conn.Close()) })
	}
	h.wantCode("/healthz", http.StatusOK)
	if open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", h.process.Process.Pid)); err != nil || len(open) > len(idle)/2 {
		t.Errorf("it has %d files open (%v)", len(open), err)
	}
}

func TestTheDaemonOutlivesItsLogsReader(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	h := a.hosts(1)[0]
	reader, writer, err := os.Pipe()
	a.must(errors.Join(err, reader.Close()))
	daemon := exec.CommandContext(t.Context(), h.program, "--config", "rollcalld.hcl", "--drain-ecs-agent-url", h.aws)
	daemon.Dir, daemon.Env, daemon.Stderr = h.dir, h.env, writer
	a.must(errors.Join(daemon.Start(), writer.Close()))
	a.await("it to register", func() bool { return a.record(h.id).Presence != nil })
	a.must(errors.Join(daemon.Process.Signal(syscall.SIGTERM), daemon.Wait()))
}

// BenchmarkHandlerProcesses times 40 Spot notices, from their appearance in metadata to the handler's first write.
func BenchmarkHandlerProcesses(b *testing.B) {
	var waits []time.Duration
	useReleaseBuild(b)
	for b.Loop() {
		for range 40 {
			a := newAccount(b)
			a.createTable()
			h := a.handlerHost()
			time.Sleep(rand.N(time.Second)) // anywhere between two reads of metadata
			notice := time.Now()
			h.interrupt()
			_, started := h.told()
			waits = append(waits, started.Sub(notice))
			h.kill()
		}
	}
	percentiles(b.ReportMetric, "notice-to-handler", waits)
	b.ReportMetric(0, "ns/op")
}
