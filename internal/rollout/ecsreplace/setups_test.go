package ecsreplace_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// revise registers the family's next revision, and asks for it. It needs the world held.
func (s *scene) revise(change func(*ecs.DefinitionSpec)) {
	spec := s.Next.DefinitionSpec
	change(&spec)
	d, err := s.ECS.RegisterDefinition(spec)
	if err != nil {
		s.t.Fatal(err)
	}
	s.ask.Definition = fmt.Sprint(d.Family, ":", d.Revision)
}

func TestADefinitionForEC2AndFargateUnderALinearConfigWithItsAppSpecInS3(t *testing.T) {
	play(t, sample.Options{}, func(s *scene) {
		s.Do(func() {
			s.S3.Put("releases", "appspec.yaml", []byte(s.AppSpec(s.Service.Definition)))
			s.DeploymentGroup.Config, s.DeploymentGroup.ECS.AppSpecBucket, s.DeploymentGroup.ECS.AppSpecKey = codedeploy.ECSLinear, "releases", "appspec.yaml"
		})
		s.ask.IfNeeded = true
		s.Run(s.request, journal.Succeeded, "drops FARGATE", "traffic shifts 27m0s")
		s.finished(s.t)
		s.Run(s.request, journal.Unneeded)
	})
}

func TestAnAMIThatAParameterNamesIsFollowed(t *testing.T) {
	play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
		s.Do(func() {
			s.SSM.Put("/images/ecs", "ami-0first")
			s.Template.AddVersion(ec2.Spec{AMI: "resolve:ssm:/images/ecs"})
		})
		s.ask.IfNeeded, s.ask.Definition = true, ""
		s.Run(s.request, journal.Succeeded)
		s.Run(s.request, journal.Unneeded)

		s.Do(func() { s.SSM.Put("/images/ecs", "ami-0second") })
		allow := s.Inject(gateway.Fault{Failure: gateway.Deny, When: func(c gateway.Call) bool { return bytes.Contains(c.Body, []byte("ResolveAlias")) }})
		s.Run(s.request, rollouttest.Refused, "ssm:GetParameters")
		allow()
		s.Run(s.request, journal.Succeeded, "from ami-0first to ami-0second")
		s.Do(func() {
			if got := s.Service.Tasks()[0].Host.Instance.AMI; got != "ami-0second" {
				s.t.Errorf("the task's host has %s", got)
			}
		})
	})
}

func TestNewHostsKeepTheOldOnesZones(t *testing.T) {
	play(t, sample.Options{MaxHosts: 6, Wait: time.Minute}, func(s *scene) {
		zones := func() (all []string) {
			for _, task := range s.Service.Tasks() {
				all = append(all, task.Host.Instance.Zone)
			}
			return slices.Sorted(slices.Values(all))
		}
		s.Do(func() {
			s.Service.Subnets, s.Service.Zones = s.Group.Subnets, s.Group.Zones
			if err := s.Group.Resize(2, 6, 2); err != nil {
				s.t.Error(err)
			}
		})
		time.Sleep(5 * time.Second)
		s.Do(func() { s.Service.ScaleTo(2) })
		time.Sleep(5 * time.Second)
		var before []string
		s.Do(func() {
			s.Group.SetSuspended(true, "AZRebalance")
			s.Group.Subnets = append(slices.Clone(s.Group.Subnets), s.EC2.CreateSubnet("us-east-1c"))
			s.Group.Zones, before = s.Group.Subnets.Zones(), zones()
		})
		s.Run(s.request, journal.Succeeded)
		s.Do(func() {
			if after := zones(); !slices.Equal(after, before) || before[0] == before[1] {
				s.t.Errorf("the tasks were in %v, and are in %v", before, after)
			}
		})
	})
}

func TestAnEstimateDoesNotRefuseWhatMayFit(t *testing.T) {
	play(t, sample.Options{Wait: time.Minute}, func(s *scene) {
		s.Do(func() {
			s.revise(func(d *ecs.DefinitionSpec) { d.MemoryMiB = 7550 })
			s.Template.AddVersion(ec2.Spec{Type: "m5.large"})
		})
		s.Run(s.request, journal.Succeeded, "more memory than is estimated")
	})
}

func TestWhatECSWouldRefuseLaterIsRefusedInThePlan(t *testing.T) {
	for says, spoil := range map[string]func(*scene){
		"limit of 10 placement constraints": func(s *scene) {
			s.revise(func(d *ecs.DefinitionSpec) {
				d.Members, d.MemberOf = "", slices.Repeat([]string{"attribute:a !exists"}, 10)
			})
		},
		"limit of 10 custom attributes": func(s *scene) {
			for i := range 10 {
				s.ECS.Host(s.old[0]).Attributes[fmt.Sprint("team.", i)] = ""
			}
		},
		`cannot understand the size "lots"`: func(s *scene) { s.revise(func(d *ecs.DefinitionSpec) { d.Members = `{"memory": "lots"}` }) },
		"and 1 GPU": func(s *scene) {
			s.revise(func(d *ecs.DefinitionSpec) {
				d.ContainerMembers = `{"resourceRequirements": [{"type": "GPU", "value": "ALL"}]}`
			})
		},
	} {
		t.Run(says, func(t *testing.T) {
			play(t, sample.Options{}, func(s *scene) {
				s.Do(func() { spoil(s) })
				s.DryRun(s.request, rollouttest.Refused, says)
			})
		})
	}
}
