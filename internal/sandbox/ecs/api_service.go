package ecs

import (
	"cmp"
	"slices"

	"rollcall/internal/sandbox/wire"
)

type serviceInfo struct {
	counts
	hosting
	ARN        string     `json:"serviceArn"`
	Name       string     `json:"serviceName"`
	Cluster    string     `json:"clusterArn"`
	Created    wire.Epoch `json:"createdAt"`
	Status     string     `json:"status"`
	Definition string     `json:"taskDefinition"`
	Desired    int        `json:"desiredCount"`
	Strategy   Strategy   `json:"schedulingStrategy"`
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
	MinimumHealthy int        `json:"minimumHealthyPercent"`
	Maximum        int        `json:"maximumPercent"`
	Strategy       string     `json:"strategy"`
	Breaker        Breaker    `json:"deploymentCircuitBreaker"`
	BakeMinutes    int        `json:"bakeTimeInMinutes"`
	Hooks          []hookInfo `json:"lifecycleHooks,omitempty"`
	Alarms         alarmsInfo `json:"alarms,omitzero"`
	EarlySuccess   earlyInfo  `json:"earlySuccessCriteria,omitzero"`
}

type alarmsInfo struct {
	Enable bool     `json:"enable"`
	Names  []string `json:"alarmNames"`
}

type earlyInfo struct {
	Enable  bool   `json:"enable"`
	Percent int    `json:"healthyPercent"`
	Cleanup string `json:"sourceServiceRevisionCleanup"`
}

type hookInfo struct {
	Type    string   `json:"targetType"`
	Stages  []string `json:"lifecycleStages"`
	Timeout struct {
		Minutes int    `json:"timeoutInMinutes"`
		Action  string `json:"action"`
	} `json:"timeoutConfiguration"`
}

type balancerInfo struct {
	TargetGroup string `json:"targetGroupArn"`
	Container   string `json:"containerName"`
	Port        int    `json:"containerPort"`
	Advanced    struct {
		Alternate string `json:"alternateTargetGroupArn"`
	} `json:"advancedConfiguration,omitzero"`
}

type constraintInfo struct {
	Type       string `json:"type"`
	Expression string `json:"expression,omitempty"`
}

// deploymentInfo is a deployment or a task set, which differ in a few members.
type deploymentInfo struct {
	counts
	hosting
	ExternalID      string         `json:"externalId,omitempty"`
	LoadBalancers   []balancerInfo `json:"loadBalancers,omitempty"`
	FailedTasks     int            `json:"failedTasks,omitempty"`
	ID              string         `json:"id"`
	Status          string         `json:"status"`
	Definition      string         `json:"taskDefinition"`
	CreatedAt       wire.Epoch     `json:"createdAt"`
	Desired         int            `json:"desiredCount,omitempty"`
	RolloutState    string         `json:"rolloutState,omitempty"`
	ComputedDesired int            `json:"computedDesiredCount,omitempty"`
	Stability       string         `json:"stabilityStatus,omitempty"`
}

type eventInfo struct {
	ID      string     `json:"id"`
	At      wire.Epoch `json:"createdAt"`
	Message string     `json:"message"`
}

// hosting is where tasks run, which services, deployments and task sets all say alike.
type hosting struct {
	LaunchType string       `json:"launchType,omitempty"`
	Providers  []Share      `json:"capacityProviderStrategy,omitempty"`
	Network    *networkInfo `json:"networkConfiguration,omitempty"`
	Platform   string       `json:"platformVersion,omitempty"`
}

type networkInfo struct {
	VPC struct {
		Subnets  []string `json:"subnets"`
		Groups   []string `json:"securityGroups,omitempty"`
		PublicIP string   `json:"assignPublicIp"`
	} `json:"awsvpcConfiguration"`
}

func (d *Deployment) hosting() hosting {
	l, h := d.Workload, hosting{Providers: d.Providers}
	if l.Fargate {
		h.LaunchType = "FARGATE"
	} else if len(d.Providers) == 0 {
		h.LaunchType = "EC2"
	}
	if len(l.Subnets) > 0 {
		h.Network = &networkInfo{}
		h.Network.VPC.Subnets, h.Network.VPC.PublicIP = l.Subnets.IDs(), "DISABLED"
		h.Network.VPC.Groups = l.SecurityGroups
	}
	if l.PublicIP {
		h.Network.VPC.PublicIP = "ENABLED"
	}
	if l.onFargate() {
		h.Platform = cmp.Or(l.PlatformVersion, "LATEST")
	}
	return h
}

