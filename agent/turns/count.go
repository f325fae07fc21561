package turns

import (
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// lapsesAfter is how long a host keeps its turn with no heartbeat. It is longer than the time between
// two heartbeats, and leaves the next host time to notice within two minutes.
const lapsesAfter = 100 * time.Second

// group is all that a turn depends on. Its times are by the table's clock.
type group struct {
	self    string
	fleet   roster.Fleet
	members []asg.Member
	nodes   map[string]roster.Node
	taken   []roster.DrainTurn
	now     time.Time
}

// count is how the other hosts of a group stand.
type count struct {
	// room is how many hosts may drain at once, and draining how many do, for whatever reason.
	room, draining int
	// lapsed counts those that drained and have fallen silent. nextLapse is when the next will, unless it is heard again.
	lapsed    int
	nextLapse time.Time
	// serving is a host that is known to serve, or "". mayServe says that one probably does.
	serving  string
	mayServe bool
}

func (g group) count() count {
	c, inService := count{nextLapse: g.now.Add(lapsesAfter)}, 0
	for _, m := range g.members {
		if m.Lifecycle != asg.InService {
			continue
		}
		inService++
		node := g.nodes[m.ID]
		switch heard := g.lastHeardDraining(m.ID); {
		case m.ID == g.self:
		case recent(heard, g.now):
			c.draining++
			c.nextLapse = slices.MinFunc([]time.Time{c.nextLapse, heard.Add(lapsesAfter)}, time.Time.Compare)
		case node.Presence != nil && node.Presence.Drain != nil:
			c.lapsed++
		case serves(g.fleet, node, g.now):
			c.serving, c.mayServe = m.ID, true
		default:
			c.mayServe = c.mayServe || mayServe(g.fleet, node, g.now)
		}
	}
	c.room = max(inService/4, 1)
	return c
}

// lastHeardDraining is zero for a host that neither drains nor has just taken a turn.
func (g group) lastHeardDraining(id string) (heard time.Time) {
	if p := g.nodes[id].Presence; p != nil && p.Drain != nil {
		heard = p.Heartbeat
	}
	for _, turn := range g.taken {
		if turn.Instance == id && turn.At.After(heard) {
			heard = turn.At
		}
	}
	return heard
}

// recent is false for a time far ahead too, so that a wrong clock holds nobody up.
func recent(at, now time.Time) bool { return now.Sub(at).Abs() < lapsesAfter }

// serves needs the word of a live daemon. Auto Scaling calls a host InService before it has its code.
func serves(fleet roster.Fleet, n roster.Node, now time.Time) bool {
	p := n.Presence
	if p == nil || !recent(p.Heartbeat, now) {
		return false
	}
	hasEveryApplication := len(p.Order) == 0 || p.Served
	return hasEveryApplication && fleet.StatusOf(n, roster.Ledger{}, now).State == roster.Ready
}

// mayServe also takes a host whose daemon is down or just starting, which is no reason to undo a drain.
func mayServe(fleet roster.Fleet, n roster.Node, now time.Time) bool {
	state := fleet.StatusOf(n, roster.Ledger{}, now).State
	return slices.Contains([]roster.State{roster.Ready, roster.Stopped, roster.Stale, roster.Joining}, state)
}
