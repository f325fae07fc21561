package ecs

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// TaskStatus is a step in a task's life.
type TaskStatus string

// The statuses, in order. Only a task with a network interface of its own is
// provisioned, and only one behind a load balancer is activated.
const (
	Provisioning   TaskStatus = "PROVISIONING"
	Pending        TaskStatus = "PENDING"
	Activating     TaskStatus = "ACTIVATING"
	Running        TaskStatus = "RUNNING"
	Deactivating   TaskStatus = "DEACTIVATING"
	Stopping       TaskStatus = "STOPPING"
	Deprovisioning TaskStatus = "DEPROVISIONING"
	Stopped        TaskStatus = "STOPPED"
)

const (
	interfaceTime = 5 * time.Second // to attach or remove one
	pullTime      = 10 * time.Second
	activateTime  = 2 * time.Second
	reportTime    = time.Second // for the agent's news to reach ECS
)

// TaskState is where a task is and where it is heading.
type TaskState struct{ Last, Desired TaskStatus }

// Task is one run of a definition. Change it through its methods.
type Task struct {
	TaskState
	ID, ARN string
	// Host is nil while the task waits for one.
	Host       *Host
	Definition *Definition
	// Deployment is nil for a standalone task.
	Deployment *Deployment
	// OneOff is nil unless the RunTask call started it.
	OneOff  *OneOff
	History History[TaskState]
	// StartedAt and ExitedAt bound the container's life. StoppedAt is when ECS said STOPPED.
	StartedAt, ExitedAt, StoppedAt time.Time
	StopCode, StoppedReason        string
	ProtectedUntil                 time.Time
	// Healthy is whether the task counts towards its service's minimum.
	Healthy bool
	// Digests is what each container runs, once pulled. It is "" for an image that is not modelled.
	Digests map[string]string

	w        *world.World
	cluster  *Cluster
	address  string
	step     func() // what happens next
	next     *world.Timer
	stalled  bool // step waits for the agent
	target   *elb.Target
	health   health
	crashing bool
}

// RunTask starts a standalone task on the host. It runs until it is stopped or exits.
func (h *Host) RunTask(d *Definition) (*Task, error) {
	if h.judge(d) != fits {
		return nil, wire.Errorf("InvalidParameterException", "%s cannot take a task of %s", h.Instance.ID, d.Family)
	}
	return h.start(d, nil), nil
}

func (h *Host) start(d *Definition, by *Deployment) *Task {
	t := h.Cluster.newTask(d, by)
	t.place(h)
	return t
}

func (c *Cluster) newTask(d *Definition, by *Deployment) *Task {
	t := &Task{ID: c.s.w.Hex(32), Definition: d, Deployment: by, w: c.s.w, cluster: c}
	t.ARN, t.Desired = c.arn("task", t.ID), Running
	c.tasks, c.taskByID[t.ID] = append(c.tasks, t), t
	n := len(c.tasks)
	t.address = fmt.Sprintf("10.0.%d.%d", n/250, n%250+4)
	t.health.failing = c.s.Unhealthy != nil && slices.ContainsFunc(d.containers, func(k container) bool { return c.s.Unhealthy(k.Image) })
	if by != nil {
		by.wanted, t.health.failing = append(by.wanted, t), t.health.failing || by.Workload.NewTasksFail
		by.live++
	}
	return t
}

func (t *Task) place(h *Host) {
	l := t.Workload()
	if l != nil && slices.ContainsFunc(h.live, func(other *Task) bool { return other.Workload() == l && other.Deployment != t.Deployment }) {
		l.SharedHosts = append(l.SharedHosts, h)
	}
	if breaks := h.Cluster.s.BreaksTasks; breaks != nil && breaks(h.Instance) {
		t.health.failing = true
	}
	t.Host, h.tasks, h.live = h, append(h.tasks, t), append(h.live, t)
	if t.Definition.AWSVPC {
		t.become(Provisioning)
		t.after(interfaceTime, t.pull)
	} else {
		t.pull()
	}
}

func (t *Task) targetGroup() *elb.TargetGroup {
	if t.Deployment == nil {
		return nil
	}
	return t.Deployment.TargetGroup
}

// Workload is the task's service, or nil.
func (t *Task) Workload() *Workload {
	if t.Deployment == nil {
		return nil
	}
	return t.Deployment.Workload
}

// Group is the task's group, as ECS names it.
func (t *Task) Group() string {
	if l := t.Workload(); l != nil {
		return "service:" + l.Name
	}
	if t.OneOff != nil && t.OneOff.request.Group != "" {
		return t.OneOff.request.Group
	}
	return "family:" + t.Definition.Family
}

