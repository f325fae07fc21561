package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

// leaseTTL is also how long a command watches a held lease before taking over.
const leaseTTL = 15 * time.Second

func leaseKey(r Resource) store.Key {
	return store.Key{Partition: store.LeasePartition, Name: string(r)}
}

// lock is one leased resource. The lease's payload is the id in its claim.
type lock struct {
	resource  Resource
	contender *lease.Contender
	first     store.Lease
	claim     string
	held      *lease.Held
}

// locks is a set of resources, all held.
type locks struct {
	all []*lock
	// ctx ends when any of them is lost.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// acquire takes all the resources or none. The order is the same for everyone,
// so of two rivals one always wins.
func (s *Session) acquire(ctx context.Context, resources []Resource) (*locks, error) {
	e, ls := s.engine, &locks{}
	ls.ctx, ls.cancel = context.WithCancelCause(ctx)
	for _, r := range slices.Compact(slices.Sorted(slices.Values(resources))) {
		ls.all = append(ls.all, &lock{resource: r, contender: lease.NewContender(e.table, leaseKey(r), e.opts.Operator, leaseTTL)})
	}
	err := s.awaitFree(ctx, ls.all)
	for _, l := range ls.all {
		if err == nil {
			err = e.take(ctx, ls, l)
		}
	}
	if err != nil {
		ls.release()
		return nil, err
	}
	return ls, nil
}

// awaitFree watches all the leases at once, so that a crash costs one lease time.
func (s *Session) awaitFree(ctx context.Context, all []*lock) error {
	for pass := 0; ; pass++ {
		var busy *lock
		for _, l := range all {
			seen, err := l.contender.Look(ctx)
			if err != nil {
				return err
			}
			l.claim = seen.Payload
			if pass == 0 {
				l.first = seen
			}
			if l.contender.Free() {
				continue
			}
			if seen.Epoch != l.first.Epoch || seen.Beat != l.first.Beat {
				return s.engine.heldBy(ctx, l.resource, seen)
			}
			busy = l
		}
		if busy == nil {
			return nil
		}
		if pass == 0 {
			s.ShowWaiting(fmt.Sprintf("%s has a lease on %s; watching whether it is renewed", busy.first.Holder, busy.resource))
		}
		if err := pace.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func (e *Engine) take(ctx context.Context, ls *locks, l *lock) (err error) {
	// The lease outlives an interrupt, so that the stop can still be journalled.
	l.held, err = l.contender.Acquire(context.WithoutCancel(ctx))
	if errors.Is(err, lease.ErrHeld) {
		seen, err := l.contender.Look(ctx)
		if err != nil {
			return err
		}
		return e.heldBy(ctx, l.resource, seen)
	}
	if err == nil {
		context.AfterFunc(l.held.Context(), func() { ls.cancel(context.Cause(l.held.Context())) })
	}
	return err
}

func (e *Engine) heldBy(ctx context.Context, r Resource, seen store.Lease) error {
	held := &HeldError{Resource: r, Operator: seen.Holder}
	if seen.Holder == "" {
		held.Operator = "someone else"
	}
	if j, _ := e.claimant(ctx, seen.Payload); j != nil && !j.Status.Finished() { // it only improves the message
		held.Rollout = j
	}
	return held
}

// claimant returns the rollout that a claim names, or nil. Claims are
// written before their journal, so one may name a rollout that never began.
func (e *Engine) claimant(ctx context.Context, claim string) (*Journal, error) {
	if claim == "" {
		return nil, nil
	}
	j, err := e.History().Get(ctx, claim)
	if errors.Is(err, ErrUnknown) {
		return nil, nil
	}
	return j, err
}

func (ls *locks) claims() (all []claim) {
	for _, l := range ls.all {
		all = append(all, claim{l.resource, l.claim})
	}
	return all
}

func (ls *locks) check() error {
	for _, l := range ls.all {
		if err := l.held.Check(); err != nil {
			return fmt.Errorf("%s: %w", l.resource, err)
		}
	}
	return nil
}

func (ls *locks) covers(resources []Resource) bool {
	return !slices.ContainsFunc(resources, func(r Resource) bool {
		return !slices.ContainsFunc(ls.all, func(l *lock) bool { return l.resource == r })
	})
}

func (ls *locks) release() {
	ls.cancel(context.Canceled)
	for _, l := range slices.Backward(ls.all) {
		if l.held != nil {
			_ = l.held.Release() // a lease that is not freed runs out
		}
	}
}

// ShowInterrupted marks those of the journals that say Running but that nobody
// runs. A holder that was killed looks alive until it misses a renewal, so this
// may watch for some seconds. It writes nothing.
func (h History) ShowInterrupted(ctx context.Context, journals ...*Journal) error {
	first := map[*Journal]store.Lease{}
	journals = slices.DeleteFunc(slices.Clone(journals), func(j *Journal) bool { return j.Status != Running })
	for end := time.Now().Add(leaseTTL / 2); len(journals) > 0; {
		var undecided []*Journal
		for _, j := range journals {
			seen, err := h.Table.Lease(ctx, leaseKey(j.Resources[0]))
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
