package codedeployrelease_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/testmode"
)

var calls policytest.Tally

func TestMain(m *testing.M) { calls.Main(m, policy.CodeDeployRelease) }

var webTag = map[string]string{"app": "web"}

// scene is three instances that have v1.zip, with no daemons. One of AWS's minutes takes a second, and an install four.
type scene struct {
	*sandbox.Sandbox
	rollouttest.Operator
	t     *testing.T
	web   *codedeploy.Group
	hosts *autoscaling.Group
	ask   codedeployrelease.Release
}

func newScene(t *testing.T, sb *sandbox.Sandbox, spec codedeploy.GroupSpec) *scene {
	s := &scene{Sandbox: sb, t: t, Operator: rollouttest.Operator{T: t, AWS: sb.Config(), Poll: time.Second}}
	s.ask.Fleet, s.ask.Timeout = roster.Fleet{Application: "shop", Group: "web"}, 10*time.Minute
	sb.ForgetCalls() // those that made the table
	t.Cleanup(func() { calls.Add(sb.Calls()) })
	sb.Do(func() {
		s.hosts = sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 3, Max: 9, Template: ec2.Spec{Tags: webTag}})
		s.hosts.FinishBoots()
		spec.Application, spec.Name, spec.AutoScalingGroups = "shop", "web", []string{"web"}
		spec.TagFilters, spec.InstallTime, spec.Fails = []codedeploy.TagFilter{{Key: "app", Value: "web"}}, 4*time.Minute, sample.FailsIfBad
		s.web = sb.CodeDeploy.CreateGroup(spec)
		s.web.SeedRelease("v1.zip", 90*24*time.Hour, s.hosts.InstanceIDs()...)
	})
	return s
}

// contrary goes the other way wherever AWS does not say.
var contrary = codedeploy.Switches{
	RevisionRequired: true, OutdatedAgainstGroup: true, EmptyCatchUpSucceeds: true, CurrentListedAsSkipped: true, TagSkipsPending: true,
	TargetsFixedAtCall: true, FailedReleaseStaysCurrent: true, PartialSuccessOutdated: true, EmptyRollbackIgnored: true,
	ListUnordered: true, ShortPages: true, ReadLag: 2 * time.Second, BatchMissingFails: true, UntriedStayPending: true,
	LaunchBlocksCreate: true, FollowOnOnlyForLaunches: true, StopWaitsForEvent: true, StoppedTargetsFail: true,
}

// play runs a story both ways.
func play(t *testing.T, spec codedeploy.GroupSpec, story func(*scene)) {
	for name, switches := range map[string]codedeploy.Switches{"usual": {}, "contrary": contrary} {
		t.Run(name, func(t *testing.T) {
			testmode.SampleByName(t, 4)
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, rollouttest.Sandbox(t), spec)
				s.Do(func() { s.CodeDeploy.Switches = switches })
				story(s)
			})
		})
	}
}

func (s *scene) releasing(key string) func() rollout.Request {
	return func() rollout.Request {
		r := s.ask
		r.Revision = "s3://releases/" + key
		return r
	}
}

func (s *scene) rollingBack() rollout.Request {
	return codedeployrelease.Rollback{Options: s.ask.Options}
}

// byPipeline starts a release without rollcall, and gives it some time.
func (s *scene) byPipeline(key string, wait time.Duration) {
	s.Do(func() {
		if _, err := s.web.Release(key); err != nil {
			s.t.Error(err)
		}
	})
	time.Sleep(wait)
}

// launch adds an instance that only its tags select, so that no launch hook gives it code.
func (s *scene) launch() (id string) {
	s.Do(func() {
		id = s.EC2.Launch(ec2.Spec{Tags: webTag}).ID
		s.EC2.FinishBoot(id)
	})
	return id
}

// serves requires every instance that is up to run the revision, but for some, and the group to be at rest on it.
func (s *scene) serves(t *testing.T, key string, except ...string) {
	t.Helper()
	s.Do(func() {
		for _, i := range s.EC2.Instances() {
			if i.Up && !slices.Contains(except, i.ID) && (s.web.Installed(i.ID) != key || !s.web.Serving(i.ID)) {
				t.Errorf("%s has %q, and serves: %t; want %s", i.ID, s.web.Installed(i.ID), s.web.Serving(i.ID), key)
			}
		}
		if s.web.Revision != key {
			t.Errorf("the group has %s, want %s", s.web.Revision, key)
		}
	})
}

// made requires so many deployments by rollcall.
func (s *scene) made(t *testing.T, want int) {
	t.Helper()
	if got := rollouttest.Accepted(s.Sandbox, "codedeploy:CreateDeployment"); got != want {
		t.Errorf("rollcall made %d deployments, want %d", got, want)
	}
}

func (s *scene) ship(keys ...string) {
	s.t.Helper()
	for _, key := range keys {
		s.Run(s.releasing(key), journal.Succeeded)
	}
}
