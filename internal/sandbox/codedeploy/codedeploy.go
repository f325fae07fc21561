// Package codedeploy is the sandbox's CodeDeploy, for EC2 instances and ECS
// services. Methods assume that the world is held.
package codedeploy

import (
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/s3"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Bucket holds every revision, unless the Service names another. A revision is named by its key there.
// If an object has really been put at the key, and the deployment names its ETag, that follows after pinMark.
const Bucket = "releases"

const pinMark = "@etag="

// Service is CodeDeploy.
type Service struct {
	wire.JSON
	Switches Switches
	// ManualAgents keeps agents from starting at boot until StartAgent is called.
	ManualAgents bool
	Bucket       string

	w           *world.World
	ec2         *ec2.Service
	scaling     *autoscaling.Service
	alarms      *cloudwatch.Service
	objects     *s3.Service
	groups      []*Group
	deployments []*Deployment
	byID        map[string]*Deployment
	configs     map[string]minHealthy
	agents      map[string]*agent
	appSpecs    map[string]appSpec
	bucket      world.Bucket
}

// minHealthy is a deployment config: how many of a fleet must stay in service.
type minHealthy func(fleet int) int

// The built-in deployment configs.
const (
	OneAtATime  = "CodeDeployDefault.OneAtATime"
	HalfAtATime = "CodeDeployDefault.HalfAtATime"
	AllAtOnce   = "CodeDeployDefault.AllAtOnce"
)

// New returns a CodeDeploy with no groups.
func New(w *world.World, instances *ec2.Service, scaling *autoscaling.Service, alarms *cloudwatch.Service, objects *s3.Service) *Service {
	s := &Service{
		Bucket: Bucket, w: w, ec2: instances, scaling: scaling, alarms: alarms, objects: objects,
		byID: map[string]*Deployment{}, agents: map[string]*agent{}, appSpecs: map[string]appSpec{},
		configs: map[string]minHealthy{
			OneAtATime:   func(fleet int) int { return fleet - 1 },
			HalfAtATime:  func(fleet int) int { return min((fleet+1)/2, fleet-1) },
			ECSAllAtOnce: func(int) int { return 0 },
			ECSLinear:    func(int) int { return 0 },
			ECSCanary:    func(int) int { return 0 },
			AllAtOnce:    func(int) int { return 0 },
		},
	}
	s.JSON = wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{
		"ListApplications":          wire.Op(s.listApplications),
		"ListDeploymentGroups":      wire.Op(s.listGroups),
		"GetApplicationRevision":    wire.Op(s.getRevision),
		"ContinueDeployment":        wire.Op(s.continueDeployment),
		"StopDeployment":            wire.Op(s.stopDeployment),
		"GetDeploymentConfig":       wire.Op(s.getConfig),
		"GetDeploymentGroup":        wire.Op(s.getGroup),
		"CreateDeployment":          wire.Op(s.createDeployment),
		"GetDeployment":             wire.Op(s.getDeployment),
		"BatchGetDeployments":       wire.Op(s.batchGetDeployments),
		"ListDeployments":           wire.Op(s.listDeployments),
		"ListDeploymentTargets":     wire.Op(s.listTargets),
		"GetDeploymentTarget":       wire.Op(s.getTarget),
		"BatchGetDeploymentTargets": wire.Op(s.batchGetTargets),
	}}
	instances.Observe(s.onInstance)
	scaling.Observe(s.onMember)
	alarms.Observe(s.onAlarm)
	return s
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	const burst = 5
	if s.Switches.RateLimited && !s.bucket.Take(s.w.Now(), 1, burst) {
		return wire.Response{}, s.Throttled()
	}
	return s.JSON.Serve(r)
}

// CreateHostCountConfig adds a deployment config that keeps this many hosts healthy.
func (s *Service) CreateHostCountConfig(name string, hosts int) {
	s.configs[name] = func(int) int { return hosts }
}

// Deployments returns every group's deployments, oldest first.
func (s *Service) Deployments() []*Deployment { return s.deployments }

// Groups returns every deployment group.
func (s *Service) Groups() []*Group { return s.groups }
