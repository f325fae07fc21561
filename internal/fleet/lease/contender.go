// Package lease elects one holder for a key in the table, without trusting any
// wall clock.
//
// A rival may take a lease that it has watched stay unchanged for a whole TTL
// on its own monotonic clock. The holder counts from before it sent its last
// confirmed renewal and stops well short of that.
//
// A lease guards only the writes to its own record. A request to
// another service that is already in flight can land after the lease is gone.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"rollcall/internal/fleet/store"
)

// Table is the part of the store that leases use.
type Table interface {
	Lease(ctx context.Context, key store.Key) (store.Lease, error)
	TakeLease(ctx context.Context, key store.Key, seen, next store.Lease) error
	KeepLease(ctx context.Context, key store.Key, owner string, next store.Lease) error
}

// ErrHeld means that someone else holds the lease.
var ErrHeld = errors.New("the lease is held")

// Contender watches one lease and takes it when it may. It is for one
// goroutine, which must release what it holds before it acquires again.
type Contender struct {
	table  Table
	key    store.Key
	owner  string
	holder string
	ttl    time.Duration

	seen      store.Lease
	seenSince time.Time // when a read first returned seen
	unchanged time.Duration
}

// NewContender returns a contender that appears to people as holder. Its owner
// id is new, so a restarted process is a stranger to its former self.
func NewContender(table Table, key store.Key, holder string, ttl time.Duration) *Contender {
	return &Contender{table: table, key: key, owner: rand.Text(), holder: holder, ttl: ttl}
}

// Look reads the lease, and notes how long it has stayed the same.
func (c *Contender) Look(ctx context.Context) (store.Lease, error) {
	asked := time.Now()
	l, err := c.table.Lease(ctx, c.key)
	if err != nil {
		return store.Lease{}, err
	}
	if c.seenSince.IsZero() || l.Owner != c.seen.Owner || l.Epoch != c.seen.Epoch || l.Beat != c.seen.Beat {
		c.seenSince = time.Now()
	}
	c.seen, c.unchanged = l, asked.Sub(c.seenSince)
	return l, nil
}

// Free reports whether the last Look found a lease that may be taken. One that
// names this contender comes from a write whose reply was lost.
func (c *Contender) Free() bool {
	// The holder's TTL counts, not ours: fleets run mixed settings.
	return !c.seenSince.IsZero() && (c.seen.Owner == "" || c.seen.Owner == c.owner || c.unchanged >= c.seen.TTL)
}

// Acquire takes the lease as the last Look saw it, or returns ErrHeld. The lease
// is renewed until it is released or lost, or ctx ends.
func (c *Contender) Acquire(ctx context.Context) (*Held, error) {
	if !c.Free() {
		return nil, ErrHeld
	}
	next := store.Lease{Owner: c.owner, Holder: c.holder, Epoch: c.seen.Epoch + 1, TTL: c.ttl, Payload: c.seen.Payload}
	sent := time.Now()
	err := c.table.TakeLease(ctx, c.key, c.seen, next)
	if errors.Is(err, store.ErrConflict) {
		return nil, ErrHeld
	}
	if err != nil {
		return nil, err
	}
	held := hold(ctx, c.table, c.key, next, sent)
	held.TookOver = c.seen.Owner != "" && c.seen.Owner != c.owner
	return held, nil
}
