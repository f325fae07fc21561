package ecsdeploy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

var breaker = sample.Options{Breaker: ecs.Breaker{Enable: true, Rollback: true}}

func TestCrashAtEveryWrite(t *testing.T) {
	deploy := func(name string, o sample.Options, pointed bool, revisions int) rollouttest.Case {
		return rollouttest.Case{Name: name, Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, o, pointed)
			next := s.push("next", 0)
			return rollouttest.Scene{
				Request:  s.deploying,
				Finished: func(t *testing.T) { s.runs(t, next); s.made(t, revisions, 1) },
				Original: func(t *testing.T) { s.runs(t, s.first) },
			}
		}}
	}
	rollouttest.Crash(t,
		deploy("with a pointer", sample.Options{}, true, 2),
		deploy("without one, by CodeDeploy", sample.Options{Controller: sample.CodeDeploy}, false, 1),
		rollouttest.Case{Name: "of a bad image", Fails: true, Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, breaker, false)
			s.push("bad", ecs.FailsChecks)
			return rollouttest.Scene{Request: s.deploying, Original: func(t *testing.T) {
				s.runs(t, s.first)
				if len(s.Calls("ecs:UpdateService")) > 1 {
					t.Error("the bad image was deployed twice")
				}
			}}
		}},
		rollouttest.Case{Name: "rollback", Rollback: true, Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, sample.Options{}, true)
			next := s.push("next", 0)
			s.Run(s.deploying, journal.Succeeded)
			return rollouttest.Scene{
				Request:  s.rollingBack,
				Finished: func(t *testing.T) { s.runs(t, s.first); s.made(t, 3, 2) },
				Original: func(t *testing.T) { s.runs(t, next) },
			}
		}},
	)
}

func TestFollowATagAndGoBack(t *testing.T) {
	for _, c := range []sample.Controller{sample.Rolling, sample.BlueGreen, sample.CodeDeploy} {
		for _, pointed := range []bool{false, true} {
			t.Run(fmt.Sprint(c, pointed), func(t *testing.T) {
				play(t, sample.Options{Controller: c}, pointed, func(s *scene) {
					s.Run(s.deploying, journal.Unneeded, "already runs")
					s.Run(s.rollingBack, rollouttest.Refused, "history has nothing")
					second := s.push("second", 0)
					s.Run(s.deploying, journal.Succeeded, "has started 1 tasks")
					s.runs(s.t, second)
					if !pointed {
						s.made(s.t, 1, 1) // so Terraform has nothing to revert
					}
					s.Run(s.deploying, journal.Unneeded)
					third := s.push("third", 0)
					s.Run(s.deploying, journal.Succeeded)

					if pointed {
						s.Run(s.rollingBack, journal.Succeeded)
					} else {
						s.Run(s.rollingBack, journal.Succeeded, "next apply would undo")
					}
					s.runs(s.t, second)
					s.Run(s.rollingBack, journal.Succeeded)
					s.runs(s.t, s.first)
					s.Run(s.rollingBack, rollouttest.Refused, "history has nothing")

					s.Rejected(s.deploying, "was rolled back")
					s.ask.Force = true
					s.Run(s.deploying, journal.Succeeded)
					s.runs(s.t, third)
				})
			})
		}
	}
}

func TestPushBetweenResolvingAndStarting(t *testing.T) {
	for _, pointed := range []bool{false, true} {
		t.Run(fmt.Sprint(pointed), func(t *testing.T) {
			play(t, sample.Options{}, pointed, func(s *scene) {
				resolved, pushed := s.push("resolved", 0), ""
				rollouttest.After(s.Sandbox, "UpdateService", func() { pushed = s.ECR.Repository(sample.WorkerImage).Push("latest", "pushed").Digest })
				if pointed {
					s.Run(s.deploying, journal.Succeeded)
					s.runs(s.t, resolved)
					return
				}
				s.Run(s.deploying, journal.Succeeded, "was pushed to again")
				s.runs(s.t, pushed)
				// History holds what really ran, not what was planned.
				s.push("later", 0)
				s.Run(s.deploying, journal.Succeeded)
				s.Run(s.rollingBack, journal.Succeeded)
				s.runs(s.t, pushed)
			})
		})
	}
}

func TestBadImage(t *testing.T) {
	for name, c := range map[string]struct {
		options  sample.Options
		switches ecs.Switches
		flaw     ecs.Flaw
		says     string
	}{
		"a rollback that looks stable": {breaker, ecs.Switches{}, ecs.FailsChecks, "the deployment failed"},
		"and under a fresh id": {breaker, ecs.Switches{
			RollbackUnderFreshID: true, ReadLag: time.Second / 4,
		}, ecs.FailsChecks, "the deployment failed"},
		"that resolves the tag again": {breaker, ecs.Switches{
			RollbackUnderFreshID: true, RollbackResolvesAgain: true,
		}, ecs.FailsChecks, "the deployment failed"},
		"a breaker with no rollback": {sample.Options{Breaker: ecs.Breaker{Enable: true}},
			ecs.Switches{}, ecs.FailsChecks, "the deployment failed"},
		"a crash loop that trips nothing": {breaker, ecs.Switches{}, ecs.CrashLoops, "Essential container in task exited; worker exited 1"},
		"the same by CodeDeploy": {sample.Options{
			Controller: sample.CodeDeploy, Wait: time.Second,
		}, ecs.Switches{}, ecs.CrashLoops, "worker exited 1"},
	} {
		for _, pointed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, pointed), func(t *testing.T) {
				play(t, c.options, pointed, func(s *scene) {
					s.Do(func() { s.ECS.Switches, s.SSM.Switches.ReadLag = c.switches, time.Second })
					time.Sleep(2 * time.Second)
					s.push("bad", c.flaw)
					s.Run(s.deploying, journal.Failed, c.says)
					s.runs(s.t, s.first)

					s.Rejected(s.deploying, "failed in rollout")
					s.ask.Images = []string{sample.WorkerImage}
					s.Rejected(s.deploying)
					good := s.push("good", 0)
					s.Run(s.deploying, journal.Succeeded)
					s.runs(s.t, good)
				})
			})
		}
	}
}

