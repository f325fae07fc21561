package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/alarms"
	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
)

const (
	exposedMark = "exposed"
	// quietPrefix marks, for each alarm, the change of state up to which it is known not to have rung.
	quietPrefix = "quiet/"
	// alarmsEvery keeps 20 rollouts under the 9 calls a second that an account shares.
	alarmsEvery = 2400 * time.Millisecond
)

// watching reports whether alarms count now: from when traffic may move, for as long as the step can be undone.
func (r *Run) watching() bool {
	j := r.journal
	_, exposed := j.Marks.Get(exposedMark)
	undoable := j.Phase == journal.Forward || j.Phase == journal.AwaitingApproval || (j.Phase == journal.Committed && r.inStage)
	return exposed && undoable
}

// expose looks at the alarms before traffic moves. One that rings now says nothing against the release.
func (r *Run) expose(ctx context.Context) error {
	if _, exposed := r.journal.Marks.Get(exposedMark); exposed || len(r.journal.Safeguards.Alarms) == 0 {
		return nil
	}
	r.journal.Marks.DeletePrefix(quietPrefix)
	switch ringing, err := r.ringing(ctx); {
	case ringing != "":
		return WithTrouble(journal.Alarmed, fmt.Errorf("%s before any traffic has moved", ringing))
	case err != nil:
		return err
	}
	r.journal.Marks.Set(exposedMark, now())
	return r.Save()
}

// watchAlarms fails unless every alarm is known to have been quiet. Each look of a wait begins with it.
func (r *Run) watchAlarms(ctx context.Context) error {
	if !r.watching() || time.Now().Before(r.alarmsDue) {
		return nil
	}
	ringing, err := r.ringing(ctx)
	if ringing != "" {
		return Blame(WithTrouble(journal.Alarmed, errors.New(ringing)))
	}
	return err
}

// confirmQuiet reads the alarms now, whether or not they are due.
func (r *Run) confirmQuiet(ctx context.Context) error {
	r.alarmsDue = time.Time{}
	return r.Wait(ctx, "quiet", 0, func(context.Context) (Move, error) { return Move{}, nil })
}

// rangUnwatched is for an abort of a rollout that nobody was running. An alarm that has rung meanwhile is evidence all the same.
func (r *Run) rangUnwatched() string {
	if r.orders.Stop != journal.Abort || !r.watching() {
		return ""
	}
	ctx, cancel := context.WithTimeout(r.locks.ctx, inspectWithin)
	defer cancel()
	ringing, _ := r.ringing(ctx) // it must not hold the undo up
	return ringing
}

// nap sleeps between two looks, and reads the alarms when they are due. If they are not quiet, it ends early for the next look to act.
func (r *Run) nap(ctx context.Context, d time.Duration) error {
	end := time.Now().Add(d)
	for r.watching() && r.alarmsDue.After(time.Now()) && r.alarmsDue.Before(end) {
		if pace.Sleep(ctx, time.Until(r.alarmsDue)) != nil || r.watchAlarms(ctx) != nil {
			return context.Cause(ctx)
		}
	}
	if r.watching() && r.alarmsDue.After(end) && r.alarmsDue.Before(end.Add(d/2)) { // or a slow look would hold their reading up
		end = r.alarmsDue
	}
	return pace.Sleep(ctx, time.Until(end))
}

func (r *Run) ringing(ctx context.Context) (string, error) {
	if r.alarms == nil {
		r.alarms = alarms.New(r.session.aws)
	}
	asked := time.Now()
	ringing, err := readAlarms(ctx, r.alarms, r.journal)
	switch {
	case err != nil && !cloud.Transient(err):
		return "", Pause("an alarm that cannot be read does not count as quiet: %w", err)
	case err == nil && ringing == "":
		r.alarmsDue = asked.Add(max(r.session.Poll(), r.Scaled(alarmsEvery)))
	}
	return ringing, err
}

// readAlarms says which of a rollout's alarms rings, or has rung since the last read, however long ago that was. It is "" if none has.
func readAlarms(ctx context.Context, client *alarms.Client, j *journal.Journal) (string, error) {
	found, err := client.Read(ctx, j.Safeguards.Alarms)
	if i := slices.IndexFunc(found, alarms.Alarm.Rings); i >= 0 {
		return found[i].String(), nil
	}
	for _, a := range found {
		quiet, known := j.Marks.Get(quietPrefix + a.Name)
		if known && a.Since.After(quiet) {
			if rang, err := client.RangSince(ctx, a, quiet); rang != "" || err != nil {
				return rang, err
			}
		}
		if !known || a.Since.After(quiet) {
			j.Marks.Set(quietPrefix+a.Name, a.Since.UTC())
		}
		if blind := a.CannotEvaluate(); blind != nil {
			err = cmp.Or(err, cloud.Passing(blind))
		}
	}
	return "", err
}

// ReadAlarms lets the advice on a rollout that waits for approval go by its alarms. It writes nothing.
func (e *Engine) ReadAlarms(ctx context.Context, j *journal.Journal) {
	if j == nil || j.Phase != journal.AwaitingApproval || j.Status.Finished() || len(j.Safeguards.Alarms) == 0 {
		return
	}
	ringing, err := readAlarms(ctx, alarms.New(e.opts.AWS), j)
	j.Alarms = journal.Reading{Taken: true, Trouble: ringing}
	if err != nil {
		j.Alarms.Trouble = "it cannot be told whether the alarms are quiet: " + cloud.Explain(err)
	}
}
