// Package agent is the daemon: it starts its jobs and serves its endpoints. It
// has no globals, so one process can run many.
package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent/config"
	"rollcall/agent/drain"
	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/agent/presence"
	"rollcall/agent/scaleout"
	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

const (
	callTimeout = 20 * time.Second
	// A loop is stuck when it has missed its longest sleep and its slowest pass.
	quickLoopLimit = time.Minute
	slowLoopLimit  = 4 * time.Minute
)

// Environment is what the daemon is given of the world outside it.
type Environment struct {
	// AWS may lack a region, which then comes from Metadata.
	AWS             aws.Config
	Metadata        *imds.Client
	CodeDeployAgent scaleout.Agent
	// Local reaches the ECS agent's endpoint. HasECSAgent says that one is
	// installed, so that the node is not ready before it has joined its cluster.
	Local       aws.HTTPClient
	HasECSAgent bool
	// DrainHandler is needed only if the settings name one. CheckDrainHandler, which may be nil, says why it could not be started.
	DrainHandler      drain.Handler
	CheckDrainHandler func() error
	// Shell is needed only if they have a ready check.
	Shell func(ctx context.Context, command string) (output string, err error)
	// UserDataRuns reports whether this boot's user-data has yet to end. It defaults to false.
	UserDataRuns func() bool
	// BootID differs from one boot to the next.
	BootID   string
	Registry *prometheus.Registry
	Log      hclog.Logger
	// Now is the wall clock. It defaults to time.Now.
	Now func() time.Time
}

// Agent is one node's daemon.
type Agent struct {
	config  config.Config
	env     Environment
	fleet   roster.Fleet
	monitor health.Monitor
	// jobs is nil until the instance knows who it is.
	jobs atomic.Pointer[jobs]
}

type jobs struct {
	// records has one for each deployment group, and one even if there is none.
	records   []*presence.Reporter
	rollCalls *scaleout.Sequence // nil without a deployment group
	// clock is the table's, by which the times in records are compared.
	clock *cloud.Clock
	// roster is that of the first deployment group, or of the hosts that have none.
	roster  *roster.Roster
	drainer *drain.Drainer
}

func (j *jobs) rewriteRecords() {
	for _, self := range j.records {
		self.Rewrite()
	}
}

// New registers the daemon's metrics, and makes no call.
func New(cfg config.Config, env Environment) *Agent {
	if env.Now == nil {
		env.Now = time.Now
	}
	if env.UserDataRuns == nil {
		env.UserDataRuns = func() bool { return false }
	}
	a := &Agent{config: cfg, env: env, fleet: roster.Fleet{Application: cfg.CodeDeploy.Application, Group: cfg.CodeDeploy.Group}}
	a.env.AWS = cloud.WithTimeout(countCalls(env.AWS, env.Registry), callTimeout)
	a.registerMetrics()
	return a
}

// now strips the monotonic reading, so that these times compare like stored ones.
func (a *Agent) now() time.Time { return a.env.Now().Round(0).UTC() }

// Run works until ctx ends, whatever goes wrong, and then stops cleanly within a
// few seconds.
func (a *Agent) Run(ctx context.Context) {
	metadata := instance.NewMetadata(a.env.Metadata)
	identity, err := a.identify(ctx, metadata)
	if err != nil {
		return
	}
	cfg := a.env.AWS
	if cfg.Region == "" {
		cfg.Region = identity.Region
	}
	log := a.env.Log.With("instance", identity.ID)
	log.Info("starting", "region", cfg.Region, "table", a.config.Table, "deployment_group", a.fleet.String())

	j := a.newJobs(cfg, identity.ID, log)
	launcher := a.newLauncher(j, cfg, identity.ID, log)
	j.drainer = a.newDrainer(j, cfg, identity.ID, log)
	watcher := instance.NewWatcher(instance.WatchOptions{
		Metadata: metadata, Rebalance: a.config.Drain.OnRebalance,
		Loop: a.monitor.Loop("metadata", quickLoopLimit, log), Registry: a.env.Registry,
		Tell: func(o instance.Readings) {
			j.drainer.Observe(o)
			launcher.SetTargetState(o.TargetState.Value)
			for _, self := range j.records {
				self.SetTargetState(o.TargetState.Value)
			}
		},
	})
	// One look comes first, so that an instance bound for the warm pool never answers.
	watcher.ReadTargetState(ctx)
	a.jobs.Store(j)

	// Nothing may wait in a deferred call, here or in a job: a panic would wait
	// there too, and the process would neither log it nor exit.
	var running sync.WaitGroup
	running.Go(func() { j.drainer.Run(ctx) })
	running.Go(func() { launcher.RunHook(ctx) })
	if a.config.Launch.ReadyCheck != "" {
		running.Go(func() { launcher.RunCheck(ctx) })
	}
	for i, self := range j.records {
		running.Go(func() { self.Run(ctx) })
		if j.rollCalls != nil {
			running.Go(func() { j.rollCalls.RollCalls[i].WatchAgent(ctx) })
			running.Go(func() { j.rollCalls.RollCalls[i].Run(ctx) })
		}
		if i > 0 {
			loop := a.monitor.Loop("turn-tag "+a.config.CodeDeploy.Then[i-1].String(), slowLoopLimit, log)
			running.Go(func() { j.rollCalls.RollCalls[i].SetTurnTag(ctx, loop) })
		}
	}
	watcher.Run(ctx)
	running.Wait()
	log.Info("stopped")
}