func (d *Deployment) balancers() []balancerInfo {
	l := d.Workload
	if d.TargetGroup == nil {
		return nil
	}
	b := balancerInfo{TargetGroup: d.TargetGroup.ARN, Container: d.Definition.containers[0].Name, Port: Port}
	if l.BlueGreen && l.AlternateGroup != nil {
		b.TargetGroup, b.Advanced.Alternate = l.TargetGroup.ARN, l.AlternateGroup.ARN
	}
	return []balancerInfo{b}
}

func (d *Deployment) info() deploymentInfo {
	info := deploymentInfo{
		counts: countTasks(d.wanted), hosting: d.hosting(), ID: d.ID, Status: d.Status(),
		Definition: d.Definition.ARN, CreatedAt: wire.Epoch{Time: d.CreatedAt},
	}
	if d.Workload.Controller != Rolling {
		info.ExternalID, info.LoadBalancers, info.ComputedDesired, info.Stability = d.ExternalID, d.balancers(), d.target(), "STABILIZING"
		if d.steady() {
			info.Stability = "STEADY_STATE"
		}
		return info
	}
	info.Desired, info.FailedTasks, info.RolloutState = d.target(), d.failedTasks, "IN_PROGRESS"
	if d.failed {
		info.RolloutState = "FAILED"
	} else if d.completed {
		info.RolloutState = "COMPLETED"
	}
	return info
}

func (l *Workload) info() serviceInfo {
	first := l.Deployments[0]
	info := serviceInfo{
		counts: countTasks(l.Tasks()), hosting: first.hosting(), ARN: l.ARN, Name: l.Name, Cluster: l.Cluster.ARN,
		Status: cmp.Or(l.status, "ACTIVE"), Created: wire.Epoch{Time: l.created},
		Definition: l.Definition.ARN, Desired: l.Desired, Strategy: l.Strategy, LoadBalancers: first.balancers(),
		Limits: limitsInfo{MinimumHealthy: l.Limits.MinimumHealthy, Maximum: l.Limits.Maximum, Strategy: "ROLLING", Breaker: l.Breaker},
	}
	info.Controller.Type = l.Controller
	if l.BlueGreen {
		info.Limits.Strategy, info.Limits.BakeMinutes = cmp.Or(l.Shift, "BLUE_GREEN"), int(l.BakeTime.Minutes())
	}
	if l.Alarm != "" {
		info.Limits.Alarms = alarmsInfo{true, []string{l.Alarm}}
	}
	if l.EarlySuccess > 0 {
		info.Limits.EarlySuccess = earlyInfo{true, l.EarlySuccess, "DEFERRED"}
	}
	if l.Pause > 0 {
		hook := hookInfo{Type: "PAUSE", Stages: []string{"POST_SCALE_UP"}}
		hook.Timeout.Minutes, hook.Timeout.Action = int(l.Pause.Minutes()), "CONTINUE"
		info.Limits.Hooks = []hookInfo{hook}
	}
	if l.DistinctInstance {
		info.Constraints = []constraintInfo{{Type: "distinctInstance"}}
	}
	for _, expression := range l.MemberOf {
		info.Constraints = append(info.Constraints, constraintInfo{"memberOf", expression})
	}
	for _, d := range l.Deployments {
		if l.Controller != Rolling {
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

type listServicesInput struct {
	paging
	Cluster string
}

type listServicesOutput struct {
	ARNs      []string `json:"serviceArns"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (s *Service) listServices(in listServicesInput) (out listServicesOutput, err error) {
	c, err := s.named(in.Cluster)
	if err != nil {
		return out, err
	}
	if in.MaxResults == nil {
		in.MaxResults = new(smallBatch)
	}
	var arns []string
	for _, l := range c.workloads {
		arns = append(arns, l.ARN)
	}
	out.ARNs, out.NextToken, err = in.cut(arns)
	return out, err
}

type servicesInput struct {
	Cluster  string
	Services []string
	// Include can ask only for tags, of which services here have none.
	Include []string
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
