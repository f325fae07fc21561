package ecs

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"rollcall/internal/sandbox/wire"
)

// agentMemory is how long the agent lists a task that has stopped.
const agentMemory = 3 * time.Hour

// AgentState is whether an instance's agent answers.
type AgentState int

// The states.
const (
	NoAgent   AgentState = iota // the instance is set up for no cluster
	AgentDown                   // dead, or not yet registered
	AgentUp
)

// AgentState reports on an instance's agent.
func (s *Service) AgentState(instanceID string) AgentState {
	if h := s.hosts[instanceID]; h != nil && h.AgentConnected {
		return AgentUp
	}
	if i := s.ec2.Instance(instanceID); i != nil && s.clusterOf(i) != nil {
		return AgentDown
	}
	return NoAgent
}

// Agent is the introspection endpoint of the calling instance's agent.
func (s *Service) Agent() wire.Service { return agent{s} }

type agent struct{ s *Service }

type agentMetadata struct{ Cluster, ContainerInstanceArn, Version string }

type agentTask struct {
	Arn                        string
	DesiredStatus, KnownStatus TaskStatus
	Family, Version            string
	Containers                 []agentContainer
}

type agentContainer struct {
	DockerID         string `json:"DockerId"`
	DockerName, Name string
}

func (agent) Operation(r *wire.Request) string { return r.HTTP.URL.Path }

func (agent) Refuse(e *wire.Error) wire.Response {
	return wire.Response{Status: e.Status, Body: []byte(e.Message)}
}

func (agent) Throttled() *wire.Error { return httpError(http.StatusTooManyRequests) }

func httpError(status int) *wire.Error {
	return &wire.Error{Status: status, Code: strconv.Itoa(status), Message: http.StatusText(status)}
}

func (a agent) Serve(r *wire.Request) (wire.Response, error) {
	h, url := a.s.hosts[r.Caller], r.HTTP.URL
	switch state := a.s.AgentState(r.Caller); {
	case state == NoAgent:
	case state == AgentDown: // it died while the request was on its way
		return wire.Response{}, httpError(http.StatusServiceUnavailable)
	case url.Path == "/v1/metadata":
		return agentReply(agentMetadata{h.Cluster.Name, h.ARN, "Amazon ECS Agent - v1.100.0 (sandbox)"})
	case url.Path == "/v1/tasks" && url.RawQuery == "":
		return agentReply(struct{ Tasks []agentTask }{h.localTasks()})
	case url.Path == "/v1/tasks":
		for _, t := range h.localTasks() {
			if t.Arn == url.Query().Get("taskarn") {
				return agentReply(t)
			}
		}
	}
	return wire.Response{}, httpError(http.StatusNotFound)
}

func agentReply(v any) (wire.Response, error) {
	body, err := json.Marshal(v)
	return wire.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, err
}

func (h *Host) localTasks() []agentTask {
	tasks := []agentTask{}
	for _, t := range h.tasks {
		if t.Last == Provisioning || t.Last == Stopped && t.w.Now().Sub(t.StoppedAt) > agentMemory {
			continue
		}
		// The agent is told to stop a task only once it has left the load balancer.
		known, desired := Stopped, Stopped
		switch {
		case t.Last == Pending:
			known, desired = Pending, Running
		case t.ContainerRuns() && t.Last == Stopping:
			known = Running
		case t.ContainerRuns() && t.Last != Stopped:
			known, desired = Running, Running
		}
		family := t.Definition.Family
		tasks = append(tasks, agentTask{
			t.ARN, desired, known, family, strconv.Itoa(t.Definition.Revision),
			[]agentContainer{{t.ID + t.ID, "ecs-" + family + "-" + t.ID[:20], family}},
		})
	}
	return tasks
}
