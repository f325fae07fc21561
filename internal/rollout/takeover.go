package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

// claim is the id of the last rollout on a resource, which keeps the resource for as long as it is unfinished.
type claim struct {
	resource journal.Resource
	id       string
}

// inTheWay returns the unfinished rollout that the request must end first, if there is one. Any other is a HeldError.
// If all have finished, it says when reads will show all that they wrote.
func (l *loop) inTheWay(ctx context.Context, claims []claim) (_ *journal.Journal, settled time.Time, _ error) {
	for _, c := range claims {
		// A later rollout of the same target could not have begun before this one had ended.
		ended := slices.ContainsFunc(claims, func(later claim) bool { return journal.Follows(later.id, c.id) })
		other, err := l.engine.claimant(ctx, c.id)
		switch {
		case ended && is[*store.UnreadableError](err):
		case is[*store.UnreadableError](err):
			return nil, settled, fmt.Errorf("%w; it may be unfinished, so mend the record, or delete it if nothing is left half done", err)
		case err != nil:
			return nil, settled, err
		case other == nil:
		case other.Status.Finished():
			if other.Settled.After(settled) {
				settled = other.Settled
			}
		case l.owns(other):
			return other, settled, nil
		default:
			l.engine.ReadAlarms(ctx, other)
			return nil, settled, &HeldError{Resource: c.resource, Rollout: other}
		}
	}
	return nil, settled, nil
}

// owns reports whether an unfinished rollout is this request's to end. A command ends its own, and an apply any that Terraform began.
func (l *loop) owns(j *journal.Journal) bool {
	if l.Declared() {
		return j.Owner == journal.Terraform && j.Target == l.target
	}
	return j.Same(l.intent)
}

// takeOver ends an unfinished rollout.
func (l *loop) takeOver(ctx context.Context, ls *locks, unfinished *journal.Journal) (*journal.Journal, error) {
	result, err := l.resultOf(ctx, unfinished, l.Declared())
	if err != nil {
		return nil, err
	}
	wanted := true
	if l.Declared() {
		if wanted, err = l.stillWanted(ctx, unfinished, result); err != nil {
			return nil, err
		}
	}
	to := join
	switch {
	case wanted:
	case unfinished.Phase.PastCommit():
		to = supersede
	default:
		to = abort
	}
	j, err := l.reopen(ctx, ls, unfinished.ID, to)
	if j == nil {
		return nil, err
	}
	l.ran(j)
	switch {
	case !j.Status.Finished(), l.overruled:
		return j, err
	case !wanted:
	case j.Status == journal.Abandoned, j.Status == journal.Succeeded && l.request.Once:
		return j, err
	case j.Status == journal.Failed:
		l.failure, l.failed = err, result.To
	}
	return j, errCompareAgain
}

// stillWanted reports whether an apply asks for the very rollout that an earlier one left unfinished.
func (l *loop) stillWanted(ctx context.Context, j *journal.Journal, result record.Result) (bool, error) {
	if err := l.look(ctx); err != nil {
		return false, err
	}
	switch {
	case l.seen.Unfinished == nil: // it is another alias's
		return false, &HeldError{Resource: j.Resources[0], Rollout: j}
	case l.seen.Decision.Action == record.Replan:
		return false, ErrStalePlan
	}
	if planner, exacts := l.planner.(Exacting); exacts && result.Direction == record.Forward {
		if work, err := l.UnfinishedWork(ctx); err != nil || !planner.Accepts(work) {
			return false, err
		}
		if j.AsksForAbort() { // a new version is no answer to that
			return true, nil
		}
	}
	asSafe := j.Safeguards.Answer(l.safeguards) || result.Direction == record.Back
	wanted := l.seen.Wanted
	same := result.To.Is(wanted) && (wanted.Code != nil || result.To.Origin == wanted.Origin) // two environments may be alike
	return asSafe && same && l.seen.Decision.Rejections == nil && !j.Phase.Undoes(), nil
}
