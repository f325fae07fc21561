// Package world is what the sandbox's services share: one lock, one clock,
// one source of ids and one timeline.
//
// Services have no locks and no goroutines of their own. Their methods run
// inside [World.Do] or in a scheduled event, so each sees the others at rest.
// Nothing may block while it holds the world: that would stall a virtual clock.
package world

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Every ARN in the sandbox names this account and region, whichever region a
// request was signed for.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

// World is the shared state under all services.
type World struct {
	// Rand is seeded, so that a seed gives the same ids and choices.
	Rand *rand.Rand

	mu       sync.Mutex
	speed    float64
	now      time.Time
	queue    queue
	added    uint64
	alarm    *time.Timer
	closed   bool
	timeline []Event
}

// Event is one line of the timeline.
type Event struct {
	At   time.Time
	Text string
}

// New returns a world in which AWS's own work passes speed times faster than
// the caller's clock.
func New(speed float64, seed uint64) *World {
	return &World{speed: speed, now: time.Now(), Rand: rand.New(rand.NewPCG(seed, 0))}
}

// Do brings the world up to the present and runs fn with it held.
func (w *World) Do(fn func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	present := time.Now()
	for !w.closed && len(w.queue) > 0 && !w.queue[0].due.After(present) {
		next := heap.Pop(&w.queue).(*Timer)
		if next.fn != nil {
			// An event sees its own due time, so chains of events do not drift.
			w.now = next.due
			next.fn()
		}
	}
	w.now = present
	fn()
	w.setAlarm()
}

func (w *World) setAlarm() {
	switch {
	case w.closed || len(w.queue) == 0:
		if w.alarm != nil {
			w.alarm.Stop()
		}
	case w.alarm == nil:
		w.alarm = time.AfterFunc(time.Until(w.queue[0].due), func() { w.Do(func() {}) })
	default:
		w.alarm.Reset(time.Until(w.queue[0].due))
	}
}

// Close stops the clock. State stays readable through Do.
func (w *World) Close() { w.Do(func() { w.closed = true }) }

// Now is the time on the caller's clock, for timestamps.
func (w *World) Now() time.Time { return w.now }

// Work runs fn once d of AWS's own work is done: a boot, an install, a health
// check. The world's speed shortens it.
func (w *World) Work(d time.Duration, fn func()) *Timer { return w.After(w.Scaled(d), fn) }

// Scaled is how long d of AWS's own work takes on the caller's clock.
func (w *World) Scaled(d time.Duration) time.Duration { return time.Duration(float64(d) / w.speed) }

// After runs fn after d on the caller's clock. It is for the time-outs that
// AWS imposes on callers, who do not get any faster with the world.
func (w *World) After(d time.Duration, fn func()) *Timer {
	w.added++
	t := &Timer{due: w.now.Add(d), order: w.added, fn: fn}
	heap.Push(&w.queue, t)
	return t
}

// Hex returns n random hexadecimal digits, for ids.
func (w *World) Hex(n int) string { return w.Chars(n, "0123456789abcdef") }

// Chars returns n characters drawn from alphabet.
func (w *World) Chars(n int, alphabet string) string {
	id := make([]byte, n)
	for i := range id {
		id[i] = alphabet[w.Rand.IntN(len(alphabet))]
	}
	return string(id)
}

// UUID returns a random id in the usual five groups.
func (w *World) UUID() string {
	return fmt.Sprintf("%s-%s-%s-%s-%s", w.Hex(8), w.Hex(4), w.Hex(4), w.Hex(4), w.Hex(12))
}

// ARN names a resource of the sandbox's account.
func ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + Account + ":" + resource
}

// maxTimeline bounds the memory of a sandbox that is left running.
const maxTimeline = 50_000

// Notef adds a line to the timeline.
func (w *World) Notef(format string, args ...any) {
	if len(w.timeline) == maxTimeline {
		w.timeline = append([]Event(nil), w.timeline[maxTimeline/2:]...)
	}
	w.timeline = append(w.timeline, Event{w.now, fmt.Sprintf(format, args...)})
}

// Timeline is what has happened, oldest first.
func (w *World) Timeline() []Event { return w.timeline }