func (a *Agent) newDrainer(j *jobs, cfg aws.Config, instance string, log hclog.Logger) *drain.Drainer {
	loop := func(name string) *health.Loop { return a.monitor.Loop(name, slowLoopLimit, log) }
	opts := drain.Options{
		Settings: a.config.Drain, AWS: cfg, Local: a.env.Local, ExpectsAgent: a.env.HasECSAgent,
		Handler: a.env.DrainHandler, CheckHandler: a.env.CheckDrainHandler, Roster: j.roster, Earlier: j.records[0].Earlier(),
		Instance: instance, Boot: a.env.BootID, StateDir: a.config.StateDir, Now: a.now, Registry: a.env.Registry,
		Tell: func(host roster.Host) {
			for _, self := range j.records {
				self.SetHost(host)
			}
		},
		HostLoop: loop("drain"), HookLoop: loop("hook"), TurnLoop: loop("drain-turn"), CheckLoop: loop("drain-check"),
	}
	if opts.CheckHandler != nil {
		opts.HandlerLoop = loop("drain-handler")
	}
	return drain.New(opts)
}

func (a *Agent) newJobs(cfg aws.Config, instance string, log hclog.Logger) *jobs {
	table := store.Open(cfg, a.config.Table)
	table.Clock.Local = a.env.Now
	fleets, order := append([]roster.Fleet{a.fleet}, a.config.CodeDeploy.Then...), []roster.Fleet(nil)
	if len(fleets) > 1 {
		order = fleets
	}
	j := jobs{clock: &table.Clock}
	var groups []scaleout.Options
	for i, fleet := range fleets {
		loop := func(name string) *health.Loop {
			if i > 0 {
				name += " " + fleet.String()
			}
			return a.monitor.Loop(name, slowLoopLimit, log)
		}
		records := &roster.Roster{Fleet: fleet, Table: table}
		// Only the first record is written often enough to notice that the table was made anew.
		var lost func()
		if i == 0 {
			j.roster, lost = records, j.rewriteRecords
		}
		self := presence.New(presence.Options{
			Roster: records, Instance: instance, Boot: a.env.BootID, StateDir: a.config.StateDir, Order: order, Lost: lost,
			Parallel: a.config.CodeDeploy.Parallel, Handler: a.config.Drain.Handler != "", Loop: loop("heartbeat"), Registry: a.env.Registry,
		})
		if j.records = append(j.records, self); !fleet.HasRollCall() {
			return &j
		}
		groups = append(groups, scaleout.Options{
			AWS: cfg, Roster: records, Self: self, Agent: a.env.CodeDeployAgent, LeaseTTL: a.config.LeaseTTL, Settings: a.config.CodeDeploy,
			Loop: loop("rollcall"), AgentLoop: loop("agent-check"),
		})
	}
	j.rollCalls = scaleout.New(a.env.Registry, groups...)
	return &j
}

// identify asks until it is told, and fails only when ctx ends.
func (a *Agent) identify(ctx context.Context, metadata *instance.Metadata) (instance.Identity, error) {
	loop := a.monitor.Loop("identity", quickLoopLimit, a.env.Log)
	defer loop.Retire()
	for retry := (pace.Backoff{Min: 500 * time.Millisecond, Max: 15 * time.Second}); ; {
		identity, err := metadata.Identity(ctx)
		if err == nil {
			return identity, nil
		}
		loop.Report(err)
		if err := pace.Sleep(ctx, retry.Next()); err != nil {
			return identity, err
		}
	}
}

// Stuck returns an error if one of the daemon's loops makes no more passes.
func (a *Agent) Stuck() error { return a.monitor.Stuck() }
