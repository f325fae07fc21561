package ecs

import (
	"cmp"

	"rollcall/internal/sandbox/wire"
)

// createInput is as much as Terraform sends for a plain rolling service.
type createInput struct {
	Cluster, ServiceName, TaskDefinition, LaunchType, ClientToken string
	DesiredCount                                                  int
	SchedulingStrategy                                            Strategy
	EnableECSManagedTags, EnableExecuteCommand                    bool
	CapacityProviderStrategy                                      []Share
	VPCLatticeConfigurations                                      []struct{}
	DeploymentConfiguration                                       struct {
		MinimumHealthyPercent, MaximumPercent *int
		DeploymentCircuitBreaker              Breaker
	}
}

type createOutput struct {
	Service serviceInfo `json:"service"`
}

func (s *Service) createService(in createInput) (out createOutput, _ error) {
	c, err := s.named(in.Cluster)
	if err != nil {
		return out, err
	}
	d := s.Definition(in.TaskDefinition)
	switch {
	case d == nil || !d.Active():
		return out, clientError("TaskDefinition not found.")
	case !familyName.MatchString(in.ServiceName):
		return out, invalid("Invalid service name.")
	case c.Workload(in.ServiceName) != nil:
		return out, invalid("Creation of service was not idempotent.")
	case d.AWSVPC:
		return out, invalid("Network Configuration must be provided when networkMode 'awsvpc' is specified.")
	case in.LaunchType != "EC2" || len(in.CapacityProviderStrategy) > 0 || cmp.Or(in.SchedulingStrategy, Replica) != Replica:
		return out, wire.NotModelled("creating any but a replica service of launch type EC2")
	case in.EnableECSManagedTags || in.EnableExecuteCommand || len(in.VPCLatticeConfigurations) > 0:
		return out, wire.NotModelled("managed tags, ECS Exec or VPC Lattice")
	}
	config := in.DeploymentConfiguration
	l, err := c.CreateService(ServiceSpec{
		Name: in.ServiceName, Definition: d, Desired: in.DesiredCount, Breaker: config.DeploymentCircuitBreaker,
		Limits: Limits{*cmp.Or(config.MinimumHealthyPercent, new(100)), *cmp.Or(config.MaximumPercent, new(200))},
	})
	if err != nil {
		return out, err
	}
	return createOutput{l.info()}, nil
}

type deleteInput struct {
	Cluster, Service string
	Force            bool
}

// deleteService leaves the service INACTIVE, and still described, as ECS does for a while.
func (s *Service) deleteService(in deleteInput) (out createOutput, _ error) {
	l, err := s.workload(in.Cluster, in.Service)
	if err != nil {
		return out, err
	}
	if l.Desired > 0 && !in.Force {
		return out, invalid("The service cannot be stopped while it is scaled above 0.")
	}
	l.ScaleTo(0)
	l.status = "INACTIVE"
	return createOutput{l.info()}, nil
}
