package scenario

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/gateway"
)

const refused = "curl: (7) connection refused"

func readyCheck(c *config.Config) { c.Launch.ReadyCheck = "curl localhost" }

// playChecked is a fleet that installs itself in user-data, with no CodeDeploy.
func playChecked(t *testing.T, story func(*scene)) {
	settings := config.Default()
	readyCheck(&settings)
	play(t, settings, story)
}

// checkPassesIf sets the ready check. passes runs with the world held.
func (s *scene) checkPassesIf(passes func(id string) bool) {
	s.Do(func() {
		s.check = func(_ context.Context, id string) (string, error) {
			if read(s, func() bool { return passes(id) }) {
				return "", nil
			}
			return refused, errors.New("exit status 7")
		}
	})
}

func TestTheHookAndTheCheckNeedNoTable(t *testing.T) {
	playChecked(t, func(s *scene) {
		s.Do(func() { s.DynamoDB.DropTable("rollcall") })
		up := map[string]bool{}
		s.checkPassesIf(func(id string) bool { return up[id] })
		h := s.launchHeld("green", 2, func(id string) bool { return up[id] })
		time.Sleep(10 * time.Minute)
		if status := s.fleet.Status(h.ids[0]); status.State != roster.Checking || status.CheckOutput != refused || !status.Held {
			s.t.Errorf("got %+v", status)
		}
		s.Do(func() { up[h.ids[0]] = true })
		s.holds(10*time.Second, "the first", func() bool { return len(h.InstanceIDs(autoscaling.InService)) == 1 })
		s.holds(22*time.Minute, "the second to be replaced", func() bool { return s.AutoScaling.Member(h.ids[1]) == nil })
		s.Do(func() { up[h.InstanceIDs()[1]] = true })
		s.inService(time.Minute, h)
	})
}

func TestARestartGivesTheCheckNoMoreTime(t *testing.T) {
	playChecked(t, func(s *scene) {
		s.checkPassesIf(func(string) bool { return false })
		id := s.launchHeld("green", 1, func(string) bool { return false }).ids[0]
		for range 5 {
			time.Sleep(6 * time.Minute)
			s.fleet.Kill(id)
			s.fleet.Run(id)
		}
		s.wantHeld(id)
		if status := s.abandoned(time.Minute, roster.Fleet{}, id); status.CheckOutput != refused {
			s.t.Errorf("got %+v", status)
		}
	})
}

func TestACheckThatHangsIsEndedAndTriedAgainForLonger(t *testing.T) {
	playChecked(t, func(s *scene) {
		s.Do(func() {
			s.check = func(ctx context.Context, _ string) (string, error) {
				select {
				case <-ctx.Done():
					return "warming the cache", ctx.Err()
				case <-time.After(50 * time.Second):
					return "", nil
				}
			}
		})
		h := s.launchHeld("green", 1, anyHost)
		time.Sleep(time.Minute)
		s.wantReason(h.ids[0], "ended after 15s")
		s.inService(2*time.Minute, h)
	})
}

func TestTheCheckComesAfterTheInstallsAndOnceInEachBoot(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		var runs atomic.Int64
		s.checkPassesIf(func(id string) bool {
			if runs.Add(1); !s.web.Serving(id) {
				s.t.Error("the check ran before the install")
			}
			return true
		})
		id := s.launch("green", 1)[0]
		s.ready(2*time.Minute, "v1", id)
		time.Sleep(time.Hour)
		s.fleet.Kill(id)
		lift := s.Inject(gateway.Fault{Service: "dynamodb", Failure: gateway.Drop})
		s.fleet.Run(id)
		s.reach(time.Second, roster.Ready, id)
		lift()
		s.Do(func() { s.EC2.Reboot(id) })
		s.ready(2*time.Minute, "v1", id)
		if runs.Load() != 2 {
			s.t.Errorf("it ran %d times in two boots", runs.Load())
		}
	}, readyCheck)
}

func TestAFailedCheckOnAHostInServiceEndsNothingAndCanBeMended(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		mended := false
		s.checkPassesIf(func(string) bool { return mended })
		id := s.launch("green", 1)[0]
		s.Do(func() { s.AutoScaling.Group("green").PutHook(launchHook) })
		s.reach(2*time.Minute, roster.Checking, id)
		s.reach(31*time.Minute, roster.Failed, id)
		node, err := s.roster().Node(s.t.Context(), id)
		if status := s.roster().Fleet.StatusOf(node, roster.Ledger{}, time.Now()); err != nil || !strings.Contains(status.Reason, "exit status 7") {
			s.t.Errorf("the table has %+v (%v)", status, err)
		}
		s.Do(func() { mended = true })
		s.ready(2*time.Minute, "v1", id)
		s.wantCalls(0, complete)
	}, readyCheck)
}
