package batch

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Environment is a compute environment. It has room for any number of jobs.
type Environment struct {
	resource
	UUID, Cluster string
	// Document is the request that made it, so that members unknown here survive.
	Document object
	// AMI and InstanceTags are what its instances get.
	AMI          string
	InstanceTags map[string]string

	roles             []string
	fault             string
	booting, up       bool
	placesUntil, held time.Time
}

// Environment returns the environment of that name or ARN, or nil.
func (s *Service) Environment(name string) *Environment { return find(s.environments, name) }

// Environments returns those that are not deleted.
func (s *Service) Environments() []*Environment { return live(s.environments) }

// AddEnvironment makes one that is ready at once, from a request's JSON.
func (s *Service) AddEnvironment(request string) (*Environment, error) {
	if _, err := s.createEnvironment(json.RawMessage(request)); err != nil {
		return nil, err
	}
	e := s.environments[len(s.environments)-1]
	e.next.Stop()
	e.Status = valid
	return e, nil
}

func (e *Environment) describe() object {
	info := maps.Clone(e.Document)
	maps.Copy(info, object{
		"computeEnvironmentArn": e.ARN, "ecsClusterArn": e.Cluster, "uuid": e.UUID, "containerOrchestrationType": "ECS",
		"state": e.State, "status": e.Status, "statusReason": e.Reason, "tags": maps.Clone(e.Tags),
	})
	if e.Document["eksConfiguration"] != nil {
		info["containerOrchestrationType"] = "EKS"
	}
	return info
}

func (s *Service) createEnvironment(raw json.RawMessage) (object, error) {
	var in struct {
		ComputeEnvironmentName, State, ServiceRole string
		Tags                                       map[string]string
		ComputeResources                           struct {
			Type, ImageID, InstanceRole string
			Tags                        map[string]string
			Ec2Configuration            []struct{ ImageIDOverride string }
		}
	}
	e := &Environment{UUID: s.w.UUID()}
	if json.Unmarshal(raw, &in) != nil || json.Unmarshal(raw, &e.Document) != nil {
		return nil, refuse("The request is malformed.")
	}
	for _, member := range strings.Fields("computeEnvironmentArn status statusReason ecsClusterArn uuid containerOrchestrationType updatePolicy") {
		if e.Document[member] != nil {
			return nil, refuse("%s cannot be given at creation.", member)
		}
	}
	compute := in.ComputeResources
	e.AMI, e.InstanceTags, e.roles = compute.ImageID, compute.Tags, []string{in.ServiceRole, compute.InstanceRole}
	if len(compute.Ec2Configuration) > 0 && compute.Ec2Configuration[0].ImageIDOverride != "" {
		e.AMI = compute.Ec2Configuration[0].ImageIDOverride
	}
	switch {
	case in.State == disabled:
		return nil, refuse("A compute environment must be created in the ENABLED state.")
	case strings.HasPrefix(compute.Type, "FARGATE") && (e.AMI != "" || len(compute.Tags) > 0):
		return nil, refuse("An image and tags are not applicable for Fargate.")
	case slices.ContainsFunc(slices.Collect(maps.Keys(in.Tags)), func(key string) bool { return strings.HasPrefix(key, "aws:") }):
		return nil, refuse("Tag keys may not start with aws:.")
	}
	var err error
	if e.resource, err = claim(s, s.environments, environmentKind, in.ComputeEnvironmentName); err != nil {
		return nil, err
	}
	maps.Copy(e.Tags, in.Tags)
	if resources, ok := e.Document["computeResources"].(object); ok {
		resources["desiredvCpus"] = 0
	}
	e.Cluster = world.ARN("ecs", "cluster/AWSBatch-"+e.Name+"-"+e.UUID)
	s.environments = append(s.environments, e)
	s.begin(e, creating, func() { s.validate(e) })
	return e.named(), nil
}

func (e *Environment) named() object {
	return object{"computeEnvironmentName": e.Name, "computeEnvironmentArn": e.ARN}
}

func (s *Service) validate(e *Environment) {
	for _, role := range e.roles {
		if slices.Contains(s.BadRoles, role) {
			e.fault = "CLIENT_ERROR - Not authorized to use " + role
		}
	}
	if e.fault != "" {
		e.Status, e.Reason = invalid, e.fault
	}
}

type environmentsInput struct {
	paging
	ComputeEnvironments []string
}

func (s *Service) describeEnvironments(in environmentsInput) (object, error) {
	return page("computeEnvironments", describe(s.environments, in.ComputeEnvironments), in.paging)
}

func (s *Service) environmentToWrite(name string) (*Environment, error) {
	if e := s.Environment(name); e != nil {
		return e, s.writable(&e.resource)
	}
	return nil, refuse("Compute environment %s does not exist.", name)
}

type environmentUpdate struct {
	ComputeEnvironment, State string
	UpdatePolicy              object
}

func (s *Service) updateEnvironment(in environmentUpdate) (object, error) {
	e, err := s.environmentToWrite(in.ComputeEnvironment)
	if err != nil {
		return nil, err
	}
	s.begin(e, updating, func() { s.validate(e) })
	if in.State == disabled && e.State == enabled && s.Switches.LatePlacement {
		e.placesUntil = s.w.Now().Add(s.w.Scaled(2 * changeTime))
	}
	if in.State != "" {
		e.State = in.State
	}
	if in.UpdatePolicy != nil {
		e.Document["updatePolicy"] = in.UpdatePolicy
	}
	s.schedule()
	return e.named(), nil
}

func (s *Service) deleteEnvironment(in struct{ ComputeEnvironment string }) (object, error) {
	e, err := s.environmentToWrite(in.ComputeEnvironment)
	runsThere := func(j *Job) bool { return j.On == e && !j.Ended() }
	switch {
	case err != nil:
		return nil, err
	case e.State != disabled:
		return nil, refuse("Cannot delete an ENABLED compute environment.")
	case s.w.Now().Before(e.held), slices.ContainsFunc(s.Queues(), func(q *Queue) bool { return slices.Contains(q.Environments(), e.Name) }):
		return nil, refuse("Cannot delete, found existing JobQueue relationship")
	case slices.ContainsFunc(s.Jobs, runsThere) && !s.Switches.DeleteKillsJobs:
		return nil, refuse("Cannot delete, jobs are running.")
	}
	s.kill("its compute environment was deleted", runsThere)
	s.begin(e, deleting, func() {})
	return object{}, nil
}

func (s *Service) tag(r *wire.Request, in struct{ Tags map[string]string }) (object, error) {
	e := s.Environment(strings.TrimPrefix(r.HTTP.URL.Path, "/v1/tags/"))
	if e == nil {
		return nil, refuse("The resource does not exist.")
	}
	maps.Copy(e.Tags, in.Tags)
	return object{}, nil
}
