//go:build interop

package acceptance_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/cloud"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/acceptance/probes"
	"rollcall/internal/tests/interop"
)

// mirror repeats in the sandbox what has been done on moto.
type mirror struct {
	t *testing.T
	*sandbox.Sandbox
	// templates go by moto's ids.
	templates map[string]*ec2.LaunchTemplate
}

func newMirror(t *testing.T, sb *sandbox.Sandbox) *mirror {
	sb.Do(func() {
		sb.CodeDeploy.Bucket, sb.S3.Endless = bucket, bucket
		sb.ECR.Repository(sample.APIImage).Push("1.0", "first")
		sb.ECR.Repository(sample.APIImage).Push("2.0", "second")
		sb.Batch.Definitions[owned.Prefix+"stage"] = batch.Definition{Runs: time.Minute}
	})
	// No user-data runs, so the daemons are given what it would set.
	for group, application := range map[string]string{"shop-web": "shop", "api": ""} {
		settings := config.Default()
		if settings.Table = owned.Prefix + "table"; application != "" {
			settings.CodeDeploy.Application, settings.CodeDeploy.Group = owned.Prefix+application, "web"
		}
		wanted := func(i *ec2.Instance) bool { return i.Tags["rollcall"] == owned.Prefix+group }
		t.Cleanup(daemons.Start(sb, daemons.Options{Config: settings, Wanted: wanted}).Close)
	}
	return &mirror{t, sb, map[string]*ec2.LaunchTemplate{}}
}

func between(s, before, after string) string {
	_, s, _ = strings.Cut(s, before)
	s, _, _ = strings.Cut(s, after)
	return s
}

func (m *mirror) decode(c call, into any) {
	if err := json.Unmarshal(c.body, into); err != nil {
		m.t.Errorf("%s: %v", c, err)
	}
}

func (m *mirror) repeat(c call, reply string) {
	userData, _ := base64.StdEncoding.DecodeString(c.form.Get("LaunchTemplateData.UserData")) // most calls have none
	spec := ec2.Spec{Type: c.form.Get("LaunchTemplateData.InstanceType"), AMI: c.form.Get("LaunchTemplateData.ImageId"), UserData: string(userData)}
	group := m.AutoScaling.Group(c.form.Get("AutoScalingGroupName"))
	switch c.operation {
	case "CreateSubnet":
		m.EC2.AddSubnet(ec2.Subnet{ID: between(reply, "<subnetId>", "<"), Zone: c.form.Get("AvailabilityZone")})
	case "CreateLaunchTemplate":
		m.templates[between(reply, "<launchTemplateId>", "<")] = m.EC2.CreateLaunchTemplate(c.form.Get("LaunchTemplateName"), spec)
	case "CreateLaunchTemplateVersion":
		m.templates[c.form.Get("LaunchTemplateId")].AddVersion(spec)
	case "CreateAutoScalingGroup":
		m.createGroup(c)
	case "PutLifecycleHook": // the provider keeps a new group empty until it has its hooks
		group.PutHook(interop.HookOf(m.t, c.form))
		m.fill(group)
	case "DeleteAutoScalingGroup":
		if group != nil {
			group.Delete()
		}
	case "CreateCluster":
		var in struct{ ClusterName string }
		m.decode(c, &in)
		m.ECS.CreateCluster(in.ClusterName)
	case "CreateService":
		m.createService(c)
	case "CreateDeploymentGroup", "UpdateDeploymentGroup":
		m.putDeploymentGroup(c)
	}
}

var clusterInUserData = regexp.MustCompile(`ECS_CLUSTER=([\w-]+)`)

func (m *mirror) createGroup(c call) {
	spec := autoscaling.GroupSpec{
		Name: c.form.Get("AutoScalingGroupName"), Subnets: m.subnets(strings.Split(c.form.Get("VPCZoneIdentifier"), ",")),
		LaunchTemplate: m.templates[c.form.Get("LaunchTemplate.LaunchTemplateId")], TemplateVersion: c.form.Get("LaunchTemplate.Version"),
		Template: ec2.Spec{Tags: map[string]string{c.form.Get("Tags.member.1.Key"): c.form.Get("Tags.member.1.Value")}},
	}
	group := m.AutoScaling.CreateGroup(spec)
	launch, _ := spec.LaunchTemplate.Version(spec.TemplateVersion)
	if cluster := clusterInUserData.FindStringSubmatch(launch.UserData); cluster != nil {
		m.ECS.Cluster(cluster[1]).AddGroup(spec.Name)
	}
	if spec.Name == probes.Name {
		m.fill(group)
	}
}

