package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// assumedTimeout stands in for the hook's if that may not be read. It makes
	// heartbeats frequent enough for the shortest that AWS allows.
	assumedTimeout = 30 * time.Second
	// limitMargin keeps the deadline ahead of the hook's own overall limit.
	limitMargin = time.Minute
	// maxMisses is how often a completion may find no action in a Wait state
	// before some other hook is taken to be the holder.
	maxMisses = 3
)

// hookLoop is the drain's dealings with Auto Scaling, and its deadline.
type hookLoop struct {
	*Drainer
	scaling *asg.Client
	hold    *hold
	// group is kept between tries of prepare, so that a throttled one repeats no call.
	group string
}

// hold is the loop's memory of one departure.
type hold struct {
	notice notice
	action asg.Action
	// timeout is zero if the group has no such hook.
	timeout  time.Duration
	others   []string
	nextBeat time.Time
	nextTry  time.Time
	tries    pace.Backoff
	misses   int
}

func (l *hookLoop) run(ctx context.Context) {
	pace.Poll(ctx, l.wakeHook, pace.Backoff{Min: time.Second, Max: 10 * time.Second}, l.pass, l.opts.HookLoop.Report)
}

func (l *hookLoop) pass(ctx context.Context) (time.Duration, error) {
	v := l.view()
	if len(v.Notices) == 0 {
		l.hold, l.group = nil, ""
		return idlePoll, nil
	}
	// The wall clock may jump, so the deadline is looked at again every few seconds.
	wait := 5 * time.Second
	remaining := v.Notices.earliest().Deadline.Sub(l.opts.Now())
	if remaining > 0 {
		wait = min(wait, remaining)
	} else if !v.empty && v.Released == "" {
		l.change(func() {
			if l.turn == v.turn {
				l.end(timedOut)
			}
		})
	}
	departure, hooked := v.Notices.hook()
	if !hooked || v.gone {
		return wait, nil
	}
	if l.hold == nil || l.hold.notice.Kind != departure.Kind || !l.hold.notice.Since.Equal(departure.Since) {
		return 0, l.prepare(ctx, departure)
	}

	h := l.hold
	var err error
	switch release := v.empty || remaining <= 0; {
	case time.Now().Before(h.nextTry):
	case v.Released != "" || h.timeout == 0 && release:
		err = l.watchOthers(ctx)
	case release:
		err = l.complete(ctx)
	case h.timeout > 0 && !time.Now().Before(h.nextBeat):
		err = l.heartbeat(ctx)
	}
	if until := time.Until(h.nextTry); until > 0 {
		wait = min(wait, until)
	}
	return wait, err
}

// prepare reads the group and its hooks, which an idle daemon never does.
func (l *hookLoop) prepare(ctx context.Context, departure notice) error {
	if l.group == "" {
		var err error
		if l.group, _, err = l.scaling.Locate(ctx, l.opts.Instance); err != nil {
			return err
		}
	}
	group := l.group
	if group == "" {
		l.change(func() { l.gone = true })
		return nil
	}
	ours := asg.Hook{Name: l.opts.Settings.Hook}
	h := &hold{
		notice: departure, action: asg.Action{Group: group, Hook: ours.Name, Instance: l.opts.Instance},
		tries: pace.Backoff{Min: time.Second, Max: 10 * time.Second},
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
		h.timeout, note = assumedTimeout, cloud.Explain(err)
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
	l.hold, l.group = h, ""

	l.change(func() {
		l.hookNote = note
		i := slices.IndexFunc(l.state.Notices, notice.hooked)
		if limit := departure.Since.Add(ours.Limit() - limitMargin); ours.Timeout > 0 && i >= 0 && limit.Before(l.state.Notices[i].Deadline) {
			l.log.Warn("the hook cannot hold the instance for the whole drain time-out", "deadline", limit)
			l.state.Notices = slices.Clone(l.state.Notices)
			l.state.Notices[i].Deadline = limit
		}
	})
	return nil
}

func (l *hookLoop) heartbeat(ctx context.Context) error {
	h := l.hold
	// With no action open yet, the next heartbeat still comes in time for one that opens now.
	if err := l.scaling.Heartbeat(ctx, h.action); err != nil && !errors.Is(err, asg.ErrNoAction) {
		return err
	}
	h.nextBeat = time.Now().Add(pace.Jitter(h.timeout / 3))
	return nil
}

func (l *hookLoop) complete(ctx context.Context) error {
	h := l.hold
	switch err := l.scaling.Continue(ctx, h.action); {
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
	l.change(func() {
		if departure, _ := l.state.Notices.hook(); departure.Kind == h.notice.Kind {
			l.state.Released = departure.Kind
		}
	})
	return nil
}

// watchOthers says why an instance that this daemon has let go is still here.
func (l *hookLoop) watchOthers(ctx context.Context) error {
	h := l.hold
	_, state, err := l.scaling.Locate(ctx, l.opts.Instance)
	if err != nil {
		return err
	}
	h.tries.Max = time.Minute
	h.nextTry = time.Now().Add(h.tries.Next())
	l.change(func() {
		if departure, _ := l.state.Notices.hook(); departure.Kind != h.notice.Kind {
			return
		}
		l.heldBy, l.gone = nil, !state.Held() && !state.BeforeHooks()
		if state.Held() {
			l.heldBy = h.others
		}
	})
	return nil
}
