package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/alarms"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// proofOf returns the one step that safeguards add, unless there are none.
func proofOf(g journal.Safeguards) []Step {
	var does []string
	add := func(when bool, words string) {
		if when {
			does = append(does, words)
		}
	}
	add(g.Bake > 0, "bake for "+g.Bake.String())
	add(len(g.Alarms) > 0, "watch "+strings.Join(g.Alarms, ", "))
	add(g.Check, "run the check")
	add(g.Approve, "wait for approval")
	if does == nil {
		return nil
	}
	return []Step{{Name: "prove", Says: "prove it: " + strings.Join(does, "; "), Do: prove}}
}

// refuseStart returns an error if an alarm rings or cannot be read, and otherwise any warnings.
func (s *Session) refuseStart(ctx context.Context, names []string) (warnings []string, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	found, err := alarms.New(s.aws).Read(ctx, names)
	for _, a := range found {
		if a.Rings() {
			return nil, Decline(a.String() + " already, so it could not judge this release. " +
				"Only a rollback, or a version that is an earlier release in every image, goes ahead while it rings")
		}
		if a.LacksData() {
			warnings = append(warnings, fmt.Sprintf("the alarm %s has too little data, which counts as quiet", a.Name))
		}
	}
	if errors.Is(err, alarms.ErrUnknown) {
		return nil, usage.Errorf("%s: %w", usage.Alarm, err)
	}
	return warnings, err
}

const exposedMark = "exposed"

// watching reports whether alarms count now: from when traffic may move, for as long as the step can be undone.
func (r *Run) watching() bool {
	j := r.journal
	_, exposed := j.Marks.Get(exposedMark)
	undoable := j.Phase == journal.Forward || (j.Phase == journal.Committed && r.inStage)
	return exposed && undoable
}

// expose looks at the alarms before traffic moves. One that rings now says nothing against the release.
func (r *Run) expose(ctx context.Context) error {
	if _, exposed := r.journal.Marks.Get(exposedMark); exposed || len(r.journal.Safeguards.Alarms) == 0 {
		return nil
	}
	switch ringing, err := r.ringing(ctx); {
	case ringing != nil:
		return WithTrouble(journal.Alarmed, fmt.Errorf("%s before any traffic has moved", ringing))
	case err != nil:
		return err
	}
	r.journal.Marks.Set(exposedMark, now())
	return r.Save()
}

// watchAlarms fails unless every alarm is known to be quiet. Each look of a wait begins with it.
func (r *Run) watchAlarms(ctx context.Context) error {
	if !r.watching() {
		return nil
	}
	ringing, err := r.ringing(ctx)
	if ringing != nil {
		return Blame(WithTrouble(journal.Alarmed, errors.New(ringing.String())))
	}
	return err
}

func (r *Run) ringing(ctx context.Context) (*alarms.Alarm, error) {
	if r.alarms == nil {
		r.alarms = alarms.New(r.session.aws)
	}
	found, err := r.alarms.Read(ctx, r.journal.Safeguards.Alarms)
	switch i := slices.IndexFunc(found, alarms.Alarm.Rings); {
	case i >= 0:
		return &found[i], nil
	case err != nil && !cloud.Transient(err):
		return nil, Pause("an alarm that cannot be read does not count as quiet: %w", err)
	}
	return nil, err
}
