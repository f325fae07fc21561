package batch

import (
	"cmp"
	"slices"

	"rollcall/internal/sandbox/world"
)

// Place is an environment's place in a queue.
type Place struct {
	Order       int    `json:"order"`
	Environment string `json:"computeEnvironment"`
}

// Queue is a job queue.
type Queue struct {
	Resource
	Priority int
	// Places are in ascending order, and name environments by ARN.
	Places []Place

	served bool
}

// Queues returns those that have not been deleted, oldest first.
func (s *Service) Queues() []*Queue {
	return slices.DeleteFunc(slices.Clone(s.queues), func(q *Queue) bool { return q.Status == Deleted })
}

// Queue returns the one with this name or ARN, or nil.
func (s *Service) Queue(name string) *Queue {
	return find(s.Queues(), func(q *Queue) bool { return q.is(name) })
}

func (q *Queue) lists(e *Environment) bool {
	return slices.ContainsFunc(q.Places, func(p Place) bool { return p.Environment == e.ARN })
}

// AddQueue adds a VALID queue.
func (s *Service) AddQueue(name string, places ...Place) (*Queue, error) {
	q := &Queue{Priority: 1, Resource: Resource{Name: name, ARN: world.ARN("batch", "job-queue/"+name), State: Enabled, Status: Valid}}
	var others []*Resource
	for _, o := range s.queues {
		others = append(others, &o.Resource)
	}
	if err := cmp.Or(s.admit(&q.Resource, others), s.Arrange(q, places...)); err != nil {
		return nil, err
	}
	for _, o := range others {
		o.unlisted = o.unlisted || o.Name == name
	}
	s.queues = append(s.queues, q)
	s.audit()
	return q, nil
}

// Arrange replaces a queue's environments.
func (s *Service) Arrange(q *Queue, places ...Place) error {
	if len(places) < 1 || len(places) > 3 {
		return refuse("A job queue takes from 1 to 3 compute environments")
	}
	var next []Place
	for _, p := range places {
		switch e := s.Environment(p.Environment); {
		case e == nil:
			return refuse("Compute environment %s does not exist", p.Environment)
		case e.Status != Valid && !q.lists(e):
			return refuse("Compute environment %s is not valid. It must be valid before attaching it to the job queue", e.ARN)
		case slices.ContainsFunc(next, func(o Place) bool { return o.Order == p.Order || o.Environment == e.ARN }):
			return refuse("Duplicate order or compute environment")
		case s.Switches.RefusesMixedQueue && len(next) > 0 && e.onARM != s.Environment(next[0].Environment).onARM:
			return refuse("All compute environments of a job queue must share the same architecture")
		default:
			next = append(next, Place{p.Order, e.ARN})
		}
	}
	slices.SortFunc(next, func(a, b Place) int { return a.Order - b.Order })
	before := q.Places
	q.Places = next
	for _, p := range before {
		if e := s.Environment(p.Environment); !q.lists(e) {
			e.heldTill = s.w.Now().Add(s.w.Scaled(detachLag))
			if s.Switches.DetachLosesJobs {
				s.fail(func(j *Job) bool { return j.Queue == q && j.On == e }, "Its compute environment was detached")
			}
		}
	}
	s.audit()
	return nil
}

// audit records an outage for each queue that could run jobs, and now cannot.
func (s *Service) audit() {
	for _, q := range s.Queues() {
		served := q.State == Enabled && slices.ContainsFunc(q.Places, func(p Place) bool { return s.able(s.Environment(p.Environment)) })
		if q.served && !served {
			s.Outages = append(s.Outages, q.Name)
		}
		q.served = served
	}
}

func (q *Queue) names() document { return document{"jobQueueName": q.Name, "jobQueueArn": q.ARN} }

func (q *Queue) describe() document {
	d := q.names()
	d["state"], d["status"], d["priority"], d["computeEnvironmentOrder"], d["tags"] = q.State, q.Status, q.Priority, q.Places, q.Tags
	return d
}

func (s *Service) createQueue(in struct {
	JobQueueName, State     string
	Priority                int
	ComputeEnvironmentOrder []Place
	Tags                    map[string]string
},
) (document, error) {
	q, err := s.AddQueue(in.JobQueueName, in.ComputeEnvironmentOrder...)
	if err != nil {
		return nil, err
	}
	q.State, q.Priority, q.Tags = cmp.Or(in.State, Enabled), in.Priority, in.Tags
	s.change(&q.Resource, Creating, Valid)
	return q.names(), nil
}

func (s *Service) describeQueues(in struct {
	paging
	JobQueues []string
},
) (document, error) {
	var all []document
	for _, q := range s.queues {
		all = append(all, q.shown(in.JobQueues, q.describe)...)
	}
	return page("jobQueues", all, in.paging)
}

func (s *Service) writableQueue(name string) (*Queue, error) {
	if q := s.Queue(name); q != nil {
		return q, s.writable(&q.Resource)
	}
	return nil, refuse("Job queue %s does not exist", name)
}

func (s *Service) updateQueue(in struct {
	JobQueue, State         string
	ComputeEnvironmentOrder []Place
},
) (document, error) {
	q, err := s.writableQueue(in.JobQueue)
	if err != nil {
		return nil, err
	}
	before := q.describe()
	if in.ComputeEnvironmentOrder != nil {
		if err := s.Arrange(q, in.ComputeEnvironmentOrder...); err != nil {
			return nil, err
		}
	}
	q.State = cmp.Or(in.State, q.State)
	if s.Switches.StaleFirstRead {
		q.stale = before
	}
	s.change(&q.Resource, Updating, Valid)
	s.audit()
	return q.names(), nil
}

func (s *Service) deleteQueue(in struct{ JobQueue string }) (document, error) {
	q, err := s.writableQueue(in.JobQueue)
	if err != nil {
		return nil, err
	}
	if q.State != Disabled {
		return nil, refuse("Cannot delete, the job queue must be DISABLED")
	}
	s.fail(func(j *Job) bool { return j.Queue == q }, "Its job queue was deleted")
	s.change(&q.Resource, Deleting, Deleted)
	return document{}, nil
}
