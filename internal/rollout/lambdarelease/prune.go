package lambdarelease

import (
	"context"
	"slices"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// planPruning also deletes before the release, since a full code store would refuse that.
func (w *work) planPruning(ctx context.Context, keep int) (err error) {
	w.Keep = keep
	w.surplus, err = w.findSurplus(ctx)
	w.add(len(w.surplus) > 0, makeRoom)
	return err
}

// findSurplus spares the version that a rollback is going to. With room for two it also spares
// the release before, or newer versions that have failed would take its place.
func (w *work) findSurplus(ctx context.Context) ([]string, error) {
	surplus, err := w.lambda.Surplus(ctx, w.Keep)
	return slices.DeleteFunc(surplus, func(version string) bool {
		return version == w.After.Version || w.Keep > 1 && version == w.Before.Version
	}), err
}

// prune deletes rollcall's older versions. Lambda refuses one that an alias has come to use, which only makes for another look.
func (w *work) prune(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "versions", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		surplus, err := w.findSurplus(ctx)
		if err != nil || len(surplus) == 0 {
			return rollout.Move{}, err
		}
		return rollout.Move{
			Says: "deleting version " + text.Some(surplus, 5), Key: rollout.KeyOf("delete", surplus...), Confirm: rollout.StaleFor,
			Write: func(ctx context.Context) error {
				for _, version := range surplus {
					if err := w.lambda.DeleteVersion(ctx, version); err != nil {
						return rollout.BusyIf(err, awslambda.IsStale(err))
					}
				}
				return nil
			},
		}, nil
	})
}
