package rollout

import (
	"context"
	"errors"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
)

// Call is a request that has no idempotency token, or one that expires.
type Call struct {
	// Name must be unique in the rollout.
	Name string
	// Find reports whether the call has had its effect.
	Find func(context.Context) (bool, error)
	// Send must use cloud.SendOnce.
	Send func(context.Context) error
	// FoundFor, unless it is 0, is how long after the call Find is sure to see its effect.
	FoundFor time.Duration
}

// ErrUntraceable means that a call may have had its effect, and that AWS would no longer show it.
var ErrUntraceable = errors.New("its request had no reply, and is too long ago for AWS to show what came of it")

// Once makes a call have its effect one time. It journals that the call may have
// been sent before sending it, and sends again only after a search has found nothing.
func (r *Run) Once(ctx context.Context, c Call) error {
	if landed, err := r.Landed(ctx, c); landed || err != nil {
		return err
	}
	r.journal.Marks.Set("sent/"+c.Name, now())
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
	sentAt, sent := r.journal.Marks.Get("sent/" + c.Name)
	if !sent {
		return false, nil
	}
	// The search is timed from now, since the sender's clock may not have been ours.
	for end := time.Now().Add(r.Scaled(landWithin)); ; {
		last := !time.Now().Before(end)
		if found, err := c.Find(ctx); found || err != nil {
			return found, err
		}
		if last && c.FoundFor > 0 && time.Since(sentAt) > c.FoundFor {
			return false, ErrUntraceable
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
	r.journal.Marks.Delete("sent/" + c.Name)
}
