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

// goal says what a view calls for. Batch's writes have no tokens and its reads can
// trail them, so only a later view counts as proof.
type goal func(context.Context, view) (rollout.Move, error)

// reached is a goal's answer when nothing is called for.
var reached rollout.Move

// write is a move that Batch may turn down while it is busy with an earlier one.
func write(key rollout.Key, says string, call func(context.Context) error) rollout.Move {
	return rollout.Move{Key: key, Says: says, Write: func(ctx context.Context) error {
		err := call(ctx)
		return rollout.BusyIf(err, awsbatch.Busy(err))
	}}
}

// inOrder pursues goals, each only while all before it hold. A second look that any of them asks for is at them all.
func inOrder(goals ...goal) goal {
	return func(ctx context.Context, v view) (all rollout.Move, _ error) {
		for _, g := range goals {
			move, err := g(ctx, v)
			if !move.Reached() || err != nil {
				return move, err
			}
			all.Confirm = max(all.Confirm, move.Confirm)
		}
		return all, nil
	}
}

func (w *work) look(g goal) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		v, err := w.observe(ctx)
		if err != nil {
			return reached, err
		}
		return g(ctx, v)
	}
}

func (w *work) reach(ctx context.Context, r *rollout.Run, name string, g goal) error {
	return r.Wait(ctx, name, changeLimit, w.look(g))
}

// inState is the goal that an environment, if it exists, has settled in a state.
func (w *work) inState(name string, state awsbatch.State) goal {
	return func(_ context.Context, v view) (rollout.Move, error) {
		switch e, found := v.environments[name]; {
		case !found:
			return reached, nil
		case !e.Status.Settled():
			return rollout.Await("%s is %s", name, e.Status), nil
		case e.State != state:
			return write(rollout.KeyOf("state", name, string(state)), fmt.Sprintf("setting %s %s", name, state), func(ctx context.Context) error {
				w.Disabled = ""
				return w.batch.SetState(ctx, name, state)
			}), nil
		}
		return reached, nil
	}
}

func (w *work) setOrder(q awsbatch.Queue, order awsbatch.Order) rollout.Move {
	return write(rollout.KeyOf("order", q.Name), "updating the queue "+q.Name, func(ctx context.Context) error {
		return w.batch.SetOrder(ctx, q.Name, order)
	})
}

// canSpare says why a full queue cannot do without one of its environments, if it cannot.
func (w *work) canSpare(v view, q awsbatch.Queue, leaving string) error {
	if !slices.ContainsFunc(q.Order.Without(leaving), func(p awsbatch.Place) bool { return v.environments[p.Name()].Working() }) {
		return fmt.Errorf("the queue %s already has three environments, and only %s works", q.Name, leaving)
	}
	if !w.AllowFullQueue {
		return usage.Advise("the queue %s already has three environments: take one out, "+
			"or let the other two carry its jobs during the drain with %s", q.Name, usage.AllowFullQueue)
	}
	return nil
}
