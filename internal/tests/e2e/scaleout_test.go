package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/gateway"
)

// scaleOut is 12 hosts, of which 11 have answered, one after another. The leader
// is waiting for the agent of the last.
type scaleOut struct {
	*account
	all  []*host
	last *host
}

func gather(t *testing.T) *scaleOut {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	s := &scaleOut{account: a, all: a.hosts(12)}
	s.last = s.all[11]
	for _, h := range s.all[:11] {
		h.startAgent()
		h.start()
		a.await(h.id+" to answer", func() bool { return a.record(h.id).Answered() })
	}
	s.last.start()
	a.await("the leader to wait for the last host alone", func() bool {
		ledger, err := a.roster.ParseLedger(a.lease())
		a.must(err)
		return strings.HasSuffix(ledger.Reason, "waiting for "+s.last.id)
	})
	s.last.wantCode("/readyz", http.StatusServiceUnavailable)
	return s
}

func (s *scaleOut) find(id string) *host {
	s.t.Helper()
	i := slices.IndexFunc(s.all, func(h *host) bool { return h.id == id })
	if i < 0 {
		s.t.Fatalf("%q is no host of this scale-out", id)
	}
	return s.all[i]
}

// finish starts the last agent, before which there must have been no call.
func (s *scaleOut) finish() {
	s.t.Helper()
	if calls := s.Calls(create); len(calls) > 0 {
		s.t.Fatalf("%s called CreateDeployment before the last agent was up", calls[0].Caller)
	}
	s.last.startAgent()
}

// holdReply finishes, and returns once the deployment exists. Its caller gets no
// reply until release.
func (s *scaleOut) holdReply() (caller *host, release func()) {
	s.t.Helper()
	released := make(chan struct{})
	s.Inject(gateway.Fault{Operation: "CreateDeployment", Times: 1, After: func(gateway.Call) {
		select {
		case <-released:
		case <-s.t.Context().Done():
		}
	}})
	s.finish()
	s.await("CreateDeployment", func() bool { return len(s.Calls(create)) > 0 })
	return s.find(s.Calls(create)[0].Caller), func() { close(released) }
}

// wantOneCall lets the fleet settle, so that no call is still to come, and counts.
func (a *account) wantOneCall(hosts ...*host) {
	a.t.Helper()
	for _, h := range hosts {
		if !h.gone() {
			h.awaitState(roster.Ready)
			h.wantCode("/readyz", http.StatusOK)
		}
	}
	a.await("the leader to retire", func() bool { return a.lease().Owner == "" })
	if calls := a.Calls(create); len(calls) != 1 {
		for _, c := range calls {
			a.t.Logf("%s: %s called, refusal %q", c.At.Format(time.StampMilli), c.Caller, c.Refusal)
		}
		a.t.Errorf("got %d CreateDeployment calls, want 1", len(calls))
	}
	a.Do(func() {
		for _, h := range hosts {
			if got := a.group.Installed(h.id); got != "v1" {
				a.t.Errorf("%s has revision %q, want v1", h.id, got)
			}
		}
	})
}

func TestStaggeredNodesMakeOneCall(t *testing.T) {
	s := gather(t)
	s.finish()
	s.wantOneCall(s.all...)
}

func TestOneCallWhenTheReplyIsLost(t *testing.T) {
	s := gather(t)
	s.Inject(gateway.Fault{Operation: "CreateDeployment", Failure: gateway.HangUp})
	s.finish()
	s.wantOneCall(s.all...)
	_, metrics := s.find(s.Calls(create)[0].Caller).get("/metrics")
	s.wantWords("the caller's metrics", metrics, `rollcall_deployments_total{outcome="unanswered"} 1`)
}

func TestOneCallWhenTheLeaderIsKilledAsItCalls(t *testing.T) {
	s := gather(t)
	leader, release := s.holdReply()
	epoch := s.lease().Epoch
	leader.kill()
	release()
	s.wantOneCall(s.all...)
	if s.lease().Epoch == epoch {
		t.Error("nobody took the lease over")
	}
	leader.start()
	s.wantOneCall(s.all...)
}

func TestOneCallWhenAFrozenLeaderWakes(t *testing.T) {
	s := gather(t)
	frozen := s.find(s.lease().Holder)
	frozen.signal(syscall.SIGSTOP)
	s.await("a takeover", func() bool { l := s.lease(); return l.Owner != "" && l.Holder != frozen.id })

	// It wakes to find that everyone has answered, and that no deployment is on record.
	heir, release := s.holdReply()
	frozen.signal(syscall.SIGCONT)
	s.await("the woken leader to step down", func() bool { return !frozen.status().Leader })
	release()
	s.wantOneCall(s.all...)
	_, metrics := heir.get("/metrics")
	s.wantWords("the heir's metrics", metrics, "rollcall_lease_takeovers_total 1")
}
