package journal

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"rollcall/internal/fleet/store"
)

// readers is how many journals are read at once.
const readers = 16

// Unfinished finds the rollouts that still hold their resources. It is for one goroutine.
type Unfinished struct {
	History
	// ended spares a caller that keeps asking from reading a finished rollout twice.
	ended map[string]bool
}

// Read returns them newest first, with those that nobody runs shown as Interrupted.
// A resource's lease names its last rollout, so no other needs reading.
func (u *Unfinished) Read(ctx context.Context) ([]*Journal, error) {
	ids, err := u.Table.Payloads(ctx, store.LeasePartition)
	if err != nil {
		return nil, err
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return u.ended[id] })
	journals := make([]*Journal, len(ids))
	var group errgroup.Group
	group.SetLimit(readers)
	for i, id := range ids {
		group.Go(func() (err error) {
			if journals[i], err = u.Get(ctx, id); errors.Is(err, ErrUnknown) {
				return nil // a lease is written before its journal
			}
			return err
		})
	}
	err = group.Wait()
	if u.ended == nil {
		u.ended = map[string]bool{}
	}
	journals = slices.DeleteFunc(journals, func(j *Journal) bool { return j == nil })
	err = errors.Join(err, u.ShowInterrupted(ctx, journals...))
	return slices.DeleteFunc(journals, func(j *Journal) bool {
		u.ended[j.ID] = j.Status.Finished()
		return j.Status.Finished()
	}), err
}
