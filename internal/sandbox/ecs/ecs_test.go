package ecs_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
)

var cluster = aws.String("prod")

// account has two hosts. The first runs the one task of web; both run a daemon.
type account struct {
	*sandbox.Sandbox
	t    *testing.T
	api  *sdk.Client
	web  *ecs.Workload
	task *ecs.Task
	host *ecs.Host
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func scenario(t *testing.T, name string, spec ecs.ServiceSpec, fn func(account)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := account{Sandbox: sandbox.New(sandbox.Options{}), t: t}
			defer a.Close()
			a.api = sdk.NewFromConfig(a.Config(), func(o *sdk.Options) { o.Retryer = aws.NopRetryer{} })
			a.Do(func() {
				c := a.ECS.CreateCluster(*cluster)
				c.AddGroup("hosts")
				a.AutoScaling.CreateGroup(autoscaling.GroupSpec{
					Name: "hosts", Desired: 2, WarmPool: autoscaling.WarmPool{Size: 1},
					Hooks: []autoscaling.Hook{{Name: "drain", Transition: autoscaling.Ending, Timeout: time.Minute}},
				}).FinishBoots()
				spec.Name, spec.Desired, spec.TargetGroup = "web", 1, a.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: "web"})
				spec.Definition = must(a.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "web", MemoryMiB: 4096, AWSVPC: true}))
				a.web = must(c.CreateService(spec))
				logs := must(a.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "logs", MemoryMiB: 128}))
				must(c.CreateService(ecs.ServiceSpec{Name: "logs", Definition: logs, Strategy: ecs.Daemon}))
				c.Settle()
				a.task = a.web.Tasks()[0]
				a.host = a.task.Host
			})
			fn(a)
		})
	})
}

func (a account) check(ok bool, format string, args ...any) {
	a.t.Helper()
	if !ok {
		a.t.Errorf(format, args...)
	}
}

func (a account) drain() (*sdk.UpdateContainerInstancesStateOutput, error) {
	return a.api.UpdateContainerInstancesState(a.t.Context(), &sdk.UpdateContainerInstancesStateInput{
		Cluster: cluster, ContainerInstances: []string{a.host.ARN}, Status: types.ContainerInstanceStatusDraining,
	})
}

func (a account) status() ecs.TaskStatus {
	out := must(a.api.DescribeTasks(a.t.Context(), &sdk.DescribeTasksInput{Cluster: cluster, Tasks: []string{a.task.ARN}}))
	return ecs.TaskStatus(*out.Tasks[0].LastStatus)
}

func (a account) described() types.ContainerInstance {
	in := &sdk.DescribeContainerInstancesInput{Cluster: cluster, ContainerInstances: []string{a.host.ARN}}
	return must(a.api.DescribeContainerInstances(a.t.Context(), in)).ContainerInstances[0]
}

func (a account) agent(path string) (string, error) {
	r := must(http.NewRequestWithContext(a.t.Context(), http.MethodGet, sandbox.AgentURL+path, nil))
	reply, err := a.HostConfig(a.host.Instance.ID).HTTPClient.Do(r)
	if err != nil {
		return "", err
	}
	body := must(io.ReadAll(reply.Body))
	return string(body), reply.Body.Close()
}

