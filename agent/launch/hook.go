package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/agent/instance"
	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// leaderSpeaksWithin is how long a daemon waits to hear from its leader, before it asks Auto Scaling itself.
	leaderSpeaksWithin = 10 * time.Second
	// storeWithin is how long an abandonment waits for the table to show its reason.
	storeWithin = 30 * time.Second
	// agentRestartsWithin is how long the CodeDeploy agent may be down while it updates itself.
	agentRestartsWithin = time.Minute
	// maxMisses is how often a call may find no action in a Wait state before another hook is taken to be the holder.
	maxMisses = 3
	// slowestBeat bounds how long a hold that someone else has ended goes unnoticed.
	slowestBeat = 5 * time.Minute
)

// hookWorker is the launch's dealings with Auto Scaling.
type hookWorker struct {
	*Launcher
	scaling *asg.Client
	hold
}

// hold is the worker's notes on one trip. Its times are monotonic.
type hold struct {
	trip  int
	began time.Time
	// located is the state that the instance was last found in, until that has been acted on.
	located asg.Lifecycle
	action  asg.Action
	// timeout is zero until the hook has been read.
	timeout time.Duration
	// open says that the hook is believed to hold the instance now.
	open      bool
	overdueAt time.Time
	lastBeat  time.Time // or the start of the trip
	nextBeat  time.Time
	storeBy   time.Time
	agentSeen time.Time
	looks     pace.Backoff
	misses    int
	// tried is another node's hook that has been tried on this instance.
	tried roster.Hook
	// unread is why the hook could not be read, and unheard why the last heartbeat failed.
	unread, unheard error
}

// RunHook works until ctx ends. A stop leaves the hook open, for the next run to take up.
func (l *Launcher) RunHook(ctx context.Context) {
	w := &hookWorker{Launcher: l, scaling: asg.New(l.opts.AWS), hold: hold{trip: -1}}
	pace.Poll(ctx, l.hookWake, pace.Backoff{Min: time.Second, Max: 15 * time.Second}, w.pass, func(err error) {
		l.opts.HookLoop.Report(errors.Join(err, w.unread, w.unheard, l.save()))
	})
}

func (w *hookWorker) pass(ctx context.Context) (wait time.Duration, err error) {
	m := w.look()
	if m.trip != w.hold.trip {
		w.hold = hold{trip: m.trip, began: time.Now(), lastBeat: time.Now(), looks: pace.Backoff{Min: time.Second, Max: 10 * time.Second}}
	}
	// Outside Auto Scaling there is no target state at all.
	if entering := m.target == instance.InService || m.target.Warm(); m.Released || !entering {
		w.unread, w.unheard = nil, nil
		return idlePoll, nil
	}
	if w.open {
		wait, err = w.attend(ctx, m)
	} else {
		wait, err = w.find(ctx, m)
	}
	if cloud.Classify(err) == cloud.Denied {
		// The leader then waits for this host no longer.
		w.change(m, func(s *state) { s.Hold.Problem = text.Head(cloud.Explain(err), 400) })
	}
	return wait, err
}

// find asks whether the hook holds the instance. In a large scale-out that would use up
// Auto Scaling's rate limit, so it takes the leader's word that no hook holds anyone.
func (w *hookWorker) find(ctx context.Context, m moment) (time.Duration, error) {
	host := w.opts.Host()
	switch {
	case m.target.Warm(), !m.Hold.Since.IsZero():
	case host.InService:
		return w.release(m), nil
	case host.Installed, host.Holds == roster.SomeHeld:
	case host.Holds == roster.NoneHeld:
		return time.Second, nil
	case time.Since(w.began) < leaderSpeaksWithin:
		return quickPoll, nil
	}
	if host.Hook.Name == w.opts.Settings.Hook && host.Hook != w.tried {
		return w.tryHook(ctx, m, host.Hook), nil
	}
	w.unheard = nil
	if w.located == "" {
		return w.locate(ctx, m)
	}
	if err := w.readHook(ctx); err != nil {
		return 0, err
	}
	lifecycle := w.located
	w.located = ""
	switch {
	case w.timeout == 0, w.misses >= maxMisses:
		return w.release(m), nil
	case !lifecycle.Held():
		return w.looks.Next(), nil
	}
	var read roster.Hook
	if w.unread == nil {
		read = roster.Hook{Group: w.action.Group, Name: w.action.Hook, TimeoutSeconds: int(w.timeout / time.Second)}
	}
	w.begin(m, read)
	w.nextBeat = time.Now()
	return 0, nil
}

// tryHook sends a heartbeat to the hook that holds another node. If that is accepted, one call has done the work of three.
func (w *hookWorker) tryHook(ctx context.Context, m moment, hook roster.Hook) time.Duration {
	action := asg.Action{Group: hook.Group, Hook: hook.Name, Instance: w.opts.Instance}
	timeout := max(time.Duration(hook.TimeoutSeconds)*time.Second, asg.ShortestTimeout)
	err := w.scaling.Heartbeat(ctx, action)
	if cloud.Transient(err) {
		w.unheard = err
		return w.retryBeat(timeout)
	}
	w.tried, w.unheard = hook, nil
	if err != nil {
		return 0 // the instance is in another group, or is not held yet, so it asks for itself
	}
	w.located, w.action, w.timeout = "", action, timeout
	w.begin(m, roster.Hook{})
	w.heard()
	return 0
}

