package scenario

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

func TestAdviceThatIsThrottledCarriesOnAtTheNextLook(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.failOn("v1", func(string) bool { return true })
		s.reach(15*time.Minute, roster.Failed, s.replace("bad", 2)...)
		snapshot, err := roster.ReadSnapshot(s.t.Context(), s.roster().Table, s.roster().Fleet)
		if err != nil {
			s.t.Fatal(err)
		}
		var allowed atomic.Int64
		s.Inject(gateway.Fault{
			Service: "codedeploy", Caller: sandbox.Operator, Failure: gateway.Throttle,
			When: func(gateway.Call) bool { return allowed.Add(-1) < 0 },
		})
		adviser := advice.New(s.Config(), s.roster().Table, "")
		look := func() ([]advice.Advice, error) {
			time.Sleep(time.Minute)
			allowed.Store(6)
			return adviser.About(s.t.Context(), snapshot)
		}
		all, err := look()
		if err == nil {
			s.t.Fatal("the first look had calls enough, so this tests nothing")
		}
		for range 5 {
			all, err = look()
		}
		if err != nil || len(all) != 1 || !strings.Contains(all[0].Command, "--auto-scaling-group-name bad") {
			s.t.Errorf("got %v, %v; want advice to empty the group", all, err)
		}
	})
}

func TestAGroupIsCalledBrokenBetweenTwoAbandonments(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.serving(2)
		s.failOn("v1", func(string) bool { return true })
		h := s.launchHeld("bad", 1, s.web.Serving)
		s.abandoned(10*time.Minute, s.roster().Fleet, h.ids[0])
		snapshot, err := roster.ReadSnapshot(s.t.Context(), s.roster().Table, s.roster().Fleet)
		if err != nil {
			s.t.Fatal(err)
		}
		all, err := advice.New(s.Config(), s.roster().Table, "").About(s.t.Context(), snapshot)
		if err != nil || len(all) != 1 || !strings.Contains(all[0].Command, "--auto-scaling-group-name bad") {
			s.t.Errorf("got %v, %v; want advice to empty the group", all, err)
		}
	})
}
