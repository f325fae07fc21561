package hostsreplace

import (
	"context"
	"fmt"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

type rollbackPlanner struct{ survey }

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(context.Context) (journal.Intent, error) {
	return q.intent(RollbackKind, ""), nil
}

// wayBack is what a rollback takes back, and where it goes.
type wayBack struct {
	from, to record.Version
	// finishes says that it only brings the group back to what the record has as serving, or as taken back already.
	finishes bool
}

func (q *rollbackPlanner) choose() (_ wayBack, found bool) {
	last, released := q.record.Serving()
	named := q.named.recorded(q.Group)
	stray, hasStray := first(q.running, func(v version) bool { return q.rejected(v) || !q.released(v) })
	if released && hasStray && q.record.Against(last.Version) == nil {
		return wayBack{stray.recorded(q.Group), last.Version, true}, true
	}
	_, lastRuns := first(q.running, func(v version) bool { return last.Is(v.recorded(q.Group)) })
	from := named
	if lastRuns && q.released(q.named) { // a batch that was undone has put the group's version back
		from = last.Version
	}
	if back, left, byHand := q.record.TakenBackByHand(from); byHand {
		return wayBack{left, back.To.Version, true}, true
	}
	back, found := q.record.Previous(from, record.CodeAndSettings)
	return wayBack{from: from, to: back.To.Version}, found
}

// Compare implements rollout.Planner.
func (q *rollbackPlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	if err := q.observe(ctx); err != nil {
		return c, err
	}
	c.Serving = q.serving(q.group)
	instead := "To name a version, run " + usage.ReplaceHosts(q.Group, "NUMBER")
	way, found := q.choose()
	if !found {
		return c, fmt.Errorf("%w. %s", rollout.NoWayBack(q.Group, q.record), instead)
	}
	c.Comparison = record.Comparison{Serves: way.from, Wanted: way.to, Differs: "it is to go back", Rollback: true}
	c.Plan = func(ctx context.Context, d record.Decision) (plan rollout.Plan, _ error) {
		to, err := q.readEvenIfDeleted(ctx, templateOf(way.to))
		if err != nil {
			return plan, err
		}
		to = to.with(way.to.Settings[amiSetting])
		switch why, err := q.whyUnusable(ctx, to); {
		case err != nil:
			return plan, err
		case why != "":
			return plan, fmt.Errorf("cannot go back to %s, because %s. %s", to, why, instead)
		}
		w := q.newWork(to, d)
		w.rollback = true
		if plan, err = q.plan(ctx, w); to.Moved {
			plan.Notes = append(plan.Notes, fmt.Sprintf("the parameter no longer names %s, so this adds a version that does", to.AMI))
		}
		if !way.finishes {
			plan.Question = rollout.FurtherBack(q.Group, q.record, way.from)
		}
		return plan, err
	}
	return c, nil
}