// begin records that the hook holds the instance. Only a hook that was read is passed on,
// so that an outdated time-out cannot go from host to host.
func (w *hookWorker) begin(m moment, read roster.Hook) {
	since := m.Hold.Since
	if since.IsZero() {
		since = w.opts.Now().Truncate(time.Second)
		w.opts.HookLoop.Log().Info("holding the instance until it is ready", "hook", w.action.Hook)
	}
	w.change(m, func(s *state) { s.Hold.Since, s.Hold.Hook, s.Hold.Problem = since, read, "" })
	w.open, w.overdueAt, w.agentSeen = true, w.deadline(since), time.Now()
}

// locate notes the instance's state if it is on its way in. That is kept, so that a throttled read of the hook
// does not have this call made again: under a low rate limit, it would take the allowance every time.
func (w *hookWorker) locate(ctx context.Context, m moment) (time.Duration, error) {
	group, lifecycle, err := w.scaling.Locate(ctx, w.opts.Instance)
	switch {
	case err != nil:
		return 0, err
	case group == "" && time.Since(w.began) < idlePoll:
		return w.looks.Next(), nil // metadata can know of the group first
	case lifecycle.Warm() && !m.target.Warm():
		return w.looks.Next(), nil // and of a return from the warm pool
	case lifecycle.Terminating():
		return idlePoll, nil
	case !lifecycle.Pending() && !lifecycle.Warming():
		return w.release(m), nil
	}
	w.located, w.action = lifecycle, asg.Action{Group: group, Hook: w.opts.Settings.Hook, Instance: w.opts.Instance}
	return 0, nil
}

// readHook leaves the time-out at zero if the group has no such hook.
func (w *hookWorker) readHook(ctx context.Context) error {
	if w.timeout > 0 {
		return nil
	}
	hooks, err := w.scaling.Hooks(ctx, w.action.Group)
	switch i := slices.IndexFunc(hooks, func(h asg.Hook) bool { return h.Name == w.action.Hook && !h.Terminating }); {
	case cloud.Classify(err) == cloud.Denied:
		w.timeout, w.unread = asg.ShortestTimeout, err // a heartbeat will tell whether it is there
	case err != nil:
		return err
	case i >= 0:
		w.timeout = hooks[i].Timeout
	}
	return nil
}

// release records that no hook of ours holds the instance.
func (w *hookWorker) release(m moment) time.Duration {
	w.change(m, func(s *state) { s.Hold, s.Released = roster.Hold{}, true })
	return 0
}

// attend keeps the hook open, or ends it.
func (w *hookWorker) attend(ctx context.Context, m moment) (wait time.Duration, err error) {
	f := w.gather(ctx, m)
	d := decide(f)
	if m.Hold.Abandoned != "" {
		d = decision{asg.Abandon, m.Hold.Abandoned} // the record says so already
	}
	if d.result == asg.Abandon && w.storeBy.IsZero() {
		w.storeBy = time.Now().Add(storeWithin)
		w.change(m, func(s *state) { s.Hold.Abandoned = text.Head(d.reason, 600) })
	}
	// The reason goes into the table first, because the instance will not be there to ask.
	storing := d.result == asg.Abandon && f.Stored.Hold.Abandoned == "" && time.Now().Before(w.storeBy)
	if d.result != "" && !storing {
		if err = w.scaling.Complete(ctx, w.action, d.result); err == nil {
			return w.completed(m, d), nil
		}
	}
	if !errors.Is(err, asg.ErrNoAction) && !time.Now().Before(w.nextBeat) {
		w.heartbeat(ctx)
	}
	if errors.Is(errors.Join(err, w.unheard), asg.ErrNoAction) {
		// It is too early, or the hold is over. Only the instance's state tells which.
		w.open, w.unheard = false, nil
		w.misses++
		return w.looks.Next(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot complete the hook %s: %w", w.action.Hook, err)
	}
	return quickPoll, nil
}

func (w *hookWorker) gather(ctx context.Context, m moment) facts {
	f := facts{Host: w.opts.Host(), warming: m.target.Warm(), overdue: !time.Now().Before(w.overdueAt)}
	if f.warming || f.Unconfigured {
		f.userDataRuns = w.opts.UserDataRuns()
	}
	needsAgent := f.overdue && !f.Installed
	if f.Unconfigured || needsAgent {
		f.agentRuns = w.opts.AgentRuns(ctx)
	}
	if f.agentRuns || !needsAgent {
		w.agentSeen = time.Now()
	}
	f.agentDied = time.Since(w.agentSeen) > agentRestartsWithin
	return f
}

// heartbeat keeps its error apart, so that a failing one never delays the completion.
func (w *hookWorker) heartbeat(ctx context.Context) {
	if w.unheard = w.scaling.Heartbeat(ctx, w.action); w.unheard != nil {
		w.nextBeat = time.Now().Add(w.retryBeat(w.timeout))
		return
	}
	w.heard()
}

func (w *hookWorker) heard() {
	w.lastBeat = time.Now()
	w.nextBeat = w.lastBeat.Add(pace.Jitter(min(w.timeout/3, slowestBeat)))
}

// retryBeat is shorter the nearer the hook is to its time-out, so that a low rate limit goes to those who need it most.
func (w *hookWorker) retryBeat(timeout time.Duration) time.Duration {
	left := time.Until(w.lastBeat.Add(timeout))
	return pace.Jitter(min(max(left/16, time.Second), 10*time.Second))
}

func (w *hookWorker) completed(m moment, d decision) time.Duration {
	log := w.opts.HookLoop.Log().With("hook", w.action.Hook, "because", text.Line(d.reason))
	if d.result == asg.Continue {
		log.Info("completed the launch hook")
		return w.release(m)
	}
	log.Error("abandoned the launch hook, so that the instance is replaced")
	w.change(m, func(s *state) { s.Hold.Problem, s.Released = "", true })
	return 0
}
