package ecs

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

var (
	familyName = regexp.MustCompile(`^[\w-]{1,255}$`)
	outputOnly = []string{
		"taskDefinitionArn", "revision", "status", "compatibilities", "requiresAttributes",
		"registeredAt", "registeredBy", "deregisteredAt", "deleteRequestedAt",
	}
)

// Definition finds a revision by ARN or family:revision, or a family's latest active one. It may be nil.
func (s *Service) Definition(name string) *Definition {
	family, revision, exact := strings.Cut(strings.TrimPrefix(name, world.ARN("ecs", "task-definition/")), ":")
	for _, d := range slices.Backward(s.families[family]) {
		if exact && strconv.Itoa(d.Revision) == revision || !exact && d.Active() {
			return d
		}
	}
	return nil
}

type definitionOutput struct {
	Definition Document `json:"taskDefinition"`
	Tags       []Tag    `json:"tags,omitzero"`
}

func (d *Definition) describe(withTags bool) (out definitionOutput, err error) {
	added := struct {
		ARN             string      `json:"taskDefinitionArn"`
		Revision        int         `json:"revision"`
		Status          string      `json:"status"`
		Compatibilities []string    `json:"compatibilities"`
		Requires        []attribute `json:"requiresAttributes"`
		By              string      `json:"registeredBy"`
		At              wire.Epoch  `json:"registeredAt"`
		Until           wire.Epoch  `json:"deregisteredAt,omitzero"`
	}{
		d.ARN, d.Revision, "ACTIVE", []string{"EC2"}, []attribute{{Name: "com.amazonaws.ecs.capability.docker-remote-api.1.18"}},
		world.ARN("iam", "root"), wire.Epoch{Time: d.registeredAt}, wire.Epoch{Time: d.DeregisteredAt},
	}
	if d.suitsFargate() {
		added.Compatibilities = append(added.Compatibilities, Fargate)
	}
	if !d.Active() {
		added.Status = "INACTIVE"
	}
	if withTags {
		out.Tags = append([]Tag{}, d.Tags...)
	}
	out.Definition = maps.Clone(d.Document)
	err = recode(added, &out.Definition)
	return out, err
}

type definitionInput struct {
	TaskDefinition string
	Include        []string
}

func (s *Service) describeDefinition(in definitionInput) (definitionOutput, error) {
	d := s.Definition(in.TaskDefinition)
	if d == nil {
		return definitionOutput{}, clientError("Unable to describe task definition.")
	}
	return d.describe(slices.Contains(in.Include, "TAGS"))
}

func (s *Service) deregisterDefinition(in struct{ TaskDefinition string }) (definitionOutput, error) {
	d := s.Definition(in.TaskDefinition)
	switch {
	case d == nil:
		return definitionOutput{}, clientError("The specified task definition does not exist.")
	case !strings.HasSuffix(in.TaskDefinition, ":"+strconv.Itoa(d.Revision)):
		return definitionOutput{}, invalid("The revision is missing.")
	case d.Active():
		d.DeregisteredAt = s.w.Now()
	}
	return d.describe(false)
}

func (s *Service) registerDocument(doc Document) (out definitionOutput, err error) {
	for _, member := range outputOnly {
		if doc[member] != nil {
			return out, clientError("Unknown parameter in input: %q", member)
		}
	}
	var u understood
	if err := recode(doc, &u); err != nil {
		return out, wire.Errorf("SerializationException", "%v", err)
	}
	spec, err := u.spec()
	if err != nil {
		return out, err
	}
	delete(doc, "tags")
	if s.Switches.ReordersEnvironment {
		if err := reorderEnvironments(doc); err != nil {
			return out, wire.Errorf("SerializationException", "%v", err)
		}
	}
	d, err := s.add(spec, u.Containers, doc)
	if err != nil {
		return out, err
	}
	return d.describe(true)
}

func reorderEnvironments(doc Document) (err error) {
	var containers []map[string]any
	if err := json.Unmarshal(doc["containerDefinitions"], &containers); err != nil {
		return err
	}
	for _, c := range containers {
		variables, _ := c["environment"].([]any)
		slices.Reverse(variables)
	}
	doc["containerDefinitions"], err = json.Marshal(containers)
	return err
}

func (u understood) spec() (spec DefinitionSpec, err error) {
	switch {
	case !familyName.MatchString(u.Family):
		return spec, clientError("Family contains invalid characters.")
	case len(u.Containers) == 0:
		return spec, clientError("Container list cannot be empty.")
	case u.Tags != nil && len(u.Tags) == 0:
		return spec, clientError("Tags can not be empty.")
	case slices.ContainsFunc(u.Tags, func(t Tag) bool { return strings.HasPrefix(strings.ToLower(t.Key), "aws:") }):
		return spec, invalid("Tag keys may not begin with aws:.")
	case len(u.Constraints) > 0 && slices.Contains(u.Requires, "FARGATE"):
		return spec, clientError("Fargate compatible task definitions do not support constraints")
	case len(u.Constraints) > smallBatch:
		return spec, clientError("A task may have at most %d placement constraints.", smallBatch)
	}
	spec = DefinitionSpec{Family: u.Family, Image: u.Containers[0].Image, AWSVPC: u.NetworkMode == "awsvpc", Tags: u.Tags}
	for _, c := range u.Containers {
		if c.Name == "" || c.Image == "" {
			return spec, clientError("Container.name and Container.image should not be null or empty.")
		}
		spec.CPU, spec.MemoryMiB = spec.CPU+c.CPU, spec.MemoryMiB+cmp.Or(c.Reservation, c.Memory)
		spec.HealthCheck = spec.HealthCheck || c.HealthCheck != nil
	}
	for _, c := range u.Constraints {
		if c.Type != "memberOf" {
			return spec, clientError("A task definition's placement constraints must be memberOf.")
		}
		spec.MemberOf = append(spec.MemberOf, c.Expression)
	}
	if spec.CPU, err = size(u.CPU, spec.CPU); err != nil {
		return spec, err
	}
	spec.MemoryMiB, err = size(u.Memory, spec.MemoryMiB)
	return spec, err
}

// size is the task's own figure, or else its containers' sum.
func size(text string, sum int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(text, strconv.Itoa(sum)))
	if err != nil {
		return 0, wire.NotModelled("the task size %q", text)
	}
	return n, nil
}
