package ecs

import (
	"slices"
	"time"
)

const (
	// reactionTime is how long the scheduler takes to notice a change.
	reactionTime = time.Second
	bySchedule   = "ServiceSchedulerInitiated"
	steady       = "has reached a steady state."
)

// review runs the scheduler soon, however many ask. Nothing else runs it, so a
// cluster at rest, or stuck, costs nothing.
func (c *Cluster) review() {
	if !c.reviewDue {
		c.reviewDue = true
		c.s.w.Work(reactionTime, func() {
			c.reviewDue = false
			c.schedule()
		})
	}
}

func (c *Cluster) schedule() {
	// Daemons go first, so that replicas cannot take their room on a new host.
	for _, l := range c.workloads {
		if l.Strategy == Daemon {
			l.Deployments[0].scheduleDaemons()
		}
	}
	for _, l := range c.workloads {
		if l.Strategy == Replica {
			l.Deployments[0].scheduleReplicas()
		}
	}
}

// Settle places what can be placed and completes the starts and health checks
// under way, to set up a cluster that is already there.
func (c *Cluster) Settle() {
	c.schedule()
	for _, t := range c.tasks {
		for t.Desired == Running && t.Last != Running && t.Host.AgentConnected {
			t.step()
		}
		if t.TaskState == (TaskState{Running, Running}) {
			t.finishChecks()
			if t.target != nil {
				t.target.FinishChecks()
			}
		}
	}
	c.schedule()
}

func (d *Deployment) start(h *Host) {
	d.Workload.eventf("has started 1 tasks: (task %s).", h.start(d.Definition, d).ID)
}

func (d *Deployment) stop(t *Task) {
	l := d.Workload
	if t.target != nil {
		l.eventf("deregistered 1 targets in (target-group %s)", l.TargetGroup.ARN)
		l.eventf("has begun draining connections on 1 tasks.")
	}
	l.eventf("has stopped 1 running tasks: (task %s).", t.ID)
	reason := "Scaling activity initiated by (deployment " + d.ID + ")"
	if t.Host.Status == Draining {
		reason = "Service " + l.Name + ": container instance is in DRAINING state"
	}
	t.stop(bySchedule, reason, true)
}

// rest is the condition of a deployment that nothing blocks.
func (d *Deployment) rest() string {
	if len(d.wanted) != d.Workload.Desired || slices.ContainsFunc(d.wanted, func(t *Task) bool { return !t.Healthy || t.leaving() }) {
		return ""
	}
	d.completed = true
	return steady
}

func (t *Task) leaving() bool { return t.Host.Status == Draining }

func (d *Deployment) scheduleDaemons() {
	l := d.Workload
	for _, t := range filter(d.wanted, (*Task).leaving) {
		if !slices.ContainsFunc(t.Host.live, (*Task).holdsDaemons) {
			d.stop(t)
		}
	}
	for _, h := range l.Cluster.hosts {
		if l.wantedOn(h) == 0 && d.judge(h) == fits {
			d.start(h)
		}
	}
	l.Desired = len(d.wanted)
	l.report(d.rest())
}

func (t *Task) holdsDaemons() bool {
	l := t.Workload()
	return l != nil && l.Strategy == Replica && (t.Desired == Running || !l.Cluster.s.Switches.DaemonStopsEarly)
}
