package batch

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"rollcall/internal/sandbox/world"
)

// Queue is a job queue.
type Queue struct {
	resource
	// Order is sorted, and names environments by ARN.
	Order    []Place
	priority int
}

// Place is an environment's place in a queue.
type Place struct {
	Order       int    `json:"order"`
	Environment string `json:"computeEnvironment"`
}

// Environments names those that the queue lists, first choice first.
func (q *Queue) Environments() (names []string) {
	for _, p := range q.Order {
		names = append(names, path.Base(p.Environment))
	}
	return names
}

// Queue returns the queue of that name or ARN, or nil.
func (s *Service) Queue(name string) *Queue { return find(s.queues, name) }

// Queues returns those that are not deleted.
func (s *Service) Queues() []*Queue { return live(s.queues) }

// SetQueue makes or changes a queue at once. Its environments are numbered 10, 20 and 30.
func (s *Service) SetQueue(name string, environments ...string) {
	q := s.Queue(name)
	if q == nil {
		q = &Queue{priority: 1, resource: resource{Name: name, ARN: world.ARN("batch", queueKind+name), State: enabled, Status: valid}}
		s.queues = append(s.queues, q)
	}
	q.Order = nil
	for i, e := range environments {
		q.Order = append(q.Order, Place{10 * (i + 1), world.ARN("batch", environmentKind+e)})
	}
	s.schedule()
}

func (q *Queue) describe() object {
	return object{
		"jobQueueName": q.Name, "jobQueueArn": q.ARN, "state": q.State, "status": q.Status,
		"priority": q.priority, "computeEnvironmentOrder": q.Order, "tags": q.Tags,
	}
}

func (s *Service) checked(order []Place) ([]Place, error) {
	if len(order) < 1 || len(order) > 3 {
		return nil, refuse("A job queue has 1 to 3 compute environments.")
	}
	for i, p := range order {
		e := s.Environment(p.Environment)
		switch {
		case e == nil:
			return nil, refuse("Compute environment %s does not exist.", p.Environment)
		case e.Status != valid:
			return nil, refuse("Compute environment %s is not valid. It must be valid before attaching it to the job queue.", e.Name)
		case slices.ContainsFunc(order[:i], func(o Place) bool { return o.Order == p.Order || o.Environment == e.ARN }):
			return nil, refuse("Duplicate compute environment or order.")
		}
		order[i].Environment = e.ARN
	}
	slices.SortFunc(order, func(a, b Place) int { return a.Order - b.Order })
	return order, nil
}

type queueInput struct {
	JobQueueName, State     string
	Priority                int
	ComputeEnvironmentOrder []Place
	Tags                    map[string]string
}

func (s *Service) createQueue(in queueInput) (_ object, err error) {
	q := &Queue{priority: in.Priority}
	if q.Order, err = s.checked(in.ComputeEnvironmentOrder); err != nil {
		return nil, err
	}
	if q.resource, err = claim(s, s.queues, queueKind, in.JobQueueName); err != nil {
		return nil, err
	}
	q.State = cmp.Or(in.State, enabled)
	maps.Copy(q.Tags, in.Tags)
	s.queues = append(s.queues, q)
	s.begin(q, creating, func() {})
	return object{"jobQueueName": q.Name, "jobQueueArn": q.ARN}, nil
}

type queuesInput struct {
	paging
	JobQueues []string
}

func (s *Service) describeQueues(in queuesInput) (object, error) {
	return page("jobQueues", describe(s.queues, in.JobQueues), in.paging)
}

func (s *Service) queueToWrite(name string) (*Queue, error) {
	if q := s.Queue(name); q != nil {
		return q, s.writable(&q.resource)
	}
	return nil, refuse("Job queue %s does not exist.", name)
}

type queueUpdate struct {
	JobQueue, State         string
	ComputeEnvironmentOrder []Place
}

func (s *Service) updateQueue(in queueUpdate) (object, error) {
	q, err := s.queueToWrite(in.JobQueue)
	if err != nil {
		return nil, err
	}
	order, before := q.Order, q.Environments()
	if in.ComputeEnvironmentOrder != nil {
		if order, err = s.checked(in.ComputeEnvironmentOrder); err != nil {
			return nil, err
		}
	}
	s.begin(q, updating, func() {})
	q.Order, q.State = order, cmp.Or(in.State, q.State)
	for _, name := range before {
		if e := s.Environment(name); !slices.Contains(q.Environments(), name) {
			// Batch remembers the relationship for a little longer than it shows it.
			e.held = s.w.Now().Add(s.w.Scaled(2 * changeTime))
			s.kill("its compute environment was detached", func(j *Job) bool { return s.Switches.DetachLosesJobs && j.Queue == q && j.On == e })
		}
	}
	s.schedule()
	return object{"jobQueueName": q.Name, "jobQueueArn": q.ARN}, nil
}

func (s *Service) deleteQueue(in struct{ JobQueue string }) (object, error) {
	q, err := s.queueToWrite(in.JobQueue)
	if err != nil {
		return nil, err
	}
	if q.State != disabled {
		return nil, refuse("Cannot delete an ENABLED job queue.")
	}
	s.kill("its queue was deleted", func(j *Job) bool { return j.Queue == q })
	s.begin(q, deleting, func() {})
	return object{}, nil
}
