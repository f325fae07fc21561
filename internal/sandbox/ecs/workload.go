package ecs

import (
	"cmp"
	"fmt"
	"time"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/wire"
)

// Strategy is how a service schedules.
type Strategy string

// The strategies.
const (
	Replica Strategy = "REPLICA"
	Daemon  Strategy = "DAEMON"
)

// Controller is what deploys a service.
type Controller string

// The controllers.
const (
	Rolling    Controller = "ECS"
	CodeDeploy Controller = "CODE_DEPLOY"
	// External services can be described, but run no tasks.
	External Controller = "EXTERNAL"
)

// Limits bound a service's tasks while they move, in percent of the desired count.
type Limits struct{ MinimumHealthy, Maximum int }

var defaultLimits = map[Strategy]Limits{Replica: {100, 200}, Daemon: {0, 100}}

// ServiceSpec describes a service. By default it is a rolling REPLICA one at 100/200.
type ServiceSpec struct {
	Name       string
	Definition *Definition
	Desired    int
	Strategy   Strategy
	Controller Controller
	Limits     Limits
	Breaker    Breaker
	// Zones are those of an awsvpc service's subnets. Empty means all.
	Zones            []string
	DistinctInstance bool
	MemberOf         []string
	TargetGroup      *elb.TargetGroup
	// AlternateGroup takes turns with TargetGroup in blue/green deployments.
	AlternateGroup *elb.TargetGroup
	// BlueGreen selects ECS's own blue/green strategy, which keeps blue for BakeTime.
	BlueGreen bool
	BakeTime  time.Duration
	// Shift, if set, is LINEAR or CANARY, with ECS's default steps. Pause is the time-out of a hook that nobody continues.
	Shift string
	Pause time.Duration
	// Alarm, if set, keeps a rolling deployment IN_PROGRESS for AlarmBake once its tasks are healthy.
	Alarm     string
	AlarmBake time.Duration
	// EarlySuccess, if set, is the percentage of healthy tasks at which a rolling deployment completes. The rest follows afterwards.
	EarlySuccess int
	// Subnets, if set, give the zones.
	Subnets ec2.Subnets
	// Providers is the capacity provider strategy. With none, the launch type is EC2.
	Providers []Share
	// Fargate is the launch type. A strategy may name Fargate instead.
	Fargate         bool
	PlatformVersion string
	SecurityGroups  []string
	PublicIP        bool
}

// Workload is what ECS calls a service.
type Workload struct {
	ServiceSpec
	ARN     string
	Cluster *Cluster
	// Deployments has the primary one first.
	Deployments []*Deployment
	// Events are the last hundred, oldest first.
	Events []Event
	// Outages are the times that it had no healthy task where the traffic goes, after it first had one.
	Outages []Outage
	// SharedHosts has an entry for each task placed beside a live one of another of its deployments.
	SharedHosts []*Host
	// NewTasksFail makes the tasks started from now on fail their health checks.
	NewTasksFail bool

	created time.Time
	// status is "" until it is deleted.
	status string

	// nextConstraints bind from the next deployment.
	constraints, nextConstraints []constraint
	healthy                      int
	up                           bool
	serving                      *Deployment
	releases                     []*release
	condition                    string // the standing event, which is not repeated
}

// Event is a line of a service's log.
type Event struct {
	ID      string
	At      time.Time
	Message string
}

// Outage is a time without a healthy task. To is zero while it lasts.
type Outage struct{ From, To time.Time }

const maxEvents = 100

// CreateService adds a service, whose tasks start by themselves.
func (c *Cluster) CreateService(spec ServiceSpec) (*Workload, error) {
	spec.Strategy, spec.Controller = cmp.Or(spec.Strategy, Replica), cmp.Or(spec.Controller, Rolling)
	spec.Limits = cmp.Or(spec.Limits, defaultLimits[spec.Strategy])
	if len(spec.Subnets) > 0 {
		spec.Zones = spec.Subnets.Zones()
	}
	constraints, err := parseConstraints(spec.MemberOf)
	switch {
	case err != nil:
		return nil, err
	case spec.Definition == nil:
		return nil, invalid("TaskDefinition can not be blank.")
	case c.Workload(spec.Name) != nil:
		return nil, invalid("Creation of service was not idempotent.")
	case spec.Strategy == Daemon && spec.Controller != Rolling:
		return nil, invalid("The DAEMON scheduling strategy needs the ECS deployment controller.")
	}
	l := &Workload{ServiceSpec: spec, ARN: c.arn("service", spec.Name), Cluster: c, nextConstraints: constraints, created: c.s.w.Now()}
	if l.Controller == Rolling {
		l.serving = l.Deploy(spec.Definition)
	} else {
		l.serving = l.newDeployment(spec.Definition)
	}
	c.workloads = append(c.workloads, l)
	c.review()
	return l, nil
}

func (l *Workload) scheduled() bool { return l.Controller != External }

// ScaleTo sets a replica service's desired count.
func (l *Workload) ScaleTo(desired int) {
	l.Desired = desired
	l.Cluster.review()
}

// Tasks returns the tasks whose desired status is RUNNING.
func (l *Workload) Tasks() (tasks []*Task) {
	for _, d := range l.Deployments {
		tasks = append(tasks, d.wanted...)
	}
	return tasks
}

func (l *Workload) eventf(format string, args ...any) {
	w := l.Cluster.s.w
	l.Events = append(l.Events, Event{w.UUID(), w.Now(), "(service " + l.Name + ") " + fmt.Sprintf(format, args...)})
	l.Events = l.Events[max(0, len(l.Events)-maxEvents):]
}

// report logs a lasting condition when it begins. Empty means that there is none.
func (l *Workload) report(condition string) {
	if condition != l.condition && condition != "" {
		l.eventf("%s", condition)
	}
	l.condition = condition
}

func invalid(format string, args ...any) error {
	return wire.Errorf("InvalidParameterException", format, args...)
}
