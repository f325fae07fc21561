package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/agent/config"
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
	// showsWithin is how long ECS's reads may take to show a new host.
	showsWithin = 30 * time.Second
)

// hostLoop is the drain's dealings with ECS.
type hostLoop struct {
	*Drainer
	api *ecs.Client
	// agentErr is how the agent last answered.
	agentErr error
	askedAt  time.Time
	watch    *watch
}

// watch is the loop's state during one drain.
type watch struct {
	began   time.Time
	turn    int
	host    registration
	cluster *ecscluster.Cluster
	tasks   *ecscluster.HostTasks
	// set says that the host has been told to drain, and seen is the host as it
	// was last read.
	set  bool
	seen ecscluster.Host

	left    []ecscluster.Task
	clues   ecscluster.Clues
	stopped map[string]bool // standalone tasks that it has asked to stop

	// ECS is asked seldom while the agent shows a task running, and often after.
	nextReview, nextCount time.Time
	reviews, counts       pace.Backoff
	unread                error // why the last review lacks some clues
}

// closed reports whether the host, as last read, can take no more tasks. One that
// ECS does not show may have joined a moment ago, with tasks that do not show either.
func (w *watch) closed() bool {
	status := w.seen.Status
	return status == ecscluster.Draining || status == ecscluster.Inactive || status == ecscluster.Unseen && time.Since(w.began) > showsWithin
}

func (l *hostLoop) run(ctx context.Context) {
	pace.Poll(ctx, l.wakeHost, pace.Backoff{Min: time.Second, Max: 15 * time.Second}, l.pass, func(err error) {
		// Missing clues and an unsaved state are reported, but must not slow the drain.
		if err == nil && l.watch != nil {
			err = l.watch.unread
		}
		l.change(func() { err = errors.Join(err, l.unsaved) })
		l.opts.HostLoop.Report(err)
	})
}

func (l *hostLoop) pass(ctx context.Context) (time.Duration, error) {
	// A drain does not wait for the agent to repeat what is already known.
	if v := l.view(); v.Host == (registration{}) || len(v.Notices) == 0 || l.watch != nil && time.Since(l.askedAt) > idlePoll {
		l.askAgent(ctx)
	}
	v := l.view()
	switch {
	case len(v.Notices) == 0:
		l.watch = nil
		return l.idle(ctx, v)
	case v.Host == registration{}:
		return l.withoutHost(v)
	case v.empty:
		return idlePoll, nil
	}
	if w := l.watch; w == nil || w.host != v.Host {
		cluster := ecscluster.In(l.api, v.Host.Cluster)
		l.watch = &watch{
			began: time.Now(), host: v.Host, cluster: cluster, tasks: cluster.TasksOn(v.Host.ARN), stopped: map[string]bool{}, turn: -1,
			reviews: pace.Backoff{Min: 15 * time.Second, Max: time.Minute}, counts: pace.Backoff{Min: time.Second, Max: 3 * time.Second},
		}
	}
	return localPoll, l.drain(ctx, v)
}

// askAgent learns the host's registration. Once that is known only another
// registration replaces it: silence from the agent does not.
func (l *hostLoop) askAgent(ctx context.Context) {
	host, err := l.agent.registration(ctx)
	l.agentErr, l.askedAt = err, time.Now()
	if err != nil {
		return
	}
	l.change(func() {
		if l.joining = host == (registration{}); !l.joining && host != l.state.Host {
			l.log.Info("joined", "cluster", text.Line(host.Cluster), "host", text.Line(host.ARN))
			l.state.Host, l.state.Drained, l.empty = host, false, false
		}
	})
}

// idle undoes a drain whose notices have all gone, and otherwise calls no API.
func (l *hostLoop) idle(ctx context.Context, v view) (time.Duration, error) {
	if v.Drained {
		// A host that may be terminating is never put back.
		if target := v.readings.TargetState; !target.Known || target.Value.Away() || !v.readings.Spot.Known {
			return localPoll, nil
		}
		if err := ecscluster.In(l.api, v.Host.Cluster).SetStatus(ctx, v.Host.ARN, ecscluster.Active); err != nil {
			return 0, err
		}
		l.log.Info("set the host ACTIVE again")
		l.change(func() { l.state.Drained = false })
	}
	if answers := l.agentErr == nil; answers && v.Host != (registration{}) {
		return idlePoll, nil
	}
	return joinPoll, nil
}

