package rolloutsim

import (
	"sync"
	"sync/atomic"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/sandbox/gateway"
)

func isWrite(c gateway.Call) bool { return c.Service != "dynamodb" && !cloud.IsRead(c.Action()) }
func isRead(c gateway.Call) bool  { return c.Service != "dynamodb" && cloud.IsRead(c.Action()) }
func isAny(gateway.Call) bool     { return true }

// readsOnly is for any action, the table's too.
func readsOnly(action string) bool { return cloud.IsRead(action) || action == "dynamodb:Query" }

// from matches the calls of a sort, once some of them have passed.
func from(skip int, sort func(gateway.Call) bool) func(gateway.Call) bool {
	return func(c gateway.Call) bool {
		if sort(c) {
			skip--
		}
		return skip < 0 && sort(c)
	}
}

// afterAWrite matches the reads that follow one of the writes, which are those that staleness can mislead.
func afterAWrite(writes, reads int) func(gateway.Call) bool {
	written, read := from(writes, isWrite), from(reads, isRead)
	past := false
	return func(c gateway.Call) bool {
		past = written(c) || past
		return past && read(c)
	}
}

// act is something that a person does while a process runs.
type act struct {
	name string
	do   func()
}

// disturb arranges a process's troubles, and returns what ends them. It shows watch each write, and each read of the alarm.
func (s *scene) disturb(p *process, troubled bool, watch func(gateway.Call), acts ...act) (calm func()) {
	var (
		ends   []func()
		acting sync.WaitGroup
	)
	inject := func(f gateway.Fault) {
		f.Caller, f.Before = p.caller, watch
		ends = append(ends, s.Inject(f))
	}
	later := func(d time.Duration, act func()) {
		acting.Add(1)
		timer := time.AfterFunc(d, func() { defer acting.Done(); act() })
		ends = append(ends, func() {
			if timer.Stop() {
				acting.Done()
			}
		})
	}
	for n := 0; troubled && (n == 0 || s.chance(45)); n++ {
		s.note("trouble: %s", s.trouble(p, inject, later, acts))
	}
	inject(gateway.Fault{When: isWrite})
	inject(gateway.Fault{Operation: "DescribeAlarms"})
	return func() {
		for _, end := range ends {
			end()
		}
		acting.Wait()
	}
}

var faults = []string{
	"cancel", "cancel", "cancel during a write", "cancel during a write", "kill", "throttling", "denial", "denial",
	"lost reply", "lost request", "stale read", "stale read", "expired credentials",
}

func (s *scene) trouble(p *process, inject func(gateway.Fault), later func(time.Duration, func()), acts []act) string {
	write := from(s.below(pick(s, 2, 4, 12)), isWrite)
	soon := s.upTo(pick(s, 3*time.Second, 10*time.Second, 40*time.Second))
	if s.guarded() && s.chance(30) {
		later(soon, func() { s.setAlarm(true) })
		return "alarm"
	}
	i := s.below(len(acts) + len(faults))
	if i < len(acts) {
		later(soon, acts[i].do)
		return acts[i].name
	}
	p.faulted = true
	kind := faults[i-len(acts)]
	switch kind {
	case "cancel":
		later(soon, p.cancel)
	case "cancel during a write":
		inject(gateway.Fault{Times: 1, Delay: s.upTo(maxLate), When: func(call gateway.Call) bool {
			struck := write(call)
			if struck {
				time.AfterFunc(time.Microsecond, p.cancel)
			}
			return struck
		}})
	case "kill":
		var dead atomic.Bool
		inject(gateway.Fault{Times: 1, When: write, Failure: pick(s, gateway.Drop, gateway.HangUp), After: func(gateway.Call) {
			dead.Store(true)
			p.cancel()
		}})
		inject(gateway.Fault{Failure: gateway.Drop, When: func(gateway.Call) bool { return dead.Load() }})
	case "throttling":
		inject(gateway.Fault{Times: 1 + s.below(6), Failure: gateway.Throttle, When: from(s.below(80), isAny)})
	case "denial":
		p.denied = true
		inject(gateway.Fault{Times: pick(s, 1, 1, 0), Failure: gateway.Deny, When: oneAction(pick(s, write, from(s.below(60), isRead)))})
	case "lost reply":
		inject(gateway.Fault{Times: 1, Failure: pick(s, gateway.HangUp, gateway.ErrorAfter), When: write})
	case "lost request":
		inject(gateway.Fault{Times: 1 + s.below(4), Failure: pick(s, gateway.Drop, gateway.ErrorBefore), When: write})
	case "stale read":
		inject(gateway.Fault{Times: 1, Stale: maxStale, When: afterAWrite(s.below(8)-1, s.below(4))})
	case "expired credentials":
		inject(gateway.Fault{Failure: gateway.Expire, When: func(call gateway.Call) bool { return call.At.After(p.began.Add(soon)) }})
	}
	return kind
}

// oneAction matches every call of the action that first matches, as a policy that lacks it would.
func oneAction(first func(gateway.Call) bool) func(gateway.Call) bool {
	action := ""
	return func(c gateway.Call) bool {
		if action == "" && first(c) {
			action = c.Action()
		}
		return c.Action() == action
	}
}
