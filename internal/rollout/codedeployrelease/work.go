package codedeployrelease

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// work is the rollout's stored state.
type work struct {
	Fleet   roster.Fleet                 `json:"fleet"`
	Timeout time.Duration                `json:"timeout"`
	Options awscodedeploy.InstallOptions `json:"options,omitzero"`
	// After is the group's newest release at the time of the plan.
	After string `json:"after,omitempty"`
	// AfterFailure says that it had not succeeded.
	AfterFailure bool `json:"after_failure,omitempty"`
	Out          leg  `json:"out"`
	// Undo is nil if there is no way back, or nothing to take back.
	Undo *leg `json:"undo,omitempty"`
	// Lacked are the instances that did not have the earlier revision either. They count neither against this one, nor against an undo.
	Lacked []string `json:"lacked,omitempty"`

	clients  `json:"-"`
	rollback bool
}

// leg is the way to one revision.
type leg struct {
	Bundle awscodedeploy.Bundle `json:"bundle"`
	// Whole says that every instance is to be installed on. Otherwise the group has the revision, and only some instances lack it.
	Whole bool `json:"whole,omitempty"`
	// Back says that it leaves a revision that may be bad. So it waits for no catch-up, and heeds no alarm or stop script.
	Back bool    `json:"back,omitempty"`
	Sent []*sent `json:"sent,omitempty"`
}

// sent is one deployment that was asked for.
type sent struct {
	// ID is "" if it is not known to exist.
	ID      string `json:"id,omitempty"`
	CatchUp bool   `json:"catch_up,omitempty"`
	// Judged says that it has ended, and that its result has been acted on. Empty says that it found no instance.
	Judged bool `json:"judged,omitempty"`
	Empty  bool `json:"empty,omitempty"`
	// Stalled says that the rollout has stopped it, because it waited only for instances that had been terminated.
	Stalled bool `json:"stalled,omitempty"`
}

// last is the newest deployment that is known to exist, or a zero one.
func (l *leg) last() *sent {
	for _, s := range slices.Backward(l.Sent) {
		if s.ID != "" {
			return s
		}
	}
	return &sent{Judged: true}
}

// Restore returns the work of a stored release or rollback.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	w, err := journal.ReadState[work](j)
	if err != nil {
		return nil, err
	}
	w.clients, w.rollback = newClients(s, w.Fleet), j.Kind == RollbackKind
	return w, nil
}

// Steps implements rollout.Work.
func (w *work) Steps() []rollout.Step {
	says := "install " + w.Out.Bundle.String() + " on every instance"
	if !w.Out.Whole {
		says += " that lacks it"
	}
	return []rollout.Step{{
		Name: "deploy", Says: says, Commit: true, Exposes: w.Out.Whole && !w.rollback,
		Do:     w.reserving(func(ctx context.Context, r *rollout.Run) error { return w.install(ctx, r, &w.Out) }),
		Undo:   w.reserving(w.revert),
		Leaves: "a deployment may still be under way, and the instances may not all have the same revision", Until: "deploy",
	}}
}

// reserving keeps the daemons' catch-ups out while a step runs. After a failure the reservation is left to run out, since an undo follows.
func (w *work) reserving(step func(context.Context, *rollout.Run) error) func(context.Context, *rollout.Run) error {
	return func(ctx context.Context, r *rollout.Run) error {
		records, id := &roster.Roster{Fleet: w.Fleet, Table: w.session.Table()}, r.ID()
		if err := records.Reserve(ctx, id, roster.ReservedFor); err != nil && ctx.Err() == nil {
			r.Record("the daemons could not be told to send no catch-up: %s", cloud.Explain(err))
		}
		renewing, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			for pace.Sleep(renewing, roster.ReservedFor/3) == nil {
				_ = records.Reserve(renewing, id, roster.ReservedFor) // at worst a catch-up gets in, and is waited for
			}
		}()
		err := step(ctx, r)
		stop()
		if <-stopped; err == nil {
			_ = records.Reserve(ctx, id, 0) // or it runs out
		}
		return err
	}
}

