// Package ecs is the sandbox's Elastic Container Service, on EC2 hosts and Fargate.
// Methods assume that the world is held.
package ecs

import (
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecr"
	"rollcall/internal/sandbox/logs"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// ReadLag makes reads show hosts and tasks as they were this long ago.
	ReadLag time.Duration
	// RedrainFails refuses to drain a host that is already draining.
	RedrainFails bool
	// DaemonStopsEarly stops a draining host's daemon tasks once its replicas
	// leave RUNNING. Otherwise they stay until the replicas are STOPPED.
	DaemonStopsEarly bool
	// DrainIgnoresProtection lets a drain stop protected tasks.
	DrainIgnoresProtection bool
	// StopTaskSignalsAtOnce makes StopTask skip the wait for deregistration.
	StopTaskSignalsAtOnce bool
	// DeadAgentGiveUp is how long ECS waits on a dead agent before it calls a
	// stopping task STOPPED. Zero is for ever.
	DeadAgentGiveUp time.Duration
	// DeregistrationEndsEarly ends the wait with the last connection, rather than
	// after the whole delay.
	DeregistrationEndsEarly bool
	// StateRefusalIsError refuses a state change with an exception, rather than
	// with an entry in failures.
	StateRefusalIsError bool
	// ReuseResetsStatus makes a host ACTIVE when it comes back from a warm pool.
	// Otherwise it keeps its status.
	ReuseResetsStatus bool
	// TaskSetsShareCeiling counts all task sets against one ceiling, not each against its own.
	TaskSetsShareCeiling bool
	// BlueDrainingHolds keeps a new task set from counting as steady while any of
	// the service's tasks is on a draining host.
	BlueDrainingHolds bool
	// DistinctPerSet applies distinctInstance within each task set, not across them.
	DistinctPerSet bool
	// ScalingIgnoresDraining makes managed scaling overlook draining hosts.
	ScalingIgnoresDraining bool
	// MemberOfStaysAtZero keeps a task with constraints from scaling an empty group out.
	MemberOfStaysAtZero bool
	// RollbackUnderFreshID rolls back under a new deployment id, not the earlier one.
	RollbackUnderFreshID bool
	// RollbackFails ends a rollback as ROLLBACK_FAILED, with the deployment left as it is.
	RollbackFails bool
	// ReordersEnvironment registers each container's variables in another order than they were sent.
	ReordersEnvironment bool
	// ConstraintsAwaitDeployment makes a change of a service's placement constraints bind only from its next deployment.
	ConstraintsAwaitDeployment bool
	// RollbackResolvesAgain makes a rollback under a fresh id resolve its tags afresh.
	RollbackResolvesAgain bool
}

// Service is ECS. One of a cluster's services is a [Workload].
type Service struct {
	wire.JSON
	Switches Switches
	// Unhealthy, if set, says which images make new tasks fail their health checks.
	Unhealthy func(image string) bool
	// Flaws says what is wrong with images, by digest.
	Flaws map[string]Flaw
	// Pull gives an image's digest, and whether it can be pulled.
	Pull func(image string) (digest string, ok bool)
	// NeverJoins, if set, says which instances fail to register.
	NeverJoins func(*ec2.Instance) bool
	// BreaksTasks, if set, says on which instances every task fails its health checks.
	BreaksTasks func(*ec2.Instance) bool
	// JobOf says what the command of a one-off task does.
	JobOf func(command []string) Job

	w         *world.World
	ec2       *ec2.Service
	scaling   *autoscaling.Service
	logs      *logs.Service
	clusters  []*Cluster
	groups    map[string]*Cluster // by Auto Scaling group name
	instances map[string]*Cluster // by instance id
	hosts     map[string]*Host    // by instance id
	families  map[string][]*Definition
	buckets   map[quota]*world.Bucket
}

// New returns an ECS with no clusters.
func New(w *world.World, instances *ec2.Service, scaling *autoscaling.Service, registry *ecr.Service, log *logs.Service) *Service {
	s := &Service{
		w: w, ec2: instances, scaling: scaling, logs: log, Pull: registry.Pull, JobOf: UsualJob, Flaws: map[string]Flaw{},
		groups: map[string]*Cluster{}, instances: map[string]*Cluster{}, hosts: map[string]*Host{},
		families: map[string][]*Definition{}, buckets: map[quota]*world.Bucket{},
	}
	s.JSON = wire.JSON{Version: "1.1", Operations: s.operations()}
	instances.Observe(s.onInstance)
	scaling.Observe(s.onMember)
	return s
}

// Cluster is a set of hosts and what runs on them.
type Cluster struct {
	Name, ARN string
	// AgentStartTime is how long after a boot the agent connects.
	AgentStartTime time.Duration

	s         *Service
	hosts     []*Host
	tasks     []*Task
	workloads []*Workload
	oneOffs   []*Task
	providers []*Provider
	hostByID  map[string]*Host
	taskByID  map[string]*Task
	reviewDue bool
}

// CreateCluster adds an empty cluster.
func (s *Service) CreateCluster(name string) *Cluster {
	c := &Cluster{Name: name, ARN: world.ARN("ecs", "cluster/"+name), s: s, hostByID: map[string]*Host{}, taskByID: map[string]*Task{}}
	s.clusters = append(s.clusters, c)
	return c
}

// Cluster returns the cluster with this name or ARN, or nil.
func (s *Service) Cluster(name string) *Cluster {
	return find(s.clusters, func(c *Cluster) bool { return c.Name == name || c.ARN == name })
}

// Host returns the host that an instance registered, or nil.
func (s *Service) Host(instanceID string) *Host { return s.hosts[instanceID] }

// Service is the ECS that the cluster is in.
func (c *Cluster) Service() *Service { return c.s }

// Hosts returns every host ever registered, oldest first.
func (c *Cluster) Hosts() []*Host { return c.hosts }

// Tasks returns every task ever placed, oldest first.
func (c *Cluster) Tasks() []*Task { return c.tasks }

// Workload returns the service with this name or ARN, or nil.
func (c *Cluster) Workload(name string) *Workload {
	return find(c.workloads, func(l *Workload) bool { return l.Name == name || l.ARN == name })
}

func (c *Cluster) arn(kind, id string) string { return world.ARN("ecs", kind+"/"+c.Name+"/"+id) }

// id takes an id or an ARN. Another cluster's ARN stays whole, and so matches nothing.
func (c *Cluster) id(kind, name string) string { return strings.TrimPrefix(name, c.arn(kind, "")) }

func find[T any](items []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(items, is); i >= 0 {
		return items[i]
	}
	return nil
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func count[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}
