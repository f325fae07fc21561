// Package scaleout gives each scale-out one CodeDeploy deployment.
//
// Every node follows: it answers once its CodeDeploy agent runs, and watches its
// own record. A node that is not ready also leads, if nobody else does. Each of
// the leader's passes reads the world (observe.go), judges every node (assess.go),
// decides (decide.go) and acts (act.go). The middle two make no call. All that a
// leader must not forget is in the table, so a new one's first pass is an ordinary one.
package scaleout

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/agent/config"
	"rollcall/agent/health"
	"rollcall/agent/presence"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// quickPoll is the pace of the two loops that stand between the last agent
	// and the deployment: agent checks, and the leader's reads of the roster.
	quickPoll = 400 * time.Millisecond
	// followPoll is the pace of a node that is waiting for its verdict.
	followPoll = 2 * time.Second
	// While a deployment runs, a node reads its own record at verdictPoll, and the
	// lease only at leasePoll.
	verdictPoll = time.Second
	leasePoll   = 3 * time.Second
	// idlePoll is the pace of a node that is out of attempts.
	idlePoll = time.Minute
)

// Options is what a RollCall needs.
type Options struct {
	AWS      aws.Config
	Roster   *roster.Roster
	Self     *presence.Reporter
	Agent    Agent
	LeaseTTL time.Duration
	Settings config.CodeDeploy
	// Loop and AgentLoop are for the roll call and for the agent checks.
	Loop, AgentLoop *health.Loop
}

// RollCall is one node's part in its deployment group's roll call.
type RollCall struct {
	opts        Options
	metrics     metrics
	sequence    *Sequence
	contender   *lease.Contender
	deployments *awscodedeploy.Client
	scaling     *asg.Client
	machines    *ec2instance.Client
	checkAgent  pace.Wakeup
	turnCame    pace.Wakeup

	// For the following goroutine alone.
	incarnation      string
	incarnationBegan time.Time
	timed            bool
	lookedAt         time.Time // when it last read the lease
	epoch            int64     // the lease's, at that look
	epochSince       time.Time // when it first saw that epoch, or ended its own term in it
	standAside       time.Time // it failed as leader, and lets others try until then

	mu          sync.Mutex
	ledger      roster.Ledger
	leading     bool
	publishedAt time.Time
}

