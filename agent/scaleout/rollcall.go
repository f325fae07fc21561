// Package scaleout gives each scale-out one CodeDeploy deployment.
//
// Every node follows: it answers once its CodeDeploy agent runs, and watches its
// own record. A node that is not ready also leads, if nobody else does. Each of
// the leader's passes reads the world (survey.go), judges every node (judge.go),
// decides (decide.go) and acts (round.go). All that it must not forget is in the
// table, so a new leader's first pass is an ordinary one.
package scaleout

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent/health"
	"rollcall/agent/presence"
	"rollcall/internal/cloud/deployments"
	"rollcall/internal/cloud/machines"
	"rollcall/internal/cloud/scaling"
	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
)

const (
	// briskPoll is the pace of the two loops that stand between the last agent
	// and the deployment: agent checks, and the leader's reads of the roster.
	briskPoll = 400 * time.Millisecond
	// followPoll is the pace of a node that is waiting for its verdict.
	followPoll = 2 * time.Second
	// restingPoll is the pace of a node that is out of attempts.
	restingPoll = time.Minute
)

// Options is what a RollCall needs.
type Options struct {
	AWS      aws.Config
	Roster   *roster.Roster
	Self     *presence.Keeper
	Agent    Agent
	LeaseTTL time.Duration
	MaxWait  time.Duration
	// Now is the wall clock, for times that are stored. Waits do not use it.
	Now func() time.Time
	// Loop and AgentLoop are for the roll call and for the agent checks.
	Loop, AgentLoop *health.Loop
	Registry        prometheus.Registerer
}

// RollCall is one node's part in its deployment group's roll call.
type RollCall struct {
	opts        Options
	metrics     metrics
	contender   *lease.Contender
	deployments *deployments.Client
	scaling     *scaling.Client
	machines    *machines.Client
	checkAgent  pace.Bell

	// For the following goroutine alone.
	life       string
	lifeBegan  time.Time
	timed      bool
	looked     bool
	lastEpoch  int64     // the lease's epoch at the last look
	ledUntil   time.Time // when this node last stopped leading
	standAside time.Time // it failed as leader, and lets others try until then

	mu      sync.Mutex
	ledger  roster.Ledger
	leading bool
}

// New makes no call.
func New(opts Options) *RollCall {
	fleet := opts.Roster.Fleet
	return &RollCall{
		opts:        opts,
		metrics:     newMetrics(opts.Registry),
		contender:   lease.NewContender(opts.Roster.Table, opts.Roster.LeaseKey(), opts.Self.View().ID, opts.LeaseTTL),
		deployments: deployments.New(opts.AWS, fleet.Application, fleet.Group),
		scaling:     scaling.New(opts.AWS),
		machines:    machines.New(opts.AWS),
		checkAgent:  pace.NewBell(),
	}
}

// Ledger returns the ledger as this node last saw it, and whether it leads.
func (r *RollCall) Ledger() (ledger roster.Ledger, leading bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger, r.leading
}

func (r *RollCall) publish(ledger roster.Ledger, leading bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger, r.leading = ledger, leading
}

// Run takes part until ctx ends. It has released the lease when it returns.
func (r *RollCall) Run(ctx context.Context) {
	var checks sync.WaitGroup
	defer checks.Wait()
	checks.Go(func() { r.answer(ctx) })

	pace.Poll(ctx, r.opts.Self.Changed(), pace.Backoff{Min: time.Second, Max: 15 * time.Second}, r.follow, r.opts.Loop.Turned)
}

// answer watches for the CodeDeploy agent whenever the node has not answered.
func (r *RollCall) answer(ctx context.Context) {
	for wait := time.Duration(0); pace.Nap(ctx, wait, r.checkAgent) == nil; {
		self := r.opts.Self.View()
		if self.Answered() || self.Presence.Away != "" {
			wait = restingPoll
			r.opts.AgentLoop.Turned(nil)
			continue
		}
		running, err := r.opts.Agent.Running(ctx)
		if running {
			r.opts.AgentLoop.Log().Info("the CodeDeploy agent runs; answering the roll call")
			r.opts.Self.Answer(self.Life())
		}
		wait = briskPoll
		r.opts.AgentLoop.Turned(err)
	}
}

