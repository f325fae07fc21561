package ecs

import (
	"maps"
	"strings"
	"time"
)

// Flaw is what is wrong with an image.
type Flaw int

// The flaws.
const (
	// FailsChecks never turns healthy, which the circuit breaker counts.
	FailsChecks Flaw = iota + 1
	// CrashLoops starts and soon exits, which it does not.
	CrashLoops
)

const crashTime = 20 * time.Second

// pullImages resolves the task's images. A deployment's first task pins each tag
// for all that follow. It reports false, having stopped the task, if one is gone.
func (t *Task) pullImages() bool {
	s := t.cluster.s
	t.Digests = map[string]string{}
	for _, c := range t.Definition.containers {
		image := c.Image
		if d := t.Deployment; d != nil && d.pins[c.Name] != "" && !strings.Contains(image, "@") {
			image += "@" + d.pins[c.Name]
		}
		digest, ok := s.Pull(image)
		if !ok {
			t.stop("TaskFailedToStart", "CannotPullContainerError: "+image+": not found", false)
			return false
		}
		t.Digests[c.Name] = digest
		t.health.failing = t.health.failing || s.Flaws[digest] == FailsChecks
		t.crashing = t.crashing || s.Flaws[digest] == CrashLoops
	}
	if d := t.Deployment; d != nil && d.pins == nil {
		d.pins = maps.Clone(t.Digests)
	}
	if t.crashing && t.OneOff == nil {
		t.w.Work(crashTime, t.Exit)
	}
	return true
}

// Breaker is a service's deployment circuit breaker.
type Breaker struct {
	Enable   bool `json:"enable"`
	Rollback bool `json:"rollback"`
}

// checkBreaker fails a deployment that has lost too many tasks.
func (d *Deployment) checkBreaker() {
	l := d.Workload
	r := l.openRelease()
	if !l.Breaker.Enable || r == nil || r.to != d || d.failed || d.failedTasks < min(max((l.Desired+1)/2, 3), 200) {
		return
	}
	l.eventf("(deployment %s) deployment failed: tasks failed to start.", d.ID)
	if l.Breaker.Rollback && r.from != nil {
		r.rollBack()
		return
	}
	d.failed = true
	l.endRelease("STOPPED")
}
