package scenario

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/imds"
)

// lead keeps the stories short. The default is an hour.
const lead = 15 * time.Minute

// web is a group of hosts whose handler stops their service, and starts it again on an undo.
type web struct {
	*scene
	ids []string
}

func playWeb(t *testing.T, hosts int, change func(*config.Drain), story func(web)) {
	settings := config.Default()
	withHandler(&settings.Drain)
	settings.Drain.MaintenanceLead = lead
	apply(change, &settings.Drain)
	play(t, settings, func(s *scene) {
		w := web{scene: s}
		s.Do(func() {
			w.ids = s.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: hosts, Hooks: []autoscaling.Hook{
				{Name: drainHook, Transition: autoscaling.Ending, Default: autoscaling.Continue},
			}}).InstanceIDs()
		})
		s.reach(3*time.Minute, roster.Ready, w.ids...)
		story(w)
	})
}

func (w web) schedule(code string, in time.Duration, ids ...string) time.Time {
	at := time.Now().Add(in).Truncate(time.Second)
	w.Do(func() {
		for _, id := range ids {
			w.Metadata.Notices(id).Maintenance = []imds.Maintenance{{ID: "e-" + id, Code: code, State: "active", NotBefore: at}}
		}
	})
	return at
}

func (w web) cancel(id string) { w.Do(func() { w.Metadata.Notices(id).Maintenance = nil }) }

// stopped lists the hosts on which the handler's last run was not an undo.
func (w web) stopped() []string {
	w.handler.mu.Lock()
	defer w.handler.mu.Unlock()
	down := map[string]bool{}
	for _, run := range w.handler.runs {
		args := strings.Fields(run)
		down[args[1]] = args[0] != "rollcall:NOTICE_CANCELLED"
	}
	return slices.DeleteFunc(slices.Clone(w.ids), func(id string) bool { return !down[id] })
}

// stoppedAt waits until then, and requires that the service is stopped on that many hosts.
func (w web) stoppedAt(at time.Time, want int) []string {
	w.t.Helper()
	time.Sleep(time.Until(at))
	stopped := w.stopped()
	if len(stopped) != want {
		w.t.Fatalf("the service is stopped on %v, want %d hosts", stopped, want)
	}
	return stopped
}

func (w web) stoppedIn(d time.Duration, want int) []string {
	w.t.Helper()
	return w.stoppedAt(time.Now().Add(d), want)
}

func TestOneWindowOnAWholeGroup(t *testing.T) {
	for hosts, atOnce := range map[int]int{1: 0, 3: 1, 9: 2} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			playWeb(t, hosts, nil, func(w web) {
				event := w.schedule("system-reboot", lead+2*time.Minute, w.ids...)
				w.stoppedIn(time.Minute, 0)
				if s := w.fleet.Status(w.ids[0]); !s.Ready || !s.Maintenance.NotBefore.Equal(event) {
					t.Errorf("once it is announced, the status is %+v", s)
				}
				early := w.stoppedAt(event.Add(-125*time.Second), atOnce)
				for _, id := range w.ids {
					if s := w.fleet.Status(id); s.Ready == slices.Contains(early, id) || s.Ready == (s.WaitsToDrain == "") {
						t.Errorf("the status is %+v", s)
					}
				}
				w.stoppedAt(event.Add(-115*time.Second), hosts)
			})
		})
	}
}

func TestEventsThatStopNoWholeGroup(t *testing.T) {
	t.Parallel()
	t.Run("a brief one", func(t *testing.T) {
		playWeb(t, 3, nil, func(w web) {
			w.stoppedAt(w.schedule("system-maintenance", 5*time.Minute, w.ids...).Add(time.Minute), 1)
		})
	})
	t.Run("with the drain off", func(t *testing.T) {
		playWeb(t, 2, func(d *config.Drain) { d.OnMaintenance = false }, func(w web) {
			event := w.schedule("system-reboot", 3*time.Minute, w.ids...)
			w.stoppedAt(event, 0)
			w.wantMetric(2*float64(event.Unix()), "rollcall_maintenance_timestamp_seconds")
		})
	})
}

func TestTheNextHostGetsATurnThatIsFreed(t *testing.T) {
	for name, free := range map[string]func(w web, id string){
		"cancelled":         web.cancel,
		"its daemon dies":   func(w web, id string) { w.fleet.Kill(id) },
		"its instance dies": func(w web, id string) { w.fleet.Kill(id); w.Do(func() { w.EC2.Terminate(id) }) },
	} {
		t.Run(name, func(t *testing.T) {
			playWeb(t, 3, nil, func(w web) {
				w.schedule("instance-retirement", lead, w.ids...)
				first := w.stoppedIn(3*time.Minute, 1)[0]
				free(w, first)
				w.until(2*time.Minute, "the next host's turn", func() bool {
					return slices.ContainsFunc(w.stopped(), func(id string) bool { return id != first })
				})
			})
		})
	}
}

