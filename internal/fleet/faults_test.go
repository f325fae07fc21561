package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"rollcall/internal/fleet/lease"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

var passingFailures = []gateway.Failure{gateway.Throttle, gateway.ErrorBefore, gateway.ErrorAfter, gateway.Drop, gateway.HangUp}

// onHost is a contender whose calls a fault can single out.
func onHost(s *sandbox.Sandbox, id string, ttl time.Duration) *lease.Contender {
	return lease.NewContender(store.Open(s.HostConfig(id), "rollcall"), leaseKey, id, ttl)
}

func TestEveryWriteSurvivesOneFailure(t *testing.T) {
	for _, failure := range passingFailures {
		t.Run(string(failure), func(t *testing.T) {
			inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
				failNext := func(operation string) { s.Inject(gateway.Fault{Operation: operation, Failure: failure, Times: 1}) }
				failNext("CreateTable")
				failNext("UpdateTimeToLive")
				_, err := store.Open(r.cfg, "second").Create(r.Context(), time.Second)
				r.ok(err)

				failNext("UpdateItem")
				held := r.acquire(r.contender("i-1"))
				failNext("UpdateItem")
				r.ok(held.Save("token"))
				failNext("UpdateItem")
				r.ok(held.Release())
				r.equal("lease", r.lease(), store.Lease{Epoch: 1, Beat: 2, TTL: ttl, Payload: "token"})

				failNext("UpdateItem")
				n, err := r.roster.WritePresence(r.Context(), roster.Node{ID: "i-1"}, roster.Presence{Incarnation: "boot", Heartbeat: noon})
				r.ok(err)
				failNext("UpdateItem")
				r.ok(r.roster.WriteVerdict(r.Context(), n, roster.Verdict{State: roster.Ready, Incarnation: "boot"}, noon))
				r.equal("proven", r.node("i-1").Proven(), true)
			})
		})
	}
}

func TestAcquisitionThatOnlySeemedToFailCostsNoWait(t *testing.T) {
	inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
		c := r.contender("i-1")
		lift := s.Inject(gateway.Fault{Operation: "UpdateItem", Failure: gateway.ErrorAfter})
		if _, err := r.try(c); err == nil || errors.Is(err, lease.ErrHeld) {
			r.Fatalf("got %v, want the server's error", err)
		}
		lift()
		r.equal("holder", r.lease().Holder, "i-1")
		r.equal("takeover", r.acquire(c).TookOver, false)
	})
}

func TestShortOutageKeepsTheLease(t *testing.T) {
	for _, failure := range passingFailures {
		t.Run(string(failure), func(t *testing.T) {
			inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
				held, rival := r.acquire(onHost(s, "i-1", ttl)), r.contender("i-2")
				time.AfterFunc(ttl/2, s.Inject(gateway.Fault{Caller: "i-1", Failure: failure}))
				for range 3 * ttl / time.Second {
					time.Sleep(time.Second)
					r.ok(held.Check())
					_, err := r.try(rival)
					r.is(err, lease.ErrHeld)
				}
			})
		})
	}
}

func TestTakeoverNeedsAFullTTLOfWatching(t *testing.T) {
	inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
		r.acquire(onHost(s, "i-1", ttl))
		s.Inject(gateway.Fault{Caller: "i-1", Failure: gateway.Drop})
		time.Sleep(time.Hour) // a newcomer cannot know this

		// Neither the rival's own short TTL nor its slow first read shortens the wait.
		rival := onHost(s, "i-2", time.Second)
		s.Inject(gateway.Fault{Caller: "i-2", Delay: 5 * time.Second, Times: 1})
		for _, wait := range []time.Duration{0, ttl - time.Millisecond} {
			time.Sleep(wait)
			_, err := r.try(rival)
			r.is(err, lease.ErrHeld)
		}
		time.Sleep(time.Millisecond)
		r.equal("takeover", r.acquire(rival).TookOver, true)
	})
}

