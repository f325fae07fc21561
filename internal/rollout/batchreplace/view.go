package batchreplace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// changeLimit is how long Batch gets to create, update or delete something.
const changeLimit = 20 * time.Minute

// view is Batch as one poll saw it.
type view struct {
	environments map[string]awsbatch.Environment
	queues       []awsbatch.Queue
}

func (w *work) observe(ctx context.Context) (v view, err error) {
	if v.environments, err = w.batch.Environments(ctx); err == nil {
		v.queues, err = w.batch.Queues(ctx)
	}
	return v, err
}

func (v view) queuesOf(environment string) []awsbatch.Queue {
	return slices.DeleteFunc(slices.Clone(v.queues), func(q awsbatch.Queue) bool { return !q.Order.Has(environment) })
}

// goal returns "" if a view shows it reached. Otherwise it makes the next write
// towards it, if there is one, and says what is awaited. Batch's writes have no
// tokens and its reads can trail them, so only a later view counts as proof.
type goal func(context.Context, view) (waiting string, err error)

// look pursues goals in order, each only while all before it hold.
func (w *work) look(goals ...goal) rollout.Look {
	return func(ctx context.Context) (string, error) {
		v, err := w.observe(ctx)
		if err != nil {
			return "", err
		}
		for _, g := range goals {
			waiting, err := g(ctx, v)
			if awsbatch.Busy(err) {
				return waiting, nil
			}
			if waiting != "" || err != nil {
				return waiting, err
			}
		}
		return "", nil
	}
}

func (w *work) reach(ctx context.Context, r *rollout.Run, name string, goals ...goal) error {
	return r.Wait(ctx, name, changeLimit, w.look(goals...))
}

// inState is the goal that an environment, if it exists, has settled in a state.
func (w *work) inState(name string, state awsbatch.State) goal {
	return func(ctx context.Context, v view) (string, error) {
		switch e, found := v.environments[name]; {
		case !found:
			return "", nil
		case !e.Status.Settled():
			return fmt.Sprintf("%s is %s", name, e.Status), nil
		case e.State != state:
			return fmt.Sprintf("%s is not yet %s", name, state), w.batch.SetState(ctx, name, state)
		}
		return "", nil
	}
}

// canSpare says why a full queue cannot do without one of its environments, if it cannot.
func (w *work) canSpare(v view, q awsbatch.Queue, leaving string) error {
	if !slices.ContainsFunc(q.Order.Without(leaving), func(p awsbatch.Place) bool { return v.environments[p.Name()].Working() }) {
		return fmt.Errorf("the queue %s already has three environments, and only %s works", q.Name, leaving)
	}
	if !w.AllowFullQueue {
		return fmt.Errorf("the queue %s already has three environments: take one out, "+
			"or let the other two carry its jobs during the drain with %s", q.Name, usage.AllowFullQueue)
	}
	return nil
}
