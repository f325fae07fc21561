package sample

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	cd "github.com/aws/aws-sdk-go-v2/service/codedeploy"
	cdtypes "github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
	ec2sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	sdk "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	elbsdk "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"rollcall/internal/sandbox"
)

type rig struct {
	*sandbox.Sandbox
	*Setup
	t   *testing.T
	ecs *sdk.Client
	cd  *cd.Client
	asg *asg.Client
}

func run(t *testing.T, name string, o Options, test func(rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			sb := sandbox.New(sandbox.Options{})
			defer sb.Close()
			r := rig{sb, nil, t, sdk.NewFromConfig(sb.Config()), cd.NewFromConfig(sb.Config()), asg.NewFromConfig(sb.Config())}
			sb.Do(func() { r.Setup = AddAPI(sb, o); AddWorker(sb, Options{}) })
			test(r)
			sb.Do(func() { r.equal("outages", len(r.Service.Outages), 0) })
		})
	})
}

func (r rig) equal(what string, got, want any) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// deploy gives the function that rolls the deployment back.
func (r rig) deploy(arn string) (rollBack func()) {
	ctx := r.t.Context()
	if r.DeploymentGroup == nil {
		must(r.ecs.UpdateService(ctx, &sdk.UpdateServiceInput{Cluster: new(Cluster), Service: new(API), TaskDefinition: &arn}))
		list := must(r.ecs.ListServiceDeployments(ctx, &sdk.ListServiceDeploymentsInput{Cluster: new(Cluster), Service: new(API)}))
		return func() {
			must(r.ecs.StopServiceDeployment(ctx, &sdk.StopServiceDeploymentInput{
				ServiceDeploymentArn: list.ServiceDeployments[0].ServiceDeploymentArn, StopType: "ROLLBACK",
			}))
		}
	}
	var text string
	r.Do(func() { text = r.AppSpec(r.ECS.Definition(arn)) })
	id := must(r.cd.CreateDeployment(ctx, &cd.CreateDeploymentInput{
		ApplicationName: new(API), DeploymentGroupName: new(API),
		Revision: &cdtypes.RevisionLocation{RevisionType: "AppSpecContent", AppSpecContent: &cdtypes.AppSpecContent{Content: &text}},
	})).DeploymentId
	return func() {
		target := must(r.cd.GetDeploymentTarget(ctx, &cd.GetDeploymentTargetInput{DeploymentId: id, TargetId: new("prod:api")}))
		r.equal("task sets", len(target.DeploymentTarget.EcsTarget.TaskSetsInfo), 2)
		must(r.cd.StopDeployment(ctx, &cd.StopDeploymentInput{DeploymentId: id, AutoRollbackEnabled: new(true)}))
	}
}

func (r rig) settlesOn(arn string, shared bool) {
	r.t.Helper()
	time.Sleep(2 * time.Hour)
	s := must(r.ecs.DescribeServices(r.t.Context(), &sdk.DescribeServicesInput{Cluster: new(Cluster), Services: []string{API}})).Services[0]
	r.equal("definition", *s.TaskDefinition, arn)
	r.equal("deployments", len(s.Deployments)+len(s.TaskSets), 1)
	r.equal("providers", len(s.CapacityProviderStrategy), 1)
	for _, d := range s.Deployments {
		r.equal("rollout", d.RolloutState, types.DeploymentRolloutStateCompleted)
	}
	r.Do(func() {
		r.equal("shared a host", len(r.Service.SharedHosts) > 0, shared)
		r.equal("hosts", len(r.Group.InstanceIDs()), 1)
	})
}

func TestDeployments(t *testing.T) {
	for _, c := range []Controller{CodeDeploy, Rolling, BlueGreen} {
		run(t, string(c)+" plain", Options{Controller: c}, func(r rig) {
			r.deploy(r.Next.ARN)
			r.settlesOn(r.Next.ARN, true)
		})
		run(t, string(c)+" rolled back", Options{Controller: c}, func(r rig) {
			blue := r.Service.Definition.ARN
			r.Do(func() { r.ECS.Unhealthy = func(image string) bool { return image == NextImage } })
			rollBack := r.deploy(r.Next.ARN)
			time.Sleep(10 * time.Minute)
			rollBack()
			r.settlesOn(blue, true)
		})
		run(t, string(c)+" fenced, then the idle host is reclaimed", Options{Controller: c}, fenced)
	}
	run(t, "a time-out rolls back, and managed protection spares the busy host", Options{ManagedProtection: true}, func(r rig) {
		blue := r.Service.Definition.ARN
		r.Do(func() { r.Service.NewTasksFail = true })
		r.deploy(r.Next.ARN)
		r.settlesOn(blue, true)
	})
	run(t, "managed scaling finds a seat", Options{InstanceType: "t2.large"}, func(r rig) {
		r.Do(func() { r.Group.Zones = r.Group.Zones[:1] })
		r.deploy(r.Next.ARN)
		r.settlesOn(r.Next.ARN, false)
	})
}

