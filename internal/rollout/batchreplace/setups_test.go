package batchreplace_test

import (
	"fmt"
	"strings"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/rollouttest"
)

const oldImage = `"ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": "` + sample.OldAMI + `"}]`

// other makes the request about an environment that differs from the sample's by some replacements.
func (s *scene) other(oldAndNew ...string) {
	s.ask.Environment, s.ask.Parameter = "other", ""
	s.Do(func() {
		s.addEnvironment(strings.NewReplacer(oldAndNew...).Replace(sample.EnvironmentRequest("other", sample.OldAMI)))
	})
}

func (s *scene) otherRuns(ami, described string) {
	s.t.Helper()
	s.Do(func() {
		if e := s.Batch.Environment("other"); e.AMI != ami || !strings.Contains(fmt.Sprint(e.Document), described) {
			s.t.Errorf("it runs %s as %v; want %s and %s", e.AMI, e.Document, ami, described)
		}
	})
}

func TestADefaultAmazonLinux2EnvironmentNeedsAnAMI(t *testing.T) {
	play(t, func(s *scene) {
		s.other(oldImage, `"ec2Configuration": [{"imageType": "ECS_AL2"}]`)
		s.ask.AMI, s.ask.InstanceTags = "", map[string]string{"team": "ml"}
		s.DryRun(s.replacing, rollouttest.Refused, "Amazon Linux 2", "give --ami too")
		s.ask.AMI = sample.NewAMI
		s.Run(s.replacing, journal.Succeeded)
		s.otherRuns(sample.NewAMI, "team:ml")
	})
}

func TestAnAMIInALaunchTemplateOverrideIsRefused(t *testing.T) {
	play(t, func(s *scene) {
		var template *ec2.LaunchTemplate
		s.Do(func() { template = s.EC2.CreateLaunchTemplate("large", ec2.Spec{AMI: sample.OldAMI}) })
		s.other(oldImage, oldImage+`, "launchTemplate": {"overrides": [{"launchTemplateName": "large", "targetInstanceTypes": ["m5.large"]}]}`)
		s.DryRun(s.replacing, rollouttest.Refused, "override large names the AMI "+sample.OldAMI, "put the new AMI in that template")
		s.Do(func() { template.DefaultVersion = template.AddVersion(ec2.Spec{AMI: sample.NewAMI}) })
		s.Run(s.replacing, journal.Succeeded)
		s.otherRuns(sample.NewAMI, "targetInstanceTypes")
	})
}

func TestTheAMIGoesWhereverOneIsLookedFor(t *testing.T) {
	for described, oldAndNew := range map[string][]string{
		"imageId:" + sample.NewAMI:    {oldImage, oldImage + `, "imageId": "` + sample.OldAMI + `"`},
		"imageType:ECS_AL2023_NVIDIA": {oldImage, `"ec2KeyPair": "ops"`, "m5.large", "g5"},
	} {
		t.Run(described, func(t *testing.T) {
			play(t, func(s *scene) {
				s.other(oldAndNew...)
				s.Run(s.replacing, journal.Succeeded)
				s.otherRuns(sample.NewAMI, described)
			})
		})
	}
}
