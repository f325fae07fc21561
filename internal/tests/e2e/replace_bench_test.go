package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

// TestMeasureReplace compares a whole replace with the waits that AWS imposes on it, in virtual time.
func TestMeasureReplace(t *testing.T) {
	// Without latency, the polls would fall exactly on the sandbox's round times.
	const defaultPoll, latency = 2 * time.Second, 100 * time.Millisecond
	for _, controller := range []sample.Controller{sample.CodeDeploy, sample.Rolling, sample.BlueGreen} {
		for _, definition := range []string{"api:2", ""} {
			show := measurement(t, fmt.Sprintf("ReplaceVirtual/%s/%s", controller, cmp.Or(definition, "same")), 1)
			synctest.Test(t, func(t *testing.T) {
				a := virtualAccount(t, 0)
				api, blue := a.addAPI(sample.Options{Controller: controller})
				a.Inject(gateway.Fault{Delay: latency})
				began := time.Now()
				wait := a.startReplace(definition, defaultPoll)
				own := a.ownWaits(api, blue)
				wait()
				took := time.Since(began)
				show(took.Seconds(), "run-s")
				show(own.Seconds(), "aws-s")
				show(took.Seconds()/own.Seconds(), "run/aws")
			})
		}
	}
}

// ownWaits adds up the three waits that no tool could avoid. Each runs from the call
// that starts it until the sandbox's own state, not its API, shows it over.
func (a *account) ownWaits(api *sample.Setup, blue *ecs.Task) time.Duration {
	boot := a.waitFrom([]string{"autoscaling:LaunchInstances", "autoscaling:UpdateAutoScalingGroup"}, func() bool {
		return len(api.Group.InstanceIDs(autoscaling.InService)) == 2 && len(api.Cluster.Hosts()) == 2
	})
	move := a.waitFrom([]string{create, "ecs:UpdateService", "ecs:UpdateContainerInstancesState"}, func() bool {
		return !blue.StoppedAt.IsZero() && len(api.Service.Deployments) == 1
	})
	leave := a.waitFrom([]string{"autoscaling:TerminateInstanceInAutoScalingGroup"}, func() bool {
		return !slices.Contains(api.Group.InstanceIDs(), blue.Host.Instance.ID)
	})
	return boot + move + leave
}

func (a *account) waitFrom(actions []string, over func() bool) time.Duration {
	a.t.Helper()
	for deadline, ended := time.Now().Add(time.Hour), false; !ended; a.Do(func() { ended = over() }) {
		time.Sleep(10 * time.Millisecond)
		if time.Now().After(deadline) {
			a.t.Fatalf("the wait after %v did not end", actions)
		}
	}
	calls := a.Calls(actions...)
	if len(calls) == 0 {
		a.t.Fatalf("a wait ended with no call of %v", actions)
	}
	return time.Since(calls[0].At)
}
