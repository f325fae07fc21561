// Package drain empties this host before its instance goes.
//
// One loop owns the state (state.go) and decides (decide.go), and makes no call. Four workers
// carry its orders out and report what they find: for ECS (host.go), the lifecycle hook (hook.go),
// the operator's handler (handler.go) and the disk. So none of them can delay another, or
// the deadline. None needs DynamoDB.
package drain

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent/config"
	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/agent/statefile"
	"rollcall/internal/cloud"
	"rollcall/internal/pace"
)

// idlePoll is how often a loop with nothing to do shows that it is alive.
const idlePoll = time.Minute

// Options is what a Drainer needs.
type Options struct {
	Settings config.Drain
	AWS      aws.Config
	// Local reaches the ECS agent, and must use no proxy.
	Local aws.HTTPClient
	// ExpectsAgent says that an ECS agent is installed, answering or not.
	ExpectsAgent bool
	// Handler is needed if the settings name one.
	Handler        Handler
	Instance, Boot string
	StateDir       string
	Now            func() time.Time
	// Tell gets each change of the report. It must not block.
	Tell               func(Report)
	HostLoop, HookLoop *health.Loop
	Registry           prometheus.Registerer
}

// latest passes values from one goroutine to others, which see only the newest. Neither side ever waits.
type latest[T any] struct {
	value   atomic.Pointer[T]
	changed pace.Wakeup
}

func newLatest[T any](changed pace.Wakeup) *latest[T] {
	l := &latest[T]{changed: changed}
	l.value.Store(new(T))
	return l
}

func (l *latest[T]) get() T { return *l.value.Load() }

// set reports whether the value is news.
func (l *latest[T]) set(v T) bool {
	if reflect.DeepEqual(v, l.get()) {
		return false
	}
	l.value.Store(&v)
	l.changed.Wake()
	return true
}

// stored is the outcome of the last attempt to save.
type stored struct {
	drained bool
	err     error
}

// Drainer drains one host. It is safe for concurrent use.
type Drainer struct {
	opts      Options
	log       hclog.Logger
	metrics   metrics
	file      *statefile.File[saved]
	stateLost bool // the state file was there, but of no use

	// state is for the deciding loop alone, which wake rouses.
	state snapshot
	wake  pace.Wakeup
	// These go to that loop.
	readings  *latest[instance.Readings]
	hostFound *latest[hostFindings]
	hookFound *latest[hookFindings]
	called    *latest[call]
	stored    *latest[stored]
	// These come from it.
	hostOrder *latest[hostOrder]
	hookOrder *latest[hookOrder]
	callOrder *latest[call]
	toSave    *latest[saved]
	report    *latest[Report]
}

// New reads the state folder, and makes no call.
func New(opts Options) *Drainer {
	wake := pace.NewWakeup()
	d := &Drainer{
		opts: opts, log: opts.HostLoop.Log(), state: snapshot{settings: opts.Settings, boot: opts.Boot}, wake: wake,
		readings: newLatest[instance.Readings](wake), hostFound: newLatest[hostFindings](wake), hookFound: newLatest[hookFindings](wake),
		called: newLatest[call](wake), stored: newLatest[stored](wake),
		hostOrder: newLatest[hostOrder](pace.NewWakeup()), hookOrder: newLatest[hookOrder](pace.NewWakeup()),
		callOrder: newLatest[call](pace.NewWakeup()), toSave: newLatest[saved](pace.NewWakeup()), report: newLatest[Report](nil),
	}
	var err error
	if d.file, d.state.saved, err = statefile.Open[saved](opts.StateDir, "drain.json", opts.Instance); err != nil {
		d.stateLost = true
		d.log.Warn("starting without saved state", "problem", cloud.Explain(err))
	}
	d.state = d.state.afterRestart(opts.Now())
	if len(d.state.Notices) > 0 {
		d.log.Info("carrying on with a drain", "deadline", d.state.Notices.earliest().Deadline)
	}
	d.hostFound.set(hostFindings{joining: opts.ExpectsAgent || d.state.inCluster()})
	d.stored.set(stored{drained: d.state.Drained})
	d.metrics = registerMetrics(opts.Registry, d.report.get)
	d.pass()
	return d
}

// Observe takes in what metadata says. Stopping the daemon is no notice, so
// nothing but this can start a drain.
func (d *Drainer) Observe(o instance.Readings) {
	// The same maintenance event comes due as time passes.
	if !d.readings.set(o) && len(o.Maintenance.Value) > 0 {
		d.wake.Wake()
	}
}

// Run works until ctx ends. A drain under way is left for the next run.
func (d *Drainer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { newHostWorker(d).run(ctx) })
	workers.Go(func() { newHookWorker(d).run(ctx) })
	workers.Go(func() {
		for pace.SleepOrWake(ctx, idlePoll, d.toSave.changed) == nil {
			d.save()
		}
	})
	if d.opts.Handler != nil {
		workers.Go(func() { d.runHandler(ctx) })
	}
	for wait := time.Duration(0); pace.SleepOrWake(ctx, wait, d.wake) == nil; {
		wait = d.pass()
	}
	workers.Wait()
	d.pass() // for the workers' last findings
	d.save()
}

// save reports a state that cannot be saved, and the drain goes on.
func (d *Drainer) save() {
	state := d.toSave.get()
	if d.stored.set(stored{state.Drained, d.file.Save(state)}) {
		d.hostOrder.changed.Wake() // that worker's loop reports it
	}
}

// pass decides once, hands the orders out, and says how long to wait.
func (d *Drainer) pass() time.Duration {
	before := d.state
	s := before.advance(inputs{
		now: d.opts.Now().Truncate(time.Millisecond), readings: d.readings.get(),
		host: d.hostFound.get(), hook: d.hookFound.get(), called: d.called.get(), claimStored: d.stored.get().drained,
	})
	next := decide(s)
	s.ended = len(s.Notices) > 0 && (s.ended || next.end != "")
	s.underWay = s.draining() && !s.ended
	d.state = s

	d.toSave.set(s.saved)
	d.callOrder.set(next.call)
	d.hostOrder.set(next.host)
	d.hookOrder.set(next.hook)
	d.logChanges(before, s)
	if told, report := d.report.get(), s.report(); d.report.set(report) {
		d.logBlockers(told.Drain, report.Drain)
		d.opts.Tell(report)
	}
	if next.end != "" {
		d.logEnd(s, next.end)
	}
	return next.again
}
