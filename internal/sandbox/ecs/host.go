package ecs

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
)

// HostStatus is a container instance's status.
type HostStatus string

// The statuses. Registering and deregistering take no time here.
const (
	Active   HostStatus = "ACTIVE"
	Draining HostStatus = "DRAINING"
	Inactive HostStatus = "INACTIVE"
)

// HostState is what changes about a host.
type HostState struct {
	Status         HostStatus
	AgentConnected bool
}

// Host is a container instance. Change it through its methods.
type Host struct {
	HostState
	ARN        string
	Instance   *ec2.Instance
	Cluster    *Cluster
	Registered Resources
	History    History[HostState]
	// DrainingAt is when it last turned DRAINING.
	DrainingAt time.Time
	// Killed are the tasks whose containers still ran when the instance shut down.
	Killed []*Task
	// Attributes are the custom ones.
	Attributes map[string]string
	// Fargate is the capacity provider, if the host is only one task's share of Fargate.
	Fargate string

	tasks     []*Task
	live      []*Task // not yet STOPPED
	agentDead bool
	pooled    bool
}

// AddGroup makes an Auto Scaling group's instances, present and future, join the cluster.
func (c *Cluster) AddGroup(name string) {
	c.s.groups[name] = c
	for _, i := range c.s.ec2.Instances() {
		if i.Tags[autoscaling.GroupTag] == name {
			c.s.startAgent(i)
		}
	}
}

// AddInstance makes one instance join the cluster, now or when it has booted.
func (c *Cluster) AddInstance(id string) {
	c.s.instances[id] = c
	c.s.startAgent(c.s.ec2.Instance(id))
}

// clusterOf is the cluster that an instance's agent is set up for, or nil.
func (s *Service) clusterOf(i *ec2.Instance) *Cluster {
	if c := s.instances[i.ID]; c != nil {
		return c
	}
	return s.groups[i.Tags[autoscaling.GroupTag]]
}

func (s *Service) onInstance(i *ec2.Instance, event ec2.Event) {
	switch h := s.hosts[i.ID]; {
	case event == ec2.Booted:
		s.startAgent(i)
	case h == nil:
	case event == ec2.ShutDown:
		h.shutDown()
	case event == ec2.Halted && i.State == ec2.Terminated:
		h.set(HostState{Status: Inactive})
		for _, t := range slices.Clone(h.live) {
			t.condemn("TerminationNotice", "Host EC2 (instance "+i.ID+") terminated.")
			t.finish()
		}
	}
}

func (s *Service) onMember(m *autoscaling.Member) {
	if c := s.groups[m.Group.Name]; c != nil && len(c.providers) > 0 {
		c.review()
		s.keepHolding(m)
	}
	switch h := s.hosts[m.Instance.ID]; {
	case m.State == autoscaling.Pending:
		s.startAgent(m.Instance)
	case h != nil && (m.State == autoscaling.WarmedStopped || m.State == autoscaling.WarmedRunning):
		h.pooled = true
	}
}

func (s *Service) startAgent(i *ec2.Instance) {
	c := s.clusterOf(i)
	switch {
	case c == nil || !i.Up:
	case c.AgentStartTime == 0:
		c.connect(i)
	default:
		boot := i.BootID
		s.w.Work(c.AgentStartTime, func() {
			if i.Up && i.BootID == boot {
				c.connect(i)
			}
		})
	}
}

func (c *Cluster) connect(i *ec2.Instance) {
	h, m := c.s.hosts[i.ID], c.s.scaling.Member(i.ID)
	if (h == nil || h.pooled) && m != nil && m.Target != autoscaling.InService {
		return
	}
	if h == nil {
		if c.s.NeverJoins != nil && c.s.NeverJoins(i) {
			return
		}
		h = c.register(i)
	}
	state := HostState{h.Status, !h.agentDead}
	if h.pooled && c.s.Switches.ReuseResetsStatus {
		state.Status = Active
	}
	h.pooled = false
	h.set(state)
	if h.AgentConnected {
		for _, t := range slices.Clone(h.live) {
			t.resume()
		}
	}
}

func (c *Cluster) register(i *ec2.Instance) *Host {
	hardware, ok := ec2.HardwareOf(i.Type)
	if !ok {
		panic("the sandbox does not model ECS hosts of type " + i.Type)
	}
	id := c.s.w.Hex(32)
	h := &Host{
		HostState: HostState{Status: Active}, ARN: c.arn("container-instance", id), Instance: i, Cluster: c,
		Registered: resourcesOf(hardware), Attributes: map[string]string{},
	}
	c.hosts, c.hostByID[id], c.s.hosts[i.ID] = append(c.hosts, h), h, h
	c.s.w.Notef("%s joined cluster %s", i.ID, c.Name)
	return h
}

func (h *Host) set(to HostState) {
	w := h.Cluster.s.w
	if to.Status != h.Status {
		w.Notef("%s is %s in cluster %s", h.Instance.ID, to.Status, h.Cluster.Name)
		if to.Status == Draining {
			h.DrainingAt = w.Now()
		}
	}
	h.HostState, h.History = to, append(h.History, Change[HostState]{w.Now(), to})
	h.Cluster.review()
}

// SetStatus makes a registered host ACTIVE or DRAINING.
func (h *Host) SetStatus(to HostStatus) {
	if h.Status != Inactive && h.Status != to {
		h.set(HostState{to, h.AgentConnected})
	}
}

// SetAgentDead kills or revives the agent. Containers run on without it, but
// none is started, signalled or reported.
func (h *Host) SetAgentDead(dead bool) {
	h.agentDead = dead
	if dead {
		h.set(HostState{Status: h.Status})
	} else if h.Instance.Up {
		h.Cluster.connect(h.Instance)
	}
}

// Tasks returns every task ever placed on the host, oldest first.
func (h *Host) Tasks() []*Task { return h.tasks }

// LiveTasks returns the tasks that are not yet STOPPED.
func (h *Host) LiveTasks() []*Task { return slices.Clone(h.live) }

func (h *Host) shutDown() {
	h.set(HostState{Status: h.Status})
	for _, t := range h.tasks {
		if t.ContainerRuns() {
			h.Killed = append(h.Killed, t)
			h.Cluster.s.w.Notef("task %s was killed with %s", t.ID, h.Instance.ID)
			t.Exit()
		}
	}
}
