package batch

import (
	"encoding/json"
	"path"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
)

// stoppedMemory is how long ECS shows a task that has stopped, in AWS's time.
const stoppedMemory = time.Hour

// clusters is ECS with the clusters that Batch owns.
type clusters struct {
	wire.Service
	batch *Service
}

// Clusters puts each environment's own cluster in front of ECS. Its tasks can be
// listed and described, and no more.
func (s *Service) Clusters(ecs wire.Service) wire.Service { return clusters{ecs, s} }

// Serve implements wire.Service.
func (c clusters) Serve(r *wire.Request) (wire.Response, error) {
	var in struct{ Cluster string }
	_ = json.Unmarshal(r.Body, &in) // ECS refuses what is malformed
	for _, e := range c.batch.Environments() {
		if path.Base(e.Cluster) == path.Base(in.Cluster) {
			own := cluster{c.batch, e}
			return wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{
				"ListTasks": wire.Op(own.list), "DescribeTasks": wire.Op(own.describe),
			}}.Serve(r)
		}
	}
	return c.Service.Serve(r)
}

type cluster struct {
	s *Service
	e *Environment
}

func (c cluster) shows(j *Job) bool {
	return j.On == c.e && (!j.Ended() || c.s.w.Now().Sub(j.ended) < c.s.w.Scaled(stoppedMemory))
}

func taskStatus(stopped bool) string {
	if stopped {
		return "STOPPED"
	}
	return Running
}

func (c cluster) list(in struct{ Cluster, DesiredStatus, NextToken string }) (object, error) {
	arns := []string{}
	for _, j := range c.s.Jobs {
		if c.shows(j) && j.stopping == (in.DesiredStatus == "STOPPED") {
			arns = append(arns, j.task)
		}
	}
	arns, next, ok := wire.Page(arns, in.NextToken, pageSize)
	if !ok {
		return nil, wire.Errorf("InvalidParameterException", "Invalid token.")
	}
	out := object{"taskArns": arns}
	if next != "" {
		out["nextToken"] = next
	}
	return out, nil
}

type tasksInput struct {
	Cluster string
	Tasks   []string
}

func (c cluster) describe(in tasksInput) (object, error) {
	if len(in.Tasks) == 0 || len(in.Tasks) > pageSize {
		return nil, wire.Errorf("InvalidParameterException", "tasks must have 1 to %d items.", pageSize)
	}
	var tasks, failures []object
	for _, arn := range in.Tasks {
		i := slices.IndexFunc(c.s.Jobs, func(j *Job) bool { return j.task == arn && c.shows(j) })
		if i < 0 {
			failures = append(failures, object{"arn": arn, "reason": "MISSING"})
			continue
		}
		j := c.s.Jobs[i]
		tasks = append(tasks, object{
			"taskArn": arn, "taskDefinitionArn": "task-definition/" + j.definition + ":1", "createdAt": wire.Epoch{Time: j.created},
			"lastStatus": taskStatus(j.Ended()), "desiredStatus": taskStatus(j.stopping),
		})
	}
	return object{"tasks": tasks, "failures": failures}, nil
}
