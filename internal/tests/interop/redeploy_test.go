//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
)

// appExample is an example that makes the service app, from the worker's repository.
type appExample struct {
	*Tofu
	sb      *sandbox.Sandbox
	program string
}

func newAppExample(t *testing.T, name string) appExample {
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	sb.Do(func() { sample.AddWorker(sb, sample.Options{}) })
	tf := NewTofu(t, "packaging/terraform/examples/"+name, Route(t, Moto(t), sb.API(), "dynamodb", "ecr", "ecs", "ssm", "monitoring"))
	tf.Env = append(tf.Env, "TF_VAR_region=us-east-1", "TF_VAR_cluster="+sample.Cluster, "TF_VAR_repository=worker")
	return appExample{tf, sb, buildRollcall(t)}
}

func (e appExample) push(content string) (digest string) {
	e.sb.Do(func() { digest = e.sb.ECR.Repository(sample.WorkerImage).Push("latest", content).Digest })
	return digest
}

func (e appExample) ecs(args ...string) {
	e.t.Helper()
	e.rollcall(e.program, slices.Concat([]string{"ecs"}, args, []string{"--cluster=prod", "--service=app"})...)
}

// settlesOn waits until the sandbox has one deployment, whose task runs the digest.
func (e appExample) settlesOn(digest string) {
	e.t.Helper()
	for settled, giveUp := false, time.Now().Add(time.Minute); !settled; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(giveUp) {
			e.t.Fatalf("app never settled on %s", digest)
		}
		e.sb.Do(func() {
			app := e.sb.ECS.Cluster(sample.Cluster).Workload("app")
			tasks := app.Tasks()
			settled = len(app.Deployments) == 1 && len(tasks) == 1 && tasks[0].Healthy && tasks[0].Digests["app"] == digest
		})
	}
}

func TestInteropThePointerKeepsThePlanEmpty(t *testing.T) {
	t.Parallel()
	const pointer = "/rollcall/app/image"
	e := newAppExample(t, "ecs-image-pointer")
	first := e.push("first")
	e.sb.Do(func() { e.sb.SSM.Put(pointer, sample.WorkerImage) })
	e.Must("apply", "-auto-approve")
	e.settlesOn(first)

	second := e.push("second")
	e.ecs("deploy", "--parameter="+pointer)
	e.settlesOn(second)
	e.Must("plan", "-detailed-exitcode")

	e.ecs("rollback")
	e.settlesOn(first)
	e.Must("plan", "-detailed-exitcode")

	// The pointer is remembered.
	third := e.push("third")
	e.ecs("deploy")
	e.settlesOn(third)
	e.Must("plan", "-detailed-exitcode")

	// The control: with a stale pointer, Terraform plans to take the image back.
	e.sb.Do(func() { e.sb.SSM.Put(pointer, sample.WorkerImage+"@"+first) })
	if out := e.Must("plan"); !strings.Contains(out, third+`" -> "`+sample.WorkerImage+"@"+first) {
		t.Errorf("the plan does not follow the pointer:\n%s", out)
	}
}
