package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout/journal"
)

// Move is what a look at AWS calls for. The zero Move means that the goal is reached.
type Move struct {
	// Says is what is awaited or, with a Write, what that does.
	Says string
	// Key tells one write from another. A wait that has only one can leave it zero.
	Key Key
	// Write must be safe to repeat. Only a later look counts as proof of its effect.
	Write func(context.Context) error
	// Confirm makes the move wait until a second look, this much later, calls for it too.
	// A write that cannot be undone must have at least StaleFor.
	Confirm time.Duration
}

// Key is what a write does, and all that it does it to.
type Key struct{ verb, subjects string }

// KeyOf takes the subjects in any order.
func KeyOf(verb string, subjects ...string) Key {
	return Key{verb, strings.Join(slices.Sorted(slices.Values(subjects)), " ")}
}

// Await is the move of waiting.
func Await(format string, args ...any) Move { return Move{Says: fmt.Sprintf(format, args...)} }

// Reached reports whether nothing is left to wait for or to write.
func (m Move) Reached() bool { return m.Says == "" }

// Look reads AWS once, and says what is called for. It cannot write.
type Look func(context.Context) (Move, error)

var errBusy = errors.New("busy")

// BusyIf is for a Write's error, if AWS may have turned it down only for now. It is then tried again after another look.
func BusyIf(err error, busy bool) error {
	if busy {
		return errBusy
	}
	return err
}

// Suspect marks a look's finding that someone else has changed something. It may be only a stale
// read, so the wait returns the error only once looks have kept finding it for StaleFor.
func Suspect(err error) error {
	if err == nil {
		return nil
	}
	return suspicion{err}
}

type suspicion struct{ error }

func (e suspicion) Unwrap() error { return e.error }

const (
	deadlinePrefix = "deadline/"
	renewedPrefix  = "renewed/"
)

// Wait looks, and makes the moves that are called for, until the goal is reached. It outlasts errors
// that may pass. At the deadline it returns a *DeadlineError, and a limit of zero sets none.
//
// The deadline is stored under the name, which must be unique in the step, so a crash grants no more
// time. It starts again with each new write, since AWS cannot be late with what it was never asked.
func (r *Run) Wait(ctx context.Context, name string, limit time.Duration, look Look) error {
	name = r.journal.Steps[r.step].Name + "/" + string(r.journal.Phase.UndoneAs()) + "/" + name
	w := &wait{Run: r, name: name, limit: limit, written: map[Key]time.Time{}}
	w.renewIfLate()
	for {
		done, nap, err := w.turn(ctx, look)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case done:
			r.journal.Marks.Delete(deadlinePrefix+name, renewedPrefix+name)
			return nil
		case err != nil:
			return err
		}
		if err := r.nap(ctx, nap); err != nil {
			return err
		}
	}
}

// wait is one call of Wait.
type wait struct {
	*Run
	name  string
	limit time.Duration
	// written has each write that was tried, and when AWS accepted it.
	written map[Key]time.Time
	// finding is what looks have called for since a time, and is yet to be confirmed.
	finding      finding
	since        time.Time
	failingSince time.Time
}

// finding is a look's result, without its words.
type finding struct {
	key                        Key
	writes, reached, suspected bool
}

func (m Move) finding() finding {
	return finding{key: m.Key, writes: m.Write != nil, reached: m.Reached()}
}

// renewIfLate gives a fresh deadline to a wait whose own ran out while nobody was watching.
// It does so once, so that a job which is killed each time cannot keep a rollout going for ever.
func (w *wait) renewIfLate() {
	deadline, stored := w.journal.Marks.Get(deadlinePrefix + w.name)
	if _, renewed := w.journal.Marks.Get(renewedPrefix + w.name); stored && !renewed && deadline.Before(w.opened) {
		w.journal.Marks.Set(renewedPrefix+w.name, now())
		w.dropDeadline()
	}
}

func (w *wait) dropDeadline() {
	w.journal.Marks.Delete(deadlinePrefix + w.name)
}

// turn makes one look and its move, and says how long to sleep before the next.
func (w *wait) turn(ctx context.Context, look Look) (done bool, nap time.Duration, err error) {
	poll := w.session.engine.opts.Poll
	var move Move
	if err = w.watchAlarms(ctx); err == nil {
		move, err = look(context.WithValue(ctx, looking{}, true))
	} else {
		w.blindAt = time.Now()
	}
	repeats := move.Write != nil && time.Since(w.written[move.Key]) < w.Scaled(StaleFor)
	switch suspected, isSuspicion := errors.AsType[suspicion](err); {
	case isSuspicion:
		if w.unconfirmed(finding{suspected: true}, StaleFor) > 0 {
			w.ShowWaiting("looking again: " + cloud.Explain(err))
			return false, poll, nil
		}
		return false, 0, WithTrouble(cmp.Or(troubleOf(suspected.error), journal.Meddled), suspected.error)
	case err != nil, repeats: // AWS has accepted that write, and reads may not show it yet
	case move.Confirm > 0 && w.unconfirmed(move.finding(), move.Confirm) > 0:
		w.ShowWaiting(strings.TrimSuffix("looking a second time, before "+move.Says, ", before "))
		return false, w.unconfirmed(move.finding(), move.Confirm), nil
	case move.Write != nil:
		if err = w.write(ctx, move); err == nil && !w.written[move.Key].IsZero() {
			poll /= 4 // most writes show at once
		}
	case move.Reached():
		return true, 0, nil
	}
	w.finding, w.since = finding{}, time.Time{}
	return false, poll, w.goOn(ctx, move.Says, err)
}

// unconfirmed returns how much longer a finding must last.
func (w *wait) unconfirmed(found finding, window time.Duration) time.Duration {
	if found != w.finding || w.since.IsZero() {
		w.finding, w.since = found, time.Now()
	}
	return w.Scaled(window) - time.Since(w.since)
}

func (w *wait) write(ctx context.Context, move Move) error {
	w.ShowWaiting(move.Says)
	if _, tried := w.written[move.Key]; !tried {
		w.written[move.Key] = time.Time{}
		w.dropDeadline()
	}
	err := move.Write(ctx)
	if err == nil {
		w.written[move.Key] = time.Now()
	}
	if errors.Is(err, errBusy) {
		return nil
	}
	return err
}

// goOn returns nil if the wait may continue after a turn that ended so.
func (w *wait) goOn(ctx context.Context, waiting string, err error) error {
	if ctx.Err() != nil || err != nil && !mayPass(err) {
		return err
	}
	deadline, stored := w.journal.Marks.Get(deadlinePrefix + w.name)
	if !stored && w.limit > 0 {
		deadline = now().Add(w.limit)
		w.journal.Marks.Set(deadlinePrefix+w.name, deadline)
		if err := w.Save(); err != nil {
			return err
		}
	}
	if err == nil {
		w.failingSince = time.Time{}
	} else if w.failingSince.IsZero() {
		w.failingSince = time.Now()
	}
	switch overdue := w.limit > 0 && !now().Before(deadline); {
	case err != nil && (overdue || time.Since(w.failingSince) > outagePatience):
		return Pause("AWS has not answered for %s: %w", time.Since(w.failingSince).Round(time.Second), err) // unknown is not failed
	case err != nil:
		waiting = "retrying: " + cloud.Explain(err)
	case overdue:
		return &DeadlineError{w.limit, waiting}
	}
	w.ShowWaiting(waiting)
	return nil
}

// mayPass reports whether an error is one to try again after.
func mayPass(err error) bool {
	return cloud.Transient(err) && !is[stopError](err) && !is[journalError](err)
}
