package ecs

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/world"
)

const (
	firstHostPort = 32768
	checkTime     = 30 * time.Second // for a container's health check to reach a verdict
	uncheckedTime = 40 * time.Second // until a task with no check counts as healthy
	patience      = time.Minute      // from a bad verdict until the scheduler stops the task
)

type health struct {
	failing bool
	verdict elb.State // the container's own; empty until there is one
	next    *world.Timer
}

func (t *Task) beginChecks() {
	g, wait := t.targetGroup(), uncheckedTime
	switch {
	case t.target != nil:
		t.target.SetPassing(!t.health.failing)
	case g != nil:
		id, port := t.address, Port
		if !t.Definition.AWSVPC {
			id, port = t.Host.Instance.ID, firstHostPort+slices.Index(t.Host.tasks, t)
		}
		t.target = g.Register(id, !t.health.failing, t.assess)
		t.target.Port = port
	}
	if t.Definition.HealthCheck {
		wait = checkTime
	} else if t.target != nil {
		wait = g.CheckTime
	}
	t.health.next.Stop()
	t.health.next = t.w.Work(wait, t.finishChecks)
}

func (t *Task) finishChecks() {
	t.health.next.Stop()
	switch {
	case !t.health.failing:
		t.health.verdict = elb.Healthy
	case t.target == nil && !t.Definition.HealthCheck:
		t.Exit()
	default:
		t.health.verdict = elb.Unhealthy
		if t.Deployment != nil {
			t.health.next = t.w.Work(patience, t.evict)
		}
	}
	t.assess()
}

func (t *Task) evict() {
	l, reason := t.Workload(), "Task failed container health checks"
	if t.Definition.HealthCheck {
		l.eventf("(task %s) failed container health checks.", t.ID)
	} else {
		reason = "Task failed ELB health checks in (target-group " + t.targetGroup().ARN + ")"
		l.eventf("(task %s) (port 80) is unhealthy in (target-group %s) due to (reason Health checks failed).", t.ID, t.targetGroup().ARN)
	}
	t.stop(bySchedule, reason, true)
}

// assess brings Healthy, and the service's record of outages, up to date.
func (t *Task) assess() {
	healthy := t.TaskState == TaskState{Running, Running} && t.ContainerRuns() &&
		t.health.verdict == elb.Healthy && (t.target == nil || t.target.State == elb.Healthy)
	if healthy == t.Healthy {
		return
	}
	t.Healthy = healthy
	t.cluster.review()
	if d := t.Deployment; d != nil {
		change := -1
		if healthy {
			change = 1
		}
		d.healthy += change
		d.Workload.healthy += change
		d.Workload.judgeOutage()
	}
}

func (t *Task) healthStatus() string {
	switch {
	case !t.Definition.HealthCheck || t.health.verdict == "":
		return "UNKNOWN"
	case t.health.verdict == elb.Healthy:
		return "HEALTHY"
	}
	return "UNHEALTHY"
}
