package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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

// longestDefaultBake keeps an alarm with a period of a day from holding a pipeline for as long, unasked.
const longestDefaultBake = time.Hour

// prepareAlarms refuses a rollout whose alarms could not judge it. It gives it the bake that they need, unless it has one.
func (s *Session) prepareAlarms(ctx context.Context, j *journal.Journal) error {
	g := &j.Safeguards
	if len(g.Alarms) == 0 {
		return nil
	}
	client := alarms.New(s.aws)
	named, err := client.Read(ctx, g.Alarms)
	for _, a := range named {
		if a.Rings() {
			return Decline(a.String() + " already, so it could not judge this release. " +
				"Only a rollback, or a version that is an earlier release in every image, goes ahead while it rings")
		}
		if doubt := a.Doubt(); doubt != "" {
			j.Warnings = append(j.Warnings, doubt)
		}
	}
	if errors.Is(err, alarms.ErrUnknown) {
		return usage.Errorf("%s: %w", usage.Alarm, err)
	}
	if err != nil {
		return err
	}
	all, err := client.WithParts(ctx, named)
	for _, a := range all {
		if blind := a.CannotEvaluate(); blind != nil {
			return Decline(blind.Error() + ", so it could not judge this release")
		}
	}
	needs, longest := s.scaled(alarms.Needs(all)), s.scaled(longestDefaultBake)
	if g.BakesForAlarms() {
		g.Bake = min(needs, longest)
	}
	if needs > g.Bake {
		j.Warnings = append(j.Warnings, fmt.Sprintf("the alarms need %s to judge a release, and the bake is %s; %s sets it",
			needs, g.Bake, s.Name(usage.Bake)))
	}
	return err
}
