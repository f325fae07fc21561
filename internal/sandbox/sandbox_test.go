package sandbox_test

import (
	"context"
	"errors"
	"io"
	"net/http/httptest"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	asapi "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	cdapi "github.com/aws/aws-sdk-go-v2/service/codedeploy"
	ec2api "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

// account has two instances that serve v1, and three new ones that the launch hook missed.
type account struct {
	*sandbox.Sandbox
	t          *testing.T
	asg        *autoscaling.Group
	group      *codedeploy.Group
	old, fresh []string
	cd         *cdapi.Client
	as         *asapi.Client
}

func run(t *testing.T, name string, test func(*account)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := &account{Sandbox: sandbox.New(sandbox.Options{}), t: t}
			defer a.Close()
			cfg := a.Config()
			cfg.RetryMaxAttempts = 1
			a.cd, a.as = cdapi.NewFromConfig(cfg), asapi.NewFromConfig(cfg)
			a.Do(func() {
				a.asg = a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 5, Max: 9})
				a.asg.FinishBoots()
				a.old, a.fresh = a.asg.InstanceIDs()[:2], a.asg.InstanceIDs()[2:]
				a.group = a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "web", AutoScalingGroups: []string{"web"}})
				a.group.SeedRelease("v1", time.Hour, a.old...)
			})
			test(a)
		})
	})
}

func (a *account) equal(got, want any) {
	a.t.Helper()
	if !reflect.DeepEqual(got, want) {
		a.t.Errorf("got %+v, want %+v", got, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func code[T any](_ T, err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	if err != nil {
		return "no reply"
	}
	return ""
}

func (a *account) catchUp(ctx context.Context) (*cdapi.CreateDeploymentOutput, error) {
	return a.cd.CreateDeployment(ctx, &cdapi.CreateDeploymentInput{
		ApplicationName: new("shop"), DeploymentGroupName: new("web"), UpdateOutdatedInstancesOnly: true,
	})
}

func (a *account) metadata(id, path string) string {
	out := must(imds.NewFromConfig(a.HostConfig(id)).GetMetadata(a.t.Context(), &imds.GetMetadataInput{Path: path}))
	return string(must(io.ReadAll(out.Content)))
}

func (a *account) state(id string) string {
	out := must(a.as.DescribeAutoScalingInstances(a.t.Context(), &asapi.DescribeAutoScalingInstancesInput{InstanceIds: []string{id}}))
	if len(out.AutoScalingInstances) == 0 {
		return "gone"
	}
	return *out.AutoScalingInstances[0].LifecycleState
}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault gateway.Fault
		code  string
		made  int
	}{
		"throttle":     {gateway.Fault{Failure: gateway.Throttle}, "ThrottlingException", 0},
		"deny":         {gateway.Fault{Failure: gateway.Deny}, "AccessDeniedException", 0},
		"error before": {gateway.Fault{Failure: gateway.ErrorBefore}, "InternalFailure", 0},
		"error after":  {gateway.Fault{Failure: gateway.ErrorAfter}, "InternalFailure", 1},
		"drop":         {gateway.Fault{Failure: gateway.Drop}, "no reply", 0},
		"hang up":      {gateway.Fault{Failure: gateway.HangUp}, "no reply", 1},
		"lands late":   {gateway.Fault{Delay: time.Minute}, "no reply", 1},
		"other caller": {gateway.Fault{Failure: gateway.Drop, Caller: "i-1"}, "", 1},
	} {
		run(t, name, func(a *account) {
			a.Inject(c.fault)
			ctx, cancel := context.WithTimeout(a.t.Context(), time.Second)
			defer cancel()
			a.equal(code(a.catchUp(ctx)), c.code)
			time.Sleep(time.Hour)
			a.Do(func() { a.equal(len(a.group.Deployments())-1, c.made) })
		})
	}
}

func TestInstances(t *testing.T) {
	run(t, "identity", func(a *account) {
		ctx, id := a.t.Context(), a.old[0]
		client := imds.NewFromConfig(a.HostConfig(id))
		a.equal(must(client.GetInstanceIdentityDocument(ctx, nil)).InstanceID, id)
		role := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = client })
		a.equal(must(role.Retrieve(ctx)).AccessKeyID, id)
		a.equal(a.metadata(id, "events/maintenance/scheduled"), "[]")
	})
	run(t, "describe", func(a *account) {
		ctx, client := a.t.Context(), ec2api.NewFromConfig(a.Config())
		out := must(client.DescribeInstances(ctx, &ec2api.DescribeInstancesInput{InstanceIds: a.old}))
		i := out.Reservations[1].Instances[0]
		a.equal([]string{*i.InstanceId, string(i.State.Name), *i.Tags[0].Value}, []string{a.old[1], "running", "web"})
		a.equal(code(client.DescribeInstances(ctx, &ec2api.DescribeInstancesInput{InstanceIds: []string{"i-1"}})), "InvalidInstanceID.NotFound")
		a.equal(code(client.DescribeInstances(ctx, &ec2api.DescribeInstancesInput{DryRun: new(true)})), "NotModelled")
	})
}

