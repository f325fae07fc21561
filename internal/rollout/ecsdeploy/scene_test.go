package ecsdeploy_test

import (
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
)

var calls policytest.Tally

func TestMain(m *testing.M) { calls.Main(m, policy.ECSDeploy) }

const pointer = "/rollcall/worker/image"

// scene is the sample's worker service. One of AWS's minutes takes a second.
type scene struct {
	*sandbox.Sandbox
	*sample.Setup
	rollouttest.Operator
	t   *testing.T
	ask ecsdeploy.Deploy
	// first is the digest that it starts on.
	first string
}

func newScene(t *testing.T, sb *sandbox.Sandbox, o sample.Options, pointed bool) *scene {
	s := &scene{Sandbox: sb, t: t, Operator: rollouttest.Operator{T: t, AWS: sb.Config()}}
	s.ask.Options = ecsdeploy.Options{Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.Worker}, Timeout: 30 * time.Second}
	sb.ForgetCalls() // those that made the table
	t.Cleanup(func() { calls.Add(sb.Calls()) })
	if o.Wait == 0 {
		o.Wait = time.Minute
	}
	sb.Do(func() {
		s.Setup = sample.AddWorker(sb, o)
		s.first, _ = sb.ECR.Pull(sample.WorkerImage)
		if pointed {
			s.ask.Parameters = []string{pointer}
			sb.SSM.Put(pointer, sample.WorkerImage)
		}
	})
	return s
}

func play(t *testing.T, o sample.Options, pointed bool, story func(*scene)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { story(newScene(t, rollouttest.Sandbox(t), o, pointed)) })
}

// push moves the tag to a new image, and returns its digest.
func (s *scene) push(content string, flaw ecs.Flaw) (digest string) {
	s.Do(func() {
		digest = s.ECR.Repository(sample.WorkerImage).Push("latest", content).Digest
		s.ECS.Flaws[digest] = flaw
	})
	return digest
}

func (s *scene) deploying() rollout.Request { return s.ask }

func (s *scene) rollingBack() rollout.Request {
	return ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: s.ask.Service, Timeout: s.ask.Timeout}}
}

// runs checks the digest that serves and, with a pointer, what Terraform would compare.
func (s *scene) runs(t *testing.T, digest string) {
	t.Helper()
	s.Do(func() {
		tasks := s.Service.Tasks()
		if len(tasks) != 1 || tasks[0].Digests[sample.Worker] != digest || !tasks[0].Healthy || len(s.Service.Outages) > 0 {
			t.Fatalf("want one healthy task of %s, with no outage: %d tasks, the first of %v; %v",
				digest, len(tasks), tasks[0].Digests, s.Service.Outages)
		}
		held, _ := s.SSM.Get(pointer)
		if latest := s.ECS.Definition(sample.Worker); s.ask.Parameters != nil && (latest != s.Service.Definition || latest.Image != held) {
			t.Errorf("the service runs %s, the latest is %s of %s, and the pointer holds %s",
				s.Service.Definition.ARN, latest.ARN, latest.Image, held)
		}
	})
}

// made checks how many revisions there are, and how many deployments were asked for.
func (s *scene) made(t *testing.T, revisions, deployments int) {
	t.Helper()
	sent := rollouttest.Accepted(s.Sandbox, "ecs:UpdateService", "codedeploy:CreateDeployment")
	s.Do(func() {
		if got := len(s.ECS.Definitions(sample.Worker)); got != revisions || sent != deployments {
			t.Errorf("%d revisions and %d deployments, want %d and %d", got, sent, revisions, deployments)
		}
	})
}
