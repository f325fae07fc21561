package ecs

import (
	"cmp"
	"fmt"
	"path"
	"slices"
)

const (
	cannotPlace = "was unable to place a task because no container instance met all of its requirements. " +
		"%s For more information, see the Troubleshooting section of the Amazon ECS Developer Guide."
	cannotMove = "was unable to stop or start tasks during a deployment because of the service deployment configuration. " +
		"Update the minimumHealthyPercent or maximumPercent value and try again."
	cannotScale = "was unable to scale in due to (reason %d tasks under protection)"
)

// bounds gives the fewest healthy tasks, and the most tasks, that the service may have.
func (l *Workload) bounds() (floor, ceiling int) {
	limits := l.Limits
	if l.Controller == CodeDeploy {
		limits = defaultLimits[Replica]
	}
	return (l.Desired*limits.MinimumHealthy + 99) / 100, l.Desired * limits.Maximum / 100
}

func (l *Workload) scheduleReplicas() {
	var protected int
	var condition string
	for _, d := range l.Deployments {
		protected += d.shed()
	}
	for _, d := range l.Deployments {
		condition = cmp.Or(condition, d.grow())
	}
	if protected > 0 {
		condition = cmp.Or(condition, fmt.Sprintf(cannotScale, protected))
	}
	l.advance()
	if condition == "" && len(l.Deployments) == 1 && l.Deployments[0].steady() {
		condition = steady
	}
	l.report(condition)
}

// atFloor reports whether the deployment can spare no healthy task.
func (d *Deployment) atFloor() bool {
	l := d.Workload
	floor, _ := l.bounds()
	if l.sideBySide() {
		return !d.retired && d.healthy <= floor
	}
	return l.healthy <= floor
}

// used is how many tasks count against the deployment's ceiling.
func (d *Deployment) used() int {
	l := d.Workload
	if !l.sideBySide() || l.Cluster.s.Switches.TaskSetsShareCeiling {
		return len(l.Tasks())
	}
	return len(d.wanted)
}

// shed stops the tasks on draining hosts and any surplus, as far as the floor
// allows. It returns how many it spared for their protection.
func (d *Deployment) shed() (protected int) {
	l := d.Workload
	try := func(t *Task, heedProtection bool) bool {
		switch {
		case t.Healthy && d.atFloor():
		case heedProtection && t.protected():
			protected++
		default:
			d.stop(t)
		}
		return t.Desired == Stopped
	}
	for _, t := range filter(d.wanted, (*Task).leaving) {
		try(t, !l.Cluster.s.Switches.DrainIgnoresProtection)
	}
	staying := filter(d.wanted, func(t *Task) bool { return !t.leaving() })
	surplus := len(staying) - d.target()
	for _, t := range slices.Backward(staying) {
		if surplus > 0 && try(t, true) {
			surplus--
		}
	}
	return protected
}

// grow starts the tasks that are missing, as far as the ceiling and the hosts
// allow. It returns the event for what blocks it, if anything does.
func (d *Deployment) grow() (blocked string) {
	l := d.Workload
	floor, ceiling := l.bounds()
	for _, t := range filter(d.wanted, (*Task).waiting) {
		if h, verdict := d.seat(); verdict == fits {
			t.place(h)
		}
	}
	for range d.target() - len(d.wanted) + count(d.wanted, (*Task).leaving) {
		if d.used() >= ceiling {
			if floor >= ceiling {
				return cannotMove
			}
			break
		}
		switch h, verdict := d.seat(); {
		case verdict == fits:
			d.start(h)
		case d.mayWait():
			d.startWaiting(verdict)
		case verdict == unavailable:
			return fmt.Sprintf(cannotPlace, "Reason: No Container Instances were found in your cluster.")
		default:
			return fmt.Sprintf(cannotPlace, fmt.Sprintf("The closest matching (container-instance %s) %s.", path.Base(h.ARN), misfitWords[verdict]))
		}
	}
	return ""
}
