package rollout

import (
	"context"
	"sync"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
)

// The safety windows. Options.SettleScale multiplies them.
const (
	// landWithin is how long after it was given up a request may still take effect.
	landWithin = 30 * time.Second
	// StaleFor is how long a read may trail a write.
	StaleFor = 20 * time.Second
)

// Scaled returns a time that AWS needs to settle, as the engine's SettleScale has it.
func (r *Run) Scaled(d time.Duration) time.Duration { return r.session.scaled(d) }

func (s *Session) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * s.engine.opts.SettleScale)
}

// writes knows until when a session's writes to AWS may still take effect.
type writes struct {
	mu     sync.Mutex
	landed time.Time
}

func (w *writes) mayLandUntil(t time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.After(w.landed) {
		w.landed = t
	}
}

// landedBy is in the future while a write of unknown outcome may be on its way.
func (w *writes) landedBy() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.landed
}

func (s *Session) noteAttempt(action string, err error) {
	switch outcome := cloud.Classify(err); {
	case cloud.IsRead(action), cloud.Local(err):
	case outcome == cloud.OK:
		s.writes.mayLandUntil(time.Now())
	case outcome == cloud.Unknown:
		s.writes.mayLandUntil(time.Now().Add(s.scaled(landWithin)))
	}
}

// readableAt is when every read will show every write that was sent so far.
func (s *Session) readableAt() time.Time { return s.writes.landedBy().Add(s.scaled(StaleFor)) }

// awaitEarlier keeps a plan from resting on a read that trails the rollout before it. The time is by another machine's clock.
func (s *Session) awaitEarlier(ctx context.Context, settled time.Time) error {
	wait := min(time.Until(settled), s.scaled(landWithin+StaleFor))
	if wait <= 0 {
		return nil
	}
	s.ShowWaiting("waiting for AWS to show the last rollout's writes")
	return pace.Sleep(ctx, wait)
}

// AwaitSettled is for an undo that takes capacity away. It waits until reads show all that the rollout wrote before the undo began.
func (r *Run) AwaitSettled(ctx context.Context) error {
	return r.sleepUntil(ctx, r.settled, "waiting for AWS to show the last write")
}

// awaitLanding keeps a request that was given up from taking effect in the middle of a later step.
func (r *Run) awaitLanding(ctx context.Context) error {
	return r.sleepUntil(ctx, r.session.writes.landedBy(), "waiting, in case a request that had no reply is still on its way")
}

// EndPart is for a step that repeats some parts an unknown number of times. It does what the engine does between two steps.
func (r *Run) EndPart(ctx context.Context, advance func()) error {
	r.journal.Marks.DeletePrefix(toldPrefix)
	if err := r.awaitLanding(ctx); err != nil {
		return err
	}
	advance()
	return r.Save()
}

func (r *Run) sleepUntil(ctx context.Context, t time.Time, why string) error {
	if time.Until(t) <= 0 {
		return nil
	}
	r.ShowWaiting(why)
	return pace.Sleep(ctx, time.Until(t))
}
