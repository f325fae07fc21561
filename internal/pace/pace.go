// Package pace spaces out the passes of a polling loop.
package pace

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits for d, or returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error { return SleepOrWake(ctx, d, nil) }

// SleepOrWake is a Sleep that a signal on wake cuts short.
func SleepOrWake(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
	return ctx.Err()
}

// Poll makes passes until ctx ends, and tells after how each went. A pass says how
// long to wait for the next. After an error, retry does.
func Poll(ctx context.Context, wake <-chan struct{}, retry Backoff, pass func(context.Context) (time.Duration, error), after func(error)) {
	for wait := time.Duration(0); SleepOrWake(ctx, wait, wake) == nil; {
		var err error
		if wait, err = pass(ctx); err != nil {
			wait = retry.Next()
		} else {
			retry.Reset()
		}
		after(err)
	}
}

// Wakeup ends a loop's sleep early. Several that come while the loop works count as one.
type Wakeup chan struct{}

// NewWakeup returns one with nothing pending.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Wake never blocks.
func (b Wakeup) Wake() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Jitter returns d give or take a tenth, so that hosts that booted together
// drift apart while the average stays d.
func Jitter(d time.Duration) time.Duration { return d - d/10 + rand.N(d/5+1) }

// Backoff yields waits that grow by half, from Min up to Max.
type Backoff struct {
	Min, Max time.Duration
	last     time.Duration
}

// Next returns the next wait, with jitter.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(b.last+b.last/2, b.Min), b.Max)
	return Jitter(b.last)
}

// Reset starts again from Min.
func (b *Backoff) Reset() { b.last = 0 }
