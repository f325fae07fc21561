package journal

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

// LeaseTTL is also how long a command watches a held lease before taking over.
const LeaseTTL = 15 * time.Second

// LeaseKey names a resource's lease, whose payload is the id of the last rollout on the resource.
func LeaseKey(r Resource) store.Key {
	return store.Key{Partition: store.LeasePartition, Name: string(r)}
}

// ShowInterrupted marks those of the journals that say Running but that nobody
// runs. A holder that was killed looks alive until it misses a renewal, so this
// may watch for some seconds. It writes nothing.
func (h History) ShowInterrupted(ctx context.Context, journals ...*Journal) error {
	first := map[*Journal]store.Lease{}
	journals = slices.DeleteFunc(slices.Clone(journals), func(j *Journal) bool { return j.Status != Running })
	for end := time.Now().Add(LeaseTTL / 2); len(journals) > 0; {
		var undecided []*Journal
		for _, j := range journals {
			seen, err := h.Table.Lease(ctx, LeaseKey(j.Resources[0]))
			switch before, watched := first[j]; {
			case err != nil:
				return err
			case watched && seen != before:
			case seen.Owner == "" || time.Now().After(end):
				if err := h.markInterrupted(ctx, j); err != nil {
					return err
				}
			default:
				first[j], undecided = seen, append(undecided, j)
			}
		}
		journals = undecided
		if len(journals) > 0 {
			if err := pace.Sleep(ctx, time.Second/2); err != nil {
				return err
			}
		}
	}
	return nil
}

// markInterrupted reads the journal again, since a free lease may also mean that
// the rollout has just ended.
func (h History) markInterrupted(ctx context.Context, j *Journal) error {
	latest, err := h.Get(ctx, j.ID)
	if err != nil {
		return err
	}
	*j = *latest
	if j.Status == Running {
		j.Status = Interrupted
	}
	return nil
}
