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
)

// hookFindings is what Auto Scaling has said about one departure.
type hookFindings struct {
	departure notice
	// absent says that the group has no such hook, and note what is wrong with it, if anything.
	absent bool
	note   string
	// limit is the latest deadline that the hook can keep, or zero.
	limit     time.Time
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
	// group is kept between tries of prepare, so that a throttled one repeats no call.
	group string
}

// hold paces the calls for one departure.
type hold struct {
	action   asg.Action
	timeout  time.Duration
	others   []string
	nextBeat time.Time
	nextTry  time.Time
	tries    pace.Backoff
	misses   int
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
	switch {
	case order.action == hookIdle:
		l.group = ""
		return idlePoll, nil
	case !l.found.departure.is(order.departure):
		return 0, l.prepare(ctx, order.departure)
	case l.found.gone, time.Now().Before(h.nextTry):
	case order.action == hookWatch:
		err = l.watchOthers(ctx)
	case l.found.absent, l.found.completed: // the next order follows from that
	case order.action == hookRelease:
		err = l.complete(ctx)
	case !time.Now().Before(h.nextBeat):
		err = l.heartbeat(ctx)
	}
	if until := time.Until(h.nextTry); until > 0 {
		return min(until, clockCheck), err
	}
	return clockCheck, err
}

// prepare reads the group and its hooks, which an idle daemon never does.
func (l *hookWorker) prepare(ctx context.Context, departure notice) error {
	if l.group == "" {
		var err error
		if l.group, _, err = l.scaling.Locate(ctx, l.opts.Instance); err != nil {
			return err
		}
	}
	group := l.group
	if group == "" {
		l.found = hookFindings{departure: departure, gone: true}
		return nil
	}
	ours := asg.Hook{Name: l.opts.Settings.Hook}
	h := hold{
		action: asg.Action{Group: group, Hook: ours.Name, Instance: l.opts.Instance},
		tries:  pace.Backoff{Min: time.Second, Max: 10 * time.Second},
	}
	hooks, err := l.scaling.Hooks(ctx, group)
	for _, hook := range hooks {
		if hook.Terminating && hook.Name == ours.Name {
			ours = hook
		} else if hook.Terminating {
			h.others = append(h.others, hook.Name)
		}
	}
	note := ""
	switch h.timeout = ours.Timeout; {
	case cloud.Classify(err) == cloud.Denied:
		h.timeout, note = asg.ShortestTimeout, cloud.Explain(err)
	case err != nil:
		return err
	case h.timeout == 0:
		note = fmt.Sprintf("group %s has no terminate hook named %s, so nothing holds the instance for this drain", group, ours.Name)
	}
	if note != "" {
		l.log.Warn(text.Line(note))
	}
	// After a restart this is already past, as the last heartbeat may be long ago.
	h.nextBeat = time.Now().Add(min(departure.Since.Sub(l.opts.Now()), 0) + pace.Jitter(h.timeout/3))
	l.hold, l.group, l.found = h, "", hookFindings{departure: departure, absent: h.timeout == 0, note: note}
	if ours.Timeout > 0 {
		l.found.limit = departure.Since.Add(ours.Limit() - limitMargin)
	}
	return nil
}

func (l *hookWorker) heartbeat(ctx context.Context) error {
	h := &l.hold
	// With no action open yet, the next heartbeat still comes in time for one that opens now.
	if err := l.scaling.Heartbeat(ctx, h.action); err != nil && !errors.Is(err, asg.ErrNoAction) {
		return err
	}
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
