package ecs

import (
	"cmp"

	"rollcall/internal/sandbox/wire"
)

// hostingInput is where a service's tasks, or a one-off task, are to run.
type hostingInput struct {
	LaunchType, PlatformVersion string
	CapacityProviderStrategy    []Share
	NetworkConfiguration        *networkInfo
}

func (in hostingInput) spec(s *Service) (ServiceSpec, error) {
	spec := ServiceSpec{Fargate: in.LaunchType == Fargate, Providers: in.CapacityProviderStrategy, PlatformVersion: in.PlatformVersion}
	switch {
	case in.LaunchType != "" && len(spec.Providers) > 0:
		return spec, invalid("Specifying both a launch type and capacity provider strategy is not supported.")
	case in.LaunchType != "EC2" && !spec.Fargate && len(spec.Providers) == 0:
		return spec, wire.NotModelled("a cluster's default strategy, or the launch type %q", in.LaunchType)
	case in.NetworkConfiguration == nil:
		return spec, nil
	}
	vpc := in.NetworkConfiguration.VPC
	for _, id := range vpc.Subnets {
		subnet, found := s.ec2.Subnet(id)
		if !found {
			return spec, invalid("Error retrieving subnet information for [%s]: The subnet ID '%[1]s' does not exist", id)
		}
		spec.Subnets = append(spec.Subnets, subnet)
	}
	spec.Zones, spec.SecurityGroups, spec.PublicIP = spec.Subnets.Zones(), vpc.Groups, vpc.PublicIP == "ENABLED"
	return spec, nil
}

// createInput is as much as Terraform sends for a plain rolling service.
type createInput struct {
	hostingInput
	Cluster, ServiceName, TaskDefinition, ClientToken string
	DesiredCount                                      int
	SchedulingStrategy                                Strategy
	EnableECSManagedTags, EnableExecuteCommand        bool
	VPCLatticeConfigurations                          []struct{}
	DeploymentConfiguration                           struct {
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
	case cmp.Or(in.SchedulingStrategy, Replica) != Replica:
		return out, wire.NotModelled("creating any but a replica service")
	case in.EnableECSManagedTags || in.EnableExecuteCommand || len(in.VPCLatticeConfigurations) > 0:
		return out, wire.NotModelled("managed tags, ECS Exec or VPC Lattice")
	}
	spec, err := in.spec(s)
	if err := cmp.Or(err, spec.refuse(c, d)); err != nil {
		return out, err
	}
	config := in.DeploymentConfiguration
	spec.Name, spec.Definition, spec.Desired, spec.Breaker = in.ServiceName, d, in.DesiredCount, config.DeploymentCircuitBreaker
	spec.Limits = Limits{*cmp.Or(config.MinimumHealthyPercent, new(100)), *cmp.Or(config.MaximumPercent, new(200))}
	l, err := c.CreateService(spec)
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
