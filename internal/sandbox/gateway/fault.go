package gateway

import (
	"slices"
	"time"
)

// Failure is a way for a call to go wrong.
type Failure string

// The failures. The zero value lets the call through.
const (
	Throttle    Failure = "throttle"     // refused, with the service's own code
	Deny        Failure = "deny"         // refused by IAM
	Expire      Failure = "expire"       // refused, because the credentials have run out
	ErrorBefore Failure = "error-before" // HTTP 500, and no effect
	ErrorAfter  Failure = "error-after"  // HTTP 500, after the effect
	Drop        Failure = "drop"         // the connection breaks, and no effect
	HangUp      Failure = "hang-up"      // the connection breaks, after the effect
)

// Fault says which calls go wrong, and how. An empty selector matches any call.
type Fault struct {
	Service   string
	Operation string
	Caller    string
	// When narrows the selectors further. It runs with the gateway locked.
	When func(Call) bool
	// Times is how many calls it strikes; zero means all of them.
	Times int

	Failure Failure
	// Delay holds the request on its way in. It lands even if the caller has
	// given up by then.
	Delay time.Duration
	// Stale answers a read with the oldest reply that the same request has had within
	// this time, as an eventually consistent API may. It needs RememberReads.
	Stale time.Duration
	// Before and After run on either side of the effect, with nothing held, while
	// the caller still waits for its reply.
	Before, After func(Call)
}

// Inject adds a fault and returns a function that lifts it. Where several
// match a call, the earliest strikes.
func (g *Gateway) Inject(f Fault) (lift func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.faults = append(g.faults, &f)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.lift(&f)
	}
}

func (g *Gateway) lift(f *Fault) {
	g.faults = slices.DeleteFunc(g.faults, func(other *Fault) bool { return other == f })
}

// strike returns the fault for this call, or the harmless zero Fault.
func (g *Gateway) strike(c Call) Fault {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range g.faults {
		if !f.matches(c) {
			continue
		}
		if f.Times > 0 {
			f.Times--
			if f.Times == 0 {
				g.lift(f)
			}
		}
		return *f
	}
	return Fault{}
}

func (f *Fault) matches(c Call) bool {
	return (f.Service == "" || f.Service == c.Service) &&
		(f.Operation == "" || f.Operation == c.Operation) &&
		(f.Caller == "" || f.Caller == c.Caller) &&
		(f.When == nil || f.When(c))
}