func TestDisplacedBySomeoneElse(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("ours", 0)
		var theirs *ecs.Deployment
		rollouttest.After(s.Sandbox, "UpdateService", func() { theirs = s.Service.Deploy(s.ECS.Definition("worker:1")) })
		s.Run(s.deploying, journal.Abandoned, "displaced")
		s.made(s.t, 2, 1)
		s.Do(func() {
			if theirs.Status() != "PRIMARY" {
				s.t.Error("their deployment was disturbed")
			}
		})
	})
}

func TestCopyDiffersOnlyInTheImage(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.Do(func() {
			d := s.Service.Definition
			d.Tags = []ecs.Tag{{Key: "team", Value: "a"}}
			d.Document["futureSetting"] = json.RawMessage(`{"depth":[{"n":12345678901234567}]}`)
			d.Document["containerDefinitions"] = json.RawMessage(strings.Replace(string(d.Document["containerDefinitions"]),
				"{", `{"futureFlag":true,`, 1))
		})
		digest := s.push("next", 0)
		s.Run(s.deploying, journal.Succeeded)
		s.Do(func() {
			var texts []string
			for _, d := range s.ECS.Definitions(sample.Worker) {
				var document any
				raw, _ := json.Marshal(d.Document)
				decoder := json.NewDecoder(strings.NewReader(string(raw)))
				decoder.UseNumber()
				if decoder.Decode(&document) != nil {
					s.t.Fatalf("not JSON: %s", raw)
				}
				texts = append(texts, fmt.Sprint(document, d.Tags))
			}
			if want := strings.Replace(texts[0], sample.WorkerImage, sample.WorkerImage+"@"+digest, 1); texts[1] != want {
				s.t.Errorf("the copy is\n%s\nwant\n%s", texts[1], want)
			}
		})
	})
}

func TestRebuiltIndexIsNoChange(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		s.Do(func() {
			r := s.ECR.Repository(sample.WorkerImage)
			r.PushIndex("latest", "attestation", r.Push("", "worker 1"))
		})
		s.Run(s.deploying, journal.Unneeded)
	})
}

func TestRefusals(t *testing.T) {
	for says, spoil := range map[string]func(*scene){
		"worker:nope: no such image": func(s *scene) { s.ask.Images = []string{strings.Replace(sample.WorkerImage, "latest", "nope", 1)} },
		"malformed image reference":  func(s *scene) { s.ask.Images = []string{"Worker::1"} },
		"ecr:DescribeImages":         func(s *scene) { s.Inject(gateway.Fault{Service: "ecr", Failure: gateway.Deny}) },
		"does not hold an image":     func(s *scene) { s.Do(func() { s.SSM.Put(pointer, `{"a": 1}`) }) },
		"not a parameter name":       func(s *scene) { s.ask.Parameters = []string{"a b"} },
		`no container "web"`:         func(s *scene) { s.ask.Containers = []string{"web"} },
		"is under way":               func(s *scene) { s.Do(func() { s.Service.Deploy(s.Service.Definition) }) },
		"cannot tell":                func(s *scene) { s.Do(func() { clear(s.Service.Tasks()[0].Digests) }) },
	} {
		t.Run(says, func(t *testing.T) {
			play(t, sample.Options{}, true, func(s *scene) {
				spoil(s)
				s.Run(s.deploying, rollouttest.Refused, says)
				s.made(s.t, 1, 0)
			})
		})
	}
}

func TestNoWayBack(t *testing.T) {
	play(t, sample.Options{}, true, func(s *scene) {
		s.push("next", 0)
		s.Do(func() { s.ECR.Repository(sample.WorkerImage).Delete(s.first) })
		s.Run(s.deploying, journal.Succeeded, "can no longer be pulled")
		s.Run(s.rollingBack, rollouttest.Refused, "cannot go back", "no such image")
	})
}

func TestARejectedSidecarDoesNotHoldUpAnotherContainer(t *testing.T) {
	play(t, sample.Options{}, false, func(s *scene) {
		sidecar := strings.TrimSuffix(sample.WorkerImage, "latest") + "proxy"
		push := func(content string) (digest string) {
			s.Do(func() { digest = s.ECR.Repository(sidecar).Push("proxy", content).Digest })
			return digest
		}
		good := push("good")
		deployByHand := func() {
			var d *ecs.Definition
			s.Do(func() {
				spec := s.ECS.Definition("worker:1").DefinitionSpec
				spec.Sidecar = sidecar
				d, _ = s.ECS.RegisterDefinition(spec)
			})
			if err := rollouttest.DeployByHand(s.t.Context(), s.AWS, s.Setup, d); err != nil {
				s.t.Fatal(err)
			}
			time.Sleep(time.Minute)
		}
		deployByHand()
		push("bad")
		s.Run(s.deploying, journal.Succeeded)
		s.Run(s.rollingBack, journal.Succeeded)
		push("good")
		deployByHand() // so that the revision names the tag again
		push("bad")

		second := s.push("second", 0)
		s.ask.Containers = []string{sample.Worker}
		s.Run(s.deploying, journal.Succeeded)
		s.runs(s.t, second)
		s.Do(func() {
			if got := s.Service.Tasks()[0].Digests["sidecar"]; got != good {
				s.t.Errorf("the sidecar runs %s, want %s", got, good)
			}
		})
	})
}
