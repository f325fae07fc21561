package gate

import (
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// Departure is a member that left without entering service, and not by a scale-in.
type Departure struct {
	asg.Member
	// FirstSeen is when the wait first saw it.
	FirstSeen time.Time
	// Records are as it left them.
	Records []Record
	// LaunchFailure is set if CodeDeploy's own launch hook failed to install on it.
	LaunchFailure roster.Failure
}

// arrivals follows a group's members from one look to the next.
type arrivals struct {
	// live is the members at the last look.
	live      []asg.Member
	firstSeen map[string]time.Time
}

// note takes in a look at the group, and returns who has departed since the last.
func (a *arrivals) note(g asg.Group, now time.Time) (departed []Departure) {
	surplus := -g.Desired
	var left []asg.Member
	for _, m := range a.live {
		surplus += m.Weight
		current, listed := g.Member(m.ID)
		switch {
		case current.Lifecycle.Counted():
		case m.Lifecycle.Pending() && (!listed || current.Lifecycle.Terminating()):
			left = append(left, m)
		default:
			surplus -= m.Weight
		}
	}
	for _, m := range left {
		if surplus > 0 { // the group no longer wants it
			surplus -= m.Weight
			continue
		}
		departed = append(departed, Departure{Member: m, FirstSeen: a.firstSeen[m.ID]})
	}

	a.live = g.Live()
	firstSeen := make(map[string]time.Time, len(a.live))
	for _, m := range a.live {
		firstSeen[m.ID] = now
		if before, seen := a.firstSeen[m.ID]; seen {
			firstSeen[m.ID] = before
		}
	}
	a.firstSeen = firstSeen
	return departed
}

func withDeparted(members []asg.Member, departed []Departure) []asg.Member {
	all := slices.Clone(members)
	for _, d := range departed {
		all = append(all, d.Member)
	}
	return all
}
