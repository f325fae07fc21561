package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/testmode"
)

const (
	benchNodes = 12
	// maxGap is the longest pause between one agent coming up and the next.
	maxGap = 400 * time.Millisecond
)

// timings holds one sample of each wait for each scale-out.
type timings struct{ toCall, toReady []time.Duration }

// scaleOut brings the agents up in a random order with random pauses, and times what follows.
func (m *timings) scaleOut(a *account, startAgent func(node int), ready func(node int) bool) {
	var lastUp, ended time.Time
	for _, node := range rand.Perm(benchNodes) {
		time.Sleep(rand.N(maxGap))
		lastUp = time.Now()
		startAgent(node)
	}
	for node := range benchNodes {
		a.await("every node to be ready", func() bool { return ready(node) })
	}
	allReady := time.Now()
	calls := a.Calls(create)
	if len(calls) != 1 {
		a.t.Fatalf("got %d CreateDeployment calls, want 1", len(calls))
	}
	a.Do(func() { ended = a.group.Deployments()[1].EndTime })
	m.toCall, m.toReady = append(m.toCall, calls[0].At.Sub(lastUp)), append(m.toReady, allReady.Sub(ended))
}

func (m *timings) report(metric func(value float64, unit string)) {
	percentiles(metric, "agent-to-call", m.toCall)
	percentiles(metric, "end-to-ready", m.toReady)
}

func percentiles(metric func(value float64, unit string), name string, samples []time.Duration) {
	slices.Sort(samples)
	for _, p := range []float64{50, 95, 100} {
		rank := int(math.Ceil(p * float64(len(samples)) / 100))
		metric(samples[rank-1].Seconds(), fmt.Sprintf("%s-p%.0f-s", name, p))
	}
}

// measurement skips a test unless benchmarks were asked for, and returns a
// function that prints a figure as a benchmark would.
func measurement(t *testing.T, name string, runs int) func(value float64, unit string) {
	testmode.Measurement(t)
	return func(value float64, unit string) { fmt.Printf("Benchmark%s\t%d\t%.3f %s\n", name, runs, value, unit) }
}

// BenchmarkScaleOutProcesses times 20 scale-outs of real processes on the real clock.
func BenchmarkScaleOutProcesses(b *testing.B) {
	var m timings
	useReleaseBuild(b)
	for b.Loop() {
		for range 20 {
			a := newAccount(b)
			a.createTable()
			hosts := a.hosts(benchNodes)
			for _, h := range hosts {
				h.start()
			}
			m.scaleOut(a, func(i int) { hosts[i].startAgent() }, func(i int) bool { return hosts[i].status().Ready })
			for _, h := range hosts {
				h.kill()
			}
		}
	}
	m.report(b.ReportMetric)
	b.ReportMetric(0, "ns/op")
}

// TestMeasureScaleOut is a benchmark in virtual time, which only a test can have.
// It runs with -bench, and reports its figures without judging them.
func TestMeasureScaleOut(t *testing.T) {
	const runs, minutes = 100, 10
	show := measurement(t, "ScaleOutVirtual", runs)
	var (
		m                       timings
		callers, writes, others int
	)
	for range runs {
		synctest.Test(t, func(t *testing.T) {
			a := newAccount(t)
			a.createTable()
			ids, cfg := a.launch(benchNodes), config.Default()
			cfg.CodeDeploy.Application, cfg.CodeDeploy.Group = shop.Application, shop.Group
			fleet := daemons.Start(a.Sandbox, daemons.Options{Config: cfg, Wanted: func(*ec2.Instance) bool { return false }})
			defer fleet.Close()
			for _, id := range ids {
				time.Sleep(rand.N(maxGap)) // or all would poll in step
				fleet.Run(id)
			}
			m.scaleOut(a, func(i int) { a.Do(func() { a.CodeDeploy.StartAgent(ids[i]) }) },
				func(i int) bool { return fleet.Status(ids[i]).State == roster.Ready })

			time.Sleep(time.Minute)
			callers = max(callers, a.callersOf("codedeploy", "autoscaling"))
			a.ForgetCalls()
			time.Sleep(minutes * time.Minute)
			wrote := len(a.Calls("dynamodb:UpdateItem", "dynamodb:PutItem"))
			writes, others = writes+wrote, others+len(a.Calls())-wrote
		})
	}
	m.report(show)
	show(float64(callers), "most-callers-of-codedeploy-and-autoscaling")
	show(float64(writes)/(runs*minutes*benchNodes), "settled-writes/node/min")
	show(float64(others)/(runs*minutes*benchNodes), "settled-other-calls/node/min")
}

// callersOf counts the instances that have called any of the services.
func (a *account) callersOf(services ...string) int {
	callers := map[string]bool{}
	for _, c := range a.Calls() {
		if slices.Contains(services, c.Service) {
			callers[c.Caller] = true
		}
	}
	return len(callers)
}
