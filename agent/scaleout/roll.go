package scaleout

import (
	"time"

	"rollcall/internal/cloud/awscodedeploy"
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
	// mayLackEarlier says that it is new, in a fleet whose hosts need another group first.
	mayLackEarlier bool
}

func (c candidate) selected() bool { return c.attached || c.tagged }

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
		attached := isMember && s.group.Attaches(member.group)
		r.candidates = append(r.candidates, candidate{Node: n, membership: member, attached: attached, tagged: tagged, sentFor: sentFor})
	default:
		r.unplaced = append(r.unplaced, n)
	}
}
