package scaleout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// A partition takes 1,000 writes a second, and the nodes need some of them.
	writesPerBurst = 400
	burstEvery     = 500 * time.Millisecond
	writers        = 8

	// keepTerminated is how long status can still show an instance that has gone.
	// DynamoDB's TTL would take days, and every read of the roster pays for each record.
	keepTerminated = time.Hour
	tidyEvery      = 10 * time.Minute
	// keptAbandoned is how many records of abandoned instances are left for the TTL.
	keptAbandoned = 5
)

// writeAll makes one write for each item, for as long as the lease is held.
func writeAll[T any](ctx context.Context, t *term, items []T, write func(context.Context, T) error) error {
	var next time.Time
	for burst := range slices.Chunk(items, writesPerBurst) {
		if err := pace.Sleep(ctx, time.Until(next)); err != nil {
			return err
		}
		next = time.Now().Add(burstEvery)
		writes, ctx := errgroup.WithContext(ctx)
		writes.SetLimit(writers)
		for _, item := range burst {
			writes.Go(func() error {
				if err := cmp.Or(ctx.Err(), t.held.Check()); err != nil {
					return err
				}
				return write(ctx, item)
			})
		}
		if err := writes.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) storeVerdict(ctx context.Context, r verdictChange) error {
	err := t.opts.Roster.WriteVerdict(ctx, r.node, r.verdict, t.now())
	if errors.Is(err, store.ErrConflict) {
		return nil // the next pass judges it again
	}
	if err != nil {
		return err
	}
	level := hclog.Debug
	if r.verdict.Attempts+r.verdict.Blocks > 0 {
		level = hclog.Warn
	}
	t.log.Log(level, "judged", "node", text.Line(r.node.ID),
		"state", text.Line(string(r.verdict.State)), "reason", text.Line(r.verdict.Reason))
	return nil
}

// findTerminated asks EC2 about the records that nobody has written for long.
func (t *term) findTerminated(ctx context.Context, nodes []roster.Node) ([]roster.Node, error) {
	if time.Now().Before(t.nextTidy) {
		return nil, nil
	}
	t.nextTidy = time.Now().Add(tidyEvery)
	var (
		now  = t.now()
		idle []roster.Node
		ask  []string
	)
	for _, n := range nodes {
		if _, member := t.survey.members[n.ID]; member || n.IdleFor(now) < keepTerminated {
			continue
		}
		idle = append(idle, n)
		if machine, asked := t.survey.machines[n.ID]; !asked || !machine.Gone() {
			ask = append(ask, n.ID)
		}
	}
	if err := t.describe(ctx, t.survey, ask); err != nil {
		return nil, err
	}
	return sparingAbandoned(slices.DeleteFunc(idle, func(n roster.Node) bool { return !t.survey.machines[n.ID].Gone() }), now), nil
}

// sparingAbandoned leaves out the last few nodes that abandoned their launch hook. Their records hold the only copy of their logs.
func sparingAbandoned(nodes []roster.Node, now time.Time) (rest []roster.Node) {
	slices.SortFunc(nodes, func(a, b roster.Node) int { return cmp.Compare(a.IdleFor(now), b.IdleFor(now)) })
	spared := 0
	for _, n := range nodes {
		if n.Abandoned() && spared < keptAbandoned {
			spared++
			continue
		}
		rest = append(rest, n)
	}
	return rest
}

// deleteRecords only saves costs, so its failure holds nothing up.
func (t *term) deleteRecords(ctx context.Context, nodes []roster.Node) {
	if err := writeAll(ctx, t, nodes, t.opts.Roster.Delete); err != nil {
		t.log.Warn("could not delete the records of terminated instances", "records", len(nodes), "problem", cloud.Explain(err))
	}
}