// follow makes one pass, which may include a term as leader, and says how long to wait.
func (r *RollCall) follow(ctx context.Context) (time.Duration, error) {
	self := r.look()
	// A settled node looks once at start, in case its last run was watching for a stray.
	if !self.Registered || self.Presence.Leaving() || self.ProofStored && r.looked && !r.watchingForStray() {
		return restingPoll, nil // the keeper rings if that changes
	}

	// The lease is read first: a leader stores its verdicts before it lets go, so
	// a free lease and then no verdict means that there is work to do.
	seen, err := r.contender.Look(ctx)
	if err != nil {
		return 0, err
	}
	ledger, err := r.opts.Roster.ParseLedger(seen)
	if err != nil {
		return 0, err
	}
	r.publish(ledger, false)
	r.looked = true
	if err := r.opts.Self.Refresh(ctx); err != nil {
		return 0, err
	}
	self = r.look()
	othersLed := seen.Epoch != r.lastEpoch
	r.lastEpoch = seen.Epoch

	wait, wanted := r.wantsToLead(self, ledger, othersLed)
	if !wanted || !r.contender.Free() || time.Now().Before(r.standAside) {
		return wait, nil
	}
	held, err := r.contender.Acquire(ctx)
	if errors.Is(err, lease.ErrHeld) {
		return wait, nil
	}
	if err != nil {
		return 0, err
	}
	err = r.lead(held, ledger)
	r.lastEpoch, r.ledUntil = held.Epoch, time.Now()
	r.look()
	return pace.Jitter(followPoll), err
}

// wantsToLead says whether the node has work for a leader, and when to look again.
func (r *RollCall) wantsToLead(self presence.View, ledger roster.Ledger, othersLed bool) (wait time.Duration, wanted bool) {
	round, spent := ledger.Round, self.Verdict != nil && self.Verdict.State.Spent()
	switch {
	// A round that its leader left open needs an heir, even one that is out of attempts.
	case self.ProofStored || spent && round == nil:
		// One look serves the whole fleet, whoever takes it.
		due := !othersLed && time.Since(r.ledUntil) >= restingPoll
		return restingPoll, due && (!self.ProofStored || r.watchingForStray())
	case round != nil && round.Deployment != "" && !r.contender.Free():
		// A deployment that has run for long may run for an hour.
		return pace.Jitter(min(max(r.opts.Now().Sub(round.StartedAt)/60, followPoll), slowestPoll)), true
	}
	return pace.Jitter(followPoll), true
}

// watchingForStray reports whether a request that was given up on could still land.
func (r *RollCall) watchingForStray() bool {
	ledger, _ := r.Ledger()
	left := ledger.StrayUntil.Sub(r.opts.Now())
	return left > 0 && left < 2*strayFor // any more comes from a wrong clock
}

// look does the node's local duties, which go on while it leads, and returns it.
func (r *RollCall) look() presence.View {
	self := r.opts.Self.View()
	if self.Life() != r.life {
		r.life, r.lifeBegan, r.timed = self.Life(), time.Now(), false
		r.metrics.timeToReady.Set(0)
		r.checkAgent.Ring()
	}
	ledger, _ := r.Ledger()
	switch {
	case self.Proven() && !r.timed:
		r.timed = true
		r.metrics.timeToReady.Set(time.Since(r.lifeBegan).Seconds())
		r.opts.Loop.Log().Info("ready", "deployment", self.Verdict.Deployment)
		_ = r.opts.Self.Remember() // the keeper retries this, and reports it
	case !self.Proven() && (ledger.Round == nil || ledger.Round.Deployment == ""):
		// The leader needs no hint about its own deployment.
		r.opts.Self.SetInstalled(r.opts.Agent.Installed(ledger.GroupID))
	}
	return self
}
