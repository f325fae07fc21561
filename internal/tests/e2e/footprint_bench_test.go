package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/ec2"
)

// BenchmarkSettledProcesses measures one daemon of each kind, built as it is
// released, at rest and scraped as Prometheus would.
func BenchmarkSettledProcesses(b *testing.B) {
	const settle, window, scrapeEvery = 15 * time.Second, time.Minute, 15 * time.Second
	if runtime.GOOS != "linux" {
		b.Skip("it reads /proc")
	}
	size := useReleaseBuild(b)
	for b.Loop() {
		hosts := map[string]*host{"codedeploy": settledNode(b), "ecs": settledECSHost(b), "tls": settledNode(b, (*host).useTLS)}
		time.Sleep(settle)
		before, largest, began := map[string]usage{}, map[string]usage{}, time.Now()
		for kind, h := range hosts {
			before[kind] = h.usage()
		}
		for at := time.Duration(0); at < window; at += time.Second {
			for kind, h := range hosts {
				if at%scrapeEvery == 0 {
					h.wantCode("/metrics", http.StatusOK)
				}
				if u := h.usage(); u.resident() > largest[kind].resident() {
					largest[kind] = u
				}
			}
			time.Sleep(time.Second)
		}
		for kind, h := range hosts {
			b.ReportMetric(largest[kind].resident(), kind+"-resident-MB")
			b.ReportMetric(largest[kind].file, kind+"-file-MB")
			b.ReportMetric(largest[kind].anonymous, kind+"-anonymous-MB")
			b.ReportMetric(100*(h.usage().cpu-before[kind].cpu).Seconds()/time.Since(began).Seconds(), kind+"-%core")
			h.wantCode("/readyz", http.StatusOK)
			h.kill()
		}
	}
	b.ReportMetric(float64(size)/1e6, "binary-MB")
	b.ReportMetric(0, "ns/op")
}

// useReleaseBuild makes hosts run what `make dist` builds, and returns its size.
func useReleaseBuild(b *testing.B) int64 {
	built, path := b.TempDir(), filepath.Join(b.TempDir(), "rollcalld")
	// It is installed as user-data installs it. How a file was written decides the size
	// of its pieces in the page cache, and so how much of it the kernel maps.
	for _, line := range [][]string{
		{"bash", "../../../packaging/scripts/build.sh", "bench", built, "rollcalld"},
		{"install", "-m", "755", filepath.Join(built, "rollcalld"), path},
	} {
		if out, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", line, err, out)
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	usual := rollcalld
	rollcalld = path
	b.Cleanup(func() { rollcalld = usual })
	return info.Size()
}

// settledNode has led its own catch-up, so it has run more code than a follower has.
func settledNode(t testing.TB, prepare ...func(*host)) *host {
	a := newAccount(t)
	a.createTable()
	h := a.hosts(1)[0]
	for _, change := range prepare {
		change(h)
	}
	h.startAgent()
	h.start()
	h.awaitState(roster.Ready)
	return h
}

// useTLS has the host reach the API as it would on AWS. It trusts the sandbox's
// certificate besides the machine's own roots, and so loads those too.
func (h *host) useTLS() {
	server, trusted := httptest.NewTLSServer(h.HostHandler(h.id)), h.t.TempDir()
	h.t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	h.must(os.WriteFile(filepath.Join(trusted, "sandbox.pem"), certificate, 0o600))
	h.env = append(h.env, "AWS_ENDPOINT_URL="+server.URL, "SSL_CERT_DIR="+trusted)
}

func settledECSHost(t testing.TB) *host {
	a := newAccount(t)
	a.createTable()
	h := a.ecsHost()
	h.awaitState(roster.Ready)
	return h
}

// usage is the kernel's account of a process. Memory is in millions of bytes.
type usage struct {
	file, anonymous float64
	cpu             time.Duration
}

func (u usage) resident() float64 { return u.file + u.anonymous }

func (h *host) usage() usage {
	scan := func(file, after, format string, into ...any) {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", h.process.Process.Pid, file))
		h.must(err)
		_, rest, _ := strings.Cut(string(content), after)
		_, err = fmt.Sscanf(rest, format, into...)
		h.must(err)
	}
	var fileKiB, anonymousKiB float64
	scan("status", "RssFile:", "%f", &fileKiB)
	scan("status", "RssAnon:", "%f", &anonymousKiB)
	// Eleven fields come between the name and the times, which are in hundredths of a second.
	var skip string
	var user, system, childUser, childSystem int64
	scan("stat", ") ", strings.Repeat("%s ", 11)+"%d %d %d %d",
		&skip, &skip, &skip, &skip, &skip, &skip, &skip, &skip, &skip, &skip, &skip, &user, &system, &childUser, &childSystem)
	return usage{fileKiB * 1024 / 1e6, anonymousKiB * 1024 / 1e6, time.Duration(user+system+childUser+childSystem) * 10 * time.Millisecond}
}

// TestMeasureWeek leaves one settled daemon for a week of virtual time, and fails
// if the heap or the goroutines grow. Both figures include the sandbox's own.
func TestMeasureWeek(t *testing.T) {
	// Keeping 16 bytes of each heartbeat would exceed this noise.
	const hours, noise = 7 * 24, 128 << 10
	show := measurement(t, "SettledWeek", 1)
	synctest.Test(t, func(t *testing.T) {
		a := newAccount(t)
		a.createTable()
		// The sandbox remembers a partition's last 7,200 busy seconds. Filling that
		// record now keeps its growth from passing for the daemon's.
		for range 7200 {
			a.lease()
			time.Sleep(time.Second)
		}
		id, cfg := a.launch(1)[0], config.Default()
		cfg.CodeDeploy.Application, cfg.CodeDeploy.Group = shop.Application, shop.Group
		fleet := daemons.Start(a.Sandbox, daemons.Options{Config: cfg, Wanted: func(i *ec2.Instance) bool { return i.ID == id }})
		defer fleet.Close()
		a.Do(func() { a.CodeDeploy.StartAgent(id) })

		rest := func(hours int) (heap float64, goroutines int) {
			for range hours {
				time.Sleep(time.Hour)
				synctest.Wait()
				a.ForgetCalls()
				if state, age := fleet.Status(id).State, time.Since(a.record(id).Presence.Heartbeat); state != roster.Ready || age > roster.StaleAfter {
					t.Fatalf("the daemon is %s, and its heartbeat is %s old", state, age)
				}
			}
			runtime.GC()
			runtime.GC() // a sync.Pool lasts through one
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			return float64(m.HeapAlloc), runtime.NumGoroutine()
		}
		heapBefore, goroutinesBefore := rest(1)
		heapAfter, goroutinesAfter := rest(hours)
		show(heapBefore/1e6, "heap-before-MB")
		show(heapAfter/1e6, "heap-after-MB")
		show(float64(goroutinesBefore), "goroutines-before")
		show(float64(goroutinesAfter), "goroutines-after")
		if heapAfter > heapBefore+noise || goroutinesAfter > goroutinesBefore {
			t.Error("the heap or the goroutines grew")
		}
	})
}
