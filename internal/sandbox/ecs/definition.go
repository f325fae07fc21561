package ecs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// DefinitionSpec describes a task of one container, named as its family.
type DefinitionSpec struct {
	Family string
	// Image defaults to the family's name.
	Image string
	// Sidecar, if it is set, is the image of a second container, named sidecar.
	Sidecar        string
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
	Tags        []Tag
	// Members and ContainerMembers are JSON objects of whatever else the definition and its container have.
	Members, ContainerMembers string
}

// Tag is a label on a definition.
type Tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Document is a task definition as it was sent, so that members which no SDK knows survive.
type Document map[string]json.RawMessage

// Definition is one revision of a task definition. Its Image is the first container's.
type Definition struct {
	DefinitionSpec
	ARN      string
	Revision int
	Document Document
	// DeregisteredAt is zero while it is ACTIVE.
	DeregisteredAt time.Time

	registeredAt time.Time
	containers   []container
	logging      []logging
	constraints  []constraint
}

// understood is the part of a document that has an effect here.
type understood struct {
	Family      string           `json:"family"`
	CPU         string           `json:"cpu,omitempty"`
	Memory      string           `json:"memory,omitempty"`
	NetworkMode string           `json:"networkMode,omitempty"`
	Containers  []container      `json:"containerDefinitions"`
	Constraints []constraintInfo `json:"placementConstraints,omitempty"`
	Requires    []string         `json:"requiresCompatibilities,omitempty"`
	Tags        []Tag            `json:"tags,omitempty"`
}

type container struct {
	Name        string        `json:"name"`
	Image       string        `json:"image"`
	Essential   bool          `json:"essential"`
	CPU         int           `json:"cpu"`
	Memory      int           `json:"memory,omitempty"`
	Reservation int           `json:"memoryReservation,omitempty"`
	StopTimeout int           `json:"stopTimeout,omitempty"`
	Ports       []portMapping `json:"portMappings,omitempty"`
	HealthCheck *healthCheck  `json:"healthCheck,omitempty"`
}

type portMapping struct {
	Port int `json:"containerPort"`
}

type healthCheck struct {
	Command []string `json:"command"`
}

// Port is where every service behind a load balancer listens.
const Port = 80

// RegisterDefinition adds the family's next revision.
func (s *Service) RegisterDefinition(spec DefinitionSpec) (*Definition, error) {
	spec.Image = cmp.Or(spec.Image, spec.Family)
	c := container{
		Name: spec.Family, Image: spec.Image, Essential: true, StopTimeout: int(spec.StopTimeout.Seconds()), Ports: []portMapping{{Port}},
	}
	if spec.HealthCheck {
		c.HealthCheck = &healthCheck{[]string{"CMD", "/healthy"}}
	}
	u := understood{Family: spec.Family, NetworkMode: "bridge", Containers: []container{c}}
	if spec.Sidecar != "" {
		u.Containers = append(u.Containers, container{Name: "sidecar", Image: spec.Sidecar, Essential: true})
	}
	if spec.CPU > 0 {
		u.CPU = strconv.Itoa(spec.CPU)
	}
	if spec.MemoryMiB > 0 {
		u.Memory = strconv.Itoa(spec.MemoryMiB)
	}
	if spec.AWSVPC {
		u.NetworkMode = "awsvpc"
	}
	for _, expression := range spec.MemberOf {
		u.Constraints = append(u.Constraints, constraintInfo{"memberOf", expression})
	}
	var doc Document
	containers := make([]Document, len(u.Containers))
	err := errors.Join(recode(u, &doc), recode(u.Containers, &containers),
		json.Unmarshal([]byte(cmp.Or(spec.Members, "{}")), &doc), json.Unmarshal([]byte(cmp.Or(spec.ContainerMembers, "{}")), &containers[0]))
	if err == nil {
		doc["containerDefinitions"], err = json.Marshal(containers)
	}
	if err != nil {
		return nil, err
	}
	return s.add(spec, u.Containers, doc)
}

func recode(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

func (s *Service) add(spec DefinitionSpec, containers []container, doc Document) (*Definition, error) {
	constraints, err := parseConstraints(spec.MemberOf)
	if err != nil {
		return nil, err
	}
	spec.ShutdownTime, spec.StopTimeout = cmp.Or(spec.ShutdownTime, 2*time.Second), cmp.Or(spec.StopTimeout, 30*time.Second)
	n := len(s.families[spec.Family]) + 1
	d := &Definition{
		DefinitionSpec: spec, ARN: world.ARN("ecs", fmt.Sprintf("task-definition/%s:%d", spec.Family, n)), Revision: n,
		Document: doc, registeredAt: s.w.Now(), containers: containers, constraints: constraints,
	}
	if err := json.Unmarshal(doc["containerDefinitions"], &d.logging); err != nil {
		return nil, err
	}
	s.families[spec.Family] = append(s.families[spec.Family], d)
	return d, nil
}

// Definitions lists a family's revisions, oldest first.
func (s *Service) Definitions(family string) []*Definition { return s.families[family] }

// Active reports whether the revision is still registered.
func (d *Definition) Active() bool { return d.DeregisteredAt.IsZero() }

// HasContainer reports whether a container of this name maps the port.
func (d *Definition) HasContainer(name string, port int) bool {
	return slices.ContainsFunc(d.containers, func(c container) bool { return c.Name == name && slices.Contains(c.Ports, portMapping{port}) })
}

func (d *Definition) needs() Resources {
	r := Resources{CPU: d.CPU, MemoryMiB: d.MemoryMiB}
	if d.AWSVPC {
		r.Interfaces = 1
	}
	return r
}

func clientError(format string, args ...any) error {
	return wire.Errorf("ClientException", format, args...)
}
