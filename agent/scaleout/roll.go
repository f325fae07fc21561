package scaleout

import (
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
)

// roll is the instances that lack proof, sorted by where the survey found them.
type roll struct {
	candidates []candidate
	// unplaced have a record, but are stopped, gone, on standby, or unknown to the survey.
	unplaced []roster.Node
	// departing are being terminated, and a catch-up would still take them in by their tags.
	departing []string
	// byID holds every record, with proof or without.
	byID map[string]roster.Node
}

// candidate is an instance that lacks proof, with all that is known about it.
type candidate struct {
	roster.Node
	// membership is zero for an instance that is in no Auto Scaling group.
	membership
	attached, tagged bool
	evidence         awscodedeploy.Evidence
	// sentFor says that the round's deployment was sent for it.
	sentFor bool
	machine ec2instance.Machine
	// byTurnTag says that its turn tag, which it may not have yet, is what makes the group select it.
	byTurnTag bool
	// launching says that CodeDeploy's own launch hook may be installing on it.
	launching bool
}

func (c candidate) selected() bool { return c.attached || c.tagged }

// turnHasCome reports whether it has the applications before this group's.
func (c candidate) turnHasCome() bool { return c.Turn().Reason == "" }

// awaitsTag reports whether the group will select it once its turn tag is set, and shows.
func (c candidate) awaitsTag(now time.Time) bool {
	return c.byTurnTag && !c.tagged && (c.Presence.Tagged.IsZero() || c.freshlyTagged(now))
}

func (c candidate) freshlyTagged(at time.Time) bool {
	return c.byTurnTag && at.Sub(c.Presence.Tagged) < tagLag
}

// heldForCode reports whether rollcall's own launch hook holds it, which waits for this roll call.
// A daemon that may not ask is taken to be held by it.
func (c candidate) heldForCode() bool {
	return c.lifecycle == asg.PendingWait && (c.Held() || c.cannotEndHold())
}

func (c candidate) cannotEndHold() bool { return c.Presence != nil && c.Presence.Hold.Problem != "" }

// live reports whether a daemon is waiting to hear about the node.
func live(n roster.Node, now time.Time) bool {
	return n.Presence != nil && !n.Silent(now) && !n.Presence.Leaving()
}

// sort goes through the records, and through the members that have none.
func (s *survey) sort(nodes []roster.Node, sentFor func(id string) bool) roll {
	r := roll{byID: make(map[string]roster.Node, len(nodes))}
	for _, n := range nodes {
		r.byID[n.ID] = n
		r.add(s, n, sentFor(n.ID))
	}
	for id := range s.members {
		if _, listed := r.byID[id]; !listed {
			r.add(s, roster.Node{ID: id}, sentFor(id))
		}
	}
	return r
}

func (r *roll) add(s *survey, n roster.Node, sentFor bool) {
	if n.ProofHolds(s.identity()) || n.Unreadable != nil {
		return
	}
	machine := s.machines[n.ID]
	member, isMember := s.members[n.ID]
	tagged := s.group.Matches(machine.Tags)
	// An instance that carries a group's tag but is not among its members is in
	// the warm pool, or was launched since the group was read.
	present := machine.Up() && machine.ScalingGroup() == "" && n.Presence != nil
	if isMember {
		// Auto Scaling can be minutes late to learn of a termination.
		present = member.lifecycle.Counted() && (machine.ID == "" || !machine.Gone())
	}
	switch {
	case tagged && !n.Proven() && (machine.ShuttingDown() || member.lifecycle.Terminating() && !machine.Gone()):
		r.departing = append(r.departing, n.ID)
	case n.Presence.Leaving():
	case present:
		c := candidate{Node: n, membership: member, machine: machine, tagged: tagged, sentFor: sentFor}
		c.attached = isMember && s.group.Attaches(member.group)
		c.byTurnTag = n.HasEarlier(s.fleet) && !c.attached && s.decidedByTurnTag(machine.Tags)
		r.candidates = append(r.candidates, c)
	default:
		r.unplaced = append(r.unplaced, n)
	}
}

// decidedByTurnTag reports whether the group selects an instance with these tags if, and only if, it has the turn tag too.
func (s *survey) decidedByTurnTag(tags cloud.Tags) bool {
	turn := s.fleet.TurnTag()
	others := slices.DeleteFunc(slices.Clone(tags), func(t cloud.Tag) bool { return t.Key == turn.Key })
	return !s.group.Matches(others) && s.group.Matches(append(others, turn))
}