// ContainerRuns reports the truth on the host, whatever ECS believes.
func (t *Task) ContainerRuns() bool { return !t.StartedAt.IsZero() && t.ExitedAt.IsZero() }

// Protect sets scale-in protection for d, on the caller's clock. Zero lifts it.
func (t *Task) Protect(d time.Duration) {
	t.ProtectedUntil = t.w.Now().Add(d)
	t.w.After(d, t.cluster.review)
}

func (t *Task) protected() bool { return t.ProtectedUntil.After(t.w.Now()) }

func (t *Task) become(status TaskStatus) {
	t.Last = status
	t.History = append(t.History, Change[TaskState]{t.w.Now(), t.TaskState})
	t.assess()
	t.cluster.review()
}

// after replaces whatever was to happen next.
func (t *Task) after(d time.Duration, step func()) {
	t.next.Stop()
	t.step, t.stalled, t.next = step, false, t.w.Work(d, step)
}

// viaAgent is after, for a step that cannot happen while the agent is away.
func (t *Task) viaAgent(d time.Duration, step func()) {
	t.after(d, func() {
		if t.Host.AgentConnected {
			step()
			return
		}
		t.stalled = true
		if limit := t.cluster.s.Switches.DeadAgentGiveUp; limit > 0 && t.Desired == Stopped {
			t.next = t.w.Work(limit, t.finish)
		}
	})
}

func (t *Task) resume() {
	if t.stalled {
		t.after(reportTime, t.step)
	}
}

func (t *Task) pull() {
	t.become(Pending)
	t.viaAgent(pullTime, func() {
		if !t.pullImages() {
			return
		}
		t.StartedAt = t.w.Now()
		if t.OneOff == nil {
			t.logStart()
		}
		if t.targetGroup() != nil {
			t.become(Activating)
			t.after(activateTime, t.run)
			return
		}
		t.run()
	})
}

func (t *Task) run() {
	t.next.Stop()
	t.become(Running)
	t.w.Notef("task %s of %s runs on %s", t.ID, t.Group(), t.Host.Instance.ID)
	if t.OneOff != nil {
		t.runJob()
		return
	}
	t.beginChecks()
}

// condemn turns the desired status to STOPPED, and reports whether that is news.
func (t *Task) condemn(code, reason string) bool {
	if t.Desired == Stopped {
		return false
	}
	t.Desired, t.StopCode, t.StoppedReason = Stopped, code, reason
	t.health.next.Stop()
	if d := t.Deployment; d != nil {
		d.wanted = slices.DeleteFunc(d.wanted, func(other *Task) bool { return other == t })
	}
	if t.target != nil {
		t.target.Deregister()
	}
	return true
}

func (t *Task) stop(code, reason string, deregisterFirst bool) {
	switch {
	case !t.condemn(code, reason):
	case t.StartedAt.IsZero():
		t.release()
	case t.target != nil && deregisterFirst:
		g := t.targetGroup()
		wait := g.DeregistrationDelay
		if t.cluster.s.Switches.DeregistrationEndsEarly {
			wait = min(wait, g.LastConnection)
		}
		t.become(Deactivating)
		t.after(wait, t.signal)
	default:
		t.signal()
	}
}

func (t *Task) signal() {
	t.become(Stopping)
	if !t.ContainerRuns() {
		t.viaAgent(reportTime, t.release)
		return
	}
	t.viaAgent(min(t.Definition.ShutdownTime, t.Definition.StopTimeout), t.Exit)
}

// Exit ends the task's container, as when its work is done or it crashes.
func (t *Task) Exit() {
	if !t.ContainerRuns() {
		return
	}
	t.ExitedAt = t.w.Now()
	t.assess()
	switch {
	case t.Last == Stopping:
		t.viaAgent(reportTime, t.release)
	case t.Desired == Running:
		t.viaAgent(reportTime, func() { t.stop("EssentialContainerExited", "Essential container in task exited", true) })
	}
}

func (t *Task) release() {
	if !t.Definition.AWSVPC || t.waiting() {
		t.finish()
		return
	}
	t.become(Deprovisioning)
	t.after(interfaceTime, t.finish)
}

func (t *Task) finish() {
	t.next.Stop()
	t.StoppedAt, t.stalled = t.w.Now(), false
	if d := t.Deployment; d != nil {
		d.live--
		if t.health.failing || t.StopCode == "TaskFailedToStart" {
			d.failedTasks++
			d.checkBreaker()
		}
	}
	t.become(Stopped)
	if t.waiting() {
		return
	}
	t.Host.live = slices.DeleteFunc(t.Host.live, func(other *Task) bool { return other == t })
	t.w.Notef("task %s of %s stopped on %s", t.ID, t.Group(), t.Host.Instance.ID)
}