func TestDrain(t *testing.T) {
	scenario(t, "health first and daemons last", ecs.ServiceSpec{}, func(a account) {
		must(a.drain())
		time.Sleep(2 * time.Minute)
		listed := must(a.api.ListTasks(a.t.Context(), &sdk.ListTasksInput{Cluster: cluster, ContainerInstance: &a.host.ARN})).TaskArns
		a.check(a.status() == ecs.Deactivating, "task is %s", a.status())
		a.check(len(listed) == 1 && listed[0] != a.task.ARN && a.described().RunningTasksCount == 1, "a stopping task shows: %v", listed)
		for !strings.Contains(must(a.agent("/v1/tasks?taskarn="+a.task.ARN)), `"KnownStatus":"STOPPED"`) {
			time.Sleep(time.Second)
		}
		a.check(a.status() == ecs.Stopping, "when the agent says STOPPED, ECS says %s", a.status())
		time.Sleep(time.Hour)
		a.Do(func() {
			var states []ecs.TaskStatus
			for _, c := range a.task.History {
				states = append(states, c.To.Last)
			}
			want := []ecs.TaskStatus{
				ecs.Provisioning, ecs.Pending, ecs.Activating, ecs.Running, ecs.Deactivating, ecs.Stopping, ecs.Deprovisioning, ecs.Stopped,
			}
			a.check(slices.Equal(states, want), "states: %v", states)
			a.check(a.host.Tasks()[0].ExitedAt.After(a.task.StoppedAt), "the daemon did not stop last")
			a.check(len(a.web.Outages) == 0, "outages: %v", a.web.Outages)
		})
	})
	scenario(t, "0/100 is an outage", ecs.ServiceSpec{Limits: ecs.Limits{Maximum: 100}}, func(a account) {
		must(a.drain())
		time.Sleep(time.Hour)
		a.Do(func() {
			a.check(len(a.web.Outages) == 1 && !a.web.Outages[0].To.IsZero(), "outages: %v", a.web.Outages)
		})
	})
}

func TestBlockedDrain(t *testing.T) {
	for event, c := range map[string]struct {
		spec  ecs.ServiceSpec
		setup func(account)
	}{
		"unable to stop or start": {spec: ecs.ServiceSpec{Limits: ecs.Limits{MinimumHealthy: 100, Maximum: 150}}},
		"missing an attribute":    {spec: ecs.ServiceSpec{Zones: []string{"us-east-1a"}}},
		"MemberOf":                {spec: ecs.ServiceSpec{MemberOf: []string{"attribute:ecs.availability-zone in [us-east-1a]"}}},
		"insufficient memory":     {setup: func(a account) { must(a.host.Cluster.Hosts()[1].RunTask(a.web.Definition)) }},
		"is unhealthy in":         {setup: func(a account) { a.web.NewTasksFail = true }},
		"under protection":        {setup: func(a account) { a.task.Protect(48 * time.Hour) }},
	} {
		scenario(t, event, c.spec, func(a account) {
			if c.setup != nil {
				a.Do(func() { c.setup(a) })
			}
			must(a.drain())
			time.Sleep(24 * time.Hour)
			events := must(a.api.DescribeServices(a.t.Context(), &sdk.DescribeServicesInput{
				Cluster: cluster, Services: []string{"web"},
			})).Services[0].Events
			a.check(slices.ContainsFunc(events, func(e types.ServiceEvent) bool {
				return strings.Contains(*e.Message, event)
			}), "last event: %s", *events[0].Message)
			a.check(a.status() == ecs.Running, "task is %s", a.status())
		})
	}
}

func TestHost(t *testing.T) {
	scenario(t, "dead agent", ecs.ServiceSpec{}, func(a account) {
		a.Do(func() { a.host.SetAgentDead(true) })
		must(a.drain())
		time.Sleep(time.Hour)
		_, err := a.agent("/v1/metadata")
		a.check(errors.Is(err, syscall.ECONNREFUSED) && a.status() == ecs.Stopping, "agent: %v; task is %s", err, a.status())
		a.Do(func() { a.host.SetAgentDead(false) })
		time.Sleep(time.Minute)
		a.check(a.status() == ecs.Stopped, "task is %s", a.status())
	})
	scenario(t, "no agent", ecs.ServiceSpec{}, func(a account) {
		reply := httptest.NewRecorder()
		a.HostHandler("i-none").ServeHTTP(reply, httptest.NewRequestWithContext(a.t.Context(), http.MethodGet, "/v1/metadata", nil))
		a.check(reply.Code == http.StatusNotFound, "status %d", reply.Code)
	})
	scenario(t, "goes with its instance and a warm one joins", ecs.ServiceSpec{}, func(a account) {
		a.Do(func() {
			a.check(len(a.host.Cluster.Hosts()) == 2, "the warm instance registered")
			a.check(a.AutoScaling.Member(a.host.Instance.ID).Terminate(false) == nil, "terminate failed")
		})
		time.Sleep(10 * time.Minute)
		a.check(*a.described().Status == "INACTIVE" && a.status() == ecs.Stopped, "the host or its task outlived the instance")
		a.Do(func() {
			ends := a.AutoScaling.EndedActions()
			a.check(len(ends) == 1 && ends[0].Expired, "actions: %v", ends)
			a.check(len(a.host.Killed) == 2 && len(a.host.Cluster.Hosts()) == 3, "%d killed, %d hosts",
				len(a.host.Killed), len(a.host.Cluster.Hosts()))
		})
	})
}

