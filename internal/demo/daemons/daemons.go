// Package daemons runs the daemon's real code on sandbox instances, all in one
// process. Its methods lock for themselves: never call them inside Sandbox.Do.
package daemons

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent"
	"rollcall/agent/config"
	"rollcall/agent/drain"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
)

// Options says which instances get a daemon, and its settings.
type Options struct {
	// Config's StateDir is replaced by a temporary folder for each instance.
	Config config.Config
	// Wanted chooses among instances as they boot; nil chooses all. It runs with
	// the world held.
	Wanted func(*ec2.Instance) bool
	// Handler stands for the program that Config names, on every instance.
	Handler drain.Handler
	// ReadyCheck stands for the command that Config names. It runs with nothing held.
	ReadyCheck func(ctx context.Context, instance string) (output string, err error)
	// UserDataRuns says where user-data has yet to end; nil says nowhere.
	UserDataRuns func(instance string) bool
	Log          hclog.Logger
}

// Fleet is the daemons of one sandbox.
type Fleet struct {
	sb   *sandbox.Sandbox
	opts Options
	root string

	mu     sync.Mutex
	runs   map[string]*run // each instance's latest
	skews  map[string]time.Duration
	order  []string
	closed bool
}

// run is one daemon process.
type run struct {
	agent    *agent.Agent
	registry *prometheus.Registry
	link     *link
	cancel   context.CancelFunc
	ended    bool
	done     chan struct{}
}

// Start runs a daemon on each wanted instance that is up, and on each that boots
// from now on. A daemon ends with its instance.
func Start(sb *sandbox.Sandbox, opts Options) *Fleet {
	if opts.Log == nil {
		opts.Log = hclog.NewNullLogger()
	}
	f := &Fleet{sb: sb, opts: opts, runs: map[string]*run{}, skews: map[string]time.Duration{}}
	var err error
	if f.root, err = os.MkdirTemp("", "rollcall-state-"); err != nil {
		f.root = os.DevNull // the daemons work without state, and say so
	}
	observe := func(i *ec2.Instance, event ec2.Event) {
		switch {
		case event == ec2.Booted && (opts.Wanted == nil || opts.Wanted(i)):
			f.start(i.ID, i.BootID)
		case event == ec2.ShutDown:
			f.end(i.ID)
		}
	}
	sb.Do(func() {
		sb.EC2.Observe(observe)
		for _, i := range sb.EC2.Instances() {
			if i.Up {
				observe(i, ec2.Booted)
			}
		}
	})
	return f
}

// start must not block, since it may run with the world held.
func (f *Fleet) start(id, boot string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.runs[id]
	if f.closed || before != nil && !before.ended {
		return
	}
	cfg := f.sb.HostConfig(id)
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{registry: prometheus.NewRegistry(), link: &link{next: cfg.HTTPClient}, cancel: cancel, done: make(chan struct{})}
	cfg.HTTPClient = r.link
	settings := f.opts.Config
	settings.StateDir, settings.Drain.ECSAgentURL = f.StateDir(id), sandbox.AgentURL
	r.agent = agent.New(settings, agent.Environment{
		AWS: cfg,
		Metadata: imds.NewFromConfig(cfg, func(o *imds.Options) {
			o.EnableFallback, o.ClientEnableState = aws.FalseTernary, imds.ClientEnabled
		}),
		CodeDeployAgent: codeDeployAgent{f.sb, id},
		Local:           r.link,
		DrainHandler:    f.opts.Handler,
		Shell:           func(ctx context.Context, _ string) (string, error) { return f.opts.ReadyCheck(ctx, id) },
		UserDataRuns:    func() bool { return f.opts.UserDataRuns != nil && f.opts.UserDataRuns(id) },
		BootID:          boot,
		Registry:        r.registry,
		Log:             f.opts.Log,
		Now: func() time.Time {
			f.mu.Lock()
			defer f.mu.Unlock()
			return time.Now().Add(f.skews[id])
		},
	})
	f.runs[id] = r
	if before == nil {
		f.order = append(f.order, id)
	}
	go func() {
		defer close(r.done)
		if before != nil {
			<-before.done
		}
		r.agent.Run(ctx)
	}()
}

