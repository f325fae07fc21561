package roster

import (
	"context"
	"time"

	"rollcall/internal/fleet/store"
)

// ReservedFor is how long a reservation lasts. Its rollout renews it, so one that has died keeps no host from its code.
const ReservedFor = 30 * time.Second

// Reservation keeps catch-ups out of a deployment group while a rollout deploys to it.
type Reservation struct {
	Rollout string `json:"rollout"`
	// Until is by the table's clock.
	Until time.Time `json:"until"`
}

func (r *Roster) reservationKey() store.Key {
	return store.Key{Partition: r.Fleet.Partition(), Name: "reservation"}
}

// Reserve sets the reservation to end some time from now. With 0 it ends it.
func (r *Roster) Reserve(ctx context.Context, rollout string, d time.Duration) error {
	old, err := r.Table.Record(ctx, r.reservationKey())
	if err != nil {
		return err
	}
	now := r.Table.Clock.Now()
	next := Reservation{Rollout: rollout}
	if d > 0 {
		next.Until = now.Add(d).UTC()
	}
	_, err = r.Table.Swap(ctx, store.Change{Key: old.Key, Part: store.Body, Old: old.Body, New: encode(next), Expires: now.Add(keepFor)})
	return err
}

// ReservedBy returns the rollout that has the group now, or "". A record that cannot be read, or that a wrong clock wrote, holds nobody up.
func (r *Roster) ReservedBy(ctx context.Context) (string, error) {
	record, err := r.Table.Record(ctx, r.reservationKey())
	reservation, _ := decode[Reservation](record.Key, record.Body)
	if reservation == nil {
		return "", err
	}
	if left := reservation.Until.Sub(r.Table.Clock.Now()); left <= 0 || left > 2*ReservedFor {
		return "", nil
	}
	return reservation.Rollout, nil
}
