// Package turns has the hosts of an Auto Scaling group take turns at a drain that nothing forces yet:
// a quarter of them at once, or one, and never the last that serves.
//
// A host that drains says so in its own record, so its heartbeat is what keeps its turn. One more
// record, written by compare-and-swap, keeps two hosts from taking the same turn.
package turns

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

const (
	lookEvery = 30 * time.Second
	// Spread is the time over which hosts that wait for the same moment spread their calls.
	Spread = 10 * time.Second
	// heardWithin is how long a live host may take to write its record, once the table is back.
	heardWithin = 35 * time.Second
)

// Refusal is why a host has no turn. It is "" if it has one.
type Refusal string

// The refusals.
const (
	Full    Refusal = "as many hosts of its group are draining as may at once"
	Last    Refusal = "no other host of its group is known to serve"
	NoGroup Refusal = "it is in no Auto Scaling group, so no other host is known to serve"
)

// Taker takes and keeps one host's turn, for one drain. It is for one goroutine.
type Taker struct {
	Roster   *roster.Roster
	Scaling  *asg.Client
	Instance string

	group string
	holds bool
	// serving is another host that served at the last look.
	serving string
	// reached is since when every look has succeeded.
	reached time.Time
}

// Look asks for the turn, or whether the host may keep it, and says when to look again.
// A host whose drain is under way, as after a restart, gives it up only if it must.
func (t *Taker) Look(ctx context.Context, underWay bool) (_ Refusal, again time.Duration, _ error) {
	if t.reached.IsZero() {
		t.reached = time.Now()
	}
	refusal, again, err := t.look(ctx, underWay || t.holds)
	if err != nil {
		t.reached = time.Time{}
		return "", 0, err
	}
	if t.holds = refusal == ""; !t.holds {
		t.serving = ""
	}
	return refusal, again, nil
}

func (t *Taker) look(ctx context.Context, underWay bool) (_ Refusal, again time.Duration, err error) {
	if t.serving != "" {
		node, err := t.Roster.Node(ctx, t.serving)
		if err != nil || serves(t.Roster.Fleet, node, t.now()) {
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
	if !underWay && recent(record.FullUntil, t.now()) && record.FullUntil.After(t.now()) {
		return Full, t.soonAfter(record.FullUntil), nil
	}
	g, err := t.readGroup(ctx)
	if err != nil {
		return "", 0, err
	}
	for {
		g.taken, g.now = record.Taken, t.now()
		c := g.count()
		doubtful := heardWithin - time.Since(t.reached)
		switch {
		case c.serving == "" && (!underWay || !c.mayServe):
			return Last, pace.Jitter(lookEvery), nil
		case t.holds:
			t.serving = c.serving
			return "", pace.Jitter(lookEvery), nil
		case c.draining >= c.room:
			return Full, t.soonAfter(c.nextLapse), t.markFull(ctx, record, c.nextLapse)
		case c.draining+c.lapsed >= c.room && doubtful > 0 && !underWay:
			return Full, doubtful + rand.N(Spread), nil // it may be the table that was silent, and not that host
		}
		if record, err = t.take(ctx, record); !errors.Is(err, store.ErrConflict) {
			if err == nil {
				t.serving = c.serving
			}
			return "", pace.Jitter(lookEvery), err
		}
	}
}

func (t *Taker) now() time.Time { return t.Roster.Table.Clock.Now().Truncate(time.Millisecond) }

func (t *Taker) soonAfter(at time.Time) time.Duration { return at.Sub(t.now()) + rand.N(Spread) }

func (t *Taker) readGroup(ctx context.Context) (group, error) {
	scalingGroup, err := t.Scaling.Group(ctx, t.group)
	if err != nil {
		return group{}, err
	}
	nodes, err := t.Roster.Nodes(ctx)
	g := group{self: t.Instance, fleet: t.Roster.Fleet, members: scalingGroup.Members, nodes: map[string]roster.Node{}}
	for _, n := range nodes {
		g.nodes[n.ID] = n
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
