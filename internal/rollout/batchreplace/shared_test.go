package batchreplace_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
)

// One queue that nobody names lists the new environment, and one that is named has both already.
func TestAHandoverToAnEnvironmentThatIsInUse(t *testing.T) {
	rollouttest.Crash(t, rollouttest.Case{Name: "shared", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		h := newHanding(t, sb, new(policytest.Tally))
		h.addQueue("theirs", next)
		h.addQueue("both", next, sample.Environment)
		h.ask.Queues, h.ask.Replaces = []string{sample.Queue, "both"}, sample.Environment
		h.Do(func() { h.every = 2 * time.Minute })
		untouched := func(t *testing.T) {
			for _, c := range h.Calls("batch:UpdateJobQueue", "batch:UpdateComputeEnvironment") {
				if body := string(c.Body); strings.Contains(body, "theirs") || strings.Contains(body, next) && strings.Contains(body, "DISABLED") {
					t.Errorf("it sent %s", body)
				}
			}
		}
		return rollouttest.Scene{
			Request:  h.request,
			Finished: func(t *testing.T) { h.finished(t); untouched(t) },
			Original: func(t *testing.T) { h.original(t); untouched(t) },
		}
	}})
}

func TestAQueueThatComesDuringAHandoverIsLeftAlone(t *testing.T) {
	hand(t, new(policytest.Tally), func(h *handing) {
		j := h.Cancel(h.request, "drain")
		h.addQueue("late", sample.Environment)
		h.Do(func() { h.Batch.Outages = nil })
		h.Resume(j, journal.Failed, "the queue late also lists crunch", "--queue")
		h.original(h.t)
		h.ask.Queues = append(h.ask.Queues, "late")
		h.Run(h.request, journal.Succeeded)
		h.finished(h.t)
	})
}

func TestTheOldEnvironmentCanBeDeletedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHanding(t, rollouttest.SandboxAt(t, 1), new(policytest.Tally))
		h.Poll, h.SettleScale = 2*time.Second, 1
		h.Run(h.request, journal.Succeeded)
		h.must(awsbatch.New(h.Config()).Delete(t.Context(), sample.Environment))
	})
}

func TestAHandoverKeepsArchitectureAndPlatform(t *testing.T) {
	for says, oldAndNew := range map[string][]string{
		"on arm64: a queue cannot list both": {"m5.large", "c7gn"},
		"is on Fargate":                      {`"EC2"`, `"FARGATE_SPOT"`},
		"ECS_MANAGED_INSTANCES environment":  {`"EC2"`, `"ECS_MANAGED_INSTANCES"`},
	} {
		hand(t, new(policytest.Tally), func(h *handing) {
			h.other(oldAndNew...)
			h.ask.Environment = "other"
			h.DryRun(h.request, rollouttest.Refused, says)
			h.Run(h.request, rollouttest.Refused, says)
			rollouttest.WroteNothing(h.t, h.Sandbox)
		})
	}
}

func TestASwapFollowsTheLaunchTemplate(t *testing.T) {
	play(t, func(s *scene) {
		var template *ec2.LaunchTemplate
		s.Do(func() { template = s.EC2.CreateLaunchTemplate("hosts", ec2.Spec{AMI: sample.OldAMI}) })
		s.other(oldImage, `"launchTemplate": {"launchTemplateName": "hosts", "version": "$Latest"}`)
		newVersion := func(ami string) {
			s.Do(func() { template.DefaultVersion = template.AddVersion(ec2.Spec{AMI: ami}) })
		}
		s.ask.AMI, s.ask.Canary, s.ask.Timeout = "", "short", 10*time.Second
		s.Run(s.replacing, journal.Unneeded)
		newVersion(sample.NewAMI)
		s.Run(s.replacing, journal.Succeeded, "to version 2")
		s.otherRuns(sample.NewAMI, "$Latest")
		s.Run(s.replacing, journal.Unneeded)

		s.Do(func() { s.EC2.Images["ami-0a64"] = ec2.Image{Architecture: "arm64", State: "available"} })
		newVersion("ami-0a64")
		s.Run(s.replacing, rollouttest.Refused, "is for arm64")
		newVersion(sample.DeadAMI)
		s.Run(s.replacing, journal.Failed)
		s.otherRuns(sample.NewAMI, "$Latest")
		newVersion(sample.OldAMI)
		s.Run(s.replacing, journal.Succeeded, "from version 2 to version 5")
		s.otherRuns(sample.OldAMI, "$Latest")
	})
}

func TestForceSwapsAnEnvironmentThatHasNotChanged(t *testing.T) {
	play(t, func(s *scene) {
		s.ask.AMI = ""
		s.Run(s.replacing, rollouttest.Refused, "say what to change", "--force")
		s.ask.Force = true
		s.Run(s.replacing, journal.Succeeded)
		s.endsOn(s.t, sample.OldAMI)
		s.Do(func() {
			if slices.Contains(s.Batch.Environments(), s.blue) {
				s.t.Error("the environment was kept")
			}
		})
	})
}
