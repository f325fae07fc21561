package ecs

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"rollcall/internal/sandbox/wire"
)

// stoppedMemory is how long ECS shows a task that has stopped.
const stoppedMemory = time.Hour

// seenAt gives the task's state as a read shows it. It is not ok if the task is
// too new or too long gone.
func (t *Task) seenAt(at time.Time) (state TaskState, ok bool) {
	state, ok = t.History.at(at)
	return state, ok && (state.Last != Stopped || at.Sub(t.StoppedAt) <= stoppedMemory)
}

func (c *Cluster) taskAt(name string, at time.Time) *Task {
	if t := c.taskByID[c.id("task", name)]; t != nil {
		if _, ok := t.seenAt(at); ok {
			return t
		}
	}
	return nil
}

type taskInfo struct {
	ARN           string           `json:"taskArn"`
	Cluster       string           `json:"clusterArn"`
	Host          string           `json:"containerInstanceArn,omitempty"`
	Definition    string           `json:"taskDefinitionArn"`
	Zone          string           `json:"availabilityZone,omitempty"`
	Group         string           `json:"group"`
	LaunchType    string           `json:"launchType"`
	CPU           string           `json:"cpu"`
	Memory        string           `json:"memory"`
	Last          TaskStatus       `json:"lastStatus"`
	Desired       TaskStatus       `json:"desiredStatus"`
	Health        string           `json:"healthStatus"`
	StartedBy     string           `json:"startedBy,omitempty"`
	StopCode      string           `json:"stopCode,omitempty"`
	StoppedReason string           `json:"stoppedReason,omitempty"`
	CreatedAt     wire.Epoch       `json:"createdAt"`
	StartedAt     wire.Epoch       `json:"startedAt,omitzero"`
	StoppingAt    wire.Epoch       `json:"stoppingAt,omitzero"`
	StoppedAt     wire.Epoch       `json:"stoppedAt,omitzero"`
	Provider      string           `json:"capacityProviderName,omitempty"`
	Containers    []containerInfo  `json:"containers"`
	Attachments   []attachmentInfo `json:"attachments,omitempty"`
}

type containerInfo struct {
	Name     string     `json:"name"`
	Image    string     `json:"image"`
	Digest   string     `json:"imageDigest,omitempty"`
	Runtime  string     `json:"runtimeId,omitempty"`
	Last     TaskStatus `json:"lastStatus"`
	ExitCode *int       `json:"exitCode,omitempty"`
	Reason   string     `json:"reason,omitempty"`
}

type attachmentInfo struct {
	Type    string      `json:"type"`
	Details []attribute `json:"details"`
}

func (t *Task) containersAt(at time.Time) (all []containerInfo) {
	info := containerInfo{Last: Pending}
	switch state, _ := t.seenAt(at); {
	case state.Last == Stopped && t.ExitedAt.IsZero():
		info.Last, info.Reason = Stopped, t.StoppedReason
	case state.Last == Stopped && t.OneOff != nil: // all but the command exit 0 on SIGTERM
		info.Last, info.ExitCode = Stopped, new(0)
	case state.Last == Stopped && t.StopCode == "EssentialContainerExited" && (t.health.failing || t.crashing):
		info.Last, info.ExitCode = Stopped, new(1)
	case state.Last == Stopped && t.Definition.ShutdownTime > t.Definition.StopTimeout:
		info.Last, info.ExitCode = Stopped, new(137)
	case state.Last == Stopped:
		info.Last, info.ExitCode = Stopped, new(0)
	case state.Last != Provisioning && state.Last != Pending && !t.StartedAt.IsZero():
		info.Last = Running
	}
	for _, c := range t.Definition.containers {
		own := info
		own.Name, own.Image, own.Digest = c.Name, c.Image, t.Digests[c.Name]
		if !t.StartedAt.IsZero() {
			own.Runtime = t.runtimeID(c.Name)
		}
		if o := t.OneOff; o != nil && o.Container == c.Name && info.ExitCode != nil {
			own.ExitCode = cmp.Or(o.ExitCode, info.ExitCode)
		}
		all = append(all, own)
	}
	if t.OneOff != nil { // ECS keeps no order
		slices.Reverse(all)
	}
	return all
}

func (t *Task) info(at time.Time) taskInfo {
	state, _ := t.seenAt(at)
	info := taskInfo{
		ARN: t.ARN, Cluster: t.cluster.ARN, Definition: t.Definition.ARN,
		Containers: t.containersAt(at), Group: t.Group(), LaunchType: "EC2",
		CPU: strconv.Itoa(t.Definition.CPU), Memory: strconv.Itoa(t.Definition.MemoryMiB),
		Last: state.Last, Desired: state.Desired, Health: t.healthStatus(), CreatedAt: wire.Epoch{Time: t.History[0].At},
	}
	if !t.waiting() {
		info.Host, info.Zone = t.Host.ARN, t.Host.Instance.Zone
		if d := t.placedAs(); d != nil && len(d.Providers) > 0 {
			info.Provider = t.Host.providerName()
		}
		if t.Host.Fargate != "" {
			info.LaunchType = Fargate
		}
		if t.Definition.AWSVPC {
			info.Attachments = []attachmentInfo{{"ElasticNetworkInterface", []attribute{{"privateIPv4Address", t.address}}}}
		}
	}
	if t.Deployment != nil {
		info.StartedBy = t.Deployment.ID
	}
	if t.OneOff != nil {
		info.StartedBy = t.OneOff.request.StartedBy
	}
	if !t.StartedAt.After(at) {
		info.StartedAt.Time = t.StartedAt
	}
	if state.Desired == Stopped {
		first := slices.IndexFunc(t.History, func(c Change[TaskState]) bool { return c.To.Desired == Stopped })
		info.StopCode, info.StoppedReason, info.StoppingAt.Time = t.StopCode, t.StoppedReason, t.History[first].At
	}
	if state.Last == Stopped {
		info.StoppedAt.Time = t.StoppedAt
	}
	return info
}

