package batchreplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// swap moves every queue from one environment to another. The undo of a swap is
// the same swap the other way, and so is the return to the original name.
type swap struct {
	*work
	from, to string
	// uuid, if set, says which environment named from is meant.
	uuid string
	// undo says that from is the rollout's own environment, whose loss would cost nothing.
	undo bool
	// only, unless it is nil, names all the queues that may be touched.
	only []string
}

func (s swap) mayTouch(q awsbatch.Queue) bool {
	return s.only == nil || slices.Contains(s.only, q.Name)
}

// queues are those that are to lose the old environment.
func (s swap) queues(v view) []awsbatch.Queue {
	return slices.DeleteFunc(v.queuesOf(s.from), func(q awsbatch.Queue) bool { return !s.mayTouch(q) })
}

// unshared is the goal that no other queue has come to rely on the old environment.
func (s swap) unshared(_ context.Context, v view) (rollout.Move, error) {
	for _, q := range v.queuesOf(s.from) {
		if !s.mayTouch(q) && !s.undo {
			return reached, rollout.Suspect(alsoListed(q.Name, s.from))
		}
	}
	return reached, nil
}

func alsoListed(queue, environment string) error {
	return usage.Advise("the queue %s also lists %s, and would be left without it: add it to %s", queue, environment, usage.Queue)
}

// leaving returns the environment to be retired, if it is still there.
func (s swap) leaving(v view) (awsbatch.Environment, bool) {
	e, found := v.environments[s.from]
	return e, found && (s.uuid == "" || e.UUID == s.uuid)
}

// ifThere keeps a goal off an environment that only has the same name.
func (s swap) ifThere(g goal) goal {
	return func(ctx context.Context, v view) (rollout.Move, error) {
		if _, there := s.leaving(v); !there {
			return reached, nil
		}
		return g(ctx, v)
	}
}

func (s swap) create(ctx context.Context, r *rollout.Run) error {
	return s.reach(ctx, r, "create", s.created)
}

func (s swap) created(_ context.Context, v view) (rollout.Move, error) {
	switch e, found := v.environments[s.to]; {
	case !found:
		return write(rollout.KeyOf("create", s.to), "creating "+s.to, func(ctx context.Context) error {
			return s.batch.Create(ctx, s.to, s.Spec)
		}), nil
	case !e.Status.Settled():
		return rollout.Await("%s is %s", s.to, e.Status), nil
	case !e.Launches(s.Change):
		return reached, rollout.Suspect(nameTaken{e})
	case e.Status == awsbatch.Invalid:
		return reached, fmt.Errorf("%s is INVALID: %s", s.to, e.Reason)
	case !awsbatch.HasTags(e.Tags, s.Tags):
		return write(rollout.KeyOf("tag", s.to), "tagging "+s.to, func(ctx context.Context) error {
			return s.batch.Tag(ctx, e.ARN, s.Tags, nil)
		}), nil
	case len(s.UpdatePolicy) > 0 && !s.UpdatePolicy.Equal(e.UpdatePolicy):
		return write(rollout.KeyOf("policy", s.to), "copying the update policy", func(ctx context.Context) error {
			return s.batch.SetUpdatePolicy(ctx, s.to, s.UpdatePolicy)
		}), nil
	}
	return reached, nil
}

// nameTaken is an environment that has the wanted name, but not the change.
type nameTaken struct{ awsbatch.Environment }

func (i nameTaken) Error() string { return i.Name + " exists, without the change" }

// reclaim creates the environment under its original name. One that an apply has
// put there is kept if it has the change. If not, it is replaced in its turn, but
// only after a pause, since the apply may still be at work on it.
func (s swap) reclaim(ctx context.Context, r *rollout.Run) error {
	if s.Intruder != "" {
		if err := (swap{work: s.work, from: s.to, uuid: s.Intruder, to: s.from}).remove(ctx, r); err != nil {
			return err
		}
	}
	err := s.create(ctx, r)
	if other, ok := errors.AsType[nameTaken](err); ok {
		s.Intruder = other.UUID
		return rollout.Pause("someone, probably a Terraform apply, has re-created %s without the change. Jobs still run, on it or on %s. "+
			"Once the apply has ended, a resume drains and replaces it", s.to, s.from)
	}
	return err
}

func (s swap) attach(ctx context.Context, r *rollout.Run) error {
	return s.reach(ctx, r, "attach", inOrder(s.unshared, s.covered, s.attached))
}

// covered is the goal that the queues can rely on the new environment. If they
// cannot, the old one gets its work back before the failure is reported.
func (s swap) covered(ctx context.Context, v view) (rollout.Move, error) {
	switch e, found := v.environments[s.to]; {
	case len(s.queues(v)) == 0:
		return reached, nil
	case found && !e.Status.Settled():
		return rollout.Await("%s is %s", s.to, e.Status), nil
	case e.Working():
		return reached, nil
	}
	if move, err := s.inState(s.from, awsbatch.Enabled)(ctx, v); !move.Reached() || err != nil {
		return move, err
	}
	return reached, rollout.Suspect(v.whyNotWorking(s.to))
}

// working is the goal that an environment can take jobs.
func (v view) working(name string) (rollout.Move, error) {
	switch e, found := v.environments[name]; {
	case found && !e.Status.Settled():
		return rollout.Await("%s is %s", name, e.Status), nil
	case !e.Working():
		return reached, rollout.Suspect(v.whyNotWorking(name))
	}
	return reached, nil
}

func (v view) whyNotWorking(name string) error {
	if e, found := v.environments[name]; found {
		return fmt.Errorf("%s cannot take jobs: it is %s and %s (%s)", name, e.State, e.Status, e.Reason)
	}
	return fmt.Errorf("%s has been deleted", name)
}

// attached finds the queues afresh, so it also covers one that is new or was put back.
func (s swap) attached(_ context.Context, v view) (rollout.Move, error) {
	for _, q := range s.queues(v) {
		switch {
		case q.Status != awsbatch.Valid:
			return rollout.Await("the queue %s is %s", q.Name, q.Status), nil
		case q.Order.Has(s.to):
		case q.Order.Full():
			if err := s.canSpare(v, q, s.from); err != nil {
				return reached, rollout.Suspect(err)
			}
		default:
			return s.setOrder(q, q.Order.Ahead(s.from, v.environments[s.to].ARN)), nil
		}
	}
	return reached, nil
}

// takeBack returns the queues to an environment that may have been disabled.
func (s swap) takeBack(ctx context.Context, r *rollout.Run) error {
	return inTurn(ctx, r, s.revive, s.drain, s.detach)
}

// revive enables the environment that the queues go back to.
func (s swap) revive(ctx context.Context, r *rollout.Run) error {
	enable := func(ctx context.Context, r *rollout.Run) error {
		return s.reach(ctx, r, "enable", s.inState(s.to, awsbatch.Enabled))
	}
	// A write that disables or detaches it may still be on its way, and the queues need the other until that is known.
	settle := func(ctx context.Context, r *rollout.Run) error { return r.AwaitSettled(ctx) }
	return inTurn(ctx, r, enable, settle, enable)
}

func inTurn(ctx context.Context, r *rollout.Run, acts ...func(context.Context, *rollout.Run) error) error {
	for _, act := range acts {
		if err := act(ctx, r); err != nil {
			return err
		}
	}
	return nil
}
