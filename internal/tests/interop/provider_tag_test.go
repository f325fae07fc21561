//go:build interop

package interop

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
)

// runs does not wait: an apply that has returned must have finished.
func (e appExample) runs(digest string) {
	e.t.Helper()
	e.sb.Do(func() {
		app := e.sb.ECS.Cluster(sample.Cluster).Workload("app")
		if tasks := app.Tasks(); len(tasks) != 1 || !tasks[0].Healthy || tasks[0].Digests["app"] != digest || len(app.Outages) > 0 {
			e.t.Fatalf("app does not run %s alone: %d tasks, outages %v", digest, len(tasks), app.Outages)
		}
	})
}

func (e appExample) hasTaskOf(digest string) func() bool {
	return func() bool {
		return slices.ContainsFunc(e.sb.ECS.Cluster(sample.Cluster).Workload("app").Tasks(), func(t *ecs.Task) bool {
			return t.Digests["app"] == digest
		})
	}
}

func TestInteropAPushShowsInThePlan(t *testing.T) {
	t.Parallel()
	e := newAppExample(t, "ecs-tag")
	first := e.push("first")
	e.converges()
	e.runs(first)

	second := e.push("second")
	t.Log(e.says(e.Must("plan", "-out=reviewed"), fmt.Sprintf(`"app" = %q -> %q`, first, second)))
	third := e.push("third")
	e.Must("apply", "reviewed")
	e.runs(second)
	e.converges()
	e.runs(third)

	e.ecs("rollback")
	e.settled("stays rolled back")
	e.set("bake=1s")
	e.converges()
	e.runs(second)

	broken := e.push("broken")
	e.sb.Do(func() { e.sb.ECS.Flaws[broken] = ecs.FailsChecks })
	e.fails("apply -auto-approve", "was undone", "Serving now: app:", "Next: ship a fix")
	e.pending("The apply will refuse")
	e.fails("apply -auto-approve", "is rejected")
	e.runs(second)
	fixed := e.push("fixed")
	e.converges()
	e.runs(fixed)

	deployments := rollouttest.Accepted(e.sb, "ecs:UpdateService")
	e.reimports("rollcall_ecs_deployment.app", "prod/app")
	if rollouttest.Accepted(e.sb, "ecs:UpdateService") != deployments {
		t.Error("the import made a deployment")
	}
	e.says(e.Must("destroy", "-auto-approve"), "3 destroyed")
}

func TestInteropTheNextApplyFinishesOneThatWasStopped(t *testing.T) {
	t.Parallel()
	e := newAppExample(t, "ecs-tag")
	e.set("bake=5s")
	e.push("first")
	e.converges()
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		next := e.push(signal.String())
		out := e.stopped(signal, e.sb, e.hasTaskOf(next))
		if signal == syscall.SIGINT {
			t.Log(e.says(out, "is interrupted", "Serving now:", "Next: apply again"))
			e.fails("destroy -auto-approve", "has not ended", "terraform state rm")
		}
		e.says(e.converges(), "has not ended")
		e.runs(next)
		if deployments := rollouttest.Accepted(e.sb, "ecs:UpdateService"); deployments != i+1 {
			t.Errorf("%d deployments, want %d", deployments, i+1)
		}
	}
}
