package batch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/world"
)

// The statuses of a job. One here is RUNNABLE as soon as it is submitted.
const (
	Runnable  = "RUNNABLE"
	Starting  = "STARTING"
	Running   = "RUNNING"
	Succeeded = "SUCCEEDED"
	Failed    = "FAILED"
)

const (
	startTime = 10 * time.Second
	// stopTime is how long a task takes to shut down before its job ends.
	stopTime = 10 * time.Second
)

// Definition is what a job does.
type Definition struct {
	// Runs is in AWS's time.
	Runs  time.Duration
	Fails bool
}

// Job is one job.
type Job struct {
	ID, Name, Definition string
	Status, Reason       string
	Queue                *Queue
	// On is where it was placed, or nil.
	On *Environment

	task           string
	stopping       bool
	created, ended time.Time
	next           *world.Timer
}

// Ended reports whether it has succeeded or failed.
func (j *Job) Ended() bool { return j.Status == Succeeded || j.Status == Failed }

// Jobs returns every job ever submitted, oldest first.
func (s *Service) Jobs() []*Job { return s.jobs }

// Submit adds a job to a queue.
func (s *Service) Submit(name, queue, definition string) (*Job, error) {
	definition = strings.TrimSuffix(lastPart(definition), ":1")
	q := s.Queue(queue)
	switch _, defined := s.Definitions[definition]; {
	case !validName.MatchString(name):
		return nil, refuse("The job's name is not valid")
	case q == nil:
		return nil, refuse("Job queue %s does not exist", queue)
	case q.State != Enabled || q.Status == Creating:
		return nil, refuse("Job queue %s is not ENABLED and VALID", queue)
	case !defined:
		return nil, refuse("Job definition %s does not exist", definition)
	}
	j := &Job{ID: s.w.UUID(), Name: name, Definition: definition, Status: Runnable, Queue: q, created: s.w.Now()}
	s.jobs = append(s.jobs, j)
	s.schedule()
	return j, nil
}

// schedule places each waiting job on the first environment that will take it.
func (s *Service) schedule() {
	for _, j := range s.jobs {
		for _, p := range j.Queue.Places {
			if j.Status != Runnable {
				break
			}
			e := s.Environment(p.Environment)
			if late := s.w.Now().Before(e.placesTill) && e.broken == "" && !s.NeverJoins[e.AMI]; late || s.able(e) {
				s.start(j, e)
			}
		}
	}
}

func (s *Service) start(j *Job, e *Environment) {
	d := s.Definitions[j.Definition]
	j.Status, j.On, j.task = Starting, e, world.ARN("ecs", "task/"+e.Cluster+"/"+s.w.Hex(32))
	j.next = s.w.Work(startTime, func() {
		j.Status = Running
		j.next = s.w.Work(d.Runs, func() {
			j.stopping = true
			j.next = s.w.Work(stopTime, func() {
				j.Status, j.Reason, j.ended = Succeeded, "Essential container in task exited", s.w.Now()
				if d.Fails {
					j.Status = Failed
				}
			})
		})
	})
}

func (s *Service) fail(chosen func(*Job) bool, reason string) {
	for _, j := range s.jobs {
		if !j.Ended() && chosen(j) {
			j.next.Stop()
			j.Status, j.Reason, j.stopping, j.ended = Failed, reason, true, s.w.Now()
		}
	}
}

func (j *Job) summary() document {
	return document{"jobId": j.ID, "jobName": j.Name, "jobArn": world.ARN("batch", "job/"+j.ID)}
}

func definitionARN(name string) string { return world.ARN("batch", "job-definition/"+name+":1") }

func (s *Service) submitJob(in struct{ JobName, JobQueue, JobDefinition string }) (document, error) {
	j, err := s.Submit(in.JobName, in.JobQueue, in.JobDefinition)
	if err != nil {
		return nil, err
	}
	return j.summary(), nil
}

func (s *Service) describeJobs(in struct{ Jobs []string }) (document, error) {
	if len(in.Jobs) < 1 || len(in.Jobs) > 100 {
		return nil, refuse("jobs takes from 1 to 100 ids")
	}
	var all []document
	for _, j := range s.jobs {
		if !slices.Contains(in.Jobs, j.ID) {
			continue
		}
		d := j.summary()
		d["status"], d["statusReason"], d["createdAt"] = j.Status, j.Reason, j.created.UnixMilli()
		d["jobQueue"], d["jobDefinition"] = j.Queue.ARN, definitionARN(j.Definition)
		if j.On != nil {
			d["container"] = document{"taskArn": j.task}
		}
		all = append(all, d)
	}
	return page("jobs", all, paging{})
}

func (s *Service) listJobs(in struct {
	paging
	JobQueue, JobStatus string
},
) (document, error) {
	q := s.Queue(in.JobQueue)
	if q == nil {
		return nil, refuse("Job queue %s does not exist", in.JobQueue)
	}
	var all []document
	for _, j := range s.jobs {
		if j.Queue == q && j.Status == cmp.Or(in.JobStatus, Running) {
			d := j.summary()
			d["status"] = j.Status
			all = append(all, d)
		}
	}
	return page("jobSummaryList", all, in.paging)
}

func (s *Service) terminateJob(in struct{ JobID, Reason string }) (document, error) {
	s.fail(func(j *Job) bool { return j.ID == in.JobID }, in.Reason)
	return document{}, nil
}

func (s *Service) describeDefinitions(in struct {
	paging
	JobDefinitionName, Status string
},
) (document, error) {
	var all []document
	name := in.JobDefinitionName
	if _, ok := s.Definitions[name]; ok && in.Status != "INACTIVE" {
		all = append(all, document{
			"jobDefinitionName": name, "jobDefinitionArn": definitionARN(name), "revision": 1, "status": "ACTIVE", "type": "container",
		})
	} else if name == "" {
		return nil, refuse("The sandbox describes job definitions only by jobDefinitionName")
	}
	return page("jobDefinitions", all, in.paging)
}
