package batch

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	// lateWindow is how long after a disable a job can still land.
	lateWindow = 45 * time.Second
	// detachLag is how long after a detach a delete is still refused.
	detachLag = time.Minute
)

var graviton = regexp.MustCompile(`^[a-z]+\d+g|_arm64$`)

// Environment is a compute environment.
type Environment struct {
	Resource
	UUID, Cluster string
	// AMI and InstanceTags are what its instances have.
	AMI          string
	InstanceTags map[string]string
	// Document is the request that created it, with any update policy.
	Document map[string]any

	onARM      bool
	broken     string
	placesTill time.Time
	heldTill   time.Time
}

// Environments returns those that have not been deleted, oldest first.
func (s *Service) Environments() []*Environment {
	return slices.DeleteFunc(slices.Clone(s.environments), func(e *Environment) bool { return e.Status == Deleted })
}

// Environment returns the one with this name or ARN, or nil.
func (s *Service) Environment(name string) *Environment {
	return find(s.Environments(), func(e *Environment) bool { return e.is(name) })
}

// Break turns an environment INVALID.
func (e *Environment) Break(reason string) { e.Status, e.broken = Invalid, "CLIENT_ERROR - "+reason }

// AddEnvironment adds a VALID environment, given the JSON of the request that would create it.
func (s *Service) AddEnvironment(request string) (*Environment, error) {
	e, err := s.newEnvironment([]byte(request), true)
	if err == nil {
		e.Status = e.settled()
	}
	return e, err
}

func (e *Environment) settled() string {
	if e.broken != "" {
		return Invalid
	}
	return Valid
}

type resources struct {
	ImageID, InstanceRole string
	InstanceTypes         []string
	Tags                  map[string]string
	Ec2Configuration      []struct{ ImageType, ImageIDOverride, BatchImageStatus string }
	LaunchTemplate        struct {
		LaunchTemplateName string
		Overrides          []struct{ LaunchTemplateName string }
	}
}

// imageOf takes the worse reading of AWS's pages, in which imageId beats imageIdOverride.
func (s *Service) imageOf(r resources) string {
	var named []string
	for _, override := range r.LaunchTemplate.Overrides {
		named = append(named, s.TemplateAMI(override.LaunchTemplateName))
	}
	named = append(named, r.ImageID)
	for _, c := range r.Ec2Configuration {
		named = append(named, c.ImageIDOverride)
	}
	return cmp.Or(append(named, s.TemplateAMI(r.LaunchTemplate.LaunchTemplateName))...)
}

// newEnvironment lets an existing environment have what a new one may not.
func (s *Service) newEnvironment(request []byte, existing bool) (*Environment, error) {
	var in struct {
		ComputeEnvironmentName, State, Type, ServiceRole string
		Tags                                             map[string]string
		ComputeResources                                 resources
	}
	e := &Environment{UUID: s.w.UUID()}
	if err := cmp.Or(json.Unmarshal(request, &in), json.Unmarshal(request, &e.Document)); err != nil {
		return nil, refuse("%v", err)
	}
	for _, member := range []string{
		"computeEnvironmentArn", "status", "statusReason", "ecsClusterArn", "uuid", "containerOrchestrationType", "updatePolicy",
	} {
		if e.Document[member] != nil {
			return nil, refuse("%s is not a member of the request", member)
		}
	}
	name, resources := in.ComputeEnvironmentName, in.ComputeResources
	e.Resource = Resource{
		Name: name, ARN: world.ARN("batch", "compute-environment/"+name), State: cmp.Or(in.State, Enabled), Tags: map[string]string{},
	}
	maps.Copy(e.Tags, in.Tags)
	e.Cluster, e.AMI, e.InstanceTags = "AWSBatch-"+name+"-"+e.UUID, s.imageOf(resources), resources.Tags
	e.onARM = slices.ContainsFunc(resources.InstanceTypes, graviton.MatchString)
	for _, c := range resources.Ec2Configuration {
		switch {
		case c.ImageType == "":
			return nil, refuse("imageType is required")
		case c.BatchImageStatus != "":
			return nil, refuse("batchImageStatus is not a member of the request")
		case !existing && e.AMI == "" && (c.ImageType == "ECS_AL2" || c.ImageType == "ECS_AL2_NVIDIA"):
			return nil, refuse("Amazon Linux 2 is end-of-life: use ECS_AL2023, or name an AMI")
		}
	}
	if in.Type == "" || e.State != Enabled {
		return nil, refuse("A compute environment needs a type, and must be created ENABLED")
	}
	var others []*Resource
	for _, o := range s.environments {
		others = append(others, &o.Resource)
	}
	if err := cmp.Or(s.admit(&e.Resource, others), checkTags(resources.Tags)); err != nil {
		return nil, err
	}
	if s.BadRoles[in.ServiceRole] || s.BadRoles[resources.InstanceRole] {
		e.broken = "CLIENT_ERROR - Not authorized to perform sts:AssumeRole"
	}
	for _, o := range others {
		o.unlisted = o.unlisted || o.Name == name
	}
	s.environments = append(s.environments, e)
	return e, nil
}

