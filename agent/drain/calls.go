package drain

import (
	"slices"
	"time"
)

// call is one run of the handler, for a notice or for its withdrawal.
type call struct {
	Notice notice `json:"notice"`
	// Undo says that the notice has gone.
	Undo bool `json:"undo,omitempty"`
	// Deadline is when the handler's process group is ended.
	Deadline time.Time `json:"deadline"`
	// Result is "" until it has ended. A call that was cut off has none, and is made again.
	Result result `json:"result,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// result is how a call ended. Results are a metric label.
type result string

const (
	succeeded result = "succeeded"
	failed    result = "failed"
	ranOut    result = "deadline"
	// superseded is for a notice that has gone. Its undo must wait, since it would put back a host that another notice takes away.
	superseded result = "superseded"
)

func (c call) is(other call) bool { return c.Notice.is(other.Notice) && c.Undo == other.Undo }

// updateCalls gives each notice a call, and notes the ones that have ended.
func (s snapshot) updateCalls() []call {
	if s.settings.Handler == "" {
		return nil
	}
	calls := slices.DeleteFunc(slices.Clone(s.Calls), func(c call) bool { return c.Undo && c.Result != "" })
	for _, n := range s.Notices {
		if !slices.ContainsFunc(calls, func(c call) bool { return c.Notice.is(n) }) {
			// An earlier notice of this kind is not worth withdrawing any more.
			calls = slices.DeleteFunc(calls, func(c call) bool { return c.Notice.Kind == n.Kind && c.Notice.ID == n.ID })
			calls = append(calls, call{Notice: n})
		}
	}
	for i := range calls {
		c := &calls[i]
		switch inForce := slices.ContainsFunc(s.Notices, c.Notice.is); {
		case inForce && c.Result == "":
			c.Deadline = s.Notices.earliest().Deadline
		case inForce, c.Undo && s.mayReturn():
		case s.mayReturn():
			*c = call{Notice: c.Notice, Undo: true, Deadline: s.now.Add(s.settings.Timeout)}
		default:
			*c = call{Notice: c.Notice, Result: superseded}
		}
		switch {
		case c.Result != "":
		case c.is(s.called):
			c.Result, c.Detail = s.called.Result, s.called.Detail
		case !s.now.Before(c.Deadline):
			c.Result, c.Detail = ranOut, "it had not ended by the deadline"
		}
	}
	return calls
}

// dueCall returns the oldest call that has not ended. They run one at a time.
func (s snapshot) dueCall() (call, bool) {
	if i := slices.IndexFunc(s.Calls, func(c call) bool { return c.Result == "" }); i >= 0 {
		return s.Calls[i], true
	}
	return call{}, false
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
