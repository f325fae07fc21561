package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

// TestMeasurePatching replaces every host of a cluster with ten services, in virtual time. Each host has three tasks, and room for five.
func TestMeasurePatching(t *testing.T) {
	const services, tick = 10, 100 * time.Millisecond
	for _, hosts := range []int{50, 500} {
		show := measurement(t, fmt.Sprint("PatchingVirtual/hosts=", hosts), 1)
		synctest.Test(t, func(t *testing.T) {
			a := virtualAccount(t, 0)
			var pool *sample.Pool
			a.Do(func() {
				pool = sample.AddPool(a.Sandbox, sample.PoolOptions{Hosts: hosts, Services: services, Tasks: 3 * hosts / services, Balanced: true})
				pool.Template.AddVersion(ec2.Spec{AMI: sample.NewAMI})
			})
			a.ForgetCalls()
			a.Inject(gateway.Fault{Delay: callLatency})
			ctx, ended := context.WithCancel(t.Context())
			go func() {
				defer ended()
				e := kinds.NewEngine(rollout.Options{AWS: a.Config(), Table: "rollcall"})
				if _, err := e.Start(ctx, hostsreplace.Replace{Options: hostsreplace.Options{Group: "pool"}, Version: "2"}); err != nil {
					t.Error(err)
				}
			}()
			took, own, most := a.watchReplacement(ctx, pool.Group, tick)
			calls := slices.DeleteFunc(a.Calls(), func(c gateway.Call) bool { return c.Service == "dynamodb" })
			show(float64(most), "most-hosts")
			show(took.Seconds(), "run-s")
			show(own.Seconds(), "aws-s")
			show(took.Seconds()/own.Seconds(), "run/aws")
			show(float64(len(pool.Cluster.Tasks())-3*hosts)/float64(3*hosts), "moves/task")
			show(float64(len(calls))/float64(hosts), "calls/host")
		})
	}
}

// watchReplacement returns, once ctx ends, how long that took, for how much of it AWS was at work, and the group's largest size.
func (a *account) watchReplacement(ctx context.Context, group *autoscaling.Group, tick time.Duration) (took, own time.Duration, most int) {
	for ; ctx.Err() == nil; took += tick {
		time.Sleep(tick)
		a.Do(func() {
			members := group.Members()
			most = max(most, len(members))
			if slices.ContainsFunc(members, func(m *autoscaling.Member) bool {
				h := a.ECS.Host(m.Instance.ID)
				return m.State != autoscaling.InService || h == nil || h.Status == ecs.Draining && len(h.LiveTasks()) > 0
			}) {
				own += tick
			}
		})
	}
	return took, own, most
}
