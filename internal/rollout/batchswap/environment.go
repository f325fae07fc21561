package batchswap

import (
	"context"
	"errors"

	"rollcall/internal/rollout"
)

// swap moves the queues' work from one environment to another.
type swap struct {
	*work
	from, to string
	// undoing marks the way back to the original.
	undoing bool
}

func (s swap) back() swap { return swap{work: s.work, from: s.to, to: s.from, undoing: true} }

func (s swap) creation() rollout.Call {
	return rollout.Call{
		Name: "create " + s.to,
		Send: func(ctx context.Context) error { return s.batch.Create(ctx, s.to, s.Request) },
		Find: func(ctx context.Context) (bool, error) {
			e, err := s.batch.Environment(ctx, s.to)
			return !e.Gone(), err
		},
	}
}

// create adopts what it finds under the name, if that has the right instances:
// an apply makes blue again as soon as it sees it gone.
func (s swap) create(ctx context.Context, r *rollout.Run) error {
	return settle(ctx, r, "create", func(ctx context.Context) (string, error) {
		e, err := s.batch.Environment(ctx, s.to)
		switch {
		case err != nil:
			return "", err
		case e.Gone():
			return "creating " + s.to, r.Once(ctx, s.creation())
		case e.Changing():
			return e.String(), nil
		case !e.HasInstances(s.Change):
			return "", rollout.Pause("someone, probably a Terraform apply, has created %[1]s without the change. %[2]s is untouched. "+
				"Put %[2]s in place of %[1]s in any queue that lists it, and delete %[1]s once it is idle", s.to, s.from)
		case !e.Working():
			return "", errors.New(e.String())
		case !e.HasTags(s.Change):
			return "tagging " + s.to, s.batch.Tag(ctx, e.ARN, s.Tags)
		case s.Policy != nil && e.Policy == nil:
			return "copying the update policy", s.batch.SetPolicy(ctx, s.to, s.Policy)
		}
		return "", nil
	})
}

func (s swap) uncreate(ctx context.Context, r *rollout.Run) error {
	if landed, err := r.Landed(ctx, s.creation()); !landed {
		return err
	}
	return s.back().delete(ctx, r)
}

// setEnabled always writes, because a read can trail a write made before a crash.
func (w *work) setEnabled(ctx context.Context, r *rollout.Run, name string, enabled bool) error {
	sent, wait := false, "disable"
	if enabled {
		wait = "enable"
	}
	return settle(ctx, r, wait, func(ctx context.Context) (string, error) {
		e, err := w.batch.Environment(ctx, name)
		switch {
		case err != nil || e.Gone() && !enabled:
			return "", err
		case e.Changing():
			return e.String(), nil
		case sent && e.Enabled == enabled:
			return "", nil
		case !sent:
			err = w.batch.SetEnabled(ctx, name, enabled)
			sent = err == nil
		}
		return "waiting for Batch to " + wait + " " + name, err
	})
}

func (s swap) delete(ctx context.Context, r *rollout.Run) error {
	return settle(ctx, r, "delete", func(ctx context.Context) (string, error) {
		e, err := s.batch.Environment(ctx, s.from)
		switch {
		case err != nil || e.Gone():
			return "", err
		case s.from == s.Environment && e.UUID != s.BlueUUID:
			r.Note("%s was deleted, and someone else has already created it again", s.from)
			return "", nil
		case e.Changing():
			return e.String(), nil
		case e.Enabled:
			return s.disableUnused(ctx)
		}
		if running, _, err := s.tasks(ctx, e); err != nil || len(running) > 0 {
			return stillRuns(s.from, running), err
		}
		return "deleting " + s.from, s.batch.Delete(ctx, s.from)
	})
}

// finish repeats the advice, which holds from here on: the plan may be hours old.
func (s swap) finish(ctx context.Context, r *rollout.Run) error {
	s.advise(r)
	return s.delete(ctx, r)
}

// disableUnused leaves alone an environment that someone has put back to work.
func (s swap) disableUnused(ctx context.Context) (string, error) {
	queues, err := s.queuesOf(ctx, s.from)
	if err != nil {
		return "", err
	}
	if len(queues) > 0 {
		return "", rollout.Pause("%s is to be deleted, but it is enabled and queue %s lists it: put %s in its place", s.from, queues[0].Name, s.to)
	}
	return "disabling " + s.from, s.batch.SetEnabled(ctx, s.from, false)
}
