package batch

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// stoppedMemory is how long ECS shows a task that has stopped.
const stoppedMemory = time.Hour

// Clusters returns an ECS that also has each environment's cluster, in which
// jobs can be read as tasks.
func (s *Service) Clusters(ecs wire.Service) wire.Service {
	return clusters{ecs, s, wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{
		"ListTasks":     wire.Op(s.listTasks),
		"DescribeTasks": wire.Op(s.describeTasks),
	}}}
}

type clusters struct {
	wire.Service
	batch *Service
	own   wire.JSON
}

func (c clusters) Serve(r *wire.Request) (wire.Response, error) {
	var in struct{ Cluster string }
	if len(c.batch.environments) > 0 && json.Unmarshal(r.Body, &in) == nil && c.batch.owner(in.Cluster) != nil {
		return c.own.Serve(r)
	}
	return c.Service.Serve(r)
}

func (s *Service) owner(cluster string) *Environment {
	return find(s.Environments(), func(e *Environment) bool { return e.Cluster == lastPart(cluster) })
}

func (s *Service) tasksIn(cluster string) []*Job {
	e, forgotten := s.owner(cluster), s.w.Now().Add(-s.w.Scaled(stoppedMemory))
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *Job) bool { return j.On != e || j.Ended() && j.ended.Before(forgotten) })
}

func (j *Job) taskStatus() (last, desired string) {
	switch {
	case j.Ended():
		return "STOPPED", "STOPPED"
	case j.stopping:
		return Running, "STOPPED"
	case j.Status == Starting:
		return "PENDING", Running
	}
	return Running, Running
}

func (s *Service) listTasks(in struct {
	paging
	Cluster, DesiredStatus string
},
) (document, error) {
	var arns []string
	for _, j := range s.tasksIn(in.Cluster) {
		if _, desired := j.taskStatus(); desired == cmp.Or(in.DesiredStatus, Running) {
			arns = append(arns, j.task)
		}
	}
	return page("taskArns", arns, in.paging)
}

func (s *Service) describeTasks(in struct {
	Cluster string
	Tasks   []string
},
) (document, error) {
	if len(in.Tasks) < 1 || len(in.Tasks) > 100 {
		return nil, wire.Errorf("InvalidParameterException", "tasks takes from 1 to 100 items.")
	}
	jobs, tasks, failures := s.tasksIn(in.Cluster), []document{}, []document{}
	for _, arn := range in.Tasks {
		j := find(jobs, func(j *Job) bool { return lastPart(j.task) == lastPart(arn) })
		if j == nil {
			failures = append(failures, document{"arn": arn, "reason": "MISSING"})
			continue
		}
		last, desired := j.taskStatus()
		tasks = append(tasks, document{
			"taskArn": j.task, "lastStatus": last, "desiredStatus": desired, "createdAt": wire.Epoch{Time: j.created},
			"taskDefinitionArn": world.ARN("ecs", "task-definition/"+j.Definition+":1"),
		})
	}
	return document{"tasks": tasks, "failures": failures}, nil
}