func TestAPI(t *testing.T) {
	scenario(t, "switches", ecs.ServiceSpec{}, func(a account) {
		a.Do(func() {
			a.ECS.Switches = ecs.Switches{ReadLag: 5 * time.Second, RedrainFails: true, StopTaskSignalsAtOnce: true}
		})
		time.Sleep(time.Minute)
		must(a.drain())
		a.check(*a.described().Status == "ACTIVE", "the read did not lag")
		a.check(len(must(a.drain()).Failures) == 1, "a second drain passed")
		stopped := must(a.api.StopTask(a.t.Context(), &sdk.StopTaskInput{Cluster: cluster, Task: &a.task.ARN})).Task
		a.check(*stopped.LastStatus == "STOPPING", "task is %s", *stopped.LastStatus)
	})
	scenario(t, "pages, failures and the shared limit", ecs.ServiceSpec{}, func(a account) {
		ctx := a.t.Context()
		page := must(a.api.ListTasks(ctx, &sdk.ListTasksInput{Cluster: cluster, MaxResults: aws.Int32(2)}))
		a.check(len(page.TaskArns) == 2 && page.NextToken != nil, "page: %v", page.TaskArns)
		hosts := must(a.api.ListContainerInstances(ctx, &sdk.ListContainerInstancesInput{
			Cluster: cluster, Filter: aws.String("ec2InstanceId == " + a.host.Instance.ID),
		}))
		a.check(slices.Equal(hosts.ContainerInstanceArns, []string{a.host.ARN}), "hosts: %v", hosts.ContainerInstanceArns)
		protection := must(a.api.GetTaskProtection(ctx, &sdk.GetTaskProtectionInput{Cluster: cluster, Tasks: []string{a.task.ID, "gone"}}))
		a.check(len(protection.ProtectedTasks) == 1 && *protection.Failures[0].Reason == "MISSING", "protection: %v", protection)
		for range 98 {
			a.status()
		}
		_, err := a.api.ListTasks(ctx, &sdk.ListTasksInput{Cluster: cluster})
		a.check(err != nil && strings.Contains(err.Error(), "ThrottlingException"), "read 101: %v", err)
	})
}

func BenchmarkDrain200Hosts(b *testing.B) {
	for b.Loop() {
		s := sandbox.New(sandbox.Options{Speed: 1e9})
		var old []*ecs.Host
		s.Do(func() {
			c := s.ECS.CreateCluster(*cluster)
			c.AddGroup("hosts")
			s.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "hosts", Desired: 400}).FinishBoots()
			web := must(s.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "web", MemoryMiB: 512}))
			must(c.CreateService(ecs.ServiceSpec{Name: "web", Definition: web, Desired: 800}))
			c.Settle()
			old = c.Hosts()[:200]
			for _, h := range old {
				h.SetStatus(ecs.Draining)
			}
		})
		for busy := true; busy; {
			s.Do(func() { busy = slices.ContainsFunc(old, func(h *ecs.Host) bool { return len(h.LiveTasks()) > 0 }) })
		}
		s.Close()
	}
}