func TestAutoScaling(t *testing.T) {
	run(t, "a terminate hook holds until its time-out", func(a *account) {
		ctx, id := a.t.Context(), a.old[0]
		a.Do(func() {
			a.asg.PutHook(autoscaling.Hook{Name: "drain", Transition: autoscaling.Ending, Timeout: time.Minute})
		})
		must(a.as.TerminateInstanceInAutoScalingGroup(ctx, &asapi.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &id, ShouldDecrementDesiredCapacity: new(false),
		}))
		beat := &asapi.RecordLifecycleActionHeartbeatInput{AutoScalingGroupName: new("web"), LifecycleHookName: new("drain"), InstanceId: &id}
		a.equal(a.metadata(id, "autoscaling/target-lifecycle-state"), "Terminated")
		a.equal(code(a.as.RecordLifecycleActionHeartbeat(ctx, beat)), "ValidationError")
		time.Sleep(50 * time.Second)
		must(a.as.RecordLifecycleActionHeartbeat(ctx, beat))
		time.Sleep(50 * time.Second)
		a.equal(a.state(id), "Terminating:Wait")
		time.Sleep(time.Minute)
		a.equal(a.state(id), "gone")
		a.equal(len(must(a.as.DescribeAutoScalingGroups(ctx, nil)).AutoScalingGroups[0].Instances), 5)
	})
	run(t, "a warm instance gets its code on leaving the pool", func(a *account) {
		a.Do(func() { a.asg.WarmPool.Size = 1; a.asg.ScaleTo(5) })
		time.Sleep(2 * time.Minute)
		var id string
		a.Do(func() { id = a.asg.InstanceIDs()[5]; a.equal(a.group.Installed(id), "") })
		a.equal(a.state(id), "Warmed:Stopped")
		must(a.as.SetDesiredCapacity(a.t.Context(), &asapi.SetDesiredCapacityInput{
			AutoScalingGroupName: new("web"), DesiredCapacity: aws.Int32(6),
		}))
		time.Sleep(time.Minute)
		a.equal(a.state(id), "Pending:Wait")
		time.Sleep(time.Minute)
		a.equal(a.state(id), "InService")
		a.Do(func() { a.equal(a.group.Installed(id), "v1") })
	})
}

func TestHostHandlerServesMetadataAndAPI(t *testing.T) {
	a := &account{Sandbox: sandbox.New(sandbox.Options{}), t: t}
	defer a.Close()
	var id string
	a.Do(func() {
		id = a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 1}).InstanceIDs()[0]
	})
	server := httptest.NewServer(a.HostHandler(id))
	defer server.Close()
	role := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.New(imds.Options{Endpoint: server.URL}) })
	a.as = asapi.New(asapi.Options{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: role})
	a.equal(a.state(id), "Pending")
	a.equal(a.Calls()[0].Caller, id)
}
