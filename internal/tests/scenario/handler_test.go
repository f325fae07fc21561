package scenario

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/imds"
)

// handler stands for the operator's program, and records each run.
type handler struct {
	mu    sync.Mutex
	takes time.Duration
	fails error
	runs  []string
	ended time.Time
}

func (h *handler) run(ctx context.Context, args, _ []string, _ hclog.Logger) error {
	h.mu.Lock()
	h.runs = append(h.runs, strings.Join(args, " "))
	takes, fails := h.takes, h.fails
	h.mu.Unlock()
	_ = pace.Sleep(ctx, takes) // like many a script, it exits 0 on SIGTERM
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = time.Now()
	return fails
}

func (h *handler) will(take time.Duration, fail error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.takes, h.fails = take, fail
}

func (h *handler) history() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.runs)
}

func (c *cluster) wantRuns(want ...string) (ended time.Time) {
	c.t.Helper()
	c.handler.mu.Lock()
	defer c.handler.mu.Unlock()
	if !slices.Equal(c.handler.runs, want) {
		c.t.Errorf("the handler ran as %q, want %q", c.handler.runs, want)
	}
	return c.handler.ended
}

func withHandler(d *config.Drain) { d.Handler = "/opt/on-notice" }

// playPlainHost has one host with a handler, and no ECS.
func playPlainHost(t *testing.T, story func(c *cluster, terminating string)) {
	settings := config.Default()
	withHandler(&settings.Drain)
	play(t, settings, func(s *scene) {
		c := &cluster{scene: s}
		s.Do(func() {
			c.group = s.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 1, Hooks: []autoscaling.Hook{
				{Name: drainHook, Transition: autoscaling.Ending, Timeout: time.Minute, Default: autoscaling.Continue},
			}})
			c.id = c.group.InstanceIDs()[0]
		})
		s.reach(3*time.Minute, roster.Ready, c.id)
		time.Sleep(time.Minute)
		story(c, "autoscaling:EC2_INSTANCE_TERMINATING "+c.id)
	})
}

func (c *cluster) blockedBy(cause string) *roster.Drain {
	c.t.Helper()
	return c.drain(time.Minute, "a blocker of the cause "+cause, func(d *roster.Drain) bool { return d.Left > 0 && d.Blockers[0].Cause == cause })
}

func TestAHandlerHoldsAHostThatHasNoECS(t *testing.T) {
	playPlainHost(t, func(c *cluster, terminating string) {
		c.handler.will(10*time.Minute, nil) // ten times the hook's time-out
		c.terminate()
		c.blockedBy(roster.HandlerRuns)
		c.wantMetric(1, "rollcall_drain_blocker", "/opt/on-notice", roster.HandlerRuns)
		if late := c.completion(11 * time.Minute).Sub(c.wantRuns(terminating)); late < 0 || late > time.Second {
			t.Errorf("the hook was completed %s after the handler ended", late)
		}
		c.wantMetric(1, "rollcall_drain_handler_runs_total", "succeeded")
	})
}

func TestAHungHandlerIsEndedAtTheDeadline(t *testing.T) {
	playPlainHost(t, func(c *cluster, terminating string) {
		c.handler.will(24*time.Hour, nil)
		c.terminate()
		deadline := c.blockedBy(roster.HandlerRuns).Deadline
		c.releasedAt(deadline)
		if ended := c.wantRuns(terminating); !ended.Truncate(time.Millisecond).Equal(deadline) {
			t.Errorf("it was ended at %s, and the deadline was %s", ended, deadline)
		}
		c.wantMetric(1, "rollcall_drain_handler_runs_total", "deadline")
		c.wantMetric(1, "rollcall_drains_total", "deadline")
	})
}

func TestOnlyAHandlerThatWasCutOffRunsAgain(t *testing.T) {
	playCluster(t, layout{settings: withHandler, service: noMoves}, func(c *cluster) {
		terminating := "autoscaling:EC2_INSTANCE_TERMINATING " + c.id
		c.handler.will(30*time.Second, nil)
		c.terminate()
		c.blockedBy(roster.HandlerRuns)
		for _, stop := range []func(string){c.fleet.Kill, c.fleet.Stop} {
			time.Sleep(10 * time.Second)
			stop(c.id)
			c.fleet.Run(c.id)
		}
		time.Sleep(time.Minute)
		c.fleet.Kill(c.id)
		c.fleet.Run(c.id)
		time.Sleep(time.Minute)
		c.wantRuns(terminating, terminating, terminating)
	})
}