type listTasksInput struct {
	paging
	Cluster, ContainerInstance, ServiceName string
	Family, StartedBy                       string
	DesiredStatus                           TaskStatus
}

type listTasksOutput struct {
	ARNs      []string `json:"taskArns"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (s *Service) listTasks(in listTasksInput) (out listTasksOutput, err error) {
	c, err := s.named(in.Cluster)
	if err != nil {
		return out, err
	}
	tasks, desired, l := c.tasks, cmp.Or(in.DesiredStatus, Running), c.Workload(in.ServiceName)
	switch {
	case desired != Running && desired != Pending && desired != Stopped:
		return out, invalid("desiredStatus should be one of [RUNNING,PENDING,STOPPED]")
	case in.StartedBy != "" && in.ContainerInstance+in.ServiceName+in.Family+string(in.DesiredStatus) != "":
		return out, invalid("startedBy must be the only filter.")
	case in.StartedBy != "":
		tasks = filter(tasks, func(t *Task) bool { return t.info(s.w.Now()).StartedBy == in.StartedBy })
	case in.ServiceName != "" && l == nil:
		return out, wire.Errorf("ServiceNotFoundException", "Service not found.")
	case in.ContainerInstance != "":
		h := c.hostAt(in.ContainerInstance, s.w.Now())
		if h == nil {
			return out, invalid("Referenced container instance %s not found.", in.ContainerInstance)
		}
		tasks = h.tasks
	}
	var arns []string
	for _, t := range tasks {
		if in.Family != "" && t.Definition.Family != in.Family {
			continue
		}
		if state, ok := t.seenAt(s.readTime()); ok && state.Desired == desired && (l == nil || t.Workload() == l) {
			arns = append(arns, t.ARN)
		}
	}
	out.ARNs, out.NextToken, err = in.cut(arns)
	return out, err
}

type tasksInput struct {
	Cluster string
	Tasks   []string
}

type tasksOutput struct {
	Tasks    []taskInfo `json:"tasks,omitempty"`
	Failures []failure  `json:"failures,omitempty"`
}

func (s *Service) describeTasks(in tasksInput) (out tasksOutput, err error) {
	c, err := s.batch(in.Cluster, "tasks", in.Tasks, largeBatch)
	if err != nil {
		return out, err
	}
	for _, name := range in.Tasks {
		if t := c.taskAt(name, s.readTime()); t != nil {
			out.Tasks = append(out.Tasks, t.info(s.readTime()))
		} else {
			out.Failures = append(out.Failures, c.missing("task", name))
		}
	}
	return out, nil
}

type protectionInfo struct {
	ARN     string     `json:"taskArn"`
	Enabled bool       `json:"protectionEnabled"`
	Expires wire.Epoch `json:"expirationDate,omitzero"`
}

type protectionOutput struct {
	Tasks    []protectionInfo `json:"protectedTasks,omitempty"`
	Failures []failure        `json:"failures,omitempty"`
}

func (s *Service) getProtection(in tasksInput) (out protectionOutput, err error) {
	c, err := s.batch(in.Cluster, "tasks", in.Tasks, largeBatch)
	if err != nil {
		return out, err
	}
	for _, name := range in.Tasks {
		switch t := c.taskAt(name, s.readTime()); {
		case t == nil:
			out.Failures = append(out.Failures, c.missing("task", name))
		case t.Deployment == nil:
			out.Failures = append(out.Failures, failure{ARN: t.ARN, Reason: "TASK_NOT_VALID"})
		case t.protected():
			out.Tasks = append(out.Tasks, protectionInfo{t.ARN, true, wire.Epoch{Time: t.ProtectedUntil}})
		default:
			out.Tasks = append(out.Tasks, protectionInfo{ARN: t.ARN})
		}
	}
	return out, nil
}

type stopInput struct{ Cluster, Task, Reason string }

type stopOutput struct {
	Task taskInfo `json:"task"`
}

func (s *Service) stopTask(in stopInput) (out stopOutput, err error) {
	c, err := s.named(in.Cluster)
	if err != nil {
		return out, err
	}
	t := c.taskAt(in.Task, s.w.Now())
	if t == nil {
		return out, invalid("The referenced task was not found.")
	}
	t.stop("UserInitiated", cmp.Or(in.Reason, "Task stopped by user"), !s.Switches.StopTaskSignalsAtOnce)
	return stopOutput{t.info(s.w.Now())}, nil
}
