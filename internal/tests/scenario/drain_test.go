package scenario

import (
	"fmt"
	"os"
	"path/filepath"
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

// otherwise turns what ECS and Auto Scaling leave undocumented the other way.
func (c *cluster) otherwise() {
	c.Do(func() {
		c.ECS.Switches = ecs.Switches{
			ReadLag: 3 * time.Second, RedrainFails: true, DaemonStopsEarly: true, DrainIgnoresProtection: true,
			StopTaskSignalsAtOnce: true, DeregistrationEndsEarly: true, StateRefusalIsError: true, ReuseResetsStatus: true,
		}
		c.AutoScaling.Switches = autoscaling.Switches{MetadataTrails: true, ReplaceAfterWait: true, BadHookNameDiffers: true}
		c.Metadata.Switches.NoMaintenanceIs404 = true
	})
}

func clusterBothWays(t *testing.T, l layout, story func(*cluster)) {
	t.Parallel()
	t.Run("likely", func(t *testing.T) { playCluster(t, l, story) })
	t.Run("otherwise", func(t *testing.T) {
		playCluster(t, l, func(c *cluster) { c.otherwise(); story(c) })
	})
}

func TestScaleIn(t *testing.T) {
	clusterBothWays(t, layout{}, func(c *cluster) {
		time.Sleep(time.Minute)
		c.ForgetCalls() // those of its start
		time.Sleep(20 * time.Minute)
		for _, call := range c.Calls() {
			if call.Action() != "dynamodb:UpdateItem" {
				c.t.Errorf("an idle host called %s", call.Action())
			}
		}
		c.Do(func() { c.DynamoDB.DropTable("rollcall") })
		c.terminate()
		c.reach(10*time.Second, roster.Draining, c.id)
		if c.fleet.Status(c.id).Ready {
			c.t.Error("a draining host is ready")
		}
		c.releasedEmpty(5 * time.Minute)
	})
}

func TestMetadataLeadsTheHook(t *testing.T) {
	playCluster(t, layout{group: func(g *autoscaling.GroupSpec) { g.DeregistrationDelay = 5 * time.Minute }}, func(c *cluster) {
		c.terminate()
		c.phase(4*time.Minute, "empty")
		c.releasedEmpty(5 * time.Minute)
	})
}

// A host that has only just joined is missing from ECS's reads, and so are its tasks.
func TestHostThatECSDoesNotShowYetIsNotEmpty(t *testing.T) {
	playCluster(t, layout{}, func(c *cluster) {
		c.Do(func() { c.ECS.Switches.ReadLag = time.Since(c.host.History[0].At) + 15*time.Second })
		c.terminate()
		c.releasedEmpty(7 * time.Minute)
	})
}

func TestHostThatSomeoneElseDrains(t *testing.T) {
	clusterBothWays(t, layout{}, func(c *cluster) {
		c.Do(func() { c.host.SetStatus(ecs.Draining) })
		c.scheduleMaintenance(30 * time.Minute)
		c.phase(5*time.Minute, "empty")
		c.announce(func(n *imds.Notices) { n.Maintenance = nil })
		time.Sleep(time.Minute)
		c.hostTurns(0, ecs.Draining)
		c.terminate()
		c.releasedEmpty(time.Minute)
	})
}

func TestSpotShortensADrain(t *testing.T) {
	playCluster(t, layout{service: noMoves}, func(c *cluster) {
		c.terminate()
		time.Sleep(time.Minute)
		due := time.Now().Add(2 * time.Minute).Truncate(time.Second)
		c.announce(func(n *imds.Notices) { n.SpotAction, n.SpotTime = "terminate", due })
		c.releasedAt(due)
	})
}

func TestSpotAlone(t *testing.T) {
	playCluster(t, layout{}, func(c *cluster) {
		c.announce(func(n *imds.Notices) { n.SpotAction, n.SpotTime = "terminate", time.Now().Add(2*time.Minute) })
		c.hostTurns(2*time.Second, ecs.Draining)
		c.wantCalls(0, "autoscaling:CompleteLifecycleAction")
	})
}

func TestRebalanceIsOptIn(t *testing.T) {
	for on, want := range map[bool]ecs.HostStatus{false: ecs.Active, true: ecs.Draining} {
		t.Run(fmt.Sprint(on), func(t *testing.T) {
			playCluster(t, layout{settings: func(d *config.Drain) { d.OnRebalance = on }}, func(c *cluster) {
				c.runSpare()
				c.announce(func(n *imds.Notices) { n.Rebalance = time.Now() })
				time.Sleep(30 * time.Second)
				c.hostTurns(0, want)
			})
		})
	}
}

func TestMaintenance(t *testing.T) {
	for name, end := range map[string]func(*cluster){
		"cancelled": func(c *cluster) { c.announce(func(n *imds.Notices) { n.Maintenance[0].State = "canceled" }) },
		"rebooted, with metadata behind": func(c *cluster) {
			time.Sleep(4 * time.Minute)
			c.Do(func() { c.EC2.Reboot(c.id) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			clusterBothWays(t, layout{settings: func(d *config.Drain) { d.MaintenanceLead = 4 * time.Minute }}, func(c *cluster) {
				c.scheduleMaintenance(6 * time.Minute)
				time.Sleep(110 * time.Second)
				c.hostTurns(0, ecs.Active)
				c.phase(4*time.Minute, "empty")
				c.hostTurns(0, ecs.Draining)
				end(c)
				c.hostTurns(2*time.Minute, ecs.Active)
				c.reach(time.Minute, roster.Ready, c.id)
			})
		})
	}
}

func TestExpiredMaintenanceDoesNotShortenATermination(t *testing.T) {
	playCluster(t, layout{service: noMoves}, func(c *cluster) {
		c.scheduleMaintenance(time.Minute)
		c.phase(2*time.Minute, "overdue")
		c.terminate()
		c.releasedAt(time.Now().Add(8 * time.Minute))
	})
}

func TestReturnFromTheWarmPool(t *testing.T) {
	reuse := func(g *autoscaling.GroupSpec) { g.WarmPool = autoscaling.WarmPool{Reuse: true, Running: true} }
	clusterBothWays(t, layout{group: reuse}, func(c *cluster) {
		c.must(func() error { return c.AutoScaling.Member(c.spare).EnterStandby(true) })
		c.Do(func() { c.group.WarmPool.Size = 1; c.group.LimitLaunches(0); c.group.ScaleTo(0) })
		c.releasedEmpty(5 * time.Minute)
		c.reach(2*time.Minute, roster.Away, c.id)
		c.Do(func() { c.group.ScaleTo(1) })
		c.hostTurns(2*time.Minute, ecs.Active)
		c.reach(time.Minute, roster.Ready, c.id)
	})
}

func TestBlockersAreNamed(t *testing.T) {
	for cause, c := range map[string]struct {
		service func(*ecs.ServiceSpec)
		block   func(*cluster) // with the world held
	}{
		"deployment_limits":     {service: noMoves, block: func(*cluster) {}},
		"no_room":               {block: func(c *cluster) { c.ECS.Host(c.spare).SetStatus(ecs.Draining) }},
		"protected":             {block: func(c *cluster) { c.task.Protect(time.Hour) }},
		"unhealthy_replacement": {block: func(c *cluster) { c.api.NewTasksFail = true }},
		"dead_agent":            {block: func(c *cluster) { c.host.SetAgentDead(true) }},
		"standalone":            {block: func(c *cluster) { c.task, _ = c.host.RunTask(c.define("cron")) }},
	} {
		t.Run(cause, func(t *testing.T) {
			playCluster(t, layout{service: c.service}, func(s *cluster) {
				s.Do(func() { c.block(s) })
				s.terminate()
				d := s.drain(5*time.Minute, "the cause", func(d *roster.Drain) bool {
					return d.Left > 0 && d.Blockers[0].Cause == cause && d.Blockers[0].Task == s.task.ID
				})
				s.wantReason(s.id, s.task.ID, cause)
				s.wantMetric(1, "rollcall_drain_blocker", s.task.ID, cause)

				// A restart grants no more time, and a dead agent does not make the host empty.
				s.fleet.Kill(s.id)
				s.fleet.Run(s.id)
				s.releasedAt(d.Deadline)
				_, last, _ := strings.Cut(s.log.String(), "the deadline has passed")
				if line, _, _ := strings.Cut(last, "\n"); !strings.Contains(line, s.task.ID) {
					s.t.Errorf("the log does not name what was left: %q", line)
				}
			})
		})
	}
}

func TestStandaloneTasksAreStoppedOnRequest(t *testing.T) {
	clusterBothWays(t, layout{settings: func(d *config.Drain) { d.Standalone = config.StopStandalone }}, func(c *cluster) {
		c.must(func() error { _, err := c.host.RunTask(c.define("cron")); return err })
		c.terminate()
		c.releasedEmpty(5 * time.Minute)
		c.wantCalls(1, "ecs:StopTask")
	})
}

func TestAnotherHookIsNamed(t *testing.T) {
	playCluster(t, layout{}, func(c *cluster) {
		c.Do(func() { c.group.PutHook(autoscaling.Hook{Name: "backup", Transition: autoscaling.Ending}) })
		c.terminate()
		c.releasedEmpty(5 * time.Minute)
		c.drain(time.Minute, "the other hook", func(d *roster.Drain) bool { return d.Left == 1 && d.Blockers[0].Hook == "backup" })
		c.wantMetric(1, "rollcall_drain_blocker", "backup", "other_hook")
	})
}

func TestMissingHookIsReported(t *testing.T) {
	playCluster(t, layout{settings: func(d *config.Drain) { d.Hook = "misspelt" }}, func(c *cluster) {
		c.terminate()
		time.Sleep(10 * time.Second)
		c.wantReason(c.id, "no terminate hook named misspelt")
	})
}

func TestDeadlineStaysInsideTheHooksLimit(t *testing.T) {
	playCluster(t, layout{service: noMoves, settings: func(d *config.Drain) { d.Timeout = 3 * time.Hour }}, func(c *cluster) {
		c.terminate()
		c.drain(time.Minute, "a shorter deadline", func(d *roster.Drain) bool { return d.Deadline.Sub(d.Since) == 99*time.Minute })
	})
}

func TestHostWithNoECSAgent(t *testing.T) {
	play(t, config.Default(), func(s *scene) {
		c := &cluster{scene: s}
		s.Do(func() {
			s.AutoScaling.CreateGroup(autoscaling.GroupSpec{
				Name: "plain", Desired: 1, Hooks: []autoscaling.Hook{{Name: drainHook, Transition: autoscaling.Ending}},
			})
		})
		s.until(time.Minute, "a daemon", func() bool { return len(s.fleet.IDs()) == 1 })
		c.id = s.fleet.IDs()[0]
		c.terminate()
		c.completion(5 * time.Second)
		s.wantCalls(0, "ecs:UpdateContainerInstancesState", "ecs:ListTasks")
	})
}

func TestKillAtEachPointOfADrain(t *testing.T) {
	for _, operation := range []string{
		"UpdateContainerInstancesState", "DescribeAutoScalingInstances", "DescribeLifecycleHooks", "DescribeContainerInstances",
		"ListTasks", "DescribeTasks", "RecordLifecycleActionHeartbeat", "CompleteLifecycleAction",
	} {
		for _, failure := range []gateway.Failure{gateway.Drop, gateway.HangUp} {
			t.Run(operation+"/"+string(failure), func(t *testing.T) {
				playCluster(t, layout{}, func(c *cluster) {
					killed := make(chan struct{})
					c.Inject(gateway.Fault{Operation: operation, Failure: failure, Times: 1, After: func(gateway.Call) {
						c.fleet.Kill(c.id)
						close(killed)
					}})
					c.terminate()
					select {
					case <-killed:
					case <-time.After(5 * time.Minute):
						c.t.Fatal("the drain never made that call")
					}
					time.Sleep(2 * time.Second)
					c.fleet.Run(c.id)
					c.releasedEmpty(5 * time.Minute)
				})
			})
		}
	}
}

func TestHeartbeatsOutlastAnECSOutage(t *testing.T) {
	playCluster(t, layout{}, func(c *cluster) {
		lift := c.Inject(gateway.Fault{Service: "ecs", Delay: time.Hour})
		c.terminate()
		time.Sleep(3 * time.Minute)
		lift()
		c.releasedEmpty(5 * time.Minute)
	})
}

func TestMetadataErrorsNeitherStartNorEndADrain(t *testing.T) {
	for name, fault := range map[string]gateway.Fault{"error": {Failure: gateway.ErrorBefore}, "slow": {Delay: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, layout{service: noMoves}, func(c *cluster) {
				fault.Service = "imds"
				lift := c.Inject(fault)
				time.Sleep(40 * time.Second)
				c.hostTurns(0, ecs.Active)
				if c.fleet.Sum("rollcall_metadata_errors_total", "failed") == 0 {
					c.t.Error("the errors were not counted")
				}
				lift()
				c.scheduleMaintenance(30 * time.Minute)
				c.hostTurns(time.Minute, ecs.Draining)
				c.Inject(fault)
				time.Sleep(time.Minute)
				c.hostTurns(0, ecs.Draining)
			})
		})
	}
}