// revert stops the release, and puts the earlier revision back if any instance has lost it.
func (w *work) revert(ctx context.Context, r *rollout.Run) error {
	switch err := w.findLast(ctx, r, &w.Out); {
	case err != nil || w.Out.last().ID == "" || !w.Out.Whole: // a catch-up only spreads what the group has
		return err
	case w.rollback:
		return rollout.ErrCommitted
	}
	var touched []string
	var whole bool
	err := r.Wait(ctx, "stop", w.Timeout, func(ctx context.Context) (move rollout.Move, err error) {
		if move, err = w.stopped(ctx, w.Out.last().ID); !move.Reached() || err != nil {
			return move, err
		}
		if touched, whole, err = w.touched(ctx); !whole { // reads may trail the stop, and a history keeps what it has read
			move.Confirm, w.history = rollout.StaleFor, w.codeDeploy.History()
		}
		return move, err
	})
	switch {
	case err != nil || len(touched) == 0:
		return err
	case w.Undo == nil:
		return rollout.Abandon("there is no earlier revision to put back on %s", text.Some(touched, 3))
	}
	w.Undo.Whole = whole
	return w.install(ctx, r, w.Undo)
}

// stopped is the goal that a deployment has ended.
func (w *work) stopped(ctx context.Context, id string) (rollout.Move, error) {
	switch d, err := w.history.Reread(ctx, id); {
	case err != nil || d == nil:
		return rollout.Await("CodeDeploy does not show %s yet", id), err
	case d.Ended():
		return rollout.Move{}, nil
	}
	return w.stopping(id), nil
}

func (w *work) stopping(id string) rollout.Move {
	return rollout.Move{Key: rollout.KeyOf("stop", id), Says: "stopping deployment " + id, Write: func(ctx context.Context) error {
		return w.codeDeploy.Stop(ctx, id)
	}}
}

// touched lists the instances that the release has changed. Unless it has only failed on some that
// lacked the earlier revision too, the whole group needs that again.
func (w *work) touched(ctx context.Context) (all []string, whole bool, _ error) {
	for _, s := range w.Out.Sent {
		if s.ID == "" {
			continue
		}
		d, err := w.history.Reread(ctx, s.ID)
		if err != nil {
			return nil, false, err
		}
		touched, err := w.history.Touched(ctx, s.ID)
		if err != nil {
			return nil, false, err
		}
		wasWell := func(id string) bool { return !slices.Contains(w.Lacked, id) }
		all, whole = append(all, touched...), whole || (d != nil && d.InstalledAnywhere()) || slices.ContainsFunc(touched, wasWell)
	}
	return all, whole, nil
}

// Inspect implements rollout.Work.
func (w *work) Inspect(ctx context.Context) (seen rollout.Inspection, _ error) {
	p := planner{Options: Options{Fleet: w.Fleet}, clients: w.clients}
	if err := p.observe(ctx, 0); err != nil {
		return seen, err
	}
	mixed, err := p.unmended(ctx, p.releases, func(id string) bool { return !slices.Contains(w.Lacked, id) })
	seen.Serves = serving(p.group.Revision, mixed)
	if !p.group.Revision.Is(w.Out.Bundle.Revision()) || (mixed != nil && !mixed.Revision.Is(p.group.Revision)) {
		seen.Missing = "the group now has " + seen.Serves
	}
	return seen, err
}

// Report implements rollout.Work.
func (w *work) Report(result *record.Result) {
	if w.rollback {
		result.Direction = record.Rollback
	}
}

// Health implements rollout.Provable. CodeDeploy knows nothing of an instance after its install,
// so it is only that nobody has released since.
func (w *work) Health(r *rollout.Run) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		if err := w.history.Refresh(ctx, r.Started()); err != nil {
			return rollout.Move{}, err
		}
		return w.undisturbed(ctx, r.ID(), &w.Out)
	}
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string {
	return []string{
		"ROLLCALL_APPLICATION=" + w.Fleet.Application, "ROLLCALL_DEPLOYMENT_GROUP=" + w.Fleet.Group,
		fmt.Sprint("ROLLCALL_REVISION=", w.Out.Bundle),
	}
}