// withoutHost decides for an instance that is not known to be in a cluster.
func (l *hostLoop) withoutHost(v view) (time.Duration, error) {
	silent := errors.Is(l.agentErr, errNoAgent)
	if l.agentErr != nil && !silent {
		return 0, l.agentErr // something listens, so there may be tasks
	}
	if silent && l.stateLost && time.Since(l.startedAt) < agentGrace {
		return localPoll, nil
	}
	l.conclude(v, nil)
	return joinPoll, nil
}

// drain makes sure that the host is DRAINING, and counts its tasks when that is due.
func (l *hostLoop) drain(ctx context.Context, v view) error {
	w, now := l.watch, time.Now()
	if w.turn != v.turn {
		w.turn, w.nextReview = v.turn, now
	}
	if !w.set {
		if err := l.setDraining(ctx, v); err != nil {
			return err
		}
	}
	review := !now.Before(w.nextReview)
	if !review && (now.Before(w.nextCount) || l.stillRunning(ctx)) {
		return nil
	}

	// Only on a host that was DRAINING before the count can no task arrive after it.
	if review || !w.closed() {
		host, err := w.cluster.Host(ctx, w.host.ARN)
		if err != nil {
			return err
		}
		// An open host may be an old read, or someone's undoing. Setting it again suits both.
		w.seen = host
		w.set = w.closed()
	}
	left, err := w.tasks.Left(ctx)
	if err != nil {
		return err
	}
	if len(left) != len(w.left) {
		w.counts.Reset()
	}
	w.left, w.nextCount = left, time.Now().Add(w.counts.Next())
	if review {
		w.clues, w.unread = w.cluster.Investigate(ctx, w.seen, left, v.Notices[0].Since, l.opts.Now())
		w.nextReview = time.Now().Add(w.reviews.Next())
	}
	if len(left) > 0 || w.set {
		l.conclude(v, left)
	}
	return l.stopStandalone(ctx)
}

// setDraining reads the host first only if the drain may have to be undone, since
// it must not undo one that is someone else's.
func (l *hostLoop) setDraining(ctx context.Context, v view) error {
	w := l.watch
	if !v.Drained && !v.Notices.forGood() {
		host, err := w.cluster.Host(ctx, w.host.ARN)
		if err != nil {
			return err
		}
		if w.set = host.Status == ecscluster.Draining || host.Status == ecscluster.Inactive; w.set {
			l.log.Info("someone else has drained the host")
			return nil
		}
		l.change(func() { l.state.Drained = true })
	}
	if err := w.cluster.SetStatus(ctx, w.host.ARN, ecscluster.Draining); err != nil {
		return err
	}
	l.log.Info("set the host DRAINING")
	w.set = true
	return nil
}

// stillRunning asks the agent whether asking ECS is pointless. The agent can only
// ever delay a count; it never says that the host is empty.
func (l *hostLoop) stillRunning(ctx context.Context) bool {
	running, err := l.agent.running(ctx)
	if err != nil {
		return l.watch.clues.Disconnected // then nothing will change soon
	}
	return slices.ContainsFunc(l.watch.left, func(t ecscluster.Task) bool { return running[t.ARN] })
}

func (l *hostLoop) stopStandalone(ctx context.Context) error {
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

// conclude publishes a count, unless the notices changed while it was taken.
func (l *hostLoop) conclude(v view, left []ecscluster.Task) {
	blockers := make([]ecscluster.Blocker, len(left))
	for i, task := range left {
		blockers[i] = l.watch.clues.Explain(task)
	}
	l.change(func() {
		if l.turn != v.turn {
			return
		}
		l.blockers, l.empty = blockers, len(left) == 0
		if l.empty && l.report().Drain != nil {
			l.end(emptied)
		}
	})
	if len(left) == 0 {
		l.wakeHook.Wake()
	}
}
