package hostsreplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// part is how far a batch has got.
type part string

const (
	between   part = ""
	surging   part = "surge"
	proving   part = "await"
	draining  part = "drain"
	retiring  part = "retire"
	restoring part = "restore"
	undoing   part = "undo"
)

// do runs one part of the batch, if that is the one that is due.
func (w *work) do(p part) func(context.Context, *rollout.Run) error {
	return func(ctx context.Context, r *rollout.Run) (err error) {
		if w.Part != p {
			return nil
		}
		var next part
		switch p {
		case surging:
			next, err = proving, r.Wait(ctx, "raise", w.Timeout, w.whileHeld(r, nil))
		case proving:
			if next, err = draining, w.await(ctx, r); w.Cluster == "" {
				next = retiring
			}
		case draining:
			next, err = retiring, w.drain(ctx, r)
		case retiring:
			next, err = restoring, w.Batch.Retire(ctx, r, w.terms(r))
		case restoring:
			err = w.Batch.Restore(ctx, r)
		default:
			err = w.undoBatch(ctx, r)
		}
		if err != nil {
			return err
		}
		return r.EndPart(ctx, func() { w.Part = next })
	}
}

func (w *work) surgeFirst(ctx context.Context, r *rollout.Run) error {
	if err := w.begin(ctx, r); err != nil {
		return err
	}
	return w.do(surging)(ctx, r)
}

func (w *work) verify(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "well", w.Timeout, w.Health(r))
}

// replaceRest takes one batch after another, until no host is outdated.
func (w *work) replaceRest(ctx context.Context, r *rollout.Run) error {
	for {
		err := w.begin(ctx, r)
		if err == nil && w.Part == between {
			return nil
		}
		if err == nil {
			err = w.do(w.Part)(ctx, r)
		}
		if err != nil {
			return w.explain(err)
		}
	}
}

// explain adds the way on to a later batch's failure. A rollback that has good hosts does not hand their work back to the bad ones.
func (w *work) explain(err error) error {
	_, late := errors.AsType[*rollout.DeadlineError](err)
	switch {
	case !w.rollback:
		return fmt.Errorf("%w (%s takes back the hosts that have been replaced)", err, usage.RollBackHosts(w.Batch.Group))
	case late && (w.Part == draining || w.Part == retiring):
		return rollout.Pause("%w", err)
	}
	return err
}

// begin chooses the next batch, unless one is under way or no host is outdated.
func (w *work) begin(ctx context.Context, r *rollout.Run) error {
	if w.Part != between {
		return nil
	}
	var next hostpool.Pool
	left := 0
	err := r.Wait(ctx, "batch", w.Timeout, func(ctx context.Context) (move rollout.Move, _ error) {
		g, err := w.group(ctx)
		if err == nil {
			move, err = w.launching(r, g)
		}
		if !move.Reached() || err != nil {
			return move, err
		}
		joined, err := w.Batch.Joined(ctx)
		if err != nil {
			return move, err
		}
		left = len(w.outdated(g))
		next, err = w.nextBatch(g, joined)
		return move, rollout.Suspect(err)
	})
	if err != nil || len(next.Old) == 0 {
		return err
	}
	w.Batch, w.Part = next, surging
	if left == 0 {
		w.Evens, w.Forced = w.Evens-1, append(w.Forced, next.Old[0].Instance)
		r.Record("the next batch replaces %s only to even the zones out again", next.Old[0].Instance)
	} else {
		r.Record("%s outdated, and the next batch replaces %d", text.Count(left, "host"), len(next.Old))
	}
	return r.Save()
}

