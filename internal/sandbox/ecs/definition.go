package ecs

import (
	"cmp"
	"fmt"
	"time"

	"rollcall/internal/sandbox/world"
)

// DefinitionSpec describes a task of one container.
type DefinitionSpec struct {
	Family         string
	CPU, MemoryMiB int
	// AWSVPC gives each task a network interface of its own.
	AWSVPC bool
	// HealthCheck says that the container has one.
	HealthCheck bool
	// MemberOf are expressions that a host must satisfy.
	MemberOf []string
	// ShutdownTime is how long the container takes to exit on SIGTERM: 2 s by default.
	ShutdownTime time.Duration
	// StopTimeout is how long it gets before SIGKILL: 30 s by default.
	StopTimeout time.Duration
}

// Definition is one revision of a task definition.
type Definition struct {
	DefinitionSpec
	ARN      string
	Revision int

	constraints []constraint
}

// RegisterDefinition adds the family's next revision.
func (s *Service) RegisterDefinition(spec DefinitionSpec) (*Definition, error) {
	constraints, err := parseConstraints(spec.MemberOf)
	if err != nil {
		return nil, err
	}
	spec.ShutdownTime, spec.StopTimeout = cmp.Or(spec.ShutdownTime, 2*time.Second), cmp.Or(spec.StopTimeout, 30*time.Second)
	s.revisions[spec.Family]++
	n := s.revisions[spec.Family]
	return &Definition{spec, world.ARN("ecs", fmt.Sprintf("task-definition/%s:%d", spec.Family, n)), n, constraints}, nil
}

func (d *Definition) needs() Resources {
	r := Resources{CPU: d.CPU, MemoryMiB: d.MemoryMiB}
	if d.AWSVPC {
		r.Interfaces = 1
	}
	return r
}