func fenced(r rig) {
	ctx := r.t.Context()
	group := must(r.asg.DescribeAutoScalingGroups(ctx, &asg.DescribeAutoScalingGroupsInput{
		AutoScalingGroupNames: []string{APIHosts},
	})).AutoScalingGroups[0]
	versions := must(ec2sdk.NewFromConfig(r.Config()).DescribeLaunchTemplateVersions(ctx, &ec2sdk.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: group.LaunchTemplate.LaunchTemplateId, Versions: []string{*group.LaunchTemplate.Version},
	}))
	r.equal("type", string(versions.LaunchTemplateVersions[0].LaunchTemplateData.InstanceType), "m5.xlarge")
	health := must(elbsdk.NewFromConfig(r.Config()).DescribeTargetHealth(ctx, &elbsdk.DescribeTargetHealthInput{
		TargetGroupArn: &r.Service.TargetGroup.ARN,
	}))
	r.equal("target", string(health.TargetHealthDescriptions[0].TargetHealth.State), "healthy")
	old := must(r.ecs.ListContainerInstances(ctx, &sdk.ListContainerInstancesInput{
		Cluster: new(Cluster), Filter: new("ec2InstanceId in [" + *group.Instances[0].InstanceId + ",i-0]"),
	}))
	must(r.ecs.PutAttributes(ctx, &sdk.PutAttributesInput{
		Cluster: new(Cluster), Attributes: []types.Attribute{{Name: new("fence"), TargetId: &old.ContainerInstanceArns[0]}},
	}))
	must(r.asg.SuspendProcesses(ctx, &asg.SuspendProcessesInput{
		AutoScalingGroupName: new(APIHosts), ScalingProcesses: []string{"AZRebalance"},
	}))
	for range 2 {
		must(r.asg.LaunchInstances(ctx, &asg.LaunchInstancesInput{
			AutoScalingGroupName: new(APIHosts), ClientToken: new("once"),
			RequestedCapacity: aws.Int32(1), AvailabilityZones: group.AvailabilityZones[:1],
		}))
	}
	r.equal("activities", len(must(r.asg.DescribeScalingActivities(ctx,
		&asg.DescribeScalingActivitiesInput{AutoScalingGroupName: new(APIHosts)})).Activities), 2)
	d := must(r.ecs.DescribeTaskDefinition(ctx, &sdk.DescribeTaskDefinitionInput{TaskDefinition: new(API)})).TaskDefinition
	green := must(r.ecs.RegisterTaskDefinition(ctx, &sdk.RegisterTaskDefinitionInput{
		Family: d.Family, Cpu: d.Cpu, Memory: d.Memory, NetworkMode: d.NetworkMode, ContainerDefinitions: d.ContainerDefinitions,
		PlacementConstraints: []types.TaskDefinitionPlacementConstraint{{Type: "memberOf", Expression: new("attribute:fence !exists")}},
	})).TaskDefinition.TaskDefinitionArn
	time.Sleep(time.Minute)
	r.Do(func() { r.Group.Members()[1].SetProtected(true) })
	r.deploy(*green)
	r.settlesOn(*green, false)
}

func TestFreshRollbackID(t *testing.T) {
	for _, c := range []Controller{Rolling, BlueGreen} {
		run(t, string(c), Options{Controller: c}, func(r rig) {
			blue, id := r.Service.Definition.ARN, r.Service.Serving().ID
			r.Do(func() { r.ECS.Switches.RollbackUnderFreshID = true })
			rollBack := r.deploy(r.Next.ARN)
			time.Sleep(2 * time.Minute)
			rollBack()
			time.Sleep(2 * time.Hour)
			r.Do(func() {
				r.equal("definition", r.Service.Definition.ARN, blue)
				r.equal("deployments", len(r.Service.Deployments), 1)
				r.equal("same id", r.Service.Serving().ID == id, false)
			})
		})
	}
}

func TestDefinitionsKeepUnknownMembers(t *testing.T) {
	run(t, "raw", Options{}, func(r rig) {
		for extra, status := range map[string]int{
			`"novel":{"a":1}`: 200, `"revision":1`: 400, `"tags":[]`: 400, `"tags":[{"key":"aws:x"}]`: 400,
		} {
			body := `{"family":"raw","containerDefinitions":[{"name":"c","image":"i"}],` + extra + `}`
			request := httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, "/", strings.NewReader(body))
			request.Header.Set("Authorization", "Credential=key/date/region/ecs/aws4_request")
			request.Header.Set("X-Amz-Target", "ECS.RegisterTaskDefinition")
			reply := httptest.NewRecorder()
			r.API().ServeHTTP(reply, request)
			r.equal(extra, reply.Code, status)
			r.equal(extra+" comes back", strings.Contains(reply.Body.String(), extra), status == http.StatusOK)
		}
	})
}