func TestHolderStopsBeforeARivalMayStart(t *testing.T) {
	for name, fault := range map[string]gateway.Fault{
		"cut off":   {Failure: gateway.Drop},
		"throttled": {Failure: gateway.Throttle},
		"denied":    {Failure: gateway.Deny},
		"unheard":   {Failure: gateway.HangUp},
		"delayed":   {Delay: 2 * ttl},
	} {
		t.Run(name, func(t *testing.T) {
			inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
				old, rival := r.acquire(onHost(s, "i-1", ttl)), r.contender("i-2")
				stopped := make(chan time.Time, 1)
				context.AfterFunc(old.Context(), func() { stopped <- time.Now() })
				fault.Caller = "i-1"
				s.Inject(fault)

				successor, err := r.try(rival)
				for deadline := time.Now().Add(3 * ttl); errors.Is(err, lease.ErrHeld) && time.Now().Before(deadline); {
					time.Sleep(250 * time.Millisecond)
					successor, err = r.try(rival)
				}
				r.ok(err)
				r.is(context.Cause(old.Context()), lease.ErrLost)
				if gap := time.Since(<-stopped); gap < ttl/5 {
					r.Fatalf("only %s between the holders", gap)
				}
				r.is(old.Save("stale"), lease.ErrLost)
				time.Sleep(3 * ttl) // for the old holder's writes to land
				r.ok(successor.Save("new"))
			})
		})
	}
}

func TestLateWriteUndoesNothing(t *testing.T) {
	inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
		held := r.acquire(r.contender("i-1"))
		s.Inject(gateway.Fault{Operation: "UpdateItem", Delay: ttl, Times: 1})
		r.is(held.Save("older"), context.DeadlineExceeded)
		r.ok(held.Save("newer"))
		r.ok(held.Release())
		released := r.lease()
		time.Sleep(2 * ttl)
		calls := s.Calls("dynamodb:UpdateItem")
		r.equal("the late write", calls[len(calls)-1].Refusal, "ConditionalCheckFailedException")
		r.equal("lease", r.lease(), released)
		r.equal("payload", released.Payload, "newer")
	})
}

func TestHolderYieldsToANewerFormat(t *testing.T) {
	inSandbox(t, func(r *rig, _ *sandbox.Sandbox) {
		held, upgraded := r.acquire(r.contender("i-1")), r.raw(leaseKey)
		upgraded["format"] = num("2")
		r.putRaw(upgraded)
		r.is(held.Save("token"), lease.ErrLost)
		r.ok(held.Release())
		r.equal("record", r.raw(leaseKey), upgraded)
	})
}

func TestNeverTwoHolders(t *testing.T) {
	inSandbox(t, func(r *rig, s *sandbox.Sandbox) {
		const hosts = 4
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Minute)
		defer cancel()
		var (
			running   sync.WaitGroup
			mu        sync.Mutex
			last      *lease.Held
			takeovers int
		)
		for i := range hosts {
			running.Go(func() {
				c := onHost(s, fmt.Sprint("i-", i), ttl)
				for ; ctx.Err() == nil; time.Sleep(3 * time.Second) {
					held, err := r.try(c)
					if err != nil {
						continue
					}
					mu.Lock()
					if held.Check() == nil {
						if last != nil && (last.Check() == nil || last.Epoch >= held.Epoch) {
							r.Errorf("epoch %d began after epoch %d, whose check says %v", held.Epoch, last.Epoch, last.Check())
						}
						last = held
						if held.TookOver {
							takeovers++
						}
					}
					mu.Unlock()
					select {
					case <-held.Context().Done():
					case <-ctx.Done():
					}
				}
			})
		}
		for random := rand.New(rand.NewPCG(1, 0)); ctx.Err() == nil; {
			time.Sleep(4 * time.Second) // so that there is a holder to strike
			lift := s.Inject(gateway.Fault{
				Caller:  r.lease().Holder,
				Failure: passingFailures[random.IntN(len(passingFailures))],
				Delay:   time.Duration(random.IntN(3)) * ttl / 2,
			})
			time.Sleep(time.Duration(1+random.IntN(40)) * time.Second)
			lift()
		}
		running.Wait()
		if takeovers == 0 {
			r.Error("the faults forced no takeover")
		}
	})
}
