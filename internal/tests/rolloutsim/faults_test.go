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

// disturb arranges a command's troubles, and returns what ends them.
func (r *run) disturb(c *command, caller string, cancel func(), troubled bool) (calm func()) {
	var (
		ends   []func()
		acting sync.WaitGroup
	)
	inject := func(f gateway.Fault) {
		f.Caller, f.Before = caller, func(call gateway.Call) {
			if isWrite(call) {
				r.judgeCall(call)
			} else if call.Operation == "DescribeAlarms" {
				r.Do(func() { r.alarmRead = call.Sent })
			}
		}
		ends = append(ends, r.Inject(f))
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
	for n := 0; troubled && (n == 0 || r.chance(45)); n++ {
		r.note("trouble: %s", r.trouble(c, inject, later, cancel))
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

func (r *run) trouble(c *command, inject func(gateway.Fault), later func(time.Duration, func()), cancel func()) string {
	write, soon := from(r.rand.IntN(pick(r, 2, 4, 12)), isWrite), r.upTo(pick(r, 3*time.Second, 10*time.Second, 40*time.Second))
	kind := pick(r, "cancel", "cancel", "cancel during a write", "cancel during a write", "kill", "throttling", "denial", "denial",
		"lost reply", "lost request", "stale read", "stale read", "expired credentials", "meddling", "push")
	if r.safeguards.Alarms != nil && r.chance(30) {
		kind = "alarm"
	}
	switch kind {
	case "alarm":
		later(soon, func() { r.setAlarm(true) })
	case "cancel":
		later(soon, cancel)
	case "cancel during a write":
		inject(gateway.Fault{Times: 1, Delay: r.upTo(maxLate), When: func(call gateway.Call) bool {
			struck := write(call)
			if struck {
				time.AfterFunc(time.Microsecond, cancel)
			}
			return struck
		}})
	case "kill":
		var dead atomic.Bool
		inject(gateway.Fault{Times: 1, When: write, Failure: pick(r, gateway.Drop, gateway.HangUp), After: func(gateway.Call) {
			dead.Store(true)
			cancel()
		}})
		inject(gateway.Fault{Failure: gateway.Drop, When: func(gateway.Call) bool { return dead.Load() }})
	case "throttling":
		inject(gateway.Fault{Times: 1 + r.rand.IntN(6), Failure: gateway.Throttle, When: from(r.rand.IntN(80), isAny)})
	case "denial":
		c.denied = true
		inject(gateway.Fault{Times: pick(r, 1, 1, 0), Failure: gateway.Deny, When: oneAction(pick(r, write, from(r.rand.IntN(60), isRead)))})
	case "lost reply":
		inject(gateway.Fault{Times: 1, Failure: pick(r, gateway.HangUp, gateway.ErrorAfter), When: write})
	case "lost request":
		inject(gateway.Fault{Times: 1 + r.rand.IntN(4), Failure: pick(r, gateway.Drop, gateway.ErrorBefore), When: write})
	case "stale read":
		inject(gateway.Fault{Times: 1, Stale: maxStale, When: afterAWrite(r.rand.IntN(8)-1, r.rand.IntN(4))})
	case "expired credentials":
		inject(gateway.Fault{Failure: gateway.Expire, When: func(call gateway.Call) bool { return call.At.After(c.began.Add(soon)) }})
	case "meddling":
		later(soon, r.meddleOnce)
	case "push":
		later(soon, r.pushOne)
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
