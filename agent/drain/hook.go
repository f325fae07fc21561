package drain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// limitMargin keeps the deadline ahead of the hook's own overall limit.
	limitMargin = time.Minute
	// maxMisses is how often a completion may find no action in a Wait state
	// before some other hook is taken to be the holder.
	maxMisses = 3
	// blindFor is how long the handler waits when Auto Scaling cannot say whether the hook is open.
	// With no heartbeat either, a longer wait could lose the instance before the handler has run.
	blindFor = 2 * time.Minute
	// crowdedProbe is the pace of probes once Auto Scaling has throttled one.
	crowdedProbe = 45 * time.Second
)

// hookFindings is what Auto Scaling has said about one departure.
type hookFindings struct {
	departure notice
	// absent says that the group has no such hook, and note what is wrong with it, if anything.
	absent bool
	note   string
	// limit is the latest deadline that the hook can keep, or zero.
	limit time.Time
	// open says that the instance has left its load balancers, and reached its hooks.
	open      bool
	completed bool
	// heldBy names the other hooks that may still hold the instance, and gone says that it is past them all.
	heldBy []string
	gone   bool
}

// hookWorker is the drain's dealings with Auto Scaling.
type hookWorker struct {
	*Drainer
	scaling *asg.Client
	found   hookFindings
	hold    hold
}

// hold paces the calls for one departure.
type hold struct {
	// action has its group once that has been read, so that a throttled read of the hooks repeats no call.
	action   asg.Action
	prepared bool
	timeout  time.Duration
	others   []string
	nextBeat time.Time
	nextTry  time.Time
	tries    pace.Backoff
	misses   int
	// These are for probing. answered is when Auto Scaling last did.
	answered, nextProbe time.Time
	probes              pace.Backoff
}

func newHookWorker(d *Drainer) *hookWorker {
	return &hookWorker{Drainer: d, scaling: asg.New(d.opts.AWS)}
}

func (l *hookWorker) run(ctx context.Context) {
	pace.Poll(ctx, l.hookOrder.changed, pace.Backoff{Min: time.Second, Max: 10 * time.Second}, l.pass, func(err error) {
		l.hookFound.set(l.found)
		l.opts.HookLoop.Report(err)
	})
}

func (l *hookWorker) pass(ctx context.Context) (wait time.Duration, err error) {
	order, h := l.hookOrder.get(), &l.hold
	if order.action == hookIdle {
		return idlePoll, nil
	}
	if !l.found.departure.is(order.departure) {
		l.found, *h = hookFindings{departure: order.departure}, hold{
			action: asg.Action{Hook: l.opts.Settings.Hook, Instance: l.opts.Instance}, answered: time.Now(),
			tries: pace.Backoff{Min: time.Second, Max: 10 * time.Second}, probes: pace.Backoff{Min: time.Second, Max: 10 * time.Second},
		}
	}
	probing := order.probe && !l.found.open
	switch {
	case !h.prepared:
		err = l.prepare(ctx)
	case l.found.gone, time.Now().Before(h.nextTry):
	case order.action == hookWatch:
		err = l.watchOthers(ctx)
	case l.found.absent, l.found.completed: // the next order follows from that
	case order.action == hookRelease:
		err = l.complete(ctx)
	case probing && !time.Now().Before(h.nextProbe):
		err = l.probe(ctx)
	case !time.Now().Before(h.nextBeat):
		err = l.heartbeat(ctx)
	}
	if probing && time.Since(h.answered) > blindFor {
		l.log.Warn("cannot tell whether the hook has opened, so the handler waits no longer")
		l.found.open = true
	}
	wait = clockCheck
	for _, next := range []time.Time{h.nextTry, h.nextProbe} {
		if until := time.Until(next); until > 0 {
			wait = min(wait, until)
		}
	}
	return wait, err
}