func TestAFailedHandlerIsShownAndHoldsNothing(t *testing.T) {
	playCluster(t, layout{settings: withHandler}, func(c *cluster) {
		c.handler.will(0, errors.New("exit status 7"))
		c.terminate()
		c.blockedBy(roster.HandlerFailed)
		c.wantReason(c.id, "exit status 7")
		c.wantMetric(1, "rollcall_drain_handler_runs_total", "failed")
		c.releasedEmpty(4 * time.Minute)
	})
}

func TestAHandlerHearsOfCancelledMaintenanceEvenAfterARestart(t *testing.T) {
	playCluster(t, layout{settings: withHandler}, func(c *cluster) {
		at := time.Now().Add(30 * time.Minute).UTC().Format(time.RFC3339)
		c.scheduleMaintenance(30 * time.Minute)
		c.hostTurns(time.Minute, ecs.Draining)
		c.fleet.Stop(c.id)
		c.announce(func(n *imds.Notices) { n.Maintenance = nil })
		c.fleet.Run(c.id)
		c.hostTurns(time.Minute, ecs.Active)
		c.reach(time.Minute, roster.Ready, c.id)
		c.wantRuns("ec2:SCHEDULED_MAINTENANCE "+c.id+" "+at, "rollcall:NOTICE_CANCELLED "+c.id+" ec2:SCHEDULED_MAINTENANCE")
	})
}

// behindBalancer terminates the host, which takes that long to leave its load balancer.
func (c *cluster) behindBalancer(delay time.Duration) {
	c.Do(func() { c.group.DeregistrationDelay = delay })
	c.terminate()
}

func TestTheHandlerWaitsForTheLoadBalancer(t *testing.T) {
	playPlainHost(t, func(c *cluster, terminating string) {
		c.handler.will(29*time.Minute, nil) // with the delay, that is over the drain's time-out
		c.behindBalancer(5 * time.Minute)
		c.blockedBy(roster.HandlerWaits)
		time.Sleep(3 * time.Minute)
		c.fleet.Kill(c.id)
		c.fleet.Run(c.id)
		c.holds(3*time.Minute, "the hook to open", func() bool { return c.AutoScaling.Member(c.id).State == autoscaling.TerminatingWait })
		c.wantRuns()
		time.Sleep(12 * time.Second)
		c.wantRuns(terminating)
		c.completion(30 * time.Minute)
		c.wantMetric(1, "rollcall_drain_handler_runs_total", "succeeded")
	})
}

func TestTheHandlerDoesNotWaitInVain(t *testing.T) {
	for name, c := range map[string]struct {
		cause  func(*cluster)
		within time.Duration
	}{
		"the group has no hook": {func(c *cluster) { c.Do(func() { c.group.DeleteHook(drainHook) }) }, 2 * time.Second},
		"Auto Scaling is down":  {func(c *cluster) { c.Inject(gateway.Fault{Service: "autoscaling", Failure: gateway.Drop}) }, 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			playPlainHost(t, func(s *cluster, terminating string) {
				c.cause(s)
				s.behindBalancer(5 * time.Minute)
				time.Sleep(c.within)
				s.wantRuns(terminating)
			})
		})
	}
}

func TestASpotNoticeInterruptsARunningHandler(t *testing.T) {
	playPlainHost(t, func(c *cluster, terminating string) {
		c.handler.will(10*time.Minute, nil)
		c.terminate()
		c.blockedBy(roster.HandlerRuns)
		c.handler.will(20*time.Second, nil)
		due := time.Now().Add(2 * time.Minute)
		c.announce(func(n *imds.Notices) { n.SpotAction, n.SpotTime = "terminate", due })
		time.Sleep(2 * time.Second)
		interrupted := "ec2:SPOT_INSTANCE_TERMINATION " + c.id + " " + due.UTC().Format(time.RFC3339)
		c.wantRuns(terminating, interrupted)
		c.completion(time.Minute)
		c.wantRuns(terminating, interrupted, terminating)
	})
}