func TestAHostThatCannotReachTheTableWaits(t *testing.T) {
	playWeb(t, 3, nil, func(w web) {
		w.Inject(gateway.Fault{Service: "dynamodb", Failure: gateway.ErrorBefore})
		event := w.schedule("system-reboot", 6*time.Minute, w.ids[0])
		w.stoppedAt(event.Add(-125*time.Second), 0)
		w.stoppedAt(event.Add(-115*time.Second), 1)
	})
}

func TestAHostThatLosesTheTableGivesUpItsTurn(t *testing.T) {
	playWeb(t, 3, nil, func(w web) {
		w.schedule("system-reboot", lead, w.ids...)
		first := w.stoppedIn(time.Minute, 1)[0]
		lift := w.Inject(gateway.Fault{Caller: first, Service: "dynamodb", Failure: gateway.ErrorBefore})
		if now := w.stoppedIn(3*time.Minute, 1); now[0] == first {
			t.Errorf("%s has kept its turn", first)
		}
		lift()
		w.stoppedIn(3*time.Minute, 1)
	})
}

func TestTheSoonerEventGetsTheTurn(t *testing.T) {
	for _, hosts := range []int{2, 3} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			playWeb(t, hosts, nil, func(w web) {
				w.schedule("system-reboot", lead, w.ids[0])
				if hosts == 2 {
					w.stoppedIn(time.Minute, 1) // with no third to cover for both, it gives the turn back
				} else {
					w.cancel(w.ids[0])
					w.schedule("system-reboot", lead+time.Minute, w.ids[0])
				}
				event := w.schedule("system-reboot", 8*time.Minute, w.ids[1])
				if stopped := w.stoppedAt(event.Add(-4*time.Minute), 1); stopped[0] != w.ids[1] {
					t.Errorf("%v has the turn", stopped)
				}
				w.stoppedAt(event, 1)
			})
		})
	}
}

func TestAHostThatWasDrainedByHandCoversForNobody(t *testing.T) {
	playCluster(t, layout{}, func(c *cluster) {
		c.runSpare()
		time.Sleep(time.Minute)
		c.Do(func() { c.ECS.Host(c.spare).SetStatus(ecs.Draining) })
		c.scheduleMaintenance(30 * time.Minute)
		time.Sleep(3 * time.Minute)
		c.hostTurns(0, ecs.Active)
		c.Do(func() { c.ECS.Host(c.spare).SetStatus(ecs.Active) })
		c.hostTurns(2*time.Minute, ecs.Draining)
		c.Do(func() { c.ECS.Host(c.spare).SetStatus(ecs.Draining) })
		c.hostTurns(time.Minute, ecs.Active)
	})
}

func TestAHostThatCannotTellWhatItOwesIsNotReady(t *testing.T) {
	playWeb(t, 2, nil, func(w web) {
		id := w.ids[0]
		if err := os.Mkdir(filepath.Join(w.fleet.StateDir(id), "drain.json.new"), 0o700); err != nil {
			t.Fatal(err)
		}
		w.stoppedAt(w.schedule("system-reboot", 3*time.Minute, id).Add(time.Second), 1)
		lift := w.Inject(gateway.Fault{Service: "dynamodb", Failure: gateway.ErrorBefore})
		w.Do(func() {
			w.EC2.Reboot(id)
			w.Metadata.Notices(id).Maintenance, w.Metadata.Notices(id).Garbled = nil, true
		})
		w.stoppedIn(3*time.Minute, 1)
		w.reach(0, roster.Starting, id)
		lift()
		w.reach(time.Minute, roster.Draining, id)
		w.wantReason(id, "the undo waits for instance metadata")
		w.wantMetric(1, "rollcall_drain_undo_stuck")
		w.Do(func() { w.Metadata.Notices(id).Garbled = false })
		w.reach(time.Minute, roster.Ready, id)
		w.stoppedIn(0, 0)
	})
}

