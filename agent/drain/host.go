package drain

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/agent/config"
	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// localPoll is the pace of the agent's own endpoint during a drain.
	localPoll = time.Second
	// joinPoll is its pace before the host has joined, and on hosts that never do.
	joinPoll = 5 * time.Second
	// agentGrace is how long an agent may take to answer after the state that
	// would have named its cluster was lost.
	agentGrace = time.Minute
)

// hostFindings is what the ECS agent and ECS have said. Its numbers are the generations in which each thing was so.
type hostFindings struct {
	// joined is the agent's registration, and joining says that there is an agent with none.
	joined  registration
	joining bool
	// foundOpen says that nobody had set the host DRAINING, and restored that it is ACTIVE again.
	foundOpen, restored int
	// counted says that blockers are all the tasks that are left on the host countedOn.
	counted   int
	countedOn registration
	blockers  []ecscluster.Blocker
}

// hostWorker is the drain's dealings with ECS.
type hostWorker struct {
	*Drainer
	api       *ecs.Client
	agent     ecsAgent
	found     hostFindings
	startedAt time.Time
	// agentErr is how the agent last answered.
	agentErr error
	askedAt  time.Time
	watch    *watch
}

func newHostWorker(d *Drainer) *hostWorker {
	return &hostWorker{
		Drainer: d, agent: ecsAgent{d.opts.Local, d.opts.Settings.ECSAgentURL}, found: d.hostFound.get(), startedAt: time.Now(),
		// When many hosts drain at once, the SDK's quick retries would use up the whole account's rate limit.
		api: ecs.NewFromConfig(withoutRetries(d.opts.AWS)),
	}
}

func withoutRetries(cfg aws.Config) aws.Config {
	cfg.Retryer, cfg.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0
	return cfg
}

func (l *hostWorker) run(ctx context.Context) {
	pace.Poll(ctx, l.hostOrder.changed, pace.Backoff{Min: time.Second, Max: 15 * time.Second}, l.pass, func(err error) {
		l.hostFound.set(l.found)
		// Missing clues and an unsaved state are reported, but must not slow the drain.
		if err == nil && l.watch != nil {
			err = l.watch.unread
		}
		l.opts.HostLoop.Report(errors.Join(err, l.stored.get().err))
	})
}

func (l *hostWorker) pass(ctx context.Context) (time.Duration, error) {
	order := l.hostOrder.get()
	known, inDrain := order.host != registration{}, order.action != hostIdle && order.action != hostRestore
	// A drain does not wait for the agent to repeat what is already known.
	if !known || !inDrain || l.watch != nil && time.Since(l.askedAt) > idlePoll {
		l.askAgent(ctx)
	}
	switch {
	case !inDrain:
		l.watch, l.found.blockers = nil, nil
		return l.idle(ctx, order)
	case !known:
		return l.withoutHost(order)
	case order.action == hostRest:
		return idlePoll, nil
	}
	if l.watch == nil || l.watch.host != order.host {
		l.watch = newWatch(l.api, order.host)
	}
	err := l.drain(ctx, order)
	if cloud.Classify(err) == cloud.Throttled {
		l.watch.giveWay(err)
		err = nil
	}
	return localPoll, err
}

// askAgent learns the host's registration. Once that is known only another
// registration replaces it: silence from the agent does not.
func (l *hostWorker) askAgent(ctx context.Context) {
	host, err := l.agent.registration(ctx)
	if l.agentErr, l.askedAt = err, time.Now(); err == nil {
		l.found.joined, l.found.joining = host, host == registration{}
	}
}

// idle undoes a drain if it is told to, and otherwise calls no API.
func (l *hostWorker) idle(ctx context.Context, order hostOrder) (time.Duration, error) {
	if order.action == hostRestore && l.found.restored != order.generation {
		if err := ecscluster.In(l.api, order.host.Cluster).SetStatus(ctx, order.host.ARN, ecscluster.Active); err != nil {
			return 0, err
		}
		l.log.Info("set the host ACTIVE again")
		l.found.restored = order.generation
	}
	if answers := l.agentErr == nil; answers && !l.found.joining {
		return idlePoll, nil
	}
	return joinPoll, nil
}

// withoutHost counts for an instance that is not known to be in a cluster.
func (l *hostWorker) withoutHost(order hostOrder) (time.Duration, error) {
	silent := errors.Is(l.agentErr, errNoAgent)
	if l.agentErr != nil && !silent {
		return 0, l.agentErr // something listens, so there may be tasks
	}
	if silent && l.stateLost && time.Since(l.startedAt) < agentGrace {
		return localPoll, nil
	}
	l.noteCount(order, nil)
	return joinPoll, nil
}

// drain makes sure that the host is DRAINING, and counts its tasks when that is due.
func (l *hostWorker) drain(ctx context.Context, order hostOrder) error {
	w := l.watch
	if w.generation != order.generation {
		w.generation, w.nextReview = order.generation, time.Now()
	}
	if time.Now().Before(w.notBefore) {
		return nil
	}
	if !w.set {
		if err := l.setDraining(ctx, order); err != nil || !w.set {
			return err
		}
	}
	running, agentErr := l.agent.running(ctx)
	review := !time.Now().Before(w.nextReview)
	if !review && (time.Now().Before(w.nextCount) || w.stillRunning(running, agentErr)) {
		return nil
	}
	if err := w.count(ctx, review, agentErr == nil && !w.hasNewcomer(running)); err != nil {
		return err
	}
	if review {
		w.clues, w.unread = w.cluster.Investigate(ctx, w.seen, w.left, order.since, l.opts.Now())
		w.nextReview = time.Now().Add(w.reviews.Next())
	}
	if len(w.left) > 0 || w.set {
		l.noteCount(order, w.left)
	}
	return l.stopStandalone(ctx)
}

func (l *hostWorker) setDraining(ctx context.Context, order hostOrder) error {
	w := l.watch
	if order.action == hostLook {
		host, err := w.cluster.Host(ctx, w.host.ARN)
		if err != nil {
			return err
		}
		if w.set = host.Status == ecscluster.Draining || host.Status == ecscluster.Inactive; w.set {
			l.log.Info("someone else has drained the host")
		} else {
			l.found.foundOpen = order.generation
		}
		return nil
	}
	if err := w.cluster.SetStatus(ctx, w.host.ARN, ecscluster.Draining); err != nil {
		return err
	}
	l.log.Info("set the host DRAINING")
	w.set = true
	return nil
}

func (l *hostWorker) noteCount(order hostOrder, left []ecscluster.Task) {
	l.found.counted, l.found.countedOn, l.found.blockers = order.generation, order.host, nil
	for _, task := range left {
		l.found.blockers = append(l.found.blockers, l.watch.clues.Explain(task))
	}
}

func (l *hostWorker) stopStandalone(ctx context.Context) error {
	w := l.watch
	for _, task := range w.left {
		if l.opts.Settings.Standalone != config.StopStandalone || task.Service != "" ||
			task.Stopping || task.Status == ecscluster.Missing || w.stopped[task.ARN] {
			continue
		}
		if err := w.cluster.Stop(ctx, task.ARN, "rollcall is draining this host"); err != nil {
			w.nextReview = time.Now()
			return err
		}
		w.stopped[task.ARN] = true
		l.log.Info("stopped a standalone task", "task", text.Line(task.ID()))
	}
	return nil
}
