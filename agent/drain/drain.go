// Package drain empties this host before its instance goes.
//
// One loop owns the state (state.go, admit.go, calls.go) and decides (decide.go), and makes no call.
// Workers carry its orders out and report what they find: for ECS (host.go), the lifecycle hook (hook.go),
// the operator's handler (handler.go), the host's turn (turn.go), the checks at start (checks.go) and the disk.
// So none of them can delay another, or the deadline. A drain that AWS forces needs no DynamoDB.
package drain

import (
	"context"
	"encoding/json"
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
	"rollcall/internal/fleet/roster"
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
	// Handler is needed if the settings name one. CheckHandler, which may be nil, says why it could not be started.
	Handler      Handler
	CheckHandler func() error
	// Roster is where hosts take turns, and Earlier yields what the daemon's last run left there.
	Roster         *roster.Roster
	Earlier        <-chan roster.Presence
	Instance, Boot string
	StateDir       string
	Now            func() time.Time
	// Tell gets each change of the report. It must not block.
	Tell                                    func(roster.Host)
	HostLoop, HookLoop, TurnLoop, CheckLoop *health.Loop
	// HandlerLoop is needed only with CheckHandler.
	HandlerLoop *health.Loop
	Registry    prometheus.Registerer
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
	// remembers is set once the disk has proved writable, or the table has been heard.
	remembers atomic.Bool

	// state is for the deciding loop alone, which wake rouses.
	state snapshot
	wake  pace.Wakeup
	// These go to that loop.
	readings       *latest[instance.Readings]
	hostFound      *latest[hostFindings]
	hookFound      *latest[hookFindings]
	turnFound      *latest[turnFindings]
	checked        *latest[checkFindings]
	handlerProblem *latest[string]
	called         *latest[call]
	stored         *latest[stored]
	recovered      *latest[*saved]
	scraped        *latest[time.Time]
	// These come from it.
	hostOrder  *latest[hostOrder]
	hookOrder  *latest[hookOrder]
	turnOrder  *latest[turnOrder]
	checkOrder *latest[checkOrder]
	callOrder  *latest[call]
	toSave     *latest[saved]
	report     *latest[roster.Host]
}

// New reads the state folder, and makes no call.
func New(opts Options) *Drainer {
	wake := pace.NewWakeup()
	d := &Drainer{
		opts: opts, log: opts.HostLoop.Log(), state: snapshot{settings: opts.Settings, boot: opts.Boot}, wake: wake,

		readings: newLatest[instance.Readings](wake), hostFound: newLatest[hostFindings](wake), hookFound: newLatest[hookFindings](wake),
		turnFound: newLatest[turnFindings](wake), checked: newLatest[checkFindings](wake), handlerProblem: newLatest[string](wake),
		called: newLatest[call](wake), stored: newLatest[stored](wake), recovered: newLatest[*saved](wake), scraped: newLatest[time.Time](wake),

		hostOrder: newLatest[hostOrder](pace.NewWakeup()), hookOrder: newLatest[hookOrder](pace.NewWakeup()),
		turnOrder: newLatest[turnOrder](pace.NewWakeup()), checkOrder: newLatest[checkOrder](pace.NewWakeup()),
		callOrder: newLatest[call](pace.NewWakeup()), toSave: newLatest[saved](pace.NewWakeup()), report: newLatest[roster.Host](nil),
	}
	file, left, err := statefile.Open[saved](opts.StateDir, "drain.json", opts.Instance)
	if d.file, d.stateLost = file, err != nil; d.stateLost {
		d.log.Warn("starting without saved state", "problem", cloud.Explain(err))
	}
	d.resume(left)
	d.hostFound.set(hostFindings{joining: opts.ExpectsAgent || d.state.inCluster()})
	d.stored.set(stored{drained: d.state.Drained})
	d.metrics = registerMetrics(opts.Registry, func() roster.Host {
		d.scraped.set(opts.Now())
		return d.report.get()
	})
	d.pass()
	return d
}

func (d *Drainer) resume(left saved) {
	if d.state = d.state.resume(left, d.opts.Now()); len(d.state.Notices) > 0 {
		d.log.Info("carrying on with a drain", "deadline", d.state.Notices.ruling().Deadline)
	}
}

// recoverState takes up the state that the last run could not write to its disk, and so left in its record.
func (d *Drainer) recoverState(ctx context.Context) {
	select {
	case <-ctx.Done():
	case earlier := <-d.opts.Earlier:
		var left saved
		if json.Unmarshal(earlier.DrainState, &left) == nil {
			d.recovered.set(&left)
		} else {
			d.remembers.Store(true) // usually there is none
		}
	}
}

// Unsure reports whether an earlier run's handler may have left something to undo, of which this run has yet to hear.
func (d *Drainer) Unsure() bool { return d.opts.Settings.Handler != "" && !d.remembers.Load() }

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
	workers.Go(func() { d.takeTurns(ctx) })
	workers.Go(func() { d.runChecks(ctx) })
	workers.Go(func() { d.recoverState(ctx) })
	workers.Go(func() {
		for wait := time.Duration(0); pace.SleepOrWake(ctx, wait, d.toSave.changed) == nil; wait = idlePoll {
			d.save()
		}
	})
	if d.opts.Handler != nil {
		workers.Go(func() { d.runHandler(ctx) })
	}
	if d.opts.CheckHandler != nil {
		workers.Go(func() { d.watchHandler(ctx) })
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
	err := d.file.Save(state)
	if err == nil {
		d.remembers.Store(true)
	}
	if d.stored.set(stored{state.Drained, err}) {
		d.hostOrder.changed.Wake() // that worker's loop reports it
	}
}

// pass decides once, hands the orders out, and says how long to wait.
func (d *Drainer) pass() time.Duration {
	if left := d.recovered.get(); left != nil {
		d.recovered.set(nil)
		d.resume(left.plus(d.state.saved))
		defer d.remembers.Store(true) // once the report says what is owed
	}
	before, stored := d.state, d.stored.get()
	s := before.advance(inputs{
		now: d.opts.Now().Truncate(time.Millisecond), readings: d.readings.get(),
		host: d.hostFound.get(), hook: d.hookFound.get(), turn: d.turnFound.get(), checks: d.checked.get(),
		handlerProblem: d.handlerProblem.get(), called: d.called.get(),
		claimStored: stored.drained, unsaved: stored.err != nil, scraped: d.scraped.get(),
	})
	next := decide(s)
	s.ended = len(s.Notices) > 0 && (s.ended || next.end != "")
	s.underWay = s.draining() && !s.ended
	d.state = s

	d.toSave.set(s.saved)
	d.callOrder.set(next.call)
	d.hostOrder.set(next.host)
	d.hookOrder.set(next.hook)
	d.turnOrder.set(next.turn)
	d.checkOrder.set(next.check)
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
