package autoscaling

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/world"
)

// Transition is the moment at which a hook fires.
type Transition string

// The transitions.
const (
	Launching Transition = "autoscaling:EC2_INSTANCE_LAUNCHING"
	Ending    Transition = "autoscaling:EC2_INSTANCE_TERMINATING"
)

// Result is how a lifecycle action ends.
type Result string

// The results.
const (
	Continue Result = "CONTINUE"
	Abandon  Result = "ABANDON"
)

// Hook holds instances in a Wait state.
type Hook struct {
	Name       string
	Transition Transition
	// Timeout is on the caller's clock, and defaults to an hour.
	Timeout time.Duration
	// Default is the result on time-out, and defaults to Abandon.
	Default  Result
	Metadata string
}

func (h Hook) globalTimeout() time.Duration { return min(48*time.Hour, 100*h.Timeout) }

// action is one hook's hold on one instance.
type action struct {
	hook    Hook
	opened  time.Time
	timeout *world.Timer
}

// ActionEnd records how a lifecycle action ended.
type ActionEnd struct {
	Instance, Hook string
	At             time.Time
	Result         Result
	// Expired is true if it timed out, and so took the hook's default result.
	Expired bool
}

// EndedActions lists the actions that were completed or expired, oldest first.
// One that was cut short, as by another hook's ABANDON, has no result and is not listed.
func (s *Service) EndedActions() []ActionEnd { return s.ended }

// PutHook adds or replaces a hook. Instances already past its transition miss it.
func (g *Group) PutHook(h Hook) {
	h.Timeout, h.Default = cmp.Or(h.Timeout, time.Hour), cmp.Or(h.Default, Abandon)
	if i := g.hookIndex(h.Name); i >= 0 {
		g.Hooks[i] = h
		return
	}
	g.Hooks = append(g.Hooks, h)
}

// DeleteHook removes a hook. Launches that it holds are abandoned, and departures go on.
func (g *Group) DeleteHook(name string) {
	i := g.hookIndex(name)
	if i < 0 {
		return
	}
	result := Continue
	if g.Hooks[i].Transition == Launching {
		result = Abandon
	}
	g.Hooks = slices.Delete(g.Hooks, i, i+1)
	for _, m := range slices.Clone(g.members) {
		m.Complete(name, result)
	}
}

func (g *Group) hookIndex(name string) int {
	return slices.IndexFunc(g.Hooks, func(h Hook) bool { return h.Name == name })
}

func (m *Member) await(transition Transition, wait State, proceed func(Result)) {
	for _, h := range m.Group.Hooks {
		if h.Transition == transition {
			m.actions = append(m.actions, &action{hook: h, opened: m.Group.s.w.Now()})
			m.Heartbeat(h.Name)
		}
	}
	if len(m.actions) == 0 {
		proceed(Continue)
		return
	}
	m.proceed = proceed
	m.become(wait)
}

func (m *Member) actionIndex(hook string) int {
	return slices.IndexFunc(m.actions, func(a *action) bool { return a.hook.Name == hook })
}

// HeldBy reports whether the hook has an action open on the member.
func (m *Member) HeldBy(hook string) bool { return m.actionIndex(hook) >= 0 }

// Heartbeat restarts the time-out of the hook's action, and reports whether one was open.
func (m *Member) Heartbeat(hook string) bool {
	i := m.actionIndex(hook)
	if i < 0 {
		return false
	}
	a, w := m.actions[i], m.Group.s.w
	a.timeout.Stop()
	a.timeout = w.After(min(a.hook.Timeout, a.hook.globalTimeout()-w.Now().Sub(a.opened)), func() {
		w.Notef("hook %s timed out on %s", hook, m.Instance.ID)
		m.end(hook, a.hook.Default, true)
	})
	return true
}

// Complete ends the hook's action, and reports whether one was open.
func (m *Member) Complete(hook string, result Result) bool { return m.end(hook, result, false) }

func (m *Member) end(hook string, result Result, expired bool) bool {
	i := m.actionIndex(hook)
	if i < 0 {
		return false
	}
	s := m.Group.s
	s.ended = append(s.ended, ActionEnd{m.Instance.ID, hook, s.w.Now(), result, expired})
	m.actions[i].timeout.Stop()
	m.actions = slices.Delete(m.actions, i, i+1)
	if result == Abandon || len(m.actions) == 0 {
		m.interrupt()
		m.proceed(result)
	}
	return true
}