// prepare reads the group and its hooks.
func (l *hookWorker) prepare(ctx context.Context) error {
	h := &l.hold
	if h.action.Group == "" {
		if err := l.probe(ctx); err != nil {
			return err
		}
	}
	if h.action.Group == "" {
		return nil // the instance is gone
	}
	hooks, err := l.scaling.Hooks(ctx, h.action.Group)
	ours, others := terminateHooks(hooks, h.action.Hook)
	switch h.timeout, h.others = ours.Timeout, others; {
	case cloud.Classify(err) == cloud.Denied:
		h.timeout, l.found.note = asg.ShortestTimeout, cloud.Explain(err)
	case err != nil:
		return err
	case h.timeout == 0:
		l.found.absent, l.found.note = true, missingHook(h.action.Group, h.action.Hook).Error()
	default:
		l.found.limit = l.found.departure.Since.Add(ours.Limit() - limitMargin)
	}
	if l.found.note != "" {
		l.log.Warn(text.Line(l.found.note))
	}
	// After a restart this is already past, as the last heartbeat may be long ago.
	h.nextBeat = time.Now().Add(min(l.found.departure.Since.Sub(l.opts.Now()), 0) + pace.Jitter(h.timeout/3))
	h.prepared = true
	l.hookOrder.changed.Wake() // the order may be due at once
	return nil
}

// terminateHooks returns the daemon's own, which is zero if the group lacks it, and the names of the others.
func terminateHooks(hooks []asg.Hook, name string) (ours asg.Hook, others []string) {
	for _, hook := range hooks {
		if hook.Terminating && hook.Name == name {
			ours = hook
		} else if hook.Terminating {
			others = append(others, hook.Name)
		}
	}
	return ours, others
}

func missingHook(group, name string) error {
	return fmt.Errorf("group %s has no terminate hook named %s, so nothing holds the instance for a drain", group, name)
}

// probe reads where the instance stands. In a large scale-in it gives way to the heartbeats.
func (l *hookWorker) probe(ctx context.Context) error {
	h := &l.hold
	group, state, err := l.scaling.Locate(ctx, l.opts.Instance)
	if cloud.Classify(err) == cloud.Throttled {
		h.answered, h.probes.Min, h.probes.Max = time.Now(), crowdedProbe, crowdedProbe
	}
	if h.nextProbe = time.Now().Add(h.probes.Next()); err != nil {
		return err
	}
	h.answered, l.found.open = time.Now(), l.found.open || !state.BeforeHooks()
	if h.action.Group = group; group == "" {
		h.prepared, l.found.gone = true, true
	}
	if h.prepared && state.BeforeHooks() {
		h.nextBeat = time.Now().Add(pace.Jitter(h.timeout / 3)) // the hook's time-out has yet to begin
	}
	return nil
}

func (l *hookWorker) heartbeat(ctx context.Context) error {
	h := &l.hold
	// With no action open yet, the next heartbeat still comes in time for one that opens now.
	err := l.scaling.Heartbeat(ctx, h.action)
	if err != nil && !errors.Is(err, asg.ErrNoAction) {
		return err
	}
	h.answered, l.found.open = time.Now(), l.found.open || err == nil
	h.nextBeat = time.Now().Add(pace.Jitter(h.timeout / 3))
	return nil
}

func (l *hookWorker) complete(ctx context.Context) error {
	h := &l.hold
	switch err := l.scaling.Complete(ctx, h.action, asg.Continue); {
	case errors.Is(err, asg.ErrNoAction):
		_, state, err := l.scaling.Locate(ctx, l.opts.Instance)
		if err != nil {
			return err
		}
		if state.Held() {
			h.misses++
		}
		// Metadata can announce the end minutes before the hook opens.
		if state.BeforeHooks() || state.Held() && h.misses < maxMisses {
			h.nextTry = time.Now().Add(h.tries.Next())
			return nil
		}
		l.log.Info("the hook is no longer open", "state", text.Line(string(state)))
	case err != nil:
		return err
	default:
		l.log.Info("completed the hook", "hook", h.action.Hook)
	}
	// In a large scale-in, an early look would take quota from hosts that still wait.
	h.tries = pace.Backoff{Min: 30 * time.Second, Max: time.Minute}
	h.nextTry = time.Now().Add(h.tries.Next())
	l.found.completed = true
	return nil
}

// watchOthers says why an instance that this daemon has let go is still here.
func (l *hookWorker) watchOthers(ctx context.Context) error {
	h := &l.hold
	_, state, err := l.scaling.Locate(ctx, l.opts.Instance)
	if err != nil {
		return err
	}
	h.tries.Max = time.Minute
	h.nextTry = time.Now().Add(h.tries.Next())
	l.found.heldBy, l.found.gone = nil, !state.Held() && !state.BeforeHooks()
	if state.Held() {
		l.found.heldBy = h.others
	}
	return nil
}
