package batchswap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/cloud/compute"
	"rollcall/internal/cloud/hosts"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

const (
	// quietTime is how long after a disable a placement may still land.
	quietTime = time.Minute
	// stallLimit is how long jobs may wait on an environment that has run none. It
	// is under the ten minutes after which a queue may be set to cancel them.
	stallLimit = 8 * time.Minute
)

// drain disables the old environment, and waits until it has been empty on two
// looks a quiet time apart. It never ends a job.
func (s swap) drain(ctx context.Context, r *rollout.Run) error {
	if err := s.checkNewcomer(ctx, r); err != nil {
		return err
	}
	// Again, for a queue that was added or edited since.
	if err := s.attach(ctx, r); err != nil {
		return err
	}
	if err := s.setEnabled(ctx, r, s.from, false); err != nil {
		return err
	}
	// On the way back, the newcomer is the one that has always worked.
	watch := &drainWatch{swap: s, run: r, proved: s.undoing || s.Canary != ""}
	err := r.Wait(ctx, "drain", s.Timeout, func(ctx context.Context) (string, error) {
		if waiting, err := watch.look(ctx); waiting != "" || err != nil {
			return waiting, err
		}
		r.Say(s.from + " is empty; making sure that it stays so")
		if err := pace.Sleep(ctx, r.Settling(quietTime)); err != nil {
			return "", err
		}
		return watch.look(ctx)
	})
	if late, ok := errors.AsType[*rollout.DeadlineError](err); ok {
		if !watch.stalled.IsZero() { // nobody would be watching those jobs
			return s.retreat(ctx, r, late)
		}
		return rollout.Pause("%w. No job was ended", late)
	}
	return err
}

func (s swap) undrain(ctx context.Context, r *rollout.Run) error {
	return s.setEnabled(ctx, r, s.from, true)
}

// retreat enables the old environment before failing. Past the commit point no undo would.
func (s swap) retreat(ctx context.Context, r *rollout.Run, cause error) error {
	return errors.Join(cause, s.undrain(ctx, r))
}

func (s swap) checkNewcomer(ctx context.Context, r *rollout.Run) error {
	e, err := s.batch.Environment(ctx, s.to)
	if err != nil || e.Working() {
		return err
	}
	return s.retreat(ctx, r, errors.New(e.String()))
}

// drainWatch follows both environments during a drain.
type drainWatch struct {
	swap
	run *rollout.Run
	// proved says that the newcomer has run a job, and stalled since when jobs have waited for that.
	proved  bool
	stalled time.Time
}

func (d *drainWatch) look(ctx context.Context) (string, error) {
	if err := d.checkNewcomer(ctx, d.run); err != nil {
		return "", err
	}
	if err := d.seekProof(ctx); err != nil {
		return "", err
	}
	if !d.stalled.IsZero() {
		waiting := "jobs are waiting, and " + d.to + " has started none"
		if time.Since(d.stalled) > stallLimit {
			return "", d.retreat(ctx, d.run, fmt.Errorf("%s in %s: its instances may not be joining their cluster", waiting, stallLimit))
		}
		return waiting, nil
	}
	old, err := d.batch.Environment(ctx, d.from)
	switch {
	case err != nil || old.Gone():
		return "", err
	case old.Enabled:
		return "", rollout.Pause("someone has enabled %s again, so it will not drain", d.from)
	}
	running, _, err := d.tasks(ctx, old)
	return stillRuns(d.from, running), err
}

// seekProof exists because VALID says nothing of the AMI: Batch takes long to
// notice instances that never join.
func (d *drainWatch) seekProof(ctx context.Context) error {
	if d.proved {
		return nil
	}
	e, err := d.batch.Environment(ctx, d.to)
	if err != nil {
		return err
	}
	if _, d.proved, err = d.tasks(ctx, e); err != nil {
		return err
	}
	waits := false
	if !d.proved {
		if waits, err = d.jobsWait(ctx); err != nil {
			return err
		}
	}
	if !waits {
		d.stalled = time.Time{}
	} else if d.stalled.IsZero() {
		d.stalled = time.Now()
	}
	return nil
}

func (s swap) jobsWait(ctx context.Context) (bool, error) {
	queues, err := s.queuesOf(ctx, s.to)
	for _, q := range queues {
		if job, err := s.batch.Runnable(ctx, q.Name); err != nil || job.ID != "" {
			return true, err
		}
	}
	return false, err
}

// tasks asks ECS, since jobs do not name their environment. A task that is
// shutting down still counts as running.
func (w *work) tasks(ctx context.Context, e compute.Environment) (running []string, used bool, _ error) {
	if e.Cluster == "" { // it turned INVALID before it had one
		return nil, false, nil
	}
	all, err := hosts.In(w.ecs, e.Cluster).OfService(ctx, "", true)
	for _, t := range all {
		if !t.Stopped() {
			running = append(running, fmt.Sprintf("%s (task %s)", hosts.LastPart(t.Definition), t.ID()))
		}
	}
	return running, len(all) > 0, err
}

func stillRuns(environment string, running []string) string {
	if len(running) == 0 {
		return ""
	}
	return fmt.Sprintf("%s still runs %s: %s", environment, text.Count(len(running), "job"), text.Some(running, 10))
}
