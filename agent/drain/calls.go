package drain

import (
	"slices"
	"time"
)

// undoAgain is the pause before an undo that has failed is tried again.
const undoAgain = time.Minute

// call is one run of the handler, for a notice or for its withdrawal.
type call struct {
	Notice notice `json:"notice"`
	// Undo says that the notice has gone.
	Undo bool `json:"undo,omitempty"`
	// Since is set for an undo, and for a call that is made again after a reboot.
	Since time.Time `json:"since,omitzero"`
	// Deadline is when the handler's process group is ended.
	Deadline time.Time `json:"deadline"`
	// Boot is the boot that it is for. What a handler has stopped runs again after the next.
	Boot string `json:"boot,omitempty"`
	// Result is "" until it has ended. A call that was cut off has none, and is made again.
	Result result `json:"result,omitempty"`
	// Detail says how it failed. An undo that is tried again keeps that of the try before.
	Detail string    `json:"detail,omitempty"`
	Ended  time.Time `json:"ended,omitzero"`
	// NotStarted says that the program could not be started, and so has left nothing to undo.
	NotStarted bool `json:"not_started,omitempty"`
}

// result is how a call ended. Results are a metric label.
type result string

const (
	succeeded result = "succeeded"
	failed    result = "failed"
	ranOut    result = "deadline"
	// superseded is for a notice that has gone, or has given way to a departure. Its undo must
	// wait, since it would put back a host that another notice takes away.
	superseded result = "superseded"
)

func (c call) is(other call) bool {
	return c.Notice.is(other.Notice) && c.Undo == other.Undo && c.Since.Equal(other.Since)
}

func (c call) undone() bool { return c.Undo && c.Result == succeeded }

func (c call) wentWrong() bool { return c.Result == failed || c.Result == ranOut }

// updateCalls gives each notice a call, and notes the ones that have ended.
func (s snapshot) updateCalls() snapshot {
	if s.settings.Handler == "" {
		s.Calls = nil
		return s
	}
	calls := slices.DeleteFunc(slices.Clone(s.Calls), func(c call) bool {
		gone := !slices.ContainsFunc(s.Notices, c.Notice.is)
		return c.undone() || gone && c.NotStarted
	})
	for _, n := range s.Notices {
		if !slices.ContainsFunc(calls, func(c call) bool { return c.Notice.is(n) }) {
			// An earlier notice of this kind is not worth withdrawing any more.
			calls = slices.DeleteFunc(calls, func(c call) bool { return c.Notice.isLike(n) })
			calls = append(calls, call{Notice: n, Boot: s.boot})
		}
	}
	for i, c := range calls {
		if at := slices.IndexFunc(s.Notices, c.Notice.is); at >= 0 {
			c = s.whileInForce(c, s.Notices[at])
		} else {
			c = s.onceGone(c)
		}
		if calls[i] = s.withResult(c); calls[i].Result == failed && c.Result == "" {
			s.failedAt = s.now
		}
	}
	s.Calls = calls
	return s
}

func (s snapshot) whileInForce(c call, n notice) call {
	givesWay := !n.leaving() && s.Notices.leaving() && !s.awaitsHook()
	switch {
	case c.Boot != s.boot && !s.confirmed(n):
		return c
	case c.Boot != s.boot && n.leaving() && !s.now.Before(n.Deadline):
		c.Boot = s.boot
	case c.Boot != s.boot, c.Result == superseded && !givesWay:
		c = call{Notice: n, Since: s.now, Boot: s.boot}
	}
	if c.Result == "" && givesWay {
		c.Result = superseded
	}
	if c.Result == "" {
		c.Notice, c.Deadline = n, s.deadlineOf(c, n)
	}
	return c
}

// confirmed reports whether a notice from before a reboot is known to hold still. The reboot may have been what settled it.
func (s snapshot) confirmed(n notice) bool {
	switch r := s.readings; n.Kind {
	case maintenance:
		return r.Maintenance.Known && s.turnSettled()
	case rebalance:
		return r.Rebalance.Known && s.turnSettled()
	case spot:
		return r.Spot.Known
	default:
		return r.TargetState.Known
	}
}

func (s snapshot) deadlineOf(c call, n notice) time.Time {
	deadline := n.Deadline
	if !n.leaving() && !deadline.After(c.Since) {
		deadline = c.Since.Add(s.settings.Timeout) // the event is late, and the host has rebooted meanwhile
	}
	if end := s.Notices.ruling(); end.leaving() && end.Deadline.After(n.Since) && end.Deadline.Before(deadline) {
		return end.Deadline
	}
	return deadline
}

// onceGone starts an undo when the host is known to stay. Only another notice ends it: metadata that cannot be read does not.
func (s snapshot) onceGone(c call) call {
	again := c.Undo && (c.Boot != s.boot || c.wentWrong() && s.now.Sub(c.Ended).Abs() >= undoAgain)
	switch {
	case s.mayReturn() && !c.Undo:
		return call{Notice: c.Notice, Undo: true, Since: s.now, Deadline: s.now.Add(s.settings.Timeout), Boot: s.boot}
	case s.mayReturn() && again:
		return call{Notice: c.Notice, Undo: true, Since: s.now, Deadline: s.now.Add(s.settings.Timeout), Boot: s.boot, Detail: c.Detail}
	case c.Undo && len(s.Notices) == 0:
		return c
	}
	return call{Notice: c.Notice, Boot: s.boot, Result: superseded}
}

func (s snapshot) withResult(c call) call {
	switch {
	case c.Result != "" || !s.mayRun(c):
		return c
	case c.is(s.called):
		c.Result, c.Detail = s.called.Result, s.called.Detail
		c.NotStarted = s.called.NotStarted && c.Since.IsZero()
	case !c.Deadline.After(c.Notice.Since):
		c.Result, c.Detail, c.NotStarted = ranOut, "it was not run, since the deadline had passed when the notice came", true
	case !s.now.Before(c.Deadline):
		c.Result, c.Detail = ranOut, "it had not ended by the deadline"
	default:
		return c
	}
	c.Ended = s.now
	return c
}

func (s snapshot) mayRun(c call) bool {
	return c.Boot == s.boot && (c.Undo || !c.Notice.hooked() || !s.awaitsHook())
}

// dueCall returns the call that should be running. They run one at a time: a Spot notice's first, and then the oldest.
func (s snapshot) dueCall() (call, bool) {
	due := slices.DeleteFunc(slices.Clone(s.Calls), func(c call) bool { return c.Result != "" || !s.mayRun(c) })
	if len(due) == 0 {
		return call{}, false
	}
	urgent := slices.IndexFunc(due, func(c call) bool { return c.Notice.Kind == spot })
	return due[max(urgent, 0)], true
}

// handlerDone reports whether no call is running, or has yet to.
func (s snapshot) handlerDone() bool {
	return !slices.ContainsFunc(s.Calls, func(c call) bool {
		return c.Result == "" || c.Boot != s.boot && c.Notice.leaving()
	})
}

func (s snapshot) handlerRanOut() bool {
	return slices.ContainsFunc(s.Calls, func(c call) bool { return c.Result == ranOut })
}

// endedSince returns the calls that have got their result since an earlier snapshot.
func (s snapshot) endedSince(before snapshot) []call {
	return slices.DeleteFunc(slices.Clone(s.Calls), func(c call) bool {
		return c.Result == "" || c.Result == superseded ||
			slices.ContainsFunc(before.Calls, func(b call) bool { return b.is(c) && b.Result != "" })
	})
}