// fill sizes a group as on AWS. moto cannot launch from a template's later version if that has user-data, so there the fleet is empty.
func (m *mirror) fill(g *autoscaling.Group) {
	size := cmp.Or(map[string]int{probes.Name: probes.Hosts, owned.Prefix + "api-hosts": 1}[g.Name], 2)
	if err := g.Resize(size, 2*size, size); err != nil {
		m.t.Error(err)
	}
	g.FinishBoots() // so its hosts miss CodeDeploy's hook
}

func (m *mirror) subnets(ids []string) (subnets ec2.Subnets) {
	for _, id := range ids {
		subnet, _ := m.EC2.Subnet(id) // CreateSubnet has been repeated
		subnets = append(subnets, subnet)
	}
	return subnets
}

func (m *mirror) createService(c call) {
	var in struct {
		Cluster, ServiceName, TaskDefinition string
		DesiredCount                         int
		CapacityProviderStrategy             []ecs.Share
		DeploymentController                 struct{ Type ecs.Controller }
		NetworkConfiguration                 struct {
			AwsvpcConfiguration struct{ Subnets, SecurityGroups []string }
		}
	}
	m.decode(c, &in)
	network := in.NetworkConfiguration.AwsvpcConfiguration
	spec := ecs.ServiceSpec{
		Name: in.ServiceName, Definition: m.ECS.Definition(in.TaskDefinition), Desired: in.DesiredCount, Controller: in.DeploymentController.Type,
		Providers: in.CapacityProviderStrategy, Subnets: m.subnets(network.Subnets), SecurityGroups: network.SecurityGroups,
	}
	if spec.Controller == ecs.CodeDeploy {
		spec.TargetGroup = m.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: spec.Name + "-blue"})
		spec.AlternateGroup = m.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: spec.Name + "-green"})
	}
	if _, err := m.ECS.Cluster(cloud.LastPart(in.Cluster)).CreateService(spec); err != nil {
		m.t.Error(err)
	}
}

func (m *mirror) putDeploymentGroup(c call) {
	var in struct {
		ApplicationName, DeploymentGroupName, OutdatedInstancesStrategy string
		AutoScalingGroups                                               []string
		EC2TagFilters                                                   []codedeploy.TagFilter
		AutoRollbackConfiguration                                       struct{ Enabled bool }
		ECSServices                                                     []struct{ ClusterName, ServiceName string }
	}
	m.decode(c, &in)
	if c.operation == "UpdateDeploymentGroup" { // only the fleet's is updated, for its new Auto Scaling group
		all := m.CodeDeploy.Groups()
		g := all[slices.IndexFunc(all, func(g *codedeploy.Group) bool { return g.Application == in.ApplicationName })]
		g.Detach(g.AutoScalingGroups[0])
		g.Attach(in.AutoScalingGroups[0])
		return
	}
	spec := codedeploy.GroupSpec{
		Application: in.ApplicationName, Name: in.DeploymentGroupName, AutoScalingGroups: in.AutoScalingGroups, TagFilters: in.EC2TagFilters,
		AutoRollback: in.AutoRollbackConfiguration.Enabled, IgnoreOutdated: in.OutdatedInstancesStrategy == "IGNORE", InstallTime: 2 * time.Minute,
		Fails: func(id, _ string) *codedeploy.Failure {
			return map[string]*codedeploy.Failure{"yes": {}}[m.EC2.Instance(id).Tags[probes.FailTag]]
		},
	}
	if slices.ContainsFunc(probes.All, func(p probes.Probe) bool { return p.Name == spec.Name && p.Group.Hangs }) {
		spec.InstallTime = 7 * time.Hour
	}
	for _, s := range in.ECSServices {
		spec.ECS = &codedeploy.ECSSpec{Service: m.ECS.Cluster(s.ClusterName).Workload(s.ServiceName), TerminationWait: 5 * time.Minute}
	}
	m.CodeDeploy.CreateGroup(spec)
}