func TestBadStateDoesNotStopADrain(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(file string) error
		says  string
	}{
		"damaged":    {func(file string) error { return os.WriteFile(file, []byte(`{"format":1,`), 0o600) }, "is damaged"},
		"unwritable": {func(file string) error { return os.Mkdir(file+".new", 0o700) }, "save state"},
	} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, layout{}, func(s *cluster) {
				s.fleet.Stop(s.id)
				if err := c.spoil(filepath.Join(s.fleet.StateDir(s.id), "drain.json")); err != nil {
					s.t.Fatal(err)
				}
				s.hostTurns(0, ecs.Active) // stopping the daemon was no notice
				s.terminate()
				s.fleet.Run(s.id)
				s.releasedEmpty(5 * time.Minute)
				if !strings.Contains(s.log.String(), c.says) {
					s.t.Errorf("the log lacks %q", c.says)
				}
			})
		})
	}
}

func TestWhatADrainNeedsIsTriedAtTheStart(t *testing.T) {
	denial := func(operation string) func(*cluster) func() {
		return func(c *cluster) func() { return c.Inject(gateway.Fault{Operation: operation, Failure: gateway.Deny}) }
	}
	for says, c := range map[string]struct {
		part  string
		spoil func(*cluster) (mend func())
	}{
		"DescribeAutoScalingInstances": {"hook", denial("DescribeAutoScalingInstances")},
		"DescribeLifecycleHooks":       {"hook", denial("DescribeLifecycleHooks")},
		"DescribeContainerInstances":   {"cluster", denial("DescribeContainerInstances")},
		"ListTasks":                    {"cluster", denial("ListTasks")},
		"DescribeTasks":                {"cluster", denial("DescribeTasks")},
		"DescribeServices":             {"cluster", denial("DescribeServices")},
		"no terminate hook": {"hook", func(c *cluster) func() {
			c.Do(func() { c.group.DeleteHook(drainHook) })
			return func() {
				c.Do(func() { c.group.PutHook(autoscaling.Hook{Name: drainHook, Transition: autoscaling.Ending}) })
			}
		}},
	} {
		t.Run(says, func(t *testing.T) {
			playCluster(t, layout{}, func(s *cluster) {
				s.fleet.Stop(s.id)
				mend := c.spoil(s)
				s.fleet.Run(s.id)
				time.Sleep(10 * time.Second)
				s.wantMetric(1, "rollcall_drain_problem", c.part)
				if status := s.fleet.Status(s.id); !status.Ready || !strings.Contains(fmt.Sprint(status.DrainProblems), says) {
					t.Errorf("the status is %+v", status)
				}
				mend()
				time.Sleep(2 * time.Minute)
				s.wantMetric(0, "rollcall_drain_problem")
			})
		})
	}
}
