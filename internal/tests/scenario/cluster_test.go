package scenario

import (
	"slices"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/imds"
)

const drainHook = "rollcall-drain"

// cluster is a scene with two hosts. The first runs the one task of "api", behind
// a load balancer, and each runs a daemon task.
type cluster struct {
	*scene
	group     *autoscaling.Group
	api       *ecs.Workload
	id, spare string
	host      *ecs.Host
	task      *ecs.Task
}

// layout varies a cluster. Any part may be nil.
type layout struct {
	settings func(*config.Drain)
	group    func(*autoscaling.GroupSpec)
	service  func(*ecs.ServiceSpec)
}

func apply[T any](change func(*T), to *T) {
	if change != nil {
		change(to)
	}
}

func playCluster(t *testing.T, l layout, story func(*cluster)) {
	settings := config.Default()
	settings.Drain.Timeout = 8 * time.Minute
	apply(l.settings, &settings.Drain)
	play(t, settings, func(s *scene) {
		c := &cluster{scene: s}
		group := autoscaling.GroupSpec{Name: "hosts", Desired: 2, Hooks: []autoscaling.Hook{
			{Name: drainHook, Transition: autoscaling.Ending, Timeout: time.Minute, Default: autoscaling.Continue},
		}}
		apply(l.group, &group)
		var prod *ecs.Cluster
		s.Do(func() {
			c.group, prod = s.AutoScaling.CreateGroup(group), s.ECS.CreateCluster("prod")
			prod.AddGroup("hosts")
		})
		s.holds(2*time.Minute, "the hosts to join", func() bool { return len(prod.Hosts()) == 2 })
		s.must(func() (err error) {
			logs := ecs.ServiceSpec{Name: "logs", Strategy: ecs.Daemon, Definition: c.define("logs")}
			if _, err = prod.CreateService(logs); err != nil {
				return err
			}
			balancer := s.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: "api", DeregistrationDelay: 45 * time.Second})
			api := ecs.ServiceSpec{Name: "api", Desired: 1, Definition: c.define("api"), TargetGroup: balancer}
			apply(l.service, &api)
			if c.api, err = prod.CreateService(api); err != nil {
				return err
			}
			prod.Settle()
			c.task = c.api.Tasks()[0]
			c.host, c.id = c.task.Host, c.task.Host.Instance.ID
			c.spare = slices.DeleteFunc(c.group.InstanceIDs(autoscaling.InService), func(id string) bool { return id == c.id })[0]
			s.bare[c.spare] = true
			return nil
		})
		s.fleet.Stop(c.spare) // in most stories it has no part to play, and costs time
		time.Sleep(10 * time.Second)
		s.reach(0, roster.Ready, c.id)
		story(c)
	})
}

// define needs the world held.
func (c *cluster) define(family string) *ecs.Definition {
	d, err := c.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: family, CPU: 256, MemoryMiB: 512, AWSVPC: family == "api"})
	if err != nil {
		c.t.Error(err)
	}
	return d
}

func (c *cluster) terminate() {
	c.t.Helper()
	c.must(func() error { return c.AutoScaling.Member(c.id).Terminate(true) })
}

func (c *cluster) announce(change func(*imds.Notices)) {
	c.Do(func() { change(c.Metadata.Notices(c.id)) })
}

// runSpare starts the other host's daemon, without whose word this one gets no turn.
func (c *cluster) runSpare() {
	c.t.Helper()
	c.fleet.Run(c.spare)
	c.reach(10*time.Second, roster.Ready, c.spare)
}

func (c *cluster) scheduleMaintenance(in time.Duration) {
	c.runSpare()
	c.announce(func(n *imds.Notices) {
		n.Maintenance = []imds.Maintenance{{ID: "e-1", Code: "system-reboot", State: "active", NotBefore: time.Now().Add(in)}}
	})
}

func (c *cluster) hostTurns(limit time.Duration, status ecs.HostStatus) {
	c.t.Helper()
	c.holds(limit, "the host to be "+string(status), func() bool { return c.host.Status == status })
}

// drain waits for the daemon's report to satisfy a condition.
func (c *cluster) drain(limit time.Duration, what string, ok func(*roster.Drain) bool) (d *roster.Drain) {
	c.t.Helper()
	c.until(limit, what, func() bool {
		d = c.fleet.Status(c.id).Drain
		return d != nil && ok(d)
	})
	return d
}

func (c *cluster) phase(limit time.Duration, phase string) {
	c.t.Helper()
	c.drain(limit, "the phase "+phase, func(d *roster.Drain) bool { return d.Phase == phase })
}

// completion waits for the daemon to complete its hook, and says when it did.
func (c *cluster) completion(limit time.Duration) time.Time {
	c.t.Helper()
	var end autoscaling.ActionEnd
	c.holds(limit, "the hook to end", func() bool {
		for _, e := range c.AutoScaling.EndedActions() {
			if e.Instance == c.id && e.Hook == drainHook {
				end = e
			}
		}
		return !end.At.IsZero()
	})
	if end.Expired || end.Result != autoscaling.Continue {
		c.t.Fatalf("the hook ended as %+v", end)
	}
	return end.At
}

// releasedEmpty checks that the hook is completed, and only after the last task.
func (c *cluster) releasedEmpty(limit time.Duration) {
	c.t.Helper()
	at := c.completion(limit)
	c.Do(func() {
		for _, task := range c.host.Tasks() {
			if task.Group() != "service:logs" && (task.StoppedAt.IsZero() || task.StoppedAt.After(at) || slices.Contains(c.host.Killed, task)) {
				c.t.Errorf("the hook was completed at %s, before task %s had stopped", at, task.ID)
			}
		}
		if len(c.api.Outages) > 0 {
			c.t.Errorf("api had outages: %v", c.api.Outages)
		}
	})
}

// releasedAt checks that the hook is completed at the deadline, and no sooner.
func (c *cluster) releasedAt(deadline time.Time) {
	c.t.Helper()
	if late := c.completion(time.Until(deadline) + time.Minute).Sub(deadline); late < 0 || late > 5*time.Second {
		c.t.Errorf("the hook was completed %s after the deadline", late)
	}
}

// noMoves is a service that can never leave its host.
func noMoves(s *ecs.ServiceSpec) { s.Limits = ecs.Limits{MinimumHealthy: 100, Maximum: 100} }
