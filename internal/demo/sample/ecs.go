package sample

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/world"
)

// The names of the ECS set-ups. The api service's CodeDeploy application and group share its name.
const (
	Cluster     = "prod"
	API         = "api"
	APIHosts    = "api-hosts"
	Worker      = "worker"
	WorkerHosts = "worker-hosts"
	Site        = "site"

	registry    = world.Account + ".dkr.ecr." + world.Region + ".amazonaws.com/"
	APIImage    = registry + "api:1.0"
	NextImage   = registry + "api:2.0"
	WorkerImage = registry + "worker:latest"
	SiteImage   = registry + "site:latest"
)

// What a real task definition has besides, with the empty lists and the defaults that ECS fills in.
const (
	taskMembers = `{"requiresCompatibilities": [%[2]s], "volumes": [{"name": "scratch", "host": {}}], "placementConstraints": [],
		"taskRoleArn": "arn:aws:iam::123456789012:role/%[1]s", "executionRoleArn": "arn:aws:iam::123456789012:role/%[1]s-execution"}`
	containerMembers = `{"command": ["serve"], "entryPoint": [], "links": [], "volumesFrom": [], "systemControls": [],
		"environment": [{"name": "STAGE", "value": "prod"}, {"name": "FEATURES", "value": ""}],
		"secrets": [{"name": "DATABASE_URL", "valueFrom": "arn:aws:ssm:us-east-1:123456789012:parameter/%[1]s/database"}],
		"mountPoints": [{"sourceVolume": "scratch", "containerPath": "/tmp", "readOnly": false}],
		"linuxParameters": {"capabilities": {}, "devices": [], "initProcessEnabled": true},
		"privileged": false, "readonlyRootFilesystem": true, "pseudoTerminal": false, "dnsServers": [], "extraHosts": [],
		"logConfiguration": {"logDriver": "awslogs", "options": {"awslogs-group": "/ecs/%[1]s", "awslogs-region": "us-east-1"}}}`
)

// Controller is how a service is deployed.
type Controller string

// The controllers.
const (
	CodeDeploy Controller = "codedeploy"
	Rolling    Controller = "rolling"
	BlueGreen  Controller = "bluegreen"
)

// Options vary an ECS set-up. Every field has a default.
type Options struct {
	Controller     Controller
	InstanceType   string
	CPU, MemoryMiB int
	// Tasks defaults to 1, Hosts to Tasks, and MaxHosts to twice Hosts.
	Tasks, Hosts, MaxHosts int
	// Wait is how long blue stays once the traffic has moved: 5 minutes by default.
	Wait time.Duration
	// Daemons adds the hook that rollcalld completes. It starts no daemon.
	Daemons           bool
	ManagedProtection bool
	Breaker           ecs.Breaker
	// EC2Only leaves Fargate out of the task definition's compatibilities.
	EC2Only bool
	// Spot gives a Fargate service a strategy in place of a launch type: one task on FARGATE, and the rest on FARGATE_SPOT.
	Spot bool
}

// Setup is a service and its hosts, if it has any.
type Setup struct {
	Cluster  *ecs.Cluster
	Service  *ecs.Workload
	Group    *autoscaling.Group
	Template *ec2.LaunchTemplate
	// Next is api:2, or nil.
	Next *ecs.Definition
	// DeploymentGroup is nil under the other controllers.
	DeploymentGroup *codedeploy.Group
}

// AddAPI adds the steady service api: by default one task of 1024 CPU and 4096
// MiB, deployed by CodeDeploy, on an m5.xlarge. Its group spans two subnets, of
// which it uses the first. Call it inside Do.
func AddAPI(sb *sandbox.Sandbox, o Options) *Setup {
	o.Controller, o.InstanceType = cmp.Or(o.Controller, CodeDeploy), cmp.Or(o.InstanceType, "m5.xlarge")
	o.CPU, o.MemoryMiB = cmp.Or(o.CPU, 1024), cmp.Or(o.MemoryMiB, 4096)
	sb.ECR.Repository(APIImage).Push("1.0", "api 1.0")
	sb.ECR.Repository(APIImage).Push("2.0", "api 2.0")
	s := add(sb, o, APIHosts, ecs.DefinitionSpec{Family: API, Image: APIImage, AWSVPC: true})
	next := s.Service.Definition.DefinitionSpec
	next.Image = NextImage
	s.Next = must(sb.ECS.RegisterDefinition(next))
	return s
}

// AddWorker adds the steady service worker: by default one rolling task with no
// load balancer, on a t3.medium of its own. Call it inside Do.
func AddWorker(sb *sandbox.Sandbox, o Options) *Setup {
	o.Controller, o.InstanceType = cmp.Or(o.Controller, Rolling), cmp.Or(o.InstanceType, "t3.medium")
	o.CPU, o.MemoryMiB = cmp.Or(o.CPU, 512), cmp.Or(o.MemoryMiB, 1024)
	sb.ECR.Repository(WorkerImage).Push("latest", "worker 1")
	return add(sb, o, WorkerHosts, ecs.DefinitionSpec{Family: Worker, Image: WorkerImage})
}

// siteMembers has the stream prefix that Fargate requires.
const siteMembers = `{"command": ["serve"], "environment": [{"name": "STAGE", "value": "prod"}],
	"logConfiguration": {"logDriver": "awslogs",
		"options": {"awslogs-group": "/ecs/site", "awslogs-region": "us-east-1", "awslogs-stream-prefix": "ecs"}}}`

