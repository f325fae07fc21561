package roster

import (
	"slices"

	"rollcall/internal/cloud"
)

// TurnTag is the tag that a host gives itself once it has the applications before this fleet's.
func (f Fleet) TurnTag() cloud.Tag { return cloud.Tag{Key: "rollcall:" + f.String(), Value: "due"} }

// Turn says why a host with several deployment groups does not answer in one of them yet.
type Turn struct {
	Reason string `json:"reason"`
	// Near says that nothing has gone wrong on its way through the earlier ones, so that it is worth a short wait.
	Near bool `json:"holds,omitempty"`
	// Lost says that it has failed an earlier group for good. Nobody waits for it.
	Lost bool `json:"lost,omitempty"`
}

// Turn returns the zero Turn unless the node's daemon has given one.
func (n Node) Turn() Turn {
	if n.Presence == nil {
		return Turn{}
	}
	return n.Presence.Turn
}

// Order returns the node's deployment groups, if it has several.
func (n Node) Order() []Fleet {
	if n.Presence == nil {
		return nil
	}
	return n.Presence.Order
}

// HasEarlier reports whether the node must get another group's revision before this fleet's.
func (n Node) HasEarlier(f Fleet) bool { return slices.Index(n.Order(), f) > 0 }

// In returns the status as that of a host which lacks one of its several groups.
func (s NodeStatus) In(f Fleet) NodeStatus {
	s.WaitsFor, s.Reason = f.String(), f.String()+": "+s.Reason
	return s
}

// Index finds any node's record in any fleet.
type Index map[Fleet]map[string]Node

// Link gives each Quiet record the heartbeat of its host's first record, and returns an index of them all.
func Link(snapshots []Snapshot) Index {
	index := Index{}
	for _, s := range snapshots {
		index[s.Fleet] = make(map[string]Node, len(s.Nodes))
		for _, n := range s.Nodes {
			index[s.Fleet][n.ID] = n
		}
	}
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			if p := n.Presence; p != nil && p.Quiet && len(p.Order) > 0 {
				p.Quiet = false
				if first := index[p.Order[0]][n.ID]; first.HasEarlier(s.Fleet) {
					p.Heartbeat = first.Presence.Heartbeat
				}
			}
		}
	}
	return index
}
