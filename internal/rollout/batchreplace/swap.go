package batchreplace

import (
	"context"
	"errors"
	"fmt"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
)

// swap moves every queue from one environment to another. The undo of a swap is
// the same swap the other way, and so is the return to the original name.
type swap struct {
	*work
	from, to string
	// uuid, if set, says which environment named from is meant.
	uuid string
}

// leaving returns the environment to be retired, if it is still there.
func (s swap) leaving(v view) (awsbatch.Environment, bool) {
	e, found := v.environments[s.from]
	return e, found && (s.uuid == "" || e.UUID == s.uuid)
}

// ifThere keeps a goal off an environment that only has the same name.
func (s swap) ifThere(g goal) goal {
	return func(ctx context.Context, v view) (string, error) {
		if _, there := s.leaving(v); !there {
			return "", nil
		}
		return g(ctx, v)
	}
}

func (s swap) create(ctx context.Context, r *rollout.Run) error {
	return s.reach(ctx, r, "create", s.created)
}

func (s swap) created(ctx context.Context, v view) (string, error) {
	switch e, found := v.environments[s.to]; {
	case !found:
		return "creating " + s.to, s.batch.Create(ctx, s.to, s.Spec)
	case !e.Status.Settled():
		return fmt.Sprintf("%s is %s", s.to, e.Status), nil
	case !e.Launches(s.Change):
		return "", nameTaken{e}
	case e.Status == awsbatch.Invalid:
		return "", fmt.Errorf("%s is INVALID: %s", s.to, e.Reason)
	case !awsbatch.HasTags(e.Tags, s.Tags):
		return "tagging " + s.to, s.batch.Tag(ctx, e.ARN, s.Tags, nil)
	case len(s.UpdatePolicy) > 0 && !s.UpdatePolicy.Equal(e.UpdatePolicy):
		return "copying the update policy", s.batch.SetUpdatePolicy(ctx, s.to, s.UpdatePolicy)
	}
	return "", nil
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
	return s.reach(ctx, r, "attach", s.covered, s.attached)
}

// covered is the goal that the queues can rely on the new environment. If they
// cannot, the old one gets its work back before the failure is reported.
func (s swap) covered(ctx context.Context, v view) (string, error) {
	switch e, found := v.environments[s.to]; {
	case len(v.queuesOf(s.from)) == 0:
		return "", nil
	case found && !e.Status.Settled():
		return fmt.Sprintf("%s is %s", s.to, e.Status), nil
	case e.Working():
		return "", nil
	}
	if waiting, err := s.inState(s.from, awsbatch.Enabled)(ctx, v); waiting != "" || err != nil {
		return waiting, err
	}
	if e, found := v.environments[s.to]; found {
		return "", fmt.Errorf("%s cannot take jobs: it is %s and %s (%s)", s.to, e.State, e.Status, e.Reason)
	}
	return "", fmt.Errorf("%s has been deleted", s.to)
}

// attached finds the queues afresh, so it also covers one that is new or was put back.
func (s swap) attached(ctx context.Context, v view) (string, error) {
	for _, q := range v.queuesOf(s.from) {
		switch {
		case q.Status != awsbatch.Valid:
			return fmt.Sprintf("the queue %s is %s", q.Name, q.Status), nil
		case q.Order.Has(s.to):
		case q.Order.Full():
			if err := s.canSpare(v, q, s.from); err != nil {
				return "", err
			}
		default:
			return "updating the queue " + q.Name, s.batch.SetOrder(ctx, q.Name, q.Order.Ahead(s.from, v.environments[s.to].ARN))
		}
	}
	return "", nil
}

func (s swap) detach(ctx context.Context, r *rollout.Run) error {
	for {
		// Someone may have enabled it since the drain, however long ago that was.
		revived := false
		err := s.reach(ctx, r, "detach", s.ifThere(func(ctx context.Context, v view) (string, error) {
			revived = v.environments[s.from].State == awsbatch.Enabled
			if revived {
				return "", nil
			}
			if waiting, err := s.covered(ctx, v); waiting != "" || err != nil {
				return waiting, err
			}
			return s.detached(ctx, v)
		}))
		if err != nil || !revived {
			return err
		}
		if err := s.drain(ctx, r); err != nil {
			return err
		}
	}
}

func (s swap) detached(ctx context.Context, v view) (string, error) {
	for _, q := range v.queues {
		switch mine := q.Order.Has(s.from); {
		case (mine || q.Order.Has(s.to)) && !q.Status.Settled():
			return fmt.Sprintf("the queue %s is %s", q.Name, q.Status), nil
		case mine && q.Order.Has(s.to):
			return "updating the queue " + q.Name, s.batch.SetOrder(ctx, q.Name, q.Order.Without(s.from))
		case mine:
			return "updating the queue " + q.Name, s.batch.SetOrder(ctx, q.Name, q.Order.Instead(s.from, v.environments[s.to].ARN))
		}
	}
	return "", nil
}

// remove deletes the old environment, after whatever is left of draining and detaching it.
func (s swap) remove(ctx context.Context, r *rollout.Run) error {
	if err := s.detach(ctx, r); err != nil {
		return err
	}
	return s.reach(ctx, r, "delete", s.ifThere(func(ctx context.Context, v view) (string, error) {
		if e := v.environments[s.from]; !e.Status.Settled() {
			return fmt.Sprintf("%s is %s", s.from, e.Status), nil
		}
		return "deleting " + s.from, s.batch.Delete(ctx, s.from)
	}))
}

// takeBack returns the queues to an environment that may have been disabled.
func (s swap) takeBack(ctx context.Context, r *rollout.Run) error {
	enable := func(ctx context.Context, r *rollout.Run) error {
		return s.reach(ctx, r, "enable", s.inState(s.to, awsbatch.Enabled))
	}
	if err := twice(enable)(ctx, r); err != nil {
		return err
	}
	if err := s.drain(ctx, r); err != nil {
		return err
	}
	return s.detach(ctx, r)
}
