package batch

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// The statuses that a job passes through here.
const (
	Runnable  = "RUNNABLE"
	Running   = "RUNNING"
	Succeeded = "SUCCEEDED"
	Failed    = "FAILED"
)

const (
	bootTime = 2 * time.Minute
	// stopTime is how long a task outlasts ECS's wish to run it.
	stopTime = 30 * time.Second
)

// Definition says how a job behaves.
type Definition struct {
	// Runs is in AWS's time.
	Runs  time.Duration
	Fails bool
}

// Job is one submitted job.
type Job struct {
	Definition
	ID, Name, Status, Reason string
	Queue                    *Queue
	// On is nil until it starts.
	On *Environment

	definition, task string
	created, ended   time.Time
	stopping         bool
}

// Ended reports whether the job is over.
func (j *Job) Ended() bool { return j.Status == Succeeded || j.Status == Failed }

// Define registers revision 1 of a job definition.
func (s *Service) Define(name string, d Definition) { s.definitions[name] = d }

func definitionName(written string) string { return strings.TrimSuffix(path.Base(written), ":1") }

func definitionARN(name string) string { return world.ARN("batch", "job-definition/"+name+":1") }

type definitionsInput struct {
	JobDefinitionName, Status string
	JobDefinitions            []string
}

func (s *Service) describeDefinitions(in definitionsInput) (object, error) {
	var found []object
	for _, written := range append(in.JobDefinitions, in.JobDefinitionName) {
		name := definitionName(written)
		if _, ok := s.definitions[name]; ok && in.Status != "INACTIVE" {
			found = append(found, object{"jobDefinitionName": name, "jobDefinitionArn": definitionARN(name), "revision": 1, "status": "ACTIVE", "type": "container"})
		}
	}
	return page("jobDefinitions", found, paging{})
}

// Submit queues a job, or returns nil if Batch would refuse it.
func (s *Service) Submit(name, queue, definition string) *Job {
	definition = definitionName(definition)
	q := s.Queue(queue)
	d, defined := s.definitions[definition]
	if !defined || q == nil || q.State != enabled || q.Status == creating {
		s.Refused++
		return nil
	}
	j := &Job{Definition: d, ID: s.w.UUID(), Name: name, Status: Runnable, Queue: q, definition: definition, created: s.w.Now()}
	s.Jobs, s.waiting = append(s.Jobs, j), append(s.waiting, j)
	s.schedule()
	return j
}

func (s *Service) submitJob(in struct{ JobName, JobQueue, JobDefinition string }) (object, error) {
	if j := s.Submit(in.JobName, in.JobQueue, in.JobDefinition); j != nil {
		return j.describe(), nil
	}
	return nil, refuse("Job queue %s is not enabled, or it or job definition %s does not exist.", in.JobQueue, in.JobDefinition)
}

// schedule gives each waiting job to the first environment of its queue that takes jobs.
func (s *Service) schedule() {
	choice := map[*Queue]*Environment{}
	for _, q := range s.Queues() {
		for _, name := range slices.Backward(q.Environments()) {
			if e := s.Environment(name); e.fault == "" && (e.State == enabled || s.w.Now().Before(e.placesUntil)) {
				choice[q] = e
			}
		}
		if choice[q] == nil && q.State == enabled {
			s.Outages = append(s.Outages, q.Name)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(j *Job) bool {
		switch e := choice[j.Queue]; {
		case e == nil || j.Ended():
		case e.up:
			s.start(j, e)
		case !e.booting:
			s.boot(e)
		}
		return j.Status != Runnable
	})
}

func (s *Service) boot(e *Environment) {
	e.booting = true
	noticed, never := s.NeverJoins[e.AMI]
	s.w.Work(cmp.Or(noticed, bootTime), func() {
		if e.up = !never; never && e.Status != deleting && e.Status != deleted {
			e.fault = "CLIENT_ERROR - instances failed to join the ECS cluster"
			s.validate(e)
		}
		s.schedule()
	})
}

func (s *Service) start(j *Job, e *Environment) {
	j.On, j.Status = e, Running
	j.task = strings.Replace(e.Cluster, ":cluster/", ":task/", 1) + "/" + s.w.Hex(32)
	s.w.Work(max(j.Runs-stopTime, 0), func() { j.stopping = true })
	s.w.Work(j.Runs, func() {
		if j.Fails {
			s.end(j, Failed, "Essential container in task exited")
		}
		s.end(j, Succeeded, "")
	})
}

func (s *Service) end(j *Job, status, reason string) {
	if !j.Ended() {
		j.Status, j.Reason, j.ended, j.stopping = status, reason, s.w.Now(), true
	}
}

func (s *Service) kill(reason string, chosen func(*Job) bool) {
	for _, j := range s.Jobs {
		if chosen(j) {
			s.end(j, Failed, reason)
		}
	}
}

func (j *Job) describe() object {
	info := object{
		"jobId": j.ID, "jobArn": world.ARN("batch", jobKind+j.ID), "jobName": j.Name, "jobQueue": j.Queue.ARN,
		"jobDefinition": definitionARN(j.definition), "status": j.Status, "statusReason": j.Reason, "createdAt": j.created.UnixMilli(),
	}
	if j.On != nil {
		info["container"] = object{"taskArn": j.task}
	}
	return info
}

func (s *Service) jobs(chosen func(*Job) bool) (found []object) {
	for _, j := range s.Jobs {
		if chosen(j) {
			found = append(found, j.describe())
		}
	}
	return found
}

func (s *Service) describeJobs(in struct{ Jobs []string }) (object, error) {
	return page("jobs", s.jobs(func(j *Job) bool { return slices.Contains(in.Jobs, j.ID) }), paging{})
}

type jobsInput struct {
	paging
	JobQueue, JobStatus string
	Filters             []struct {
		Name   string
		Values []string
	}
}

func (s *Service) listJobs(in jobsInput) (object, error) {
	q := s.Queue(in.JobQueue)
	switch {
	case q == nil:
		return nil, refuse("Job queue %s does not exist.", in.JobQueue)
	case len(in.Filters) > 1, len(in.Filters) == 1 && in.Filters[0].Name != "JOB_NAME":
		return nil, wire.NotModelled("filters other than one JOB_NAME")
	}
	return page("jobSummaryList", s.jobs(func(j *Job) bool {
		if len(in.Filters) > 0 { // a filter lists every status
			return j.Queue == q && slices.Contains(in.Filters[0].Values, j.Name)
		}
		return j.Queue == q && j.Status == cmp.Or(in.JobStatus, Running)
	}), in.paging)
}
