package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/gateway"
)

// holds waits for a condition on the sandbox.
func (a *account) holds(what string, condition func() bool) {
	a.t.Helper()
	a.await(what, func() (ok bool) {
		a.Do(func() { ok = condition() })
		return ok
	})
}

// addHosts adds a group of n hosts with the drain's hook to the cluster "prod".
func (a *account) addHosts(name string, n int) (ids []string) {
	a.Do(func() {
		group := a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: name, Desired: n, Hooks: []autoscaling.Hook{
			{Name: "rollcall-drain", Transition: autoscaling.Ending, Timeout: 5 * time.Minute, Default: autoscaling.Continue},
		}})
		group.FinishBoots()
		if a.ECS.Cluster("prod") == nil {
			a.ECS.CreateCluster("prod")
		}
		a.ECS.Cluster("prod").AddGroup(name)
		ids = group.InstanceIDs()
	})
	for _, id := range ids {
		a.holds(id+" to join", func() bool { return a.ECS.Host(id) != nil })
	}
	return ids
}

// addService adds a running service behind a load balancer.
func (a *account) addService(name string, tasks int) {
	a.Do(func() {
		definition, err := a.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: name, CPU: 128, MemoryMiB: 128})
		a.must(err)
		balancer := a.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: name, DeregistrationDelay: time.Minute})
		_, err = a.ECS.Cluster("prod").CreateService(ecs.ServiceSpec{Name: name, Definition: definition, Desired: tasks, TargetGroup: balancer})
		a.must(err)
		a.ECS.Cluster("prod").Settle()
	})
}

// busyHost returns a host with one service task, which has somewhere to go.
func (a *account) busyHost() string {
	id := a.addHosts("hosts", 1)[0]
	a.addService("api", 1)
	a.addHosts("spare", 1)
	return id
}

func (a *account) terminate(id string) {
	a.Do(func() { a.must(a.AutoScaling.Member(id).Terminate(true)) })
}

// departure is the sandbox's record of how a host went.
type departure struct {
	hook               autoscaling.ActionEnd
	draining, lastStop time.Time
}

// departure waits for the host's hook to end. No task may have outlasted a completed one.
func (a *account) departure(id string) (d departure) {
	a.t.Helper()
	a.holds("the hook of "+id+" to end", func() bool {
		for _, end := range a.AutoScaling.EndedActions() {
			if end.Instance == id {
				d.hook = end
			}
		}
		return !d.hook.At.IsZero()
	})
	a.Do(func() {
		d.draining = a.ECS.Host(id).DrainingAt
		for _, task := range a.ECS.Host(id).Tasks() {
			if !d.hook.Expired && (task.StoppedAt.IsZero() || task.StoppedAt.After(d.hook.At)) {
				a.t.Errorf("the hook of %s was completed before task %s had stopped", id, task.ID)
			}
			if task.StoppedAt.After(d.lastStop) {
				d.lastStop = task.StoppedAt
			}
		}
	})
	return d
}

func (a *account) wantDrained(id string) departure {
	a.t.Helper()
	d := a.departure(id)
	if d.hook.Expired || d.hook.Result != autoscaling.Continue || d.draining.IsZero() || d.lastStop.IsZero() {
		a.t.Errorf("%s was not drained and released: %+v", id, d)
	}
	return d
}

// ecsHost is a busy host with a daemon.
func (a *account) ecsHost() *host { return a.joinedHost(a.busyHost()) }

// joinedHost starts a daemon with no deployment group, and lets it see its host join.
func (a *account) joinedHost(id string) *host {
	h := a.host(id)
	h.write("rollcalld.hcl", "listen = \"127.0.0.1:0\"\nstate_dir = \"state\"\n")
	h.start()
	h.await("the daemon to see its cluster", func() bool { return strings.Contains(h.log(), "joined") })
	return h
}

func TestAScaleInIsDrained(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	h := a.ecsHost()
	h.awaitState(roster.Ready)
	h.terminate(h.id)
	h.awaitState(roster.Draining)
	h.wantCode("/readyz", http.StatusServiceUnavailable)
	h.wantCode("/healthz", http.StatusOK)
	h.wantDrained(h.id)
}

func TestADrainOutlivesAKillWithNoTable(t *testing.T) {
	t.Parallel()
	h := newAccount(t).ecsHost()
	var job *ecs.Task // holds the drain open for as long as the test needs
	h.Do(func() {
		var err error
		job, err = h.ECS.Host(h.id).RunTask(h.ECS.Cluster("prod").Workload("api").Definition)
		h.must(err)
	})
	blocked := func() (drain *roster.Drain) {
		h.await("the job to be named", func() bool {
			drain = h.status().Drain
			return drain != nil && strings.Contains(drain.Reason, job.ID)
		})
		return drain
	}
	h.terminate(h.id)
	before := blocked()
	h.kill()
	h.start()
	if after := blocked(); before.Deadline.IsZero() || !after.Deadline.Equal(before.Deadline) {
		t.Errorf("the deadline moved from %s to %s", before.Deadline, after.Deadline)
	}
	_, scrape := h.get("/metrics")
	h.wantWords("the scrape", scrape, `rollcall_drain_active{notice="termination"} 1`,
		`rollcall_drain_blocker{cause="standalone",name="`+job.ID+`",service=""} 1`)
	h.Do(job.Exit)
	h.wantDrained(h.id)
}

func TestStoppingTheDaemonStartsNoDrain(t *testing.T) {
	t.Parallel()
	h := newAccount(t).ecsHost()
	h.signal(syscall.SIGTERM)
	h.wantExit(0)
	// At its start it may have asked whether a launch hook holds it.
	asked := min(len(h.Calls("autoscaling:DescribeAutoScalingInstances")), 1)
	if calls := slices.DeleteFunc(h.Calls(), func(c gateway.Call) bool { return c.Service != "ecs" && c.Service != "autoscaling" }); len(calls) > asked {
		t.Errorf("it made %d calls to ECS or Auto Scaling", len(calls))
	}
	h.start()
	h.await("the daemon to know its instance", func() bool { return h.status().Instance == h.id })
	if drain := h.status().Drain; drain != nil {
		t.Errorf("the next run found a drain: %+v", drain)
	}
}
