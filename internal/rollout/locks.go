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
	"rollcall/internal/rollout/journal"
)

// lock is one leased resource. The lease's payload is the id in its claim.
type lock struct {
	resource  journal.Resource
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
func (s *Session) acquire(ctx context.Context, resources []journal.Resource) (*locks, error) {
	e, ls := s.engine, &locks{}
	ls.ctx, ls.cancel = context.WithCancelCause(ctx)
	for _, r := range slices.Compact(slices.Sorted(slices.Values(resources))) {
		contender := lease.NewContender(e.table, journal.LeaseKey(r), e.opts.Operator, journal.LeaseTTL)
		ls.all = append(ls.all, &lock{resource: r, contender: contender})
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

func (e *Engine) heldBy(ctx context.Context, r journal.Resource, seen store.Lease) error {
	held := &HeldError{Resource: r, Operator: seen.Holder}
	if seen.Holder == "" {
		held.Operator = "someone else"
	}
	if j, _ := e.claimant(ctx, seen.Payload); j != nil && !j.Status.Finished() { // it only improves the message
		held.Rollout = j
		e.ReadAlarms(ctx, j)
	}
	return held
}

// claimant returns the rollout that a claim names, or nil. Claims are
// written before their journal, so one may name a rollout that never began.
func (e *Engine) claimant(ctx context.Context, claim string) (*journal.Journal, error) {
	if claim == "" {
		return nil, nil
	}
	j, err := e.History().Get(ctx, claim)
	if errors.Is(err, journal.ErrUnknown) {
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

func (ls *locks) covers(resources []journal.Resource) bool {
	return !slices.ContainsFunc(resources, func(r journal.Resource) bool {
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
