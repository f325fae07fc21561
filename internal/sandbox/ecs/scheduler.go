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
		if l.Strategy == Replica && l.scheduled() {
			l.scheduleReplicas()
		}
	}
	c.seatOneOffs()
	for _, p := range c.providers {
		p.tend()
	}
}

// Settle places what can be placed and completes the starts and health checks
// under way, to set up a cluster that is already there.
func (c *Cluster) Settle() {
	for _, l := range c.workloads {
		l.created = c.s.w.Now().AddDate(0, -1, 0)
	}
	c.schedule()
	for _, t := range c.tasks {
		for t.Desired == Running && t.Last != Running && !t.waiting() && t.Host.AgentConnected {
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

// startWaiting starts a task that has no host until one has room for it.
func (d *Deployment) startWaiting(why misfit) {
	t := d.Workload.Cluster.newTask(d.Definition, d)
	d.Workload.eventf("has started 1 tasks: (task %s).", t.ID)
	t.awaitHost(why)
}

func (t *Task) awaitHost(why misfit) {
	t.become(Provisioning)
	t.after(provisioningLimit, func() {
		t.stop("TaskFailedToStart", "TaskFailedToStart: "+misfitCodes[why], false)
	})
}

func (d *Deployment) stop(t *Task) {
	l := d.Workload
	if t.target != nil {
		l.eventf("deregistered 1 targets in (target-group %s)", d.TargetGroup.ARN)
		l.eventf("has begun draining connections on 1 tasks.")
	}
	l.eventf("has stopped 1 running tasks: (task %s).", t.ID)
	reason := "Scaling activity initiated by (deployment " + d.ID + ")"
	if t.leaving() {
		reason = "Service " + l.Name + ": container instance is in DRAINING state"
	}
	t.stop(bySchedule, reason, true)
}

func (t *Task) leaving() bool { return !t.waiting() && t.Host.Status == Draining }

func (t *Task) waiting() bool { return t.Host == nil }

func (d *Deployment) scheduleDaemons() {
	l := d.Workload
	for _, t := range filter(d.wanted, (*Task).leaving) {
		if !slices.ContainsFunc(t.Host.live, (*Task).holdsDaemons) {
			d.stop(t)
		}
	}
	for _, h := range l.Cluster.hosts {
		if d.wantedOn(h) == 0 && d.judge(h) == fits {
			d.start(h)
		}
	}
	l.Desired = len(d.wanted)
	l.advance()
	if d.steady() {
		l.report(steady)
	} else {
		l.report("")
	}
}

func (t *Task) holdsDaemons() bool {
	l := t.Workload()
	return l != nil && l.Strategy == Replica && (t.Desired == Running || !l.Cluster.s.Switches.DaemonStopsEarly)
}
