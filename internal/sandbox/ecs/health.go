package ecs

import (
	"time"

	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/world"
)

const (
	checkTime     = 30 * time.Second // for a container's health check to reach a verdict
	uncheckedTime = 40 * time.Second // until a task with no check counts as healthy
	patience      = time.Minute      // from a bad verdict until the scheduler stops the task
)

type health struct {
	failing bool
	verdict elb.State // the container's own; empty until there is one
	next    *world.Timer
}

// SetFailing makes the task fail, or pass, its health checks from now on. A
// failing task that has no check crashes instead.
func (t *Task) SetFailing(failing bool) {
	t.health.failing = failing
	if t.TaskState == (TaskState{Running, Running}) {
		t.beginChecks()
	}
}

func (t *Task) beginChecks() {
	l, wait := t.Workload(), uncheckedTime
	switch {
	case t.target != nil:
		t.target.SetPassing(!t.health.failing)
	case l != nil && l.TargetGroup != nil:
		t.target = l.TargetGroup.Register(t.ID, !t.health.failing, t.assess)
	}
	if t.Definition.HealthCheck {
		wait = checkTime
	} else if t.target != nil {
		wait = l.TargetGroup.CheckTime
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
		reason = "Task failed ELB health checks in (target-group " + l.TargetGroup.ARN + ")"
		l.eventf("(task %s) (port 80) is unhealthy in (target-group %s) due to (reason Health checks failed).", t.ID, l.TargetGroup.ARN)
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
	t.Host.Cluster.review()
	l := t.Workload()
	switch {
	case l == nil:
	case healthy:
		if l.healthy++; l.healthy == 1 && len(l.Outages) > 0 {
			l.Outages[len(l.Outages)-1].To = t.w.Now()
		}
	default:
		if l.healthy--; l.healthy == 0 {
			l.Outages = append(l.Outages, Outage{From: t.w.Now()})
		}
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