func (e *Environment) names() document {
	return document{"computeEnvironmentName": e.Name, "computeEnvironmentArn": e.ARN}
}

func (e *Environment) describe() document {
	d := document(maps.Clone(e.Document))
	maps.Copy(d, e.names())
	maps.Copy(d, document{
		"state": e.State, "status": e.Status, "statusReason": cmp.Or(e.broken, "ComputeEnvironment Healthy"), "tags": maps.Clone(e.Tags),
		"uuid": e.UUID, "ecsClusterArn": world.ARN("ecs", "cluster/"+e.Cluster), "containerOrchestrationType": "ECS",
	})
	if resources, managed := d["computeResources"].(map[string]any); managed {
		d["computeResources"] = withImageStatus(resources)
	}
	if d["eksConfiguration"] != nil {
		d["containerOrchestrationType"] = "EKS"
	}
	return d
}

// withImageStatus adds the read-only member that a description has.
func withImageStatus(resources map[string]any) map[string]any {
	resources = maps.Clone(resources)
	images, _ := resources["ec2Configuration"].([]any)
	var described []map[string]any
	for _, image := range images {
		with := map[string]any{"batchImageStatus": "LATEST"}
		fields, _ := image.(map[string]any)
		maps.Copy(with, fields)
		described = append(described, with)
		resources["ec2Configuration"] = described
	}
	return resources
}

func (s *Service) createEnvironment(in json.RawMessage) (document, error) {
	e, err := s.newEnvironment(in, false)
	if err != nil {
		return nil, err
	}
	s.change(&e.Resource, Creating, e.settled())
	return e.names(), nil
}

func (s *Service) describeEnvironments(in struct {
	paging
	ComputeEnvironments []string
},
) (document, error) {
	var all []document
	for _, e := range s.environments {
		all = append(all, e.shown(in.ComputeEnvironments, e.describe)...)
	}
	return page("computeEnvironments", all, in.paging)
}

func (s *Service) writableEnvironment(name string) (*Environment, error) {
	if e := s.Environment(name); e != nil {
		return e, s.writable(&e.Resource)
	}
	return nil, refuse("Compute environment %s does not exist", name)
}

func (s *Service) updateEnvironment(in struct {
	ComputeEnvironment, State string
	UpdatePolicy              document
},
) (document, error) {
	e, err := s.writableEnvironment(in.ComputeEnvironment)
	if err != nil {
		return nil, err
	}
	if in.State != "" && in.State != Enabled && in.State != Disabled {
		return nil, wire.NotModelled("the state %q", in.State)
	}
	if in.State == "" && in.UpdatePolicy != nil { // as in GovCloud
		return nil, refuse("Nothing to update")
	}
	if s.Switches.StaleFirstRead {
		e.stale = e.describe()
	}
	if e.State == Enabled && in.State == Disabled && !s.Switches.NoLatePlacement {
		e.placesTill = s.w.Now().Add(s.w.Scaled(lateWindow))
	}
	e.State = cmp.Or(in.State, e.State)
	if in.UpdatePolicy != nil {
		e.Document["updatePolicy"] = in.UpdatePolicy
	}
	s.change(&e.Resource, Updating, e.settled())
	s.audit()
	return e.names(), nil
}

func (s *Service) deleteEnvironment(in struct{ ComputeEnvironment string }) (document, error) {
	e, err := s.writableEnvironment(in.ComputeEnvironment)
	on := func(j *Job) bool { return j.On == e }
	switch {
	case err != nil:
		return nil, err
	case e.State != Disabled:
		return nil, refuse("Cannot delete, the compute environment must be DISABLED")
	case s.w.Now().Before(e.heldTill) || slices.ContainsFunc(s.Queues(), func(q *Queue) bool { return q.lists(e) }):
		return nil, refuse("Cannot delete, found existing JobQueue relationship")
	case !s.Switches.DeleteKillsJobs && slices.ContainsFunc(s.jobs, func(j *Job) bool { return on(j) && !j.Ended() }):
		return nil, refuse("Cannot delete, jobs are running")
	}
	s.fail(on, "Its compute environment was deleted")
	s.change(&e.Resource, Deleting, Deleted)
	return document{}, nil
}

// able reports whether jobs can run on it.
func (s *Service) able(e *Environment) bool {
	return e.State == Enabled && e.broken == "" && !s.NeverJoins[e.AMI]
}
