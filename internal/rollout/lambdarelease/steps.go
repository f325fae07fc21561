package lambdarelease

import (
	"context"
	"fmt"
	"maps"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
)

// whenIdle calls act with $LATEST whenever that will take a write, until act is
// content. A write that finds the function changed only makes for another look.
func (w *work) whenIdle(ctx context.Context, r *rollout.Run, act func(context.Context, awslambda.Function) (string, error)) error {
	return r.Wait(ctx, "idle", w.Timeout, func(ctx context.Context) (string, error) {
		f, err := w.lambda.Get(ctx, awslambda.Latest)
		if err != nil || f.Busy != "" {
			return f.Busy, err
		}
		waiting, err := act(ctx, f)
		if awslambda.IsStale(err) {
			return "the function has just changed", nil
		}
		return waiting, err
	})
}

func (w *work) setCode(ctx context.Context, r *rollout.Run) error {
	return w.whenIdle(ctx, r, func(ctx context.Context, f awslambda.Function) (string, error) {
		sent := w.SentAt != "" && w.SentAt != f.Revision
		switch {
		case sent && f.Failure != "":
			return "", fmt.Errorf("the update failed: %s", f.Failure)
		case f.SHA256 == w.After.Code.SHA256 && f.Failure == "":
			return "", nil
		case f.SHA256 != w.Latest.SHA256 && f.SHA256 != w.After.Code.SHA256:
			return "", fmt.Errorf("someone else has put %s in $LATEST", s3artifact.Short(f.SHA256))
		}
		w.SentAt = f.Revision
		if err := r.Save(); err != nil {
			return "", err
		}
		return "an update is in progress", w.lambda.SetCode(ctx, f, w.After.Code)
	})
}

// restoreCode matters even behind an alias: the next change of settings would
// publish whatever $LATEST holds.
func (w *work) restoreCode(ctx context.Context, r *rollout.Run) error {
	sent := false
	return w.whenIdle(ctx, r, func(ctx context.Context, f awslambda.Function) (string, error) {
		switch {
		case f.SHA256 == w.Latest.SHA256:
			return "", nil
		case f.SHA256 != w.After.Code.SHA256:
			r.Record("left $LATEST alone: it holds someone else's code")
			return "", nil
		case sent && f.Failure != "":
			return "", fmt.Errorf("the old code could not be put back: %s", f.Failure)
		}
		err := w.lambda.SetCode(ctx, f, w.Latest)
		sent = err == nil
		return "the old code is being put back", err
	})
}

// publishVersion publishes the given code as a version, and waits until that can be called.
func (w *work) publishVersion(ctx context.Context, r *rollout.Run, into *release) error {
	if into.Version == "" {
		err := w.whenIdle(ctx, r, func(ctx context.Context, f awslambda.Function) (_ string, err error) {
			if f.SHA256 != into.Code.SHA256 {
				return "", fmt.Errorf("someone else has put %s in $LATEST", s3artifact.Short(f.SHA256))
			}
			into.Version, err = w.lambda.Publish(ctx, f)
			return "", err
		})
		if err != nil {
			return err
		}
	}
	return r.Wait(ctx, "version", w.Timeout, func(ctx context.Context) (string, error) {
		f, err := w.lambda.Get(ctx, into.Version)
		if f.Failure != "" {
			err = fmt.Errorf("version %s failed: %s", into.Version, f.Failure)
		}
		return f.Busy, err
	})
}

func (w *work) publish(ctx context.Context, r *rollout.Run) error {
	err := w.publishVersion(ctx, r, &w.After)
	if err == nil {
		r.Record("the version is %s", w.After.Version)
	}
	return err
}

func (w *work) smoke(ctx context.Context, _ *rollout.Run) error {
	return w.lambda.Invoke(ctx, w.After.Version, w.Payload)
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
	return w.route(ctx, r, awslambda.Latest, awslambda.Route{Version: w.Before.Version}, false)
}

func (w *work) unpin(ctx context.Context, r *rollout.Run) error {
	return w.route(ctx, r, w.Before.Version, w.Route, true)
}

// routeBeforeMove is where the alias points just before it is moved.
func (w *work) routeBeforeMove() awslambda.Route {
	if w.has(pin) {
		return awslambda.Route{Version: w.Before.Version}
	}
	return w.Route
}

func (w *work) moveAlias(ctx context.Context, r *rollout.Run) error {
	return w.route(ctx, r, w.routeBeforeMove().Version, awslambda.Route{Version: w.After.Version}, false)
}

func (w *work) restoreAlias(ctx context.Context, r *rollout.Run) error {
	return w.route(ctx, r, w.After.Version, w.routeBeforeMove(), true)
}

// route moves the alias if it is at from. If someone else has moved it, a release
// fails and an undo leaves it.
func (w *work) route(ctx context.Context, r *rollout.Run, from string, to awslambda.Route, undoing bool) error {
	moved := false
	return r.Wait(ctx, "alias", w.Timeout, func(ctx context.Context) (string, error) {
		now, revision, err := w.lambda.Alias(ctx, w.Alias)
		switch there := now.Version == to.Version; {
		case err != nil || there && maps.Equal(now.Weights, to.Weights):
			return "", err
		case there && (moved || from != to.Version):
			return "Lambda is shifting provisioned concurrency to version " + to.Version, nil
		case now.Version != from && undoing:
			r.Record("left %s alone: it points at version %s", w.Alias, now.Version)
			return "", nil
		case now.Version != from:
			return "", fmt.Errorf("someone else has moved %s to version %s", w.Alias, now.Version)
		}
		if err = w.lambda.SetAlias(ctx, w.Alias, revision, to); awslambda.IsStale(err) {
			return "the alias has just changed", nil
		}
		moved = err == nil
		return "checking the alias", err
	})
}

func (w *work) point(ctx context.Context, r *rollout.Run) error { return r.SetPointer(ctx, *w.Pointer) }
func (w *work) unpoint(ctx context.Context, r *rollout.Run) error {
	return r.RestorePointer(ctx, *w.Pointer)
}
