package sample

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/world"
)

// PoolOptions vary a group whose hosts are to be patched.
type PoolOptions struct {
	// Name is "pool" by default, Hosts 3, and Max twice that.
	Name       string
	Hosts, Max int
	// Services, unless it is 0, puts the hosts in the cluster, with so many services. Each has Tasks tasks, or else 2.
	Services, Tasks int
	// Balanced gives the services a target group each or, with no services, the group.
	Balanced bool
	// AMI is that of the template's first version.
	AMI string
}

// Pool is a group in three zones that launches version 1 of its template. Its methods need the world held.
type Pool struct {
	Group    *autoscaling.Group
	Template *ec2.LaunchTemplate
	Services []*ecs.Workload
	// Cluster is nil if it has no services.
	Cluster *ecs.Cluster
}

// AddPool adds one. Call it inside Do.
func AddPool(sb *sandbox.Sandbox, o PoolOptions) *Pool {
	o.Name, o.Hosts = cmp.Or(o.Name, "pool"), cmp.Or(o.Hosts, 3)
	p := &Pool{Template: sb.EC2.CreateLaunchTemplate(o.Name, ec2.Spec{AMI: o.AMI})}
	spec := autoscaling.GroupSpec{
		Name: o.Name, Min: o.Hosts, Max: cmp.Or(o.Max, 2*o.Hosts), LaunchTemplate: p.Template, TemplateVersion: "1",
	}
	for _, zone := range "abc" {
		spec.Subnets = append(spec.Subnets, sb.EC2.CreateSubnet(world.Region+string(zone)))
	}
	if o.Balanced && o.Services == 0 {
		spec.TargetGroup, spec.DeregistrationDelay = sb.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: o.Name}), 5*time.Minute
	}
	p.Group = sb.AutoScaling.CreateGroup(spec)
	p.Group.FinishBoots()
	if o.Services > 0 {
		p.addServices(sb, o)
	}
	return p
}

func (p *Pool) addServices(sb *sandbox.Sandbox, o PoolOptions) {
	p.Cluster = cluster(sb)
	p.Cluster.AddProvider(ecs.ProviderSpec{Name: o.Name, Group: p.Group, ManagedDraining: true})
	sb.ECR.Repository(WorkerImage).Push("latest", "worker 1")
	for i := range o.Services {
		name := fmt.Sprint("app", i+1)
		spec := ecs.ServiceSpec{
			Name: name, Desired: cmp.Or(o.Tasks, 2), Providers: []ecs.Share{{Provider: o.Name, Weight: 1}},
			Definition: must(sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: name, Image: WorkerImage, CPU: 256, MemoryMiB: 1536})),
		}
		if o.Balanced {
			spec.TargetGroup = sb.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: name})
		}
		p.Services = append(p.Services, must(p.Cluster.CreateService(spec)))
	}
	p.Cluster.Settle()
}

// AMIs lists those of the hosts that count, in order.
func (p *Pool) AMIs() (amis []string) {
	for _, m := range p.Group.Members() {
		if m.Counted() {
			amis = append(amis, m.Instance.AMI)
		}
	}
	slices.Sort(amis)
	return amis
}

// Serves reports whether a host is in service, has booted, and passes any load balancer's checks.
func Serves(m *autoscaling.Member) bool {
	return m.State == autoscaling.InService && m.Instance.Up && (m.Balanced == nil || m.Balanced.State == elb.Healthy)
}

// Serving counts the hosts that serve.
func (p *Pool) Serving() int {
	return len(slices.DeleteFunc(p.Group.Members(), func(m *autoscaling.Member) bool { return !Serves(m) }))
}
