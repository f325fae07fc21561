package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
)

// Past is a target's finished rollouts, for a plan that goes by them.
type Past[S any] struct {
	// Rollouts has the newest first.
	Rollouts []Finished[S]
	damaged  []damage
}

type damage struct {
	ID string
	error
}

// Finished is a rollout with its kind's stored state.
type Finished[S any] struct {
	*journal.Journal
	Work *S
}

// ReadPast reads the rollouts of some kinds. A damaged one is no error, until a plan needs it.
func ReadPast[S any](ctx context.Context, s *Session, target string, kinds ...string) (Past[S], error) {
	journals, damaged, err := s.engine.History().List(ctx, target)
	past := Past[S]{}
	for _, d := range damaged {
		past.damaged = append(past.damaged, damage{d.ID, d})
	}
	for _, j := range journals {
		if !j.Status.Finished() || !slices.Contains(kinds, j.Kind) {
			continue
		}
		if state, err := journal.ReadState[S](j); err != nil {
			past.damaged = append(past.damaged, damage{j.ID, err})
		} else {
			past.Rollouts = append(past.Rollouts, Finished[S]{j, state})
		}
	}
	return past, err
}

// WholeSince fails if a rollout that is newer than the given one cannot be read. The id "" is older than all.
func (p Past[S]) WholeSince(id string) error {
	if i := slices.IndexFunc(p.damaged, func(d damage) bool { return d.ID > id }); i >= 0 {
		return fmt.Errorf("cannot tell what ran before, because rollout %s cannot be read (%w)", p.damaged[i].ID, p.damaged[i].error)
	}
	return nil
}

// Notes warns of the rollouts that a plan could not take into account.
func (p Past[S]) Notes() []string {
	if len(p.damaged) == 0 {
		return nil
	}
	var ids []string
	for _, d := range p.damaged {
		ids = append(ids, d.ID)
	}
	return []string{"left out of history, because the record cannot be read: rollout " + text.Some(ids, 3)}
}

// soonAfter is how long a rollback makes a second one more likely a slip than a choice.
const soonAfter = 15 * time.Minute

// JustRolledBack returns the Doubt for a rollback that follows hard on another of its kind, or "".
func (p Past[S]) JustRolledBack(kind string) string {
	i := slices.IndexFunc(p.Rollouts, Finished[S].Served)
	if i < 0 || p.Rollouts[i].Kind != kind || time.Since(p.Rollouts[i].Ended) > soonAfter {
		return ""
	}
	last := p.Rollouts[i]
	return fmt.Sprintf("%s rolled %s back %s ago, so this goes one release further back",
		last.Operator, last.Target, max(time.Since(last.Ended), 0).Round(time.Second))
}
