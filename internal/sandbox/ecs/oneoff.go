package ecs

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
)

// Job is what a one-off task's command does.
type Job struct {
	// Takes is on the caller's clock. Log is written as it starts, and LastLog as it exits.
	Takes        time.Duration
	Log, LastLog []string
	Exit         int
}

// UsualJob fails for the command false, and passes after two seconds for any other.
func UsualJob(command []string) Job {
	started := []string{"running " + strings.Join(command, " ")}
	if len(command) > 0 && command[0] == "false" {
		return Job{Log: started, LastLog: []string{`error: column "email" of relation "users" already exists`}, Exit: 1}
	}
	return Job{Takes: 2 * time.Second, Log: started, LastLog: []string{"done"}}
}

// OneOff is how RunTask started a task.
type OneOff struct {
	// Container is the one whose Command was overridden, if any was.
	Container string
	Command   []string
	// Hosting has the capacity and the network that it asked for.
	Hosting ServiceSpec
	// ExitCode is nil unless the command has ended by itself.
	ExitCode *int

	request runInput
	// seating stands in for a service's deployment, to place the task.
	seating *Deployment
}

// OneOffs returns every task that RunTask has started, oldest first.
func (c *Cluster) OneOffs() []*Task { return c.oneOffs }

type runInput struct {
	hostingInput
	Cluster, TaskDefinition, ClientToken, StartedBy, Group string
	PlacementConstraints                                   []constraintInfo
	Overrides                                              struct {
		Containers []struct {
			Name    string   `json:"name"`
			Command []string `json:"command"`
		} `json:"containerOverrides"`
	}
}

const (
	maxOverrides = 8192
	maxToken     = 64
	maxStartedBy = 128
)

func (s *Service) runTask(in runInput) (out tasksOutput, _ error) {
	c, err := s.named(in.Cluster)
	if err != nil {
		return out, err
	}
	// A token is forgotten with its task.
	if t := find(c.oneOffs, func(t *Task) bool { return t.OneOff.request.ClientToken == in.ClientToken && t.remembered() }); t != nil &&
		in.ClientToken != "" {
		return t.repeat(in)
	}
	d := s.Definition(in.TaskDefinition)
	if d == nil || !d.Active() {
		return out, clientError("TaskDefinition not found.")
	}
	o, err := in.oneOff(c, d)
	if err != nil {
		return out, err
	}
	h, verdict := o.seating.seat()
	if verdict != fits && !o.seating.mayWait() {
		refusal := failure{ARN: c.ARN, Reason: misfitCodes[verdict]}
		if h != nil {
			refusal.ARN = h.ARN
		}
		return tasksOutput{Failures: []failure{refusal}}, nil
	}
	t := c.newTask(d, nil)
	t.OneOff, c.oneOffs = o, append(c.oneOffs, t)
	if verdict == fits {
		t.place(h)
	} else {
		t.awaitHost(verdict)
	}
	return tasksOutput{Tasks: []taskInfo{t.info(s.w.Now())}}, nil
}

func (t *Task) remembered() bool {
	_, shown := t.seenAt(t.w.Now())
	return shown
}

func (t *Task) repeat(in runInput) (tasksOutput, error) {
	if reflect.DeepEqual(in, t.OneOff.request) {
		return tasksOutput{Tasks: []taskInfo{t.info(t.w.Now())}}, nil
	}
	conflict := wire.Errorf("ConflictException", "The RunTask request could not be processed due to conflicts.")
	conflict.Members = map[string]any{"resourceIds": []string{t.ARN}}
	return tasksOutput{}, conflict
}

func (in runInput) oneOff(c *Cluster, d *Definition) (*OneOff, error) {
	spec, err := in.spec(c.s)
	if err != nil {
		return nil, err
	}
	l := &Workload{ServiceSpec: spec, Cluster: c}
	if err := l.constrain(in.PlacementConstraints); err != nil {
		return nil, invalid("%v", err)
	}
	l.constraints = l.nextConstraints
	o := &OneOff{Hosting: l.ServiceSpec, request: in, seating: &Deployment{Workload: l, Definition: d, Providers: spec.Providers}}
	for _, override := range in.Overrides.Containers {
		if !slices.ContainsFunc(d.containers, func(k container) bool { return k.Name == override.Name }) {
			return nil, invalid("Override for container named %s is not a container in the TaskDefinition.", override.Name)
		}
		o.Container, o.Command = override.Name, override.Command
	}
	overrides, err := json.Marshal(in.Overrides)
	switch {
	case len(overrides) > maxOverrides:
		return nil, invalid("Container Overrides length must be at most %d", maxOverrides)
	case len(in.ClientToken) > maxToken || len(in.StartedBy) > maxStartedBy:
		return nil, invalid("clientToken may have %d characters, and startedBy %d.", maxToken, maxStartedBy)
	}
	return o, cmp.Or(err, l.refuse(c, d))
}

// seatOneOffs places those that have waited for a host.
func (c *Cluster) seatOneOffs() {
	for _, t := range c.waitingOneOffs() {
		if h, verdict := t.OneOff.seating.seat(); verdict == fits {
			t.place(h)
		}
	}
}

func (c *Cluster) waitingOneOffs() []*Task {
	return filter(c.oneOffs, func(t *Task) bool { return t.waiting() && t.Desired == Running })
}

// placedAs is the deployment whose settings choose the task's host.
func (t *Task) placedAs() *Deployment {
	if t.OneOff != nil {
		return t.OneOff.seating
	}
	return t.Deployment
}

func (t *Task) runJob() {
	o := t.OneOff
	job := t.cluster.s.JobOf(o.Command)
	t.log(o.Container, job.Log...)
	t.w.After(job.Takes, func() {
		if t.ContainerRuns() && t.Desired == Running {
			t.log(o.Container, job.LastLog...)
			o.ExitCode = &job.Exit
			t.Exit()
		}
	})
}