// end asks the instance's daemon to stop, and returns it if it was running.
func (f *Fleet) end(id string) *run {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.runs[id]
	if r == nil || r.ended {
		return nil
	}
	r.ended = true
	r.cancel()
	return r
}

func (f *Fleet) running(id string) *run {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.runs[id]; r != nil && !r.ended {
		return r
	}
	return nil
}

// Run starts a daemon on an instance that is up and has none running.
func (f *Fleet) Run(id string) {
	f.sb.Do(func() {
		if i := f.sb.EC2.Instance(id); i != nil && i.Up {
			f.start(id, i.BootID)
		}
	})
}

// Stop ends a daemon cleanly, as SIGTERM does.
func (f *Fleet) Stop(id string) {
	if r := f.end(id); r != nil {
		<-r.done
	}
}

// Kill ends a daemon as SIGKILL does: nothing that it does from now on reaches
// AWS or its disk. It may be called from a fault that holds the daemon's own call.
func (f *Fleet) Kill(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.runs[id]
	if r == nil || r.ended {
		return
	}
	r.link.cut()
	disk := snapshot(f.StateDir(id))
	r.cancel()
	// The next run waits for this one, and so for the disk to be put back.
	dying := *r
	dying.ended, dying.done = true, make(chan struct{})
	f.runs[id] = &dying
	go func() {
		defer close(dying.done)
		<-r.done
		disk.restore()
	}()
}

// Freeze holds all of a daemon's calls, and the replies to them, for d.
func (f *Fleet) Freeze(id string, d time.Duration) {
	if r := f.running(id); r != nil {
		r.link.freeze(d)
	}
}

// Skew sets how far an instance's wall clock is from the truth.
func (f *Fleet) Skew(id string, by time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.skews[id] = by
}

// StateDir is an instance's state folder.
func (f *Fleet) StateDir(id string) string { return filepath.Join(f.root, id) }

// IDs lists the instances whose daemons run, in the order that they first started.
func (f *Fleet) IDs() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.order), func(id string) bool { return f.runs[id].ended })
}

// Agent returns an instance's daemon, or nil if none runs there.
func (f *Fleet) Agent(id string) *agent.Agent {
	if r := f.running(id); r != nil {
		return r.agent
	}
	return nil
}

// Status is a daemon's /status. It is zero where none runs.
func (f *Fleet) Status(id string) agent.Status {
	if a := f.Agent(id); a != nil {
		return a.Status()
	}
	return agent.Status{}
}

// Leader returns the instance whose daemon believes that it leads, or "".
func (f *Fleet) Leader() string {
	for _, id := range f.IDs() {
		if f.Status(id).Leader {
			return id
		}
	}
	return ""
}

// Sum adds up a counter or gauge over each instance's latest daemon, taking the
// series that have all the given label values.
func (f *Fleet) Sum(metric string, labelValues ...string) float64 {
	f.mu.Lock()
	var all prometheus.Gatherers
	for _, r := range f.runs {
		all = append(all, r.registry)
	}
	f.mu.Unlock()
	total := 0.0
	for _, registry := range all {
		total += sum(registry, metric, labelValues)
	}
	return total
}

func sum(registry prometheus.Gatherer, metric string, labelValues []string) (total float64) {
	families, _ := registry.Gather() // it returns what it could gather
	for _, family := range families {
		for _, series := range family.GetMetric() {
			matched := 0
			for _, label := range series.GetLabel() {
				if slices.Contains(labelValues, label.GetValue()) {
					matched++
				}
			}
			if family.GetName() == metric && matched == len(labelValues) {
				total += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return total
}

// Close stops every daemon and removes their state. Call it before Sandbox.Close.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.closed = true
	var all []*run
	for _, r := range f.runs {
		r.ended = true
		r.cancel()
		all = append(all, r)
	}
	f.mu.Unlock()
	for _, r := range all {
		<-r.done
	}
	if f.root != os.DevNull {
		_ = os.RemoveAll(f.root) // it is a temporary folder
	}
}