func newRollCall(opts Options, m metrics, sequence *Sequence) *RollCall {
	fleet := opts.Roster.Fleet
	return &RollCall{
		opts:        opts,
		metrics:     m,
		sequence:    sequence,
		contender:   lease.NewContender(opts.Roster.Table, opts.Roster.LeaseKey(), opts.Self.View().ID, opts.LeaseTTL),
		deployments: awscodedeploy.New(opts.AWS, fleet.Application, fleet.Group),
		scaling:     asg.New(opts.AWS),
		machines:    ec2instance.New(opts.AWS),
		checkAgent:  pace.NewWakeup(),
		turnCame:    pace.NewWakeup(),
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
	r.ledger, r.leading, r.publishedAt = ledger, leading, time.Now()
	r.mu.Unlock()
	r.sequence.update()
}

// now is for times that are stored, or compared with AWS's. Waits do not use it.
func (r *RollCall) now() time.Time { return r.opts.Roster.Table.Clock.Now() }

// Run takes part until ctx ends. It has released the lease when it returns.
func (r *RollCall) Run(ctx context.Context) {
	pace.Poll(ctx, r.opts.Self.Changed(), pace.Backoff{Min: time.Second, Max: 15 * time.Second}, r.follow, r.opts.Loop.Report)
}

// WatchAgent looks for the CodeDeploy agent whenever the node has not answered, until ctx ends.
func (r *RollCall) WatchAgent(ctx context.Context) {
	for wait := time.Duration(0); pace.SleepOrWake(ctx, wait, r.checkAgent) == nil; {
		self := r.opts.Self.View()
		if self.AgentSeen || self.Presence.Away != "" {
			wait = idlePoll
			r.opts.AgentLoop.Report(nil)
			continue
		}
		running, detail, err := r.opts.Agent.Running(ctx)
		switch {
		case ctx.Err() != nil:
		case running:
			r.opts.AgentLoop.Log().Info("the CodeDeploy agent runs; answering the roll call")
			r.opts.Self.Answer(self.Incarnation())
		case err != nil:
			r.opts.Self.SetAgentDetail("cannot tell whether the CodeDeploy agent runs: " + text.Head(err.Error(), 300))
		default:
			r.opts.Self.SetAgentDetail(detail)
		}
		wait = quickPoll
		r.opts.AgentLoop.Report(err)
	}
}

// follow makes one pass, which may include a term as leader, and says how long to wait.
func (r *RollCall) follow(ctx context.Context) (time.Duration, error) {
	self := r.updateSelf()
	// A settled node looks once at start, in case its last run was watching for a late request.
	settled := self.ProofStored && !self.Held() && !r.lookedAt.IsZero() && !r.watchingForLateRequest()
	if !self.Registered || self.Presence.Leaving() || settled {
		return idlePoll, nil // the reporter wakes this loop if that changes
	}

	// The lease is read first: a leader stores its verdicts before it lets go, so
	// a free lease and then no verdict means that there is work to do.
	ledger, _ := r.Ledger()
	if !ledger.Deploying() || self.ProofStored || r.contender.Free() || time.Since(r.lookedAt) >= leasePoll {
		var err error
		if ledger, err = r.readLease(ctx); err != nil {
			return 0, err
		}
	}
	if err := r.opts.Self.Refresh(ctx); err != nil {
		return 0, err
	}

	wait, wanted := r.wantsToLead(r.updateSelf(), ledger)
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
	r.epoch, r.epochSince = held.Epoch, time.Now()
	r.updateSelf()
	return pace.Jitter(followPoll), err
}

func (r *RollCall) readLease(ctx context.Context) (roster.Ledger, error) {
	seen, err := r.contender.Look(ctx)
	if err != nil {
		return roster.Ledger{}, err
	}
	ledger, err := r.opts.Roster.ParseLedger(seen)
	if err != nil {
		return roster.Ledger{}, err
	}
	r.publish(ledger, false)
	r.lookedAt = time.Now()
	if seen.Epoch != r.epoch {
		r.epoch, r.epochSince = seen.Epoch, r.lookedAt
	}
	return ledger, nil
}

// wantsToLead says whether the node has work for a leader, and when to look again.
func (r *RollCall) wantsToLead(self presence.View, ledger roster.Ledger) (wait time.Duration, wanted bool) {
	outOfAttempts := self.Verdict != nil && self.Verdict.State.OutOfAttempts() || self.Turn().Lost
	switch {
	case self.ProofStored && self.Held():
		return pace.Jitter(followPoll), true // its proof is watched for as long as it is held
	// Someone must finish an open round, even a node that has no attempts left.
	case self.ProofStored || outOfAttempts && ledger.Round == nil:
		// One term serves the whole fleet, so none is due until a minute after anyone's.
		if left := idlePoll - time.Since(r.epochSince); left > 0 {
			return left, false
		}
		return idlePoll, !self.ProofStored || r.watchingForLateRequest()
	case r.contender.Free():
	case ledger.Deploying():
		// A deployment that has run for long may run for an hour.
		return pace.Jitter(min(max(r.now().Sub(ledger.Round.StartedAt)/120, verdictPoll), slowestPoll)), true
	case ledger.Setback != nil:
		return pace.Jitter(min(max(ledger.Setback.RetryAt.Sub(r.now()), followPoll), slowestPoll)), true
	}
	return pace.Jitter(followPoll), true
}

// watchingForLateRequest reports whether a request that was given up on could still land.
func (r *RollCall) watchingForLateRequest() bool {
	ledger, _ := r.Ledger()
	left := ledger.LateRequestUntil.Sub(r.now())
	return left > 0 && left < 2*signatureLasts // any more comes from a wrong clock
}

// updateSelf does the node's local duties, which go on while it leads, and returns it.
func (r *RollCall) updateSelf() presence.View {
	r.sequence.update()
	self := r.opts.Self.View()
	if self.Incarnation() != r.incarnation {
		r.incarnation, r.incarnationBegan, r.timed = self.Incarnation(), time.Now(), false
		r.metrics.timeToReady.Set(0)
		r.checkAgent.Wake()
	}
	ledger, _ := r.Ledger()
	switch {
	case self.Proven() && !r.timed:
		r.timed = true
		if Lacking(r.sequence.Stages()) == nil {
			r.metrics.timeToReady.Set(time.Since(r.incarnationBegan).Seconds())
		}
		r.opts.Loop.Log().Info("ready", "deployment", self.Verdict.Deployment)
		if self.Verdict.OutOfOrder {
			r.opts.Loop.Log().Warn("installed out of order", "because", text.Line(self.Verdict.Reason))
		}
		_ = r.opts.Self.Save() // the reporter retries this, and reports it
	case !self.Proven() && !ledger.Deploying():
		r.timed = false
		// The leader needs no hint about its own deployment.
		r.opts.Self.SetInstalled(r.opts.Agent.Installed(ledger.GroupID))
	}
	return self
}
