package ecs

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
)

type hostInfo struct {
	ARN            string      `json:"containerInstanceArn"`
	InstanceID     string      `json:"ec2InstanceId"`
	Provider       string      `json:"capacityProviderName,omitempty"`
	Status         HostStatus  `json:"status"`
	AgentConnected bool        `json:"agentConnected"`
	Running        int         `json:"runningTasksCount"`
	Pending        int         `json:"pendingTasksCount"`
	RegisteredAt   wire.Epoch  `json:"registeredAt"`
	Registered     []resource  `json:"registeredResources"`
	Remaining      []resource  `json:"remainingResources"`
	Attributes     []attribute `json:"attributes"`
}

type resource struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value int    `json:"integerValue"`
}

func (r Resources) info() []resource {
	return []resource{{"CPU", "INTEGER", r.CPU}, {"MEMORY", "INTEGER", r.MemoryMiB}}
}

func (h *Host) info(at time.Time) hostInfo {
	state, _ := h.History.at(at)
	info := hostInfo{
		ARN: h.ARN, InstanceID: h.Instance.ID, Status: state.Status, AgentConnected: state.AgentConnected,
		Provider: h.providerName(), RegisteredAt: wire.Epoch{Time: h.History[0].At},
		Registered: h.Registered.info(), Remaining: h.Remaining().info(), Attributes: h.attributes(),
	}
	// Neither count includes a task that is stopping, though it may still serve.
	for _, t := range h.tasks {
		switch task, _ := t.History.at(at); {
		case task.Last == Pending:
			info.Pending++
		case task.Desired == Running:
			info.Running++
		}
	}
	return info
}

// hostAt finds a host, by id or ARN, that had registered by a time.
func (c *Cluster) hostAt(name string, at time.Time) *Host {
	if h := c.hostByID[c.id("container-instance", name)]; h != nil && !h.History[0].At.After(at) {
		return h
	}
	return nil
}

type hostsInput struct {
	Cluster            string
	ContainerInstances []string
}

type hostsOutput struct {
	Hosts    []hostInfo `json:"containerInstances,omitempty"`
	Failures []failure  `json:"failures,omitempty"`
}

func (s *Service) describeHosts(in hostsInput) (out hostsOutput, err error) {
	c, err := s.batch(in.Cluster, "containerInstances", in.ContainerInstances, largeBatch)
	if err != nil {
		return out, err
	}
	for _, name := range in.ContainerInstances {
		if h := c.hostAt(name, s.readTime()); h != nil {
			out.Hosts = append(out.Hosts, h.info(s.readTime()))
		} else {
			out.Failures = append(out.Failures, c.missing("container-instance", name))
		}
	}
	return out, nil
}

type updateHostsInput struct {
	hostsInput
	Status HostStatus
}

func (s *Service) updateHosts(in updateHostsInput) (out hostsOutput, err error) {
	c, err := s.batch(in.Cluster, "containerInstances", in.ContainerInstances, smallBatch)
	if err != nil {
		return out, err
	}
	if in.Status != Active && in.Status != Draining {
		return out, invalid("Container instance status should be one of [ACTIVE,DRAINING]")
	}
	var accepted []*Host
	for _, name := range in.ContainerInstances {
		switch h := c.hostAt(name, s.w.Now()); {
		case h == nil:
			out.Failures = append(out.Failures, c.missing("container-instance", name))
		case h.Status == Inactive, h.Status == Draining && in.Status == Draining && s.Switches.RedrainFails:
			detail := "The container instance is " + string(h.Status) + " and cannot be set to " + string(in.Status) + "."
			if s.Switches.StateRefusalIsError {
				return out, invalid("%s", detail)
			}
			out.Failures = append(out.Failures, failure{h.ARN, string(h.Status), detail})
		default:
			accepted = append(accepted, h)
		}
	}
	for _, h := range accepted {
		h.SetStatus(in.Status)
		out.Hosts = append(out.Hosts, h.info(s.w.Now()))
	}
	return out, nil
}

type listHostsInput struct {
	paging
	Cluster, Filter string
	Status          HostStatus
}

type listHostsOutput struct {
	ARNs      []string `json:"containerInstanceArns"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (s *Service) listHosts(in listHostsInput) (out listHostsOutput, err error) {
	c, err := s.named(in.Cluster)
	if err != nil {
		return out, err
	}
	statuses := []HostStatus{Active, Draining}
	if in.Status != "" {
		if !slices.Contains(statuses, in.Status) {
			return out, wire.NotModelled("the status %q", in.Status)
		}
		statuses = []HostStatus{in.Status}
	}
	var constraints []constraint
	if in.Filter != "" {
		if constraints, err = parseConstraints([]string{in.Filter}); err != nil {
			return out, err
		}
	}
	var arns []string
	for _, h := range c.hosts {
		if state, _ := h.History.at(s.readTime()); slices.Contains(statuses, state.Status) && h.satisfies(constraints) {
			arns = append(arns, h.ARN)
		}
	}
	out.ARNs, out.NextToken, err = in.cut(arns)
	return out, err
}

type listClustersOutput struct {
	ARNs      []string `json:"clusterArns"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (s *Service) listClusters(in paging) (out listClustersOutput, err error) {
	var arns []string
	for _, c := range s.clusters {
		arns = append(arns, c.ARN)
	}
	out.ARNs, out.NextToken, err = in.cut(arns)
	return out, err
}
