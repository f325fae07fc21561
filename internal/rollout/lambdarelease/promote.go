package lambdarelease

import (
	"context"
	"errors"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout"
)

// promoted reads what the bare name runs on Managed Instances. It is zero if nothing has been published there.
func (w *work) promoted(ctx context.Context) (awslambda.Function, error) {
	f, err := w.lambda.Get(ctx, awslambda.LatestPublished)
	if errors.Is(err, awslambda.ErrUnknown) {
		return f, nil
	}
	return f, err
}

func (w *work) promote(ctx context.Context, r *rollout.Run) error {
	return w.promoteCode(ctx, r, w.After.Code)
}

// promoteCode gives the bare name's callers the code that $LATEST holds.
func (w *work) promoteCode(ctx context.Context, r *rollout.Run, code awslambda.Code) error {
	err := w.whenIdle(ctx, r, func(latest awslambda.Function) (rollout.Move, error) {
		switch serves, err := w.promoted(ctx); {
		case err != nil || serves.SHA256 == code.SHA256 && latest.SettingsThatDiffer(serves) == nil:
			return rollout.Move{}, err
		case serves.Busy != "":
			return rollout.Move{Says: serves.Busy}, nil
		case latest.SHA256 != code.SHA256:
			return rollout.Move{}, othersCode(latest)
		}
		return ifUnchanged("publishing to "+awslambda.LatestPublished, func(ctx context.Context) error {
			return w.lambda.Promote(ctx, latest)
		}), nil
	})
	if err != nil {
		return err
	}
	return w.awaitCallable(ctx, r, awslambda.LatestPublished)
}

// demote must go through $LATEST, since nothing else can be published.
func (w *work) demote(ctx context.Context, r *rollout.Run) error {
	if err := r.AwaitSettled(ctx); err != nil {
		return err
	}
	serves, err := w.promoted(ctx)
	if err != nil || serves.SHA256 != w.After.Code.SHA256 {
		return err
	}
	if w.Before.Code.SHA256 == w.After.Code.SHA256 {
		r.Record("the new settings stay, since only $LATEST can be published: change them back, and release again")
		return nil
	}
	if err := w.keepRollback(promote, takesCalls(serves) == nil); err != nil {
		return err
	}
	if err := w.putBack(ctx, r, w.Before.Code); err != nil {
		return err
	}
	return w.promoteCode(ctx, r, w.Before.Code)
}
