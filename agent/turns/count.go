package turns

import (
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

const (
	// lapsesAfter is how long a host keeps its turn with no heartbeat. It is longer than the time between
	// two heartbeats, and leaves the next host time to notice within two minutes.
	lapsesAfter = 100 * time.Second
	// sameWindow is how far apart two events may begin, and neither host go before the other.
	sameWindow = 2 * time.Minute
)

// group is all that a turn depends on. Its times are by the table's clock.
type group struct {
	self  string
	fleet roster.Fleet
	// due is when this host's own event begins.
	due     time.Time
	members []asg.Member
	nodes   map[string]roster.Node
	// closed has the hosts that ECS gives no tasks, which their own daemons may not know.
	closed map[string]bool
	taken  []roster.DrainTurn
	now    time.Time
}

// count is how the other hosts of a group stand.
type count struct {
	// room is how many hosts may drain at once, and draining how many do, for whatever reason.
	room, draining int
	// nextLapse is when the next of those loses its turn, unless it is heard again.
	nextLapse time.Time
	// sooner counts those that still serve, and whose event comes first.
	sooner int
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
		p := g.nodes[m.ID].Presence
		switch heard := g.lastHeardDraining(m.ID); {
		case m.ID == g.self:
		case recent(heard, g.now):
			c.draining++
			c.nextLapse = slices.MinFunc([]time.Time{c.nextLapse, heard.Add(lapsesAfter)}, time.Time.Compare)
		case p == nil, p.Drain != nil: // it has no daemon, or has died in its turn
		case g.closed[m.ID]:
			c.draining++
		case g.goesSooner(p):
			c.sooner++
		case g.serves(m.ID):
			c.serving, c.mayServe = m.ID, true
		default:
			c.mayServe = c.mayServe || g.mayServe(m.ID)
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

// goesSooner reports whether a host will be down before this one has to be, and so cannot cover for it.
func (g group) goesSooner(p *roster.Presence) bool {
	begins := p.Maintenance.NotBefore
	return !begins.IsZero() && begins.Before(g.due.Add(-sameWindow)) && recent(p.Heartbeat, g.now)
}

func (g group) state(id string) roster.State {
	return g.fleet.StatusOf(g.nodes[id], roster.Ledger{}, g.now).State
}

// serves needs the word of a live daemon. Auto Scaling calls a host InService before it has its code.
func (g group) serves(id string) bool {
	p := g.nodes[id].Presence
	if p == nil || !recent(p.Heartbeat, g.now) || g.closed[id] || g.goesSooner(p) {
		return false
	}
	hasEveryApplication := len(p.Order) == 0 || p.Served
	return hasEveryApplication && g.state(id) == roster.Ready
}

// mayServe also takes a host whose daemon is down or just starting, which is no reason to undo a drain.
func (g group) mayServe(id string) bool {
	return slices.Contains([]roster.State{roster.Ready, roster.Stopped, roster.Stale, roster.Joining}, g.state(id))
}
