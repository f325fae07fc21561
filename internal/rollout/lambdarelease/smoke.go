package lambdarelease

import (
	"context"
	"errors"
	"fmt"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

func (w *work) smoke(ctx context.Context, r *rollout.Run) error {
	f, err := w.lambda.Get(ctx, w.After.Version)
	switch {
	case err != nil:
		return err
	case f.Durable:
		err = w.execute(ctx, r, f)
	default:
		err = w.invoke(ctx, f)
	}
	if errors.Is(err, awslambda.ErrFunction) {
		return rollout.Blame(err)
	}
	return err
}

func (w *work) invoke(ctx context.Context, f awslambda.Function) error {
	err := w.lambda.Invoke(ctx, f, w.Payload)
	if cloud.Transient(err) && cloud.Classify(err) == cloud.Unknown {
		// Only the words are kept, or the engine would try again. The function may have run, and may do real work.
		return rollout.WithTrouble(journal.Unanswered,
			fmt.Errorf("the smoke test had no reply, and is not invoked twice: %s", cloud.Explain(err)))
	}
	return err
}

// execute follows a durable execution to its end. It is named for the rollout, so a resume starts no second one.
func (w *work) execute(ctx context.Context, r *rollout.Run, f awslambda.Function) (err error) {
	if w.Execution == "" {
		if w.Execution, err = w.lambda.Start(ctx, f, "rollcall-"+r.ID(), w.Payload); err != nil {
			return err
		}
	}
	return r.Wait(ctx, "execution", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		done, err := w.lambda.Finished(ctx, w.Execution)
		if done {
			return rollout.Move{}, nil
		}
		if cloud.Is(err, "ResourceNotFoundException") {
			err = nil // its call is still queued
		}
		return rollout.Await("the smoke test's execution has not ended"), err
	})
}
