package rollout

import (
	"context"
	"errors"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
)

const (
	// landWithin is how long a request with no reply is looked for.
	landWithin = 30 * time.Second

	deadlinePrefix = "deadline/"
)

func isDeadline(mark string) bool { return strings.HasPrefix(mark, deadlinePrefix) }

// Scaled returns a time that AWS needs to settle, as the engine's SettleScale has it.
func (r *Run) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * r.session.engine.opts.SettleScale)
}

// Look checks a condition once. It returns "" if it holds, and otherwise says
// what is awaited.
type Look func(context.Context) (waiting string, err error)

// Wait polls until the condition holds, through errors that may pass. The
// deadline is stored under the name, which must be unique in the step, so a crash
// grants no more time. At the deadline it returns a *DeadlineError. A limit of
// zero waits for ever.
func (r *Run) Wait(ctx context.Context, name string, limit time.Duration, look Look) error {
	name = deadlinePrefix + r.journal.Steps[r.step].Name + "/" + string(r.journal.Undoing) + "/" + name
	for {
		// It looks first, so that a resume finds what was finished meanwhile.
		waiting, err := look(ctx)
		if _, chosen := errors.AsType[stopError](err); chosen || ctx.Err() != nil || !cloud.Transient(err) && (err != nil || waiting == "") {
			return errors.Join(err, context.Cause(ctx))
		}
		deadline, stored := r.journal.mark(name)
		if !stored && limit > 0 {
			deadline = now().Add(limit)
			r.journal.Marks = append(r.journal.Marks, Mark{name, deadline})
			if err := r.Save(); err != nil {
				return err
			}
		}
		switch overdue := limit > 0 && !now().Before(deadline); {
		case overdue && err != nil:
			return Pause("AWS could not be read by the deadline: %w", err) // unknown is not failed
		case overdue:
			return &DeadlineError{limit, waiting}
		case err != nil:
			waiting = "retrying: " + cloud.Explain(err)
		}
		r.ShowWaiting(waiting)
		if err := pace.Sleep(ctx, r.session.engine.opts.Poll); err != nil {
			return err
		}
	}
}

// Call is a request that has no idempotency token.
type Call struct {
	// Name must be unique in the rollout.
	Name string
	// Find reports whether the call has had its effect.
	Find func(context.Context) (bool, error)
	// Send must use cloud.SendOnce.
	Send func(context.Context) error
}

// Once makes a call have its effect one time. It journals that the call may have
// been sent before sending it, and sends again only after a search has found nothing.
func (r *Run) Once(ctx context.Context, c Call) error {
	if landed, err := r.Landed(ctx, c); landed || err != nil {
		return err
	}
	r.journal.Marks = append(r.journal.Marks, Mark{"sent/" + c.Name, now()})
	if err := r.Save(); err != nil {
		return err
	}
	err := c.Send(ctx)
	if outcome := cloud.Classify(err); outcome != cloud.OK && outcome != cloud.Unknown {
		r.forget(c)
	}
	if err != nil {
		return err
	}
	return r.Save()
}

// Landed reports whether a call that may have been sent had its effect. An undo
// asks this before it concludes that there is nothing to undo.
func (r *Run) Landed(ctx context.Context, c Call) (bool, error) {
	if _, sent := r.journal.mark("sent/" + c.Name); !sent {
		return false, nil
	}
	// The search is timed from now, since the sender's clock may not have been ours.
	for end := time.Now().Add(r.Scaled(landWithin)); ; {
		last := !time.Now().Before(end)
		if found, err := c.Find(ctx); found || err != nil {
			return found, err
		}
		if last {
			r.forget(c)
			return false, nil
		}
		r.ShowWaiting("looking for the effect of an unanswered request: " + c.Name)
		if err := pace.Sleep(ctx, r.session.engine.opts.Poll); err != nil {
			return false, err
		}
	}
}

func (r *Run) forget(c Call) {
	r.journal.unmark(func(name string) bool { return name == "sent/"+c.Name })
}
