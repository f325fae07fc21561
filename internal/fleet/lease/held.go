package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

// ErrLost means that the lease was taken, or could not be renewed in time.
var ErrLost = errors.New("the lease was lost")

// Held is a lease in hand. Its methods are safe for concurrent use.
type Held struct {
	// Epoch numbers this acquisition.
	Epoch int64
	// TookOver says that the last holder never released the lease.
	TookOver bool

	table  Table
	key    store.Key
	ttl    time.Duration
	ctx    context.Context
	cancel context.CancelCauseFunc
	expiry *time.Timer
	until  atomic.Pointer[time.Time]
	// failure is why the last renewal failed, if it did.
	failure atomic.Pointer[error]
	stopped chan struct{}
	// record holds the latest record, and taking it is the turn to write. It is
	// no mutex, because waiting for a turn must end with the caller's context.
	record chan store.Lease
}

func hold(ctx context.Context, table Table, key store.Key, record store.Lease, sent time.Time) *Held {
	h := &Held{Epoch: record.Epoch, table: table, key: key, ttl: record.TTL, stopped: make(chan struct{}), record: make(chan store.Lease, 1)}
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	h.expiry = time.AfterFunc(record.TTL, h.expire)
	h.extend(sent)
	h.record <- record
	go h.renew()
	return h
}

// extend leaves a fifth of the TTL unused, for clock rates that differ and for
// calls in flight.
func (h *Held) extend(sent time.Time) {
	until := sent.Add(h.ttl - h.ttl/5)
	h.until.Store(&until)
	h.expiry.Reset(time.Until(until))
}

func (h *Held) expire() {
	if failure := h.failure.Load(); failure != nil && *failure != nil {
		h.cancel(fmt.Errorf("%w: %w", ErrLost, *failure))
	}
	h.cancel(ErrLost)
}

// Context ends when the lease does. Do all leased work under it.
func (h *Held) Context() context.Context { return h.ctx }

// Check returns nil while the holder may act. It reads the clock itself, because
// a process that wakes from a freeze runs before its timers fire.
func (h *Held) Check() error {
	if !time.Now().Before(*h.until.Load()) {
		h.expire()
	}
	return context.Cause(h.ctx)
}

// Save stores a payload for this and later holders, and renews the lease. After
// an error the payload may or may not be stored yet: later renewals carry it.
func (h *Held) Save(payload string) error {
	return h.write(func(l *store.Lease) { l.Payload = payload })
}

func (h *Held) write(change func(*store.Lease)) error {
	var record store.Lease
	select {
	case record = <-h.record:
		defer func() { h.record <- record }()
	case <-h.ctx.Done():
	}
	if err := h.Check(); err != nil {
		return err
	}
	change(&record)
	record.Beat++

	// One slow call must leave time for another.
	ctx, cancel := context.WithTimeout(h.ctx, h.ttl/4)
	defer cancel()
	sent := time.Now()
	err := h.table.KeepLease(ctx, h.key, record.Owner, record)
	if errors.Is(err, store.ErrConflict) {
		h.cancel(ErrLost)
	}
	if lost := h.Check(); lost != nil {
		return lost
	}
	h.failure.Store(&err)
	if err == nil {
		h.extend(sent)
	}
	return err
}

func (h *Held) renew() {
	defer close(h.stopped)
	for wait := h.ttl / 4; pace.Sleep(h.ctx, wait) == nil; {
		wait = h.ttl / 4
		if h.write(func(*store.Lease) {}) != nil {
			wait = h.ttl / 20
		}
	}
}

// Release ends the holding and frees the record, so that a rival need not wait
// out the TTL. It works after Context has ended, and takes at most 3 seconds.
func (h *Held) Release() error {
	h.cancel(context.Canceled)
	h.expiry.Stop()
	<-h.stopped
	record := <-h.record
	defer func() { h.record <- record }()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.ctx), 3*time.Second)
	defer cancel()
	record.Beat++
	free := record
	free.Owner, free.Holder = "", ""
	if err := h.table.KeepLease(ctx, h.key, record.Owner, free); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // it is someone else's already
}
