package hostpool

import (
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"rollcall/internal/pace"
)

// Reads of a few items go side by side, which keeps a look short. A long list is paced, because the
// whole account shares 20 reads of ECS a second, and each item takes two or three.
const readsAtOnce, itemsPerSecond, itemsUnpaced = 5, 6, 20

func newPace() *rate.Limiter { return rate.NewLimiter(itemsPerSecond, itemsUnpaced) }

// readEach gives the results in the order of the items.
func readEach[T, R any](ctx context.Context, limit *rate.Limiter, items []T, read func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, item := range items {
		group.Go(func() (err error) {
			if err = pace.Sleep(ctx, limit.Reserve().Delay()); err == nil {
				results[i], err = read(ctx, item)
			}
			return err
		})
	}
	return results, group.Wait()
}
