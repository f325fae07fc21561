// Package turns has the hosts of an Auto Scaling group take turns at a drain that nothing forces yet:
// a quarter of them at once, or one, the soonest event first, and never the last that serves.
//
// A host that drains says so in its own record, so its heartbeat is what keeps its turn. One more
// record, written by compare-and-swap, keeps two hosts from taking the same turn.
package turns

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

const (
	lookEvery = 30 * time.Second
	// Spread is the time over which hosts that wait for the same moment spread their calls.
	Spread = 10 * time.Second
	// blindFor is how long a host keeps its turn while it cannot look. The others will soon take it for dead.
	blindFor = 45 * time.Second
)

// Refusal is why a host has no turn. It is "" if it has one.
type Refusal string

// The refusals.
const (
	Full    Refusal = "as many hosts of its group are draining as may at once"
	Last    Refusal = "no other host of its group is known to serve"
	Later   Refusal = "other hosts of its group have their events sooner"
	Blind   Refusal = "it cannot tell whether it still has its turn"
	NoGroup Refusal = "it is in no Auto Scaling group, so no other host is known to serve"
)

// Request is what a host asks.
type Request struct {
	// UnderWay says that it drains already, as after a restart. It then gives its turn up only if it must.
	UnderWay bool
	// Due is when its event begins.
	Due time.Time
	// Cluster is its own in ECS, or "".
	Cluster string
}

// Taker takes and keeps one host's turn, for one drain. It is for one goroutine.
type Taker struct {
	Roster   *roster.Roster
	Scaling  *asg.Client
	ECS      *ecs.Client
	Instance string

	group string
	// holds says that the last look gave it the turn, and serving names another host that served then.
	holds   bool
	serving string
	// failingSince is zero if the last look succeeded.
	failingSince time.Time
}

// Look asks for the turn, or whether the host may keep it, and says when to look again.
// With an error it has no answer, unless that is a refusal.
func (t *Taker) Look(ctx context.Context, r Request) (_ Refusal, again time.Duration, _ error) {
	began := time.Now()
	refusal, again, err := t.look(ctx, r)
	if t.holds = refusal == "" && err == nil; !t.holds {
		t.serving = ""
	}
	if err == nil {
		t.failingSince = time.Time{}
		return refusal, again, nil
	}
	if t.failingSince = cmp.Or(t.failingSince, began); time.Since(t.failingSince) >= blindFor {
		return Blind, 0, err
	}
	return "", 0, err
}

func (t *Taker) look(ctx context.Context, r Request) (_ Refusal, again time.Duration, err error) {
	if t.serving != "" {
		if covered, err := t.stillServes(ctx, r); covered || err != nil {
			return "", pace.Jitter(lookEvery), err
		}
	}
	if t.group == "" {
		if t.group, _, err = t.Scaling.Locate(ctx, t.Instance); t.group == "" {
			return NoGroup, pace.Jitter(10 * lookEvery), err
		}
	}
	// This is read first: a turn that the nodes' records do not show yet is then in it, or makes the write fail.
	record, err := t.Roster.DrainTurns(ctx, t.group)
	if err != nil {
		return "", 0, err
	}
	if !r.UnderWay && recent(record.FullUntil, t.now()) && record.FullUntil.After(t.now()) {
		return Full, t.soonAfter(record.FullUntil), nil
	}
	g, err := t.readGroup(ctx, r)
	if err != nil {
		return "", 0, err
	}
	for {
		g.taken, g.now = record.Taken, t.now()
		c := g.count()
		switch t.serving = c.serving; {
		case c.draining >= c.room && !t.holds:
			return Full, t.soonAfter(c.nextLapse), t.markFull(ctx, record, c.nextLapse)
		case c.draining+c.sooner >= c.room && !r.UnderWay:
			return Later, pace.Jitter(lookEvery), nil
		case c.serving == "" && (!r.UnderWay || !c.mayServe):
			return Last, pace.Jitter(lookEvery), nil
		case t.holds:
			return "", pace.Jitter(lookEvery), nil
		}
		if record, err = t.take(ctx, record); !errors.Is(err, store.ErrConflict) {
			return "", pace.Jitter(lookEvery), err
		}
	}
}

func (t *Taker) now() time.Time { return t.Roster.Table.Clock.Now().Truncate(time.Millisecond) }

func (t *Taker) soonAfter(at time.Time) time.Duration { return at.Sub(t.now()) + rand.N(Spread) }

// stillServes spares a host that has its turn from reading the whole group.
func (t *Taker) stillServes(ctx context.Context, r Request) (bool, error) {
	node, err := t.Roster.Node(ctx, t.serving)
	if err != nil {
		return false, err
	}
	g, err := t.groupOf(ctx, r, []roster.Node{node})
	return g.serves(t.serving), err
}

func (t *Taker) readGroup(ctx context.Context, r Request) (group, error) {
	scalingGroup, err := t.Scaling.Group(ctx, t.group)
	if err != nil {
		return group{}, err
	}
	nodes, err := t.Roster.Nodes(ctx)
	if err != nil {
		return group{}, err
	}
	g, err := t.groupOf(ctx, r, slices.DeleteFunc(nodes, func(n roster.Node) bool {
		_, isMember := scalingGroup.Member(n.ID)
		return !isMember
	}))
	g.members = scalingGroup.Members
	return g, err
}

// groupOf asks ECS about those of some nodes that are in the host's own cluster.
func (t *Taker) groupOf(ctx context.Context, r Request, nodes []roster.Node) (group, error) {
	g := group{self: t.Instance, fleet: t.Roster.Fleet, due: r.Due, nodes: map[string]roster.Node{}, closed: map[string]bool{}, now: t.now()}
	instanceOf := map[string]string{}
	for _, n := range nodes {
		if g.nodes[n.ID] = n; n.Presence != nil && n.Presence.ContainerInstance != "" && n.Presence.Cluster == r.Cluster {
			instanceOf[n.Presence.ContainerInstance] = n.ID
		}
	}
	hosts, err := ecscluster.In(t.ECS, r.Cluster).Describe(ctx, slices.Collect(maps.Keys(instanceOf)))
	for _, h := range hosts {
		g.closed[instanceOf[h.ARN]] = h.Status != ecscluster.Active
	}
	return g, err
}

func (t *Taker) take(ctx context.Context, record roster.DrainTurns) (roster.DrainTurns, error) {
	now := t.now()
	record.Taken = slices.DeleteFunc(record.Taken, func(turn roster.DrainTurn) bool {
		return turn.Instance == t.Instance || !recent(turn.At, now)
	})
	record.Taken = append(record.Taken, roster.DrainTurn{Instance: t.Instance, At: now})
	return t.Roster.WriteDrainTurns(ctx, record)
}

func (t *Taker) markFull(ctx context.Context, record roster.DrainTurns, until time.Time) error {
	record.FullUntil = until
	if _, err := t.Roster.WriteDrainTurns(ctx, record); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // another host has just looked too
}
