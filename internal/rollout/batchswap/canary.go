package batchswap

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"rollcall/internal/rollout"
)

const canaryJob = "rollcall-canary"

// canaryQueue holds green alone, because a job cannot choose its environment.
func (w *work) canaryQueue() string { return w.Green + "-canary" }

func (w *work) canaryQueueCreation() rollout.Call {
	return rollout.Call{
		Name: "create " + w.canaryQueue(),
		Send: func(ctx context.Context) error { return w.batch.CreateQueue(ctx, w.canaryQueue(), w.Green) },
		Find: func(ctx context.Context) (bool, error) {
			found, err := w.batch.Queues(ctx, w.canaryQueue())
			return len(found) > 0, err
		},
	}
}

func (w *work) runCanary(ctx context.Context, r *rollout.Run) error {
	queue := w.canaryQueue()
	err := settle(ctx, r, "queue", func(ctx context.Context) (string, error) {
		switch found, err := w.batch.Queues(ctx, queue); {
		case err != nil:
			return "", err
		case len(found) == 0:
			return "creating " + queue, r.Once(ctx, w.canaryQueueCreation())
		case found[0].Changing():
			return found[0].String(), nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	err = r.Once(ctx, rollout.Call{
		Name: "submit the canary",
		Send: func(ctx context.Context) error { return w.batch.Submit(ctx, queue, canaryJob, w.Canary) },
		Find: func(ctx context.Context) (bool, error) {
			job, err := w.batch.Named(ctx, queue, canaryJob)
			return job.ID != "", err
		},
	})
	if err != nil {
		return err
	}
	// A job's own time-out does not count the time that it waits for an instance.
	return r.Wait(ctx, "job", cmp.Or(w.Timeout, settleLimit), w.lookAtCanary)
}

func (w *work) lookAtCanary(ctx context.Context) (string, error) {
	job, err := w.batch.Named(ctx, w.canaryQueue(), canaryJob)
	if err != nil || job.Status == "SUCCEEDED" {
		return "", err
	}
	if job.Status == "FAILED" {
		return "", fmt.Errorf("the canary job %s failed: %s", job.ID, job.Reason)
	}
	green, err := w.batch.Environment(ctx, w.Green)
	if err == nil && !green.Working() {
		err = errors.New(green.String())
	}
	return "the canary job is " + cmp.Or(job.Status, "not listed yet"), err
}

// removeCanary also ends the canary job, if that still waits or runs.
func (w *work) removeCanary(ctx context.Context, r *rollout.Run) error {
	if landed, err := r.Landed(ctx, w.canaryQueueCreation()); !landed {
		return err
	}
	return settle(ctx, r, "remove", func(ctx context.Context) (string, error) {
		switch found, err := w.batch.Queues(ctx, w.canaryQueue()); {
		case err != nil || len(found) == 0:
			return "", err
		case found[0].Changing():
			return found[0].String(), nil
		default:
			return "deleting " + w.canaryQueue(), w.batch.Dismantle(ctx, found[0])
		}
	})
}
