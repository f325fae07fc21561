package lambdarelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
)

// whenIdle asks decide about $LATEST, whenever that will take a write.
func (w *work) whenIdle(ctx context.Context, r *rollout.Run, decide func(awslambda.Function) (rollout.Move, error)) error {
	return r.Wait(ctx, "idle", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		f, err := w.lambda.Get(ctx, awslambda.Latest)
		if err != nil || f.Busy != "" {
			return rollout.Move{Says: f.Busy}, err
		}
		return decide(f)
	})
}

// ifUnchanged is a write that Lambda refuses if its subject has changed since the look. That only makes for another look.
func ifUnchanged(says string, write func(context.Context) error) rollout.Move {
	return rollout.Move{Says: says, Write: func(ctx context.Context) error {
		err := write(ctx)
		return rollout.BusyIf(err, awslambda.IsStale(err))
	}}
}

func othersCode(f awslambda.Function) error {
	return rollout.Suspect(fmt.Errorf("someone else has put %s in $LATEST", f.Code().Short()))
}

func (w *work) setCode(ctx context.Context, r *rollout.Run) error {
	return w.whenIdle(ctx, r, func(f awslambda.Function) (rollout.Move, error) {
		sent := w.SentAt != "" && w.SentAt != f.Revision
		switch {
		case sent && f.Failure != "":
			w.SentAt = "" // so that a resume sends it again
			return rollout.Move{}, fmt.Errorf("the update failed: %s", f.Failure)
		case f.SHA256 == w.After.Code.SHA256 && f.Failure == "":
			return rollout.Move{}, nil
		case f.SHA256 != w.Latest.SHA256 && f.SHA256 != w.After.Code.SHA256:
			return rollout.Move{}, othersCode(f)
		}
		return ifUnchanged("updating $LATEST", func(ctx context.Context) error {
			w.SentAt = f.Revision
			if err := r.Save(); err != nil {
				return err
			}
			return w.lambda.SetCode(ctx, f, w.After.Code)
		}), nil
	})
}

// restoreCode matters even behind an alias: the next change of settings would
// publish whatever $LATEST holds.
func (w *work) restoreCode(ctx context.Context, r *rollout.Run) error {
	if w.Latest.Image != "" && w.Alias != "" && errors.Is(w.verifyImage(ctx, w.Latest), images.ErrMissing) {
		r.Record("left $LATEST alone: ECR no longer has its earlier image, %s", w.Latest)
		return nil
	}
	return w.putBack(ctx, r, w.Latest)
}

// putBack gives $LATEST some earlier code, unless it holds someone else's.
func (w *work) putBack(ctx context.Context, r *rollout.Run, old awslambda.Code) error {
	sentAt := ""
	return w.whenIdle(ctx, r, func(f awslambda.Function) (rollout.Move, error) {
		switch demoted := w.has(promote) && f.SHA256 == w.Before.Code.SHA256; {
		case f.SHA256 == old.SHA256:
			return rollout.Move{}, nil
		case f.SHA256 != w.After.Code.SHA256 && !demoted:
			r.Record("left $LATEST alone: it holds someone else's code")
			return rollout.Move{}, nil
		case sentAt != "" && sentAt != f.Revision && f.Failure != "":
			return rollout.Move{}, fmt.Errorf("the old code could not be put back: %s", f.Failure)
		}
		return ifUnchanged("putting the old code back", func(ctx context.Context) error {
			sentAt = f.Revision
			return w.lambda.SetCode(ctx, f, old)
		}), w.keepRollback(code, f.Failure == "")
	})
}

// keepRollback refuses to undo the move by which a rollback has put callers on the good code.
func (w *work) keepRollback(m move, done bool) error {
	if w.rollback && m == w.commitsAt() && done {
		return rollout.ErrCommitted
	}
	return nil
}

// publishVersion publishes the given code as a version, and waits until that can be called.
func (w *work) publishVersion(ctx context.Context, r *rollout.Run, into *release) error {
	err := w.whenIdle(ctx, r, func(f awslambda.Function) (rollout.Move, error) {
		switch {
		case into.Version != "":
			return rollout.Move{}, nil
		case f.SHA256 != into.Code.SHA256:
			return rollout.Move{}, othersCode(f)
		}
		return ifUnchanged("publishing", func(ctx context.Context) (err error) {
			into.Version, err = w.lambda.Publish(ctx, f)
			return err
		}), nil
	})
	if err != nil {
		return err
	}
	return w.awaitCallable(ctx, r, into.Version)
}

