package gate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"rollcall/internal/fleet/roster"
)

// abandonedAtMost is how many new hosts a group may lose in a row before the gate gives up on it.
const abandonedAtMost = 3

// Abandoned is an instance that left the group during the wait, without entering service.
type Abandoned struct {
	ID string `json:"instance"`
	roster.NodeStatus
}

// abandonedStatus returns the status of a host whose daemon has given it up, from the record that says why.
func abandonedStatus(records []Record, now time.Time) (s roster.NodeStatus, abandoned bool) {
	for _, r := range records {
		if !r.Node.Abandoned() {
			continue
		}
		s, abandoned = r.Fleet.StatusOf(r.Node, r.Ledger, now), true
		if !r.Node.Proven() {
			break
		}
		s.Failure = roster.Failure{} // it got over that
	}
	return s, abandoned
}

// explain says why it left.
func (d Departure) explain(now time.Time) Abandoned {
	if s, abandoned := abandonedStatus(d.Records, now); abandoned {
		return Abandoned{d.ID, s}
	}
	s := roster.NodeStatus{State: roster.Failed}
	i := slices.IndexFunc(d.Records, func(r Record) bool { return r.Node.Presence != nil })
	switch {
	case d.LaunchFailure != roster.Failure{}:
		s.Reason = "CodeDeploy's own launch hook abandoned it, because its install failed"
		s.Deployment, s.Failure = d.LaunchFailure.Deployment, d.LaunchFailure
	case i < 0:
		s.Reason = "no daemon ever registered it, and it left without entering service, as when a launch hook times out; " +
			"see whether its user-data starts rollcalld"
	default:
		n := d.Records[i].Node
		s.Reason = "it left without entering service, though its daemon did not abandon it; the group's activity history says why"
		s.CheckOutput = n.Presence.Check.Output
		if n.Verdict != nil && !n.Proven() {
			s.Deployment, s.Failure = n.Verdict.Deployment, n.Verdict.Failure
		}
	}
	return Abandoned{d.ID, s}
}

// keepsAbandoning returns the zero deadEnd unless the group has lost enough new hosts to show that the next will fail too.
func (o Observed) keepsAbandoning(members []Member) deadEnd {
	for _, group := range o.DeploymentGroups {
		if group.Releasing != "" {
			return deadEnd{}
		}
	}
	telling := slices.DeleteFunc(slices.Clone(o.Departures), func(d Departure) bool {
		return o.predatesFix(d) || slices.ContainsFunc(members, func(m Member) bool { return o.outweighs(m, d) })
	})
	if len(telling) < abandonedAtMost {
		return deadEnd{}
	}
	last := telling[len(telling)-1].explain(o.Now)
	return deadEnd{
		reason: fmt.Sprintf("the group keeps abandoning new hosts: %d have left without entering service. The last was %s: %s",
			len(telling), last.ID, last.Reason),
		next: "correct the revision, the launch template or the ready check, so that the next hosts get ready",
	}
}

// outweighs reports whether a member shows, or soon may, that the departure was not the group's rule.
func (o Observed) outweighs(m Member, d Departure) bool {
	firstSeen := o.FirstSeen[m.ID]
	if m.Passes {
		return !firstSeen.Before(d.FirstSeen)
	}
	// In a large scale-out, a few hosts can fail before any has had time to pass.
	undecided := m.Lifecycle.Pending() && m.State != roster.Failed
	return undecided && !firstSeen.After(d.FirstSeen)
}

// predatesFix reports whether the group's next host gets another revision or launch template than the departed one had.
func (o Observed) predatesFix(d Departure) bool {
	template := o.Group.Template
	_, err := strconv.Atoi(template.Version)
	if numbered := err == nil; numbered && d.Template.ID == template.ID && d.Template.Version != template.Version {
		return true
	}
	return slices.ContainsFunc(d.Records, func(r Record) bool {
		v := r.Node.Verdict
		return v != nil && v.Revision != "" && v.Revision != o.DeploymentGroups[r.Fleet].Revision
	})
}
