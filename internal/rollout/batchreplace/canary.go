package batchreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
)

// canaryLimit is rollcall's own, since a job's time-out does not count the wait for an instance.
const canaryLimit = 30 * time.Minute

// A job cannot choose its environment, so the canary gets a queue that has only green.
func (w *work) canaryQueue() string { return cmp.Or(w.CanaryName, w.Green) + "-canary" }

func (w *work) checkCanary(ctx context.Context) error {
	if w.Canary == "" {
		return nil
	}
	if defined, err := w.batch.Defined(ctx, w.Canary); err != nil || defined {
		return err
	}
	return fmt.Errorf("there is no active job definition %s", w.Canary)
}

func (w *work) canarySteps() []rollout.Step {
	if w.Canary == "" {
		return nil
	}
	return []rollout.Step{
		{
			Name: "canary", Says: fmt.Sprintf("run a job of %s on %s, through a queue of its own", w.Canary, w.Green),
			Do: w.runCanary, Undo: w.endCanary, Leaves: "the job queue " + w.canaryQueue() + " may exist", Until: "tidy",
		},
		{Name: "tidy", Says: "delete the queue " + w.canaryQueue(), Do: w.deleteCanaryQueue},
	}
}

func (w *work) findCanaryQueue(v view) (awsbatch.Queue, bool) {
	if i := slices.IndexFunc(v.queues, func(q awsbatch.Queue) bool { return q.Name == w.canaryQueue() }); i >= 0 {
		return v.queues[i], true
	}
	return awsbatch.Queue{}, false
}

func (w *work) runCanary(ctx context.Context, r *rollout.Run) error {
	err := w.reach(ctx, r, "queue", func(_ context.Context, v view) (rollout.Move, error) {
		switch q, found := w.findCanaryQueue(v); {
		case !v.environments[w.Green].Working():
			return reached, rollout.Suspect(v.whyNotWorking(w.Green))
		case !found:
			return write(rollout.KeyOf("create", w.canaryQueue()), "creating its queue", func(ctx context.Context) error {
				return w.batch.CreateQueue(ctx, w.canaryQueue(), v.environments[w.Green].ARN)
			}), nil
		case q.Status != awsbatch.Valid:
			return rollout.Await("its queue is %s", q.Status), nil
		}
		return reached, nil
	})
	if err == nil && w.CanaryJob == "" {
		err = r.Once(ctx, w.submission(r))
	}
	if err != nil {
		return err
	}
	return r.Wait(ctx, "job", cmp.Or(w.Timeout, canaryLimit), func(ctx context.Context) (rollout.Move, error) {
		jobs, err := w.batch.Describe(ctx, w.CanaryJob)
		if err != nil || len(jobs) == 0 {
			return rollout.Await("the canary job does not show yet"), err
		}
		switch j := jobs[0]; j.Status {
		case types.JobStatusSucceeded:
			return reached, nil
		case types.JobStatusFailed:
			return reached, rollout.Blame(fmt.Errorf("the canary job %s failed: %s", j.ID, j.Reason))
		case types.JobStatusRunnable:
			return rollout.Await("the canary job is RUNNABLE: no instance that fits it has joined %s", w.Green), nil
		default:
			return rollout.Await("the canary job is %s", j.Status), nil
		}
	})
}

func (w *work) submission(r *rollout.Run) rollout.Call {
	name := fmt.Sprintf("rollcall-canary-%d", r.Started().UnixMilli())
	return rollout.Call{
		Name: "submit the canary",
		Find: func(ctx context.Context) (bool, error) {
			jobs, err := w.batch.Jobs(ctx, w.canaryQueue())
			if i := slices.IndexFunc(jobs, func(j awsbatch.Job) bool { return j.Name == name }); i >= 0 {
				w.CanaryJob = jobs[i].ID
			}
			return w.CanaryJob != "", err
		},
		Send: func(ctx context.Context) (err error) {
			w.CanaryJob, err = w.batch.Submit(ctx, name, w.canaryQueue(), w.Canary)
			return err
		},
	}
}

// endCanary need not know the job's id: deleting its queue ends it too, only later.
func (w *work) endCanary(ctx context.Context, r *rollout.Run) error {
	if w.CanaryJob != "" {
		// Batch forgets old jobs, and that must not hold up the undo.
		if err := w.batch.Terminate(ctx, w.CanaryJob, "its rollout is being undone"); err != nil {
			r.Record("could not end the canary job %s; deleting its queue will", w.CanaryJob)
		}
	}
	return w.deleteCanaryQueue(ctx, r)
}

func (w *work) deleteCanaryQueue(ctx context.Context, r *rollout.Run) error {
	return w.reach(ctx, r, "delete queue", func(_ context.Context, v view) (rollout.Move, error) {
		switch q, found := w.findCanaryQueue(v); {
		case !found:
			return reached, nil
		case !q.Status.Settled():
			return rollout.Await("the queue %s is %s", q.Name, q.Status), nil
		case q.State == awsbatch.Enabled:
			return write(rollout.KeyOf("disable", q.Name), "disabling the queue "+q.Name, func(ctx context.Context) error {
				return w.batch.DisableQueue(ctx, q.Name)
			}), nil
		default:
			return write(rollout.KeyOf("delete", q.Name), "deleting the queue "+q.Name, func(ctx context.Context) error {
				return w.batch.DeleteQueue(ctx, q.Name)
			}), nil
		}
	})
}