// awaitCallable waits until a version takes calls, and wakes it if need be.
func (w *work) awaitCallable(ctx context.Context, r *rollout.Run, version string) error {
	return r.Wait(ctx, "version", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		f, err := w.lambda.Get(ctx, version)
		switch {
		case errors.Is(err, awslambda.ErrUnknown):
			err = rollout.Suspect(err)
		case takesCalls(f) != nil:
			err = takesCalls(f)
		case f.Inactive:
			return rollout.Move{Says: "waking version " + version, Write: func(ctx context.Context) error {
				return w.lambda.Wake(ctx, f, "rollcall-wake-"+r.ID())
			}}, nil
		}
		return rollout.Move{Says: f.Busy}, err
	})
}

func takesCalls(f awslambda.Function) error {
	if f.Failure == "" && f.Uncallable == "" {
		return nil
	}
	return fmt.Errorf("version %s takes no calls: %s", f.Version, cmp.Or(f.Failure, "it is "+f.Uncallable))
}

func (w *work) publish(ctx context.Context, r *rollout.Run) error {
	err := w.publishVersion(ctx, r, &w.After)
	if err == nil {
		r.Record("the version is %s", w.After.Version)
	}
	return err
}

// pin is for an alias that follows $LATEST, through which new code would go live unchecked.
func (w *work) pin(ctx context.Context, r *rollout.Run) error {
	err := w.publishVersion(ctx, r, &w.Before)
	if err == nil {
		err = r.Save()
	}
	if err != nil {
		return err
	}
	return w.route(ctx, r, awslambda.Latest, awslambda.Route{Version: w.Before.Version}, "")
}

func (w *work) unpin(ctx context.Context, r *rollout.Run) error {
	return w.route(ctx, r, w.Before.Version, w.Route, pin)
}

// routeBeforeMove is where the alias points just before it is moved.
func (w *work) routeBeforeMove() awslambda.Route {
	if w.has(pin) {
		return awslambda.Route{Version: w.Before.Version}
	}
	return w.Route
}

func (w *work) moveAlias(ctx context.Context, r *rollout.Run) error {
	if err := w.awaitCallable(ctx, r, w.After.Version); err != nil {
		return err
	}
	return w.route(ctx, r, w.routeBeforeMove().Version, awslambda.Route{Version: w.After.Version}, "")
}

func (w *work) restoreAlias(ctx context.Context, r *rollout.Run) error {
	return w.route(ctx, r, w.After.Version, w.routeBeforeMove(), alias)
}

// route moves the alias if it is at from. If someone else has moved it, a release
// fails, and the undo of a move leaves it.
func (w *work) route(ctx context.Context, r *rollout.Run, from string, to awslambda.Route, undoes move) error {
	movedAt := ""
	return r.Wait(ctx, "alias", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		now, revision, err := w.lambda.Alias(ctx, w.Alias)
		switch there := now.Version == to.Version; {
		case err != nil || there && maps.Equal(now.Weights, to.Weights):
			return rollout.Move{}, err
		case movedAt == "" && w.isShifted(now): // these weights are the rollout's own, and not Lambda's
		case there && (movedAt != "" && movedAt != revision || from != to.Version):
			return rollout.Await("Lambda is shifting provisioned concurrency to version %s", to.Version), w.provisions(ctx, to.Version, undoes)
		case now.Version != from && undoes != "":
			r.Record("left %s alone: it points at version %s", w.Alias, now.Version)
			return rollout.Move{}, nil
		case now.Version != from:
			return rollout.Move{}, rollout.Suspect(fmt.Errorf("someone else has moved %s to version %s", w.Alias, now.Version))
		}
		return ifUnchanged("moving "+w.Alias+" to version "+to.Version, func(ctx context.Context) error {
			if err := w.pullable(ctx, to); err != nil {
				return err
			}
			err := w.lambda.SetAlias(ctx, w.Alias, revision, to)
			if err == nil {
				movedAt = revision
			}
			return err
		}), w.keepRollback(undoes, true)
	})
}

// provisions blames a version whose provisioned concurrency has failed, since Lambda's own weights then never clear.
// For a moment that may still be the failure of the version before, which is all that an undo would see.
func (w *work) provisions(ctx context.Context, version string, undoes move) error {
	if undoes != "" {
		return nil
	}
	why, err := w.lambda.ProvisioningFailure(ctx, w.Alias)
	if why != "" {
		return rollout.Suspect(rollout.Blame(fmt.Errorf("provisioned concurrency has failed for version %s: %s", version, why)))
	}
	if cloud.Classify(err) == cloud.Denied {
		return nil // the time-out still ends the wait
	}
	return err
}

func (w *work) point(ctx context.Context, r *rollout.Run) error { return r.SetPointer(ctx, *w.Pointer) }

// unpoint cannot delete a parameter that the rollout made, so it makes that name the earlier code.
func (w *work) unpoint(ctx context.Context, r *rollout.Run) error {
	pointer := *w.Pointer
	if pointer.Old == "" && w.Before.Code.Key != "" {
		pointer.Old = w.Before.Code.Pointer()
	}
	return r.RestorePointer(ctx, pointer)
}
