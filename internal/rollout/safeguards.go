package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/alarms"
	"rollcall/internal/usage"
)

// maxBake keeps a slip of the unit from holding a target for days.
const maxBake = 24 * time.Hour

// Safeguards are what a release must pass before its commit point. They apply only to a rollout that moves traffic to something new.
type Safeguards struct {
	// Bake is how long it must be watched, and healthy.
	Bake time.Duration `json:"bake_ns,omitempty"`
	// Alarms, by name or ARN, must not ring.
	Alarms []string `json:"alarms,omitempty"`
	// Check says that a command must pass. The command itself is Options.Check, and is never stored.
	Check bool `json:"check,omitempty"`
	// Approve says that a person must resume it.
	Approve bool `json:"approve,omitempty"`
}

// Checked refuses what is wrong in itself. It returns the safeguards with plain names, and the names as they were given.
func (g Safeguards) Checked() (_ Safeguards, names []cloud.Name, _ error) {
	written := g.Alarms
	g.Alarms = nil
	for _, alarm := range written {
		if name := alarms.Name(alarm); name == "" || len(name) > 255 {
			return g, nil, usage.Errorf("%s must be an alarm's ARN, or its name in at most 255 characters", usage.Alarm)
		}
		g.Alarms, names = append(g.Alarms, alarms.Name(alarm)), append(names, cloud.Alarm.Named(usage.Alarm, alarm))
	}
	switch g.Alarms = slices.Compact(slices.Sorted(slices.Values(g.Alarms))); {
	case len(g.Alarms) > alarms.Max:
		return g, nil, usage.Errorf("%s may name at most %d alarms; a composite alarm can stand for more", usage.Alarm, alarms.Max)
	case g.Bake < 0 || g.Bake > maxBake:
		return g, nil, usage.Errorf("%s must be from 0 to %s", usage.Bake, maxBake)
	}
	return g, names, nil
}

// arguments makes them part of a request, so that a command which asks for more cannot resume a rollout that has less.
func (g Safeguards) arguments() (words []string) {
	if g.Bake > 0 {
		words = append(words, usage.Bake.String(), g.Bake.String())
	}
	for _, alarm := range g.Alarms {
		words = append(words, usage.Alarm.String(), alarm)
	}
	if g.Check {
		words = append(words, usage.Check.String())
	}
	if g.Approve {
		words = append(words, usage.Approve.String())
	}
	return words
}

// steps returns the one step that they add, unless there are none.
func (g Safeguards) steps() []Step {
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
func (s *Session) refuseStart(ctx context.Context, names []string) (notes []string, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	found, err := alarms.New(s.aws).Read(ctx, names)
	for _, a := range found {
		if a.Rings() {
			return nil, Decline(a.String() + " already, so it could not judge this release")
		}
		if a.LacksData() {
			notes = append(notes, fmt.Sprintf("%sthe alarm %s has too little data, which counts as quiet", Warning, a.Name))
		}
	}
	if errors.Is(err, alarms.ErrUnknown) {
		return nil, usage.Errorf("%s: %w", usage.Alarm, err)
	}
	return notes, err
}

const exposedMark = "exposed"

// watching reports whether alarms count now: from when traffic may move, for as long as the step can be undone.
func (r *Run) watching() bool {
	j := r.journal
	_, exposed := j.mark(exposedMark)
	return exposed && j.Undoing == "" && j.Repeats == "" && (!j.Committed || r.repeatable)
}

// expose looks at the alarms before traffic moves. One that rings now says nothing against the release.
func (r *Run) expose(ctx context.Context) error {
	if _, exposed := r.journal.mark(exposedMark); exposed || len(r.journal.Safeguards.Alarms) == 0 {
		return nil
	}
	switch ringing, err := r.ringing(ctx); {
	case ringing != nil:
		return fmt.Errorf("%s before any traffic has moved", ringing)
	case err != nil:
		return err
	}
	r.journal.setMark(exposedMark, now())
	return r.Save()
}

// watchAlarms fails unless every alarm is known to be quiet. Each look of a wait begins with it.
func (r *Run) watchAlarms(ctx context.Context) error {
	if !r.watching() {
		return nil
	}
	ringing, err := r.ringing(ctx)
	if ringing != nil {
		return Blame(errors.New(ringing.String()))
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