func TestAHostGivesUpItsTurnWhenNoOtherServes(t *testing.T) {
	playWeb(t, 2, nil, func(w web) {
		w.schedule("system-reboot", lead, w.ids[0])
		w.stoppedIn(time.Minute, 1)
		w.fleet.Stop(w.ids[1]) // which does not stop its service
		w.stoppedIn(2*time.Minute, 1)
		w.Do(func() { w.AutoScaling.Group("web").LimitLaunches(0); w.EC2.Terminate(w.ids[1]) })
		w.stoppedIn(time.Minute, 0)
		w.reach(0, roster.Ready, w.ids[0])
	})
}

func TestARebootBeforeTheEvent(t *testing.T) {
	for name, c := range map[string]struct {
		settles bool
		want    string
	}{"that settles nothing": {false, "ec2:SCHEDULED_MAINTENANCE"}, "that settles it": {true, "rollcall:NOTICE_CANCELLED"}} {
		t.Run(name, func(t *testing.T) {
			playWeb(t, 2, nil, func(w web) {
				w.schedule("instance-reboot", lead, w.ids[0])
				w.stoppedIn(time.Minute, 1)
				w.Do(func() { w.EC2.Reboot(w.ids[0]) })
				if c.settles {
					w.cancel(w.ids[0])
				}
				time.Sleep(3 * time.Minute)
				if runs := w.handler.history(); len(runs) != 2 || !strings.HasPrefix(runs[1], c.want) {
					t.Errorf("the handler ran as %q", runs)
				}
			})
		})
	}
}

func TestNoRebootSettlesARetirement(t *testing.T) {
	playWeb(t, 2, nil, func(w web) {
		w.stoppedAt(w.schedule("instance-retirement", 3*time.Minute, w.ids[0]).Add(time.Minute), 1)
		w.Do(func() { w.EC2.Reboot(w.ids[0]) })
		w.stoppedIn(3*time.Minute, 1)
		if runs := w.handler.history(); len(runs) != 2 {
			t.Errorf("the handler ran as %q", runs)
		}
	})
}

func TestAHostWhoseUndoFailsIsNotReadyUntilItPasses(t *testing.T) {
	playWeb(t, 2, nil, func(w web) {
		id := w.ids[0]
		w.schedule("system-reboot", lead, id)
		w.stoppedIn(time.Minute, 1)
		w.handler.will(5*time.Second, errors.New("exit status 3"))
		w.cancel(id)
		for range 200 {
			if time.Sleep(time.Second); w.fleet.Status(id).Ready {
				t.Fatal("it is ready")
			}
		}
		w.wantReason(id, "undo has failed", "exit status 3")
		w.wantMetric(1, "rollcall_drain_undo_stuck")
		w.handler.will(0, nil)
		w.reach(80*time.Second, roster.Ready, id)
	})
}

// rebootWithoutDisk has a host drain for maintenance, and reboot, with a state file that cannot be written.
func (c *cluster) rebootWithoutDisk(meanwhile func()) {
	c.t.Helper()
	if err := os.Mkdir(filepath.Join(c.fleet.StateDir(c.id), "drain.json.new"), 0o700); err != nil {
		c.t.Fatal(err)
	}
	c.scheduleMaintenance(4 * time.Minute)
	c.hostTurns(time.Minute, ecs.Draining)
	time.Sleep(4 * time.Minute)
	meanwhile()
	c.Do(func() { c.EC2.Reboot(c.id) })
}

func TestAMaintenanceRebootWithAnUnwritableStateFolder(t *testing.T) {
	playCluster(t, layout{settings: withHandler}, func(c *cluster) {
		c.rebootWithoutDisk(func() {})
		c.hostTurns(3*time.Minute, ecs.Active)
		c.reach(time.Minute, roster.Ready, c.id)
		if runs := c.handler.history(); len(runs) != 2 || !strings.HasPrefix(runs[1], "rollcall:NOTICE_CANCELLED") {
			t.Errorf("the handler ran as %q", runs)
		}
	})
}

func TestAHostThatWasLeftDrainingIsNotReady(t *testing.T) {
	playCluster(t, layout{}, func(c *cluster) {
		c.rebootWithoutDisk(func() {
			c.announce(func(n *imds.Notices) { n.Maintenance = nil })
			c.fleet.Kill(c.id)
			c.Do(func() { c.DynamoDB.DropTable("rollcall") })
		})
		c.drain(3*time.Minute, "the advice", func(d *roster.Drain) bool { return d.Stuck })
		c.wantReason(c.id, "update-container-instances-state --status ACTIVE --cluster prod --container-instances "+c.host.ARN)
		c.Do(func() { c.host.SetStatus(ecs.Active) })
		c.reach(time.Minute, roster.Ready, c.id)
	})
}
