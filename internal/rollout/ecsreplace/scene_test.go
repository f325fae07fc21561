package ecsreplace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
)

var calls policytest.Tally

func TestMain(m *testing.M) { calls.Main(m, policy.ECSReplace) }

var controllers = []sample.Controller{sample.CodeDeploy, sample.Rolling, sample.BlueGreen}

// scene is the sample's api service. One of AWS's minutes takes a second.
type scene struct {
	*sandbox.Sandbox
	*sample.Setup
	rollouttest.Operator
	t *testing.T
	// ask is the request, which by default ships api:2.
	ask      ecsreplace.Request
	old      []string
	settings string
}

func newScene(t *testing.T, sb *sandbox.Sandbox, o sample.Options) *scene {
	s := &scene{Sandbox: sb, t: t, Operator: rollouttest.Operator{T: t, AWS: sb.Config()}}
	sb.ForgetCalls() // those that made the table
	t.Cleanup(func() { calls.Add(sb.Calls()) })
	s.ask = ecsreplace.Request{Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.API},
		Revision: ecssteps.Revision{Definition: "api:2"}, Timeout: 2 * time.Minute}
	sb.Do(func() {
		s.Setup = sample.AddAPI(sb, o)
		s.remember()
	})
	return s
}

// remember takes the group as it is now for the original. It needs the world held.
func (s *scene) remember() { s.old, s.settings = s.Group.InstanceIDs(), s.describeGroup() }

func (s *scene) describeGroup() string {
	protected := 0
	for _, m := range s.Group.Members() {
		if m.Protected {
			protected++
		}
	}
	return fmt.Sprintf("min %d, desired %d, max %d, %d members, %d protected, suspended %v",
		s.Group.Min, s.Group.Desired, s.Group.Max, len(s.Group.Members()), protected, s.Group.SuspendedProcesses())
}

func play(t *testing.T, o sample.Options, story func(*scene)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { story(newScene(t, rollouttest.Sandbox(t), o)) })
}

func (s *scene) engine(operator string) *rollout.Engine {
	return kinds.NewEngine(rollout.Options{
		AWS: s.Config(), Table: rollouttest.Table, Operator: operator, Poll: 250 * time.Millisecond, SettleScale: 0.125,
	})
}

func (s *scene) request() rollout.Request { return s.ask }

// replace runs the request, and checks how it ended and what its error says.
func (s *scene) replace(want journal.Status, says ...string) *journal.Journal {
	s.t.Helper()
	e := s.engine("first")
	j, err := e.Start(s.t.Context(), s.request())
	if j == nil || j.Status != want {
		s.t.Fatalf("want it to be %s, but: %v\n%+v", want, err, j)
	}
	s.wantWords(err, says...)
	return j
}

func (s *scene) wantWords(err error, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(cloud.Explain(err), word) {
			s.t.Errorf("want %q in the error: %v", word, err)
		}
	}
}

// serves checks what holds however a rollout ends.
func (s *scene) serves(t *testing.T, image string) {
	t.Helper()
	if got := s.describeGroup(); got != s.settings {
		t.Errorf("the group has %s; it had %s", got, s.settings)
	}
	if len(s.Service.Outages) > 0 {
		t.Errorf("outages: %v", s.Service.Outages)
	}
	if len(s.Service.MemberOf) > 0 {
		t.Errorf("the service has the constraints %q", s.Service.MemberOf)
	}
	tasks := s.Service.Tasks()
	if len(tasks) != s.Service.Desired {
		t.Errorf("%d tasks, want %d", len(tasks), s.Service.Desired)
	}
	for _, task := range tasks {
		if s.unlessPinnedForATask(task.Definition.Image) != image || !task.Healthy {
			t.Errorf("task %s runs %s, healthy: %t; want %s", task.ID, task.Definition.Image, task.Healthy, image)
		}
	}
	for _, id := range s.Group.InstanceIDs() {
		if h := s.ECS.Host(id); h == nil || h.Status != ecs.Active || strings.Contains(fmt.Sprint(h.Attributes), "rollcall") {
			t.Errorf("host %s is not ACTIVE and unmarked: %+v", id, h)
		}
	}
}

func (s *scene) finished(t *testing.T) {
	t.Helper()
	s.Do(func() {
		// Green, its cover, and green without the fence.
		image, revisions, wantDeployments := sample.NextImage, 5, 1
		if s.ask.Definition == "" && s.ask.Images == nil {
			image, revisions, wantDeployments = sample.APIImage, 2, 0
		}
		s.serves(t, image)
		for _, id := range s.old {
			if m := s.AutoScaling.Member(id); m != nil && m.State != autoscaling.Terminated {
				t.Errorf("the old host %s is %s", id, m.State)
			}
		}
		if len(s.Service.SharedHosts) > 0 {
			t.Errorf("green shared a host with blue: %v", s.Service.SharedHosts)
		}
		if got := len(s.ECS.Definitions(sample.API)); got != revisions {
			t.Errorf("%d revisions, want %d", got, revisions)
		}
		deployments := len(slices.DeleteFunc(s.Calls("ecs:UpdateService", "codedeploy:CreateDeployment"), func(c gateway.Call) bool {
			return c.Refusal != "" || strings.Contains(string(c.Body), "placementConstraints") // which alone start none
		}))
		if deployments != wantDeployments {
			t.Errorf("%d deployments, want %d", deployments, wantDeployments)
		}
		if newest := s.ECS.Definition(sample.API); !forFargate(newest) || (wantDeployments > 0 && s.unlessPinnedForATask(newest.Image) != image) {
			t.Errorf("a schedule on Fargate cannot run %s, or would run %s", newest.ARN, newest.Image)
		}
	})
}

func (s *scene) original(t *testing.T) {
	t.Helper()
	s.Do(func() {
		s.serves(t, sample.APIImage)
		if got := s.Group.InstanceIDs(); !slices.Equal(got, s.old) {
			t.Errorf("the hosts are %v; they were %v", got, s.old)
		}
		for _, d := range s.ECS.Definitions(sample.API)[2:] {
			if d.DeregisteredAt.IsZero() {
				t.Errorf("%s is left ACTIVE", d.ARN)
			}
		}
	})
}

func forFargate(d *ecs.Definition) bool {
	return strings.Contains(string(d.Document["requiresCompatibilities"]), "FARGATE") && len(d.MemberOf) == 0
}

// unlessPinnedForATask drops the digest that only a pre-deploy task calls for.
func (s *scene) unlessPinnedForATask(image string) string {
	if s.ask.PreDeploy.Command != "" {
		return images.Unpinned(image)
	}
	return image
}