// AddSite adds the steady service site: by default one rolling task on Fargate, behind a load balancer. Call it inside Do.
func AddSite(sb *sandbox.Sandbox, o Options) *Setup {
	o.Controller = cmp.Or(o.Controller, Rolling)
	sb.ECR.Repository(SiteImage).Push("latest", "site 1")
	spec := ecs.ServiceSpec{
		Subnets:        ec2.Subnets{sb.EC2.CreateSubnet(world.Region + "a"), sb.EC2.CreateSubnet(world.Region + "b")},
		SecurityGroups: []string{"sg-0517e"}, Fargate: !o.Spot, PlatformVersion: "1.4.0",
	}
	if o.Spot {
		spec.Providers = []ecs.Share{{Provider: ecs.Fargate, Base: 1}, {Provider: ecs.FargateSpot, Weight: 1}}
	}
	s := &Setup{Cluster: cluster(sb)}
	s.addService(sb, o, spec, ecs.DefinitionSpec{
		Family: Site, Image: SiteImage, AWSVPC: true, CPU: 256, MemoryMiB: 512,
		Members:          `{"requiresCompatibilities": ["FARGATE"], "executionRoleArn": "arn:aws:iam::123456789012:role/site-execution"}`,
		ContainerMembers: siteMembers,
	})
	return s
}

func cluster(sb *sandbox.Sandbox) *ecs.Cluster {
	if c := sb.ECS.Cluster(Cluster); c != nil {
		return c
	}
	return sb.ECS.CreateCluster(Cluster)
}

func add(sb *sandbox.Sandbox, o Options, hosts string, task ecs.DefinitionSpec) *Setup {
	o.Hosts = cmp.Or(o.Hosts, o.Tasks, 1)
	s := addHosts(sb, o, hosts)
	task.CPU, task.MemoryMiB = o.CPU, o.MemoryMiB
	compatible := `"EC2", "FARGATE"`
	if o.EC2Only {
		compatible = `"EC2"`
	}
	task.Members, task.ContainerMembers = fmt.Sprintf(taskMembers, task.Family, compatible), fmt.Sprintf(containerMembers, task.Family)
	spec := ecs.ServiceSpec{Providers: []ecs.Share{{Provider: hosts, Weight: 1}}}
	if task.AWSVPC {
		spec.Subnets = s.Group.Subnets[:1]
	}
	s.addService(sb, o, spec, task)
	return s
}

// addService is given a spec that says only where the tasks run.
func (s *Setup) addService(sb *sandbox.Sandbox, o Options, spec ecs.ServiceSpec, task ecs.DefinitionSpec) {
	o.Wait = cmp.Or(o.Wait, 5*time.Minute)
	spec.Name, spec.Definition, spec.Desired = task.Family, must(sb.ECS.RegisterDefinition(task)), cmp.Or(o.Tasks, 1)
	spec.BlueGreen, spec.BakeTime, spec.Breaker = o.Controller == BlueGreen, o.Wait, o.Breaker
	if task.AWSVPC || o.Controller != Rolling {
		spec.TargetGroup = sb.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: spec.Name + "-blue"})
	}
	if o.Controller != Rolling {
		spec.AlternateGroup = sb.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: spec.Name + "-green"})
	}
	if o.Controller == CodeDeploy {
		spec.Controller = ecs.CodeDeploy
	}
	s.Service = must(s.Cluster.CreateService(spec))
	s.Cluster.Settle()
	if o.Controller == CodeDeploy {
		s.DeploymentGroup = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: spec.Name, Name: spec.Name, AutoRollback: true,
			ECS: &codedeploy.ECSSpec{Service: s.Service, TerminationWait: o.Wait},
		})
	}
}

func addHosts(sb *sandbox.Sandbox, o Options, name string) *Setup {
	s := &Setup{Cluster: cluster(sb), Template: sb.EC2.CreateLaunchTemplate(name, ec2.Spec{Type: o.InstanceType})}
	// The first hosts all start in the zone that the service can use.
	subnets := ec2.Subnets{sb.EC2.CreateSubnet(world.Region + "a"), sb.EC2.CreateSubnet(world.Region + "b")}
	s.Group = sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{
		Name: name, Min: o.Hosts, Max: cmp.Or(o.MaxHosts, 2*o.Hosts), Subnets: subnets[:1],
		LaunchTemplate: s.Template, TemplateVersion: ec2.Latest,
	})
	if o.Hosts > 1 {
		subnets[1] = sb.EC2.CreateSubnet(subnets[0].Zone) // or AZRebalance would move hosts out of the service's reach
	}
	s.Group.Subnets, s.Group.Zones = subnets, subnets.Zones()
	if o.Daemons {
		s.Group.PutHook(autoscaling.Hook{
			Name: config.Default().Drain.Hook, Transition: autoscaling.Ending, Timeout: 5 * time.Minute, Default: autoscaling.Continue,
		})
	}
	s.Cluster.AddProvider(ecs.ProviderSpec{
		Name: name, Group: s.Group, ManagedScaling: true, ManagedDraining: true, ManagedProtection: o.ManagedProtection,
	})
	s.Group.TrackCPU(1)
	s.Group.FinishBoots()
	return s
}

// AppSpec is what an ordinary pipeline would send to deploy a revision.
func (s *Setup) AppSpec(d *ecs.Definition) string {
	var strategy []string
	for _, share := range s.Service.Providers {
		strategy = append(strategy, fmt.Sprintf("{CapacityProvider: %q, Base: %d, Weight: %d}", share.Provider, share.Base, share.Weight))
	}
	return fmt.Sprintf(`version: 0.0
Resources:
  - TargetService:
      Type: AWS::ECS::Service
      Properties:
        TaskDefinition: %q
        LoadBalancerInfo: {ContainerName: %q, ContainerPort: %d}
        CapacityProviderStrategy: [%s]
`, d.ARN, d.Family, ecs.Port, strings.Join(strategy, ", "))
}

// must is for errors that only a mistake in a set-up can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
