package journal

import (
	"slices"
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
	// BakeGiven says that a Bake of zero is meant.
	BakeGiven bool `json:"-"`
	// Alarms, by name or ARN, must not ring.
	Alarms []string `json:"alarms,omitempty"`
	// Check says that a command must pass. The command itself is never stored.
	Check bool `json:"check,omitempty"`
	// Approve says that a person must approve it.
	Approve bool `json:"approve,omitempty"`
}

// Normalized refuses what is wrong in itself. It returns the safeguards with plain names, and the names as they were given.
func (g Safeguards) Normalized() (_ Safeguards, names []cloud.Name, _ error) {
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

// BakesForAlarms reports whether the bake is left to be what the alarms need.
func (g Safeguards) BakesForAlarms() bool { return len(g.Alarms) > 0 && g.Bake == 0 && !g.BakeGiven }

// Answer reports whether a rollout's safeguards are those that are asked for.
func (g Safeguards) Answer(asked Safeguards) bool {
	sameBake := g.Bake == asked.Bake || asked.BakesForAlarms()
	return sameBake && slices.Equal(g.Alarms, asked.Alarms) && g.Check == asked.Check && g.Approve == asked.Approve
}

// Arguments makes them part of a request, so that a command which asks for more cannot resume a rollout that has less.
func (g Safeguards) Arguments() (words []string) {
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

// Reading is what a rollout's alarms say now.
type Reading struct {
	Taken bool
	// Trouble is "" if they have been quiet.
	Trouble string
}
