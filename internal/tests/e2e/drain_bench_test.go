package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
)

// drainTimings holds one sample of each wait for each host.
type drainTimings struct{ toDraining, toHook []time.Duration }

func (m *drainTimings) add(notice time.Time, d departure) {
	m.toDraining, m.toHook = append(m.toDraining, d.draining.Sub(notice)), append(m.toHook, d.hook.At.Sub(d.lastStop))
}

func (m *drainTimings) report(metric func(value float64, unit string)) {
	percentiles(metric, "notice-to-draining", m.toDraining)
	percentiles(metric, "stopped-to-hook", m.toHook)
}

// BenchmarkDrainProcesses times 40 scale-ins of real processes on the real clock.
// They overlap, each in an account of its own.
func BenchmarkDrainProcesses(b *testing.B) {
	var m drainTimings
	useReleaseBuild(b)
	for b.Loop() {
		notices := map[*host]time.Time{}
		for range 40 {
			a := newAccount(b)
			a.createTable()
			h := a.ecsHost()
			time.Sleep(rand.N(time.Second)) // anywhere between two reads of metadata
			notices[h] = time.Now()
			h.terminate(h.id)
		}
		for h, notice := range notices {
			m.add(notice, h.wantDrained(h.id))
			h.kill()
		}
	}
	m.report(b.ReportMetric)
	b.ReportMetric(0, "ns/op")
}

// virtualAccount has a table, and takes as long over its work as AWS does.
func virtualAccount(t *testing.T, seed int) *account {
	a := openAccount(t, sandbox.Options{Seed: uint64(seed)})
	a.createTable()
	return a
}

// runDaemons starts daemons with the default settings, out of step with each other.
func (a *account) runDaemons(ids ...string) {
	fleet := daemons.Start(a.Sandbox, daemons.Options{Config: config.Default(), Wanted: func(*ec2.Instance) bool { return false }})
	a.t.Cleanup(fleet.Close)
	for _, id := range ids {
		fleet.Run(id)
		time.Sleep(rand.N(100 * time.Millisecond))
	}
}

// TestMeasureDrain leaves one host idle for five minutes and then scales it in, in virtual time.
func TestMeasureDrain(t *testing.T) {
	const runs = 100
	show := measurement(t, "DrainVirtual", runs)
	var (
		m             drainTimings
		atStart, idle int
	)
	for run := range runs {
		synctest.Test(t, func(t *testing.T) {
			a := virtualAccount(t, run)
			id := a.busyHost()
			a.runDaemons(id)
			time.Sleep(time.Minute)
			checks := a.drainCalls()
			time.Sleep(5*time.Minute + rand.N(time.Second))
			atStart, idle = atStart+checks, idle+a.drainCalls()-checks
			notice := time.Now()
			a.terminate(id)
			time.Sleep(time.Minute) // the deregistration delay, which is no part of our patience
			m.add(notice, a.wantDrained(id))
		})
	}
	m.report(show)
	show(float64(atStart)/runs, "ecs-and-autoscaling-calls-at-start")
	show(float64(idle), "idle-ecs-and-autoscaling-calls")
}

// drainCalls counts the calls so far to ECS and Auto Scaling.
func (a *account) drainCalls() (n int) {
	for _, c := range a.Calls() {
		if c.Service == "ecs" || c.Service == "autoscaling" {
			n++
		}
	}
	return n
}

// TestMeasureMassDrain scales 200 hosts in at once, in virtual time. AWS publishes
// no limit for Auto Scaling's API, so it tries a mean one and a generous one.
func TestMeasureMassDrain(t *testing.T) {
	const hosts, services = 200, 2
	for _, rate := range []float64{5, 50} {
		show := measurement(t, fmt.Sprintf("MassDrainVirtual/autoscaling-rate=%.0f", rate), 1)
		synctest.Test(t, func(t *testing.T) {
			a := virtualAccount(t, 0)
			ids := a.addHosts("hosts", hosts)
			for i := range services {
				a.addService(fmt.Sprint("api-", i), hosts) // spread, so one on each host
			}
			a.addHosts("spare", hosts)
			a.runDaemons(ids...)
			time.Sleep(10 * time.Second)
			notice := time.Now()
			a.Do(func() {
				a.AutoScaling.Switches.Rate = rate
				a.AutoScaling.Group("hosts").ScaleTo(0)
			})
			time.Sleep(time.Hour) // beyond every deadline and time-out

			var (
				m                drainTimings
				expired, refused float64
			)
			for _, id := range ids {
				d := a.departure(id)
				if d.hook.Expired {
					expired++
				}
				if d.lastStop.IsZero() {
					t.Fatalf("no task stopped on %s", id)
				}
				m.add(notice, d)
			}
			for _, c := range a.Calls() {
				if c.Service == "ecs" && c.Refusal == "ThrottlingException" {
					refused++
				}
			}
			m.report(show)
			show(expired, "hooks-expired")
			show(refused, "ecs-calls-throttled")
		})
	}
}
