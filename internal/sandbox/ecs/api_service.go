package ecs

import (
	"slices"

	"rollcall/internal/sandbox/wire"
)

type serviceInfo struct {
	counts
	ARN        string   `json:"serviceArn"`
	Name       string   `json:"serviceName"`
	Cluster    string   `json:"clusterArn"`
	Status     string   `json:"status"`
	Definition string   `json:"taskDefinition"`
	Desired    int      `json:"desiredCount"`
	Strategy   Strategy `json:"schedulingStrategy"`
	Controller struct {
		Type Controller `json:"type"`
	} `json:"deploymentController"`
	Limits        limitsInfo       `json:"deploymentConfiguration"`
	LoadBalancers []balancerInfo   `json:"loadBalancers,omitempty"`
	Constraints   []constraintInfo `json:"placementConstraints,omitempty"`
	Deployments   []deploymentInfo `json:"deployments,omitempty"`
	TaskSets      []deploymentInfo `json:"taskSets,omitempty"`
	Events        []eventInfo      `json:"events,omitempty"`
}

type counts struct {
	Running int `json:"runningCount"`
	Pending int `json:"pendingCount"`
}

func countTasks(tasks []*Task) counts {
	running := count(tasks, func(t *Task) bool { return t.Last == Running })
	return counts{running, len(tasks) - running}
}

type limitsInfo struct {
	MinimumHealthy int `json:"minimumHealthyPercent"`
	Maximum        int `json:"maximumPercent"`
}

type balancerInfo struct {
	TargetGroup string `json:"targetGroupArn"`
}

type constraintInfo struct {
	Type       string `json:"type"`
	Expression string `json:"expression,omitempty"`
}

// deploymentInfo is a deployment or a task set, which differ in a few members.
type deploymentInfo struct {
	counts
	ID              string     `json:"id"`
	Status          string     `json:"status"`
	Definition      string     `json:"taskDefinition"`
	CreatedAt       wire.Epoch `json:"createdAt"`
	Desired         int        `json:"desiredCount,omitempty"`
	RolloutState    string     `json:"rolloutState,omitempty"`
	ComputedDesired int        `json:"computedDesiredCount,omitempty"`
	Stability       string     `json:"stabilityStatus,omitempty"`
}

type eventInfo struct {
	ID      string     `json:"id"`
	At      wire.Epoch `json:"createdAt"`
	Message string     `json:"message"`
}

func (d *Deployment) info() deploymentInfo {
	info := deploymentInfo{counts: countTasks(d.wanted), ID: d.ID, Status: "PRIMARY", Definition: d.Definition.ARN, CreatedAt: wire.Epoch{Time: d.CreatedAt}}
	switch l := d.Workload; {
	case l.Controller == CodeDeploy && l.condition == steady:
		info.ComputedDesired, info.Stability = l.Desired, "STEADY_STATE"
	case l.Controller == CodeDeploy:
		info.ComputedDesired, info.Stability = l.Desired, "STABILIZING"
	case d.completed:
		info.Desired, info.RolloutState = l.Desired, "COMPLETED"
	default:
		info.Desired, info.RolloutState = l.Desired, "IN_PROGRESS"
	}
	return info
}

func (l *Workload) info() serviceInfo {
	info := serviceInfo{
		counts: countTasks(l.Tasks()), ARN: l.ARN, Name: l.Name, Cluster: l.Cluster.ARN, Status: "ACTIVE",
		Definition: l.Definition.ARN, Desired: l.Desired, Strategy: l.Strategy, Limits: limitsInfo(l.Limits),
	}
	info.Controller.Type = l.Controller
	if l.TargetGroup != nil {
		info.LoadBalancers = []balancerInfo{{l.TargetGroup.ARN}}
	}
	if l.DistinctInstance {
		info.Constraints = []constraintInfo{{Type: "distinctInstance"}}
	}
	for _, expression := range l.MemberOf {
		info.Constraints = append(info.Constraints, constraintInfo{"memberOf", expression})
	}
	for _, d := range l.Deployments {
		if l.Controller == CodeDeploy {
			info.TaskSets = append(info.TaskSets, d.info())
		} else {
			info.Deployments = append(info.Deployments, d.info())
		}
	}
	for _, e := range slices.Backward(l.Events) {
		info.Events = append(info.Events, eventInfo{e.ID, wire.Epoch{Time: e.At}, e.Message})
	}
	return info
}

type servicesInput struct {
	Cluster  string
	Services []string
}

type servicesOutput struct {
	Services []serviceInfo `json:"services,omitempty"`
	Failures []failure     `json:"failures,omitempty"`
}

func (s *Service) describeServices(in servicesInput) (out servicesOutput, err error) {
	c, err := s.batch(in.Cluster, "services", in.Services, smallBatch)
	if err != nil {
		return out, err
	}
	for _, name := range in.Services {
		if l := c.Workload(name); l != nil {
			out.Services = append(out.Services, l.info())
		} else {
			out.Failures = append(out.Failures, c.missing("service", name))
		}
	}
	return out, nil
}
