// Package drain empties this ECS host before its instance goes.
//
// Notices come from metadata (notice.go). One loop deals with ECS (host.go) and
// another with the lifecycle hook (hook.go), so that neither service's trouble
// can delay a heartbeat or the deadline. Both work from a small state that is
// kept on disk; neither needs DynamoDB.
package drain

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent/config"
	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/agent/statefile"
	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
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
	ExpectsAgent   bool
	Instance, Boot string
	StateDir       string
	Now            func() time.Time
	// Tell gets each change of the report. It must not block.
	Tell               func(Report)
	HostLoop, HookLoop *health.Loop
	Registry           prometheus.Registerer
}

// saved is what a drain needs in order to carry on after a restart.
type saved struct {
	Host registration `json:"host,omitzero"`
	// Served says that the instance has been in service.
	Served  bool    `json:"served,omitempty"`
	Notices notices `json:"notices,omitempty"`
	// Survived lists the maintenance events that are over, whatever metadata says.
	Survived []string `json:"survived,omitempty"`
	// Drained says that this daemon, and nobody else, set the host DRAINING. It is
	// stored before the call.
	Drained bool `json:"drained,omitempty"`
	// Released is the kind of notice whose hook has been completed.
	Released kind `json:"released,omitempty"`
}

// progress is what this run has learnt of the drain under way.
type progress struct {
	// empty says that ECS shows no tasks, or that there has never been an agent.
	empty    bool
	blockers []ecscluster.Blocker
	// hookNote says what is wrong with the hook, if anything.
	hookNote string
	// heldBy names the other hooks that may still hold the instance.
	heldBy []string
	// gone says that the instance is past its hooks.
	gone  bool
	ended bool // it has been logged and counted
}

// Drainer drains one host. It is safe for concurrent use.
type Drainer struct {
	opts      Options
	log       hclog.Logger
	agent     ecsAgent
	drains    *prometheus.CounterVec
	wakeHost  pace.Wakeup
	wakeHook  pace.Wakeup
	file      *statefile.File[saved]
	stateLost bool // the state file was there, but of no use
	startedAt time.Time

	mu    sync.Mutex
	state saved
	progress
	// turn rises whenever the notices change, and voids what was read before.
	turn     int
	readings instance.Readings
	joining  bool
	unsaved  error
	told     Report
}

// New reads the state folder, and makes no call.
func New(opts Options) *Drainer {
	d := &Drainer{
		opts: opts, log: opts.HostLoop.Log(), agent: ecsAgent{opts.Local, opts.Settings.ECSAgentURL},
		wakeHost: pace.NewWakeup(), wakeHook: pace.NewWakeup(), startedAt: time.Now(),
	}
	var err error
	if d.file, d.state, err = statefile.Open[saved](opts.StateDir, "drain.json", opts.Instance); err != nil {
		d.stateLost = true
		d.log.Warn("starting without saved state", "problem", cloud.Explain(err))
	}
	d.state.Survived = append(d.state.Survived, d.state.Notices.survived(opts.Boot, opts.Now())...)
	d.state.Survived = d.state.Survived[max(len(d.state.Survived)-8, 0):]
	d.joining = opts.ExpectsAgent || d.state.Host != registration{}
	if len(d.state.Notices) > 0 {
		d.log.Info("carrying on with a drain", "deadline", d.state.Notices.earliest().Deadline)
	}
	d.drains = registerMetrics(opts.Registry, d.Report)
	d.change(func() {})
	return d
}

// change applies fn to the shared state, saves that, and tells of any news. A
// state that cannot be saved is reported, and the drain goes on.
func (d *Drainer) change(fn func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fn()
	d.unsaved = d.file.Save(d.state)
	report := d.report()
	if !report.equal(d.told) {
		d.logBlockers(report.Drain)
		d.told = report
		d.opts.Tell(report)
	}
}

func (d *Drainer) logBlockers(now *roster.Drain) {
	if now == nil {
		return
	}
	for _, b := range now.Blockers {
		if before := d.told.Drain; before != nil && slices.Contains(before.Blockers, b) {
			continue
		}
		level := hclog.Info
		if ecscluster.Cause(b.Cause).Stuck() {
			level = hclog.Warn
		}
		d.log.Log(level, "waiting", "for", text.Line(b.String()))
	}
}

// Observe takes in what metadata says. Stopping the daemon is no notice, so
// nothing but this can start a drain.
func (d *Drainer) Observe(o instance.Readings) {
	d.mu.Lock()
	d.readings = o
	served := d.state.Served || o.TargetState.Value == instance.InService
	next := d.state.Notices.update(o, circumstances{
		now: d.opts.Now().Truncate(time.Millisecond), boot: d.opts.Boot, timeout: d.opts.Settings.Timeout, lead: d.opts.Settings.MaintenanceLead,
		served: served || d.state.Host != registration{}, done: d.state.Survived,
	})
	news := !next.equal(d.state.Notices)
	quiet := !news && served == d.state.Served
	d.mu.Unlock()
	if quiet {
		return
	}
	d.change(func() {
		d.state.Served = served
		if news {
			d.setNotices(next)
		}
	})
	d.wakeHost.Wake()
	d.wakeHook.Wake()
}

func (d *Drainer) setNotices(next notices) {
	for _, n := range next {
		if !slices.ContainsFunc(d.state.Notices, func(o notice) bool { return o.Kind == n.Kind && o.ID == n.ID }) {
			d.log.Info("notice", "kind", n.Kind, "id", text.Line(n.ID), "deadline", n.Deadline)
		}
	}
	if len(next) == 0 {
		if d.report().Drain != nil {
			d.end(cancelled)
		}
		d.log.Info("no notice is in force any more")
	}
	was, _ := d.state.Notices.hook()
	if is, _ := next.hook(); is.Kind != was.Kind || len(next) == 0 {
		d.state.Released, d.progress = "", progress{blockers: d.blockers, ended: d.empty && d.ended && len(next) > 0}
	}
	d.state.Notices, d.empty = next, false
	d.turn++
}

// end logs and counts the drain's outcome, once.
func (d *Drainer) end(how outcome) {
	if d.ended {
		return
	}
	d.ended = true
	d.drains.WithLabelValues(string(how)).Inc()
	switch how {
	case emptied:
		d.log.Info("the host is empty")
	case timedOut:
		left := make([]string, len(d.blockers))
		for i, b := range d.blockers {
			left[i] = describe(b).String()
		}
		if len(left) == 0 {
			left = append(left, "unknown: ECS never said")
		}
		d.log.Error("the deadline has passed", "notice", d.state.Notices.earliest().Kind, "left", text.Line(text.Some(left, 100)))
	case cancelled:
	}
}

// Run works until ctx ends. A drain under way is left for the next run.
func (d *Drainer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { (&hookLoop{Drainer: d, scaling: asg.New(d.opts.AWS)}).run(ctx) })
	(&hostLoop{Drainer: d, api: ecscluster.NewAPI(d.opts.AWS)}).run(ctx)
	loops.Wait()
}

// view is a copy of the shared state, for one pass of a loop.
type view struct {
	saved
	progress
	turn     int
	readings instance.Readings
}

func (d *Drainer) view() view {
	d.mu.Lock()
	defer d.mu.Unlock()
	return view{d.state, d.progress, d.turn, d.readings}
}