// nextBatch has no old hosts if nothing is left to do.
func (w *work) nextBatch(g asg.Group, joined []ecscluster.Host) (hostpool.Pool, error) {
	next := hostpool.Of(g, w.Batch.Timeout)
	next.Clients, next.AllowOutage, next.Recovers, next.KeepsCapacity = w.Batch.Clients, w.Batch.AllowOutage, w.Batch.Recovers, true
	next.Follow(&w.Batch)
	old, size := w.outdated(g), w.Size
	if !w.RaiseMax {
		size = min(size, g.Max-g.Desired)
	}
	switch {
	case len(old) > 0 && size <= 0:
		return next, rollout.Pause("%w", noRoom(g.Name, g.Desired+1, g.Max))
	case len(old) == 0 && w.Evens > 0 && lopsided(g): // or AZRebalance would replace a host, with no proof
		old, size = g.Live(), min(size, 1)
	}
	chosen := w.choose(g, joined, old, size)
	next.Old = hostsOf(chosen, joined)
	for _, m := range chosen {
		if m.Protected && !slices.Contains(w.Batch.Protected, m.ID) { // a read may still show the last batch's protection
			next.OldProtected = true
		} else {
			next.OldUnprotected++
		}
	}
	next.Aim(w.aim(chosen))
	return next, refuseGroup(g)
}

// await ends with the old hosts chosen for good. Where the group has placed the new ones, only now is it known which zones are fullest.
func (w *work) await(ctx context.Context, r *rollout.Run) error {
	t := w.newTrial(r)
	err := r.Wait(ctx, "hosts", w.Timeout, w.whileHeld(r, t.look))
	if _, late := errors.AsType[*rollout.DeadlineError](err); late && t.doubted != "" {
		return t.blame(err)
	}
	if err != nil {
		return err
	}
	old := slices.DeleteFunc(w.outdated(t.group), func(m asg.Member) bool {
		return !slices.Contains(w.Batch.Members, m.ID) || w.Batch.Subnet != "" && !slices.Contains(hostpool.Instances(w.Batch.Old), m.ID)
	})
	if chosen := w.choose(t.group, t.joined, old, len(w.Batch.Old)); len(chosen) == len(w.Batch.Old) {
		w.Batch.Old = hostsOf(chosen, t.joined)
	}
	w.Proved = t.proved
	return nil
}

func (w *work) drain(ctx context.Context, r *rollout.Run) error {
	if err := w.noteMoved(ctx, r); err != nil {
		return err
	}
	t, empty := w.newTrial(r), w.Batch.Emptying(r)
	return r.Wait(ctx, "empty", w.DrainLimit, w.whileHeld(r, func(ctx context.Context, g asg.Group) (rollout.Move, error) {
		if err := t.checkTasks(ctx, g); err != nil {
			return rollout.Move{}, err
		}
		return w.Batch.WhileDraining(ctx, r, g, empty.Look)
	}))
}

// noteMoved reads afresh what the drain will move, since tasks and their services' limits may have changed since the plan.
func (w *work) noteMoved(ctx context.Context, r *rollout.Run) error {
	if w.Batch.DrainBegun() {
		return nil
	}
	joined, err := w.Batch.Joined(ctx)
	if err != nil {
		return err
	}
	load, err := hostpool.ReadLoad(ctx, w.Batch.Clients.Cluster, nil, hostpool.Among(joined, hostpool.Instances(w.Batch.Old)))
	if err == nil {
		err = load.RefuseLimits(w.Batch.AllowOutage)
	}
	if err != nil {
		return err
	}
	return w.Batch.NoteMoved(ctx, r, load.Services(), joined)
}

func (w *work) terms(r *rollout.Run) hostpool.Terms {
	t := w.newTrial(r)
	return hostpool.Terms{Limit: w.DrainLimit, BusyMiB: 1, Served: t.judgeAll, Useless: t.unproved}
}

// undoBatch puts the version back first, so that no scale-out launches the new one. It does so again once every write has landed.
func (w *work) undoBatch(ctx context.Context, r *rollout.Run) error {
	if w.Part == retiring {
		w.Batch.Reopen()
	}
	if w.Part == between {
		return w.putVersionBack(ctx, r)
	}
	w.Part = undoing
	shrinkBack := func(ctx context.Context, r *rollout.Run) error { return w.Batch.ShrinkBack(ctx, r, w.terms(r)) }
	settle := func(ctx context.Context, r *rollout.Run) error { return r.AwaitSettled(ctx) }
	for _, act := range []func(context.Context, *rollout.Run) error{
		w.putVersionBack, w.Batch.Undrain, settle, w.putVersionBack, w.Batch.Undrain, shrinkBack,
	} {
		if err := act(ctx, r); err != nil {
			return err
		}
	}
	return r.EndPart(ctx, func() { w.Part = between })
}
