package codedeployrelease_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

type spec = codedeploy.GroupSpec

func release(name, key string, group spec) rollouttest.Case {
	return rollouttest.Case{Name: name, Fails: strings.Contains(key, "bad"), Poll: time.Second,
		SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
			s := newScene(t, sb, group)
			return rollouttest.Scene{
				Request: s.releasing(key), TakeBack: s.rollingBack,
				Finished: func(t *testing.T) { s.serves(t, key); s.made(t, 1) }, Original: func(t *testing.T) { s.serves(t, "v1.zip") },
			}
		}}
}

func TestCrash(t *testing.T) {
	watched := release("watched", "v2.zip", spec{})
	watched.Safeguards = rollouttest.Watched
	rollouttest.Crash(t, release("release", "v2.zip", spec{}), watched,
		release("bad", "bad.zip", spec{}), release("bad with automatic rollback", "bad.zip", spec{AutoRollback: true}),
		rollouttest.Case{Name: "rollback", Rollback: true, Poll: time.Second,
			SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
				s := newScene(t, sb, spec{})
				s.byPipeline("v2.zip", time.Minute)
				return rollouttest.Scene{
					Request:  s.rollingBack,
					Finished: func(t *testing.T) { s.serves(t, "v1.zip"); s.made(t, 1) }, Original: func(t *testing.T) { s.serves(t, "v2.zip") },
				}
			}})
}

func TestSafeguards(t *testing.T) {
	rollouttest.Guarded(t, "ROLLCALL_REVISION=s3://releases/v2.zip", release("", "v2.zip", spec{}))
}

func TestAReleaseReachesInstancesThatLaunchMeanwhile(t *testing.T) {
	play(t, spec{IgnoreOutdated: true}, func(s *scene) {
		s.During(s.releasing("v2.zip"), "deploy", 9*time.Second, func(*journal.Journal) {
			s.launch()
			s.Do(func() { s.hosts.ScaleTo(4) })
		}, journal.Succeeded)
		s.serves(s.t, "v2.zip")
		s.Run(s.releasing("v2.zip"), journal.Unneeded)

		s.launch()
		s.ForgetCalls()
		s.Run(s.releasing("v2.zip"), journal.Succeeded, "that lacks it")
		s.serves(s.t, "v2.zip")
		s.Do(func() {
			if last := s.web.Deployments()[len(s.web.Deployments())-1]; !last.OutdatedOnly {
				s.t.Error("it installed again on instances that had the revision")
			}
		})
	})
}

func TestAFailureOnOneInstanceIsNoSuccess(t *testing.T) {
	play(t, spec{Config: codedeploy.AllAtOnce}, func(s *scene) {
		s.Do(func() {
			unlucky := s.hosts.InstanceIDs()[1]
			s.web.Fails = func(id, revision string) *codedeploy.Failure {
				if id != unlucky || revision != "v2.zip" {
					return nil
				}
				return sample.FailsIfBad(id, "bad")
			}
		})
		s.Run(s.releasing("v2.zip"), journal.Failed, "ApplicationStart: start.sh", "java: not found", "Serving now: s3://releases/v1.zip.")
		s.serves(s.t, "v1.zip")
		retrying := s.Retrying(s.releasing("v2.zip"), "s3://releases/v2.zip")
		s.Do(func() { s.web.Fails = nil })
		retrying.Run(s.releasing("v2.zip"), journal.Succeeded)
		s.serves(s.t, "v2.zip")
	})
}

func TestAnUndoLeavesTheWorkToAnAutomaticRollback(t *testing.T) {
	play(t, spec{AutoRollback: true}, func(s *scene) {
		s.Run(s.releasing("bad.zip"), journal.Failed)
		s.serves(s.t, "v1.zip")
		s.made(s.t, 1)
	})
}

func TestAnInstanceThatLeavesInMidInstallFailsNothing(t *testing.T) {
	play(t, spec{AutoRollback: true}, func(s *scene) {
		s.Do(func() { s.CodeDeploy.Switches.StopWaitsForEvent = false }) // or nothing can end CodeDeploy's hour of waiting
		loseOne := func(*journal.Journal) {
			s.Do(func() {
				if err := s.hosts.Members()[0].Terminate(true); err != nil {
					s.t.Error(err)
				}
			})
		}
		s.During(s.releasing("v2.zip"), "deploy", 2*time.Second, loseOne, journal.Succeeded, "waits only for the terminated")
		s.serves(s.t, "v2.zip")
		s.During(s.rollingBack, "deploy", 2*time.Second, loseOne, journal.Succeeded, "waits only for the terminated")
		s.serves(s.t, "v1.zip")
	})
}

func TestAnInstanceThatWasBrokenAlreadyIsNoEvidence(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		broken := s.launch()
		s.Do(func() {
			s.web.Fails = func(id, _ string) *codedeploy.Failure {
				return sample.FailsIfBad(id, strings.ReplaceAll(id, broken, "bad"))
			}
		})
		s.Run(s.releasing("v2.zip"), journal.Failed, broken)
		s.serves(s.t, "v1.zip", broken)
		s.Do(func() { s.EC2.Terminate(broken) })
		time.Sleep(time.Minute)
		s.ship("v2.zip")
		s.serves(s.t, "v2.zip")
	})
}

func TestTheGroupsOwnAlarm(t *testing.T) {
	play(t, spec{Alarms: []string{sample.Alarm}}, func(s *scene) {
		ring := func(*journal.Journal) { s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) }) }
		s.During(s.releasing("v2.zip"), "deploy", 6*time.Second, ring, journal.Failed, "the group's alarm errors")
		s.serves(s.t, "v1.zip") // though it still rings
		s.Rejected(s.releasing("v2.zip"))

		s.ForgetCalls()
		if j := s.Run(s.releasing("v3.zip"), journal.Failed); j.Blame != "" {
			s.t.Errorf("it never ran, and is blamed: %s", j.Blame)
		}
		s.made(s.t, 1)
	})
}

func TestAReleaseWaitsForOtherDeployments(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.byPipeline("v2.zip", 3*time.Second)
		s.Run(s.releasing("v3.zip"), journal.Succeeded, "is under way")
		s.serves(s.t, "v3.zip")
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v2.zip")
	})
}

func TestAReleaseBySomeoneElseDuringTheBakeIsKept(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.Safeguards.Bake = time.Minute
		s.During(s.releasing("v2.zip"), "prove", time.Second, func(*journal.Journal) { s.byPipeline("v3.zip", time.Minute) },
			journal.Abandoned, "someone else has released s3://releases/v3.zip")
		s.serves(s.t, "v3.zip")
	})
}

func TestAHarmlessReleaseHidesNoEarlierOneBySomeoneElse(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.Safeguards.Bake = time.Minute
		left := s.Cancel(s.releasing("v2.zip"), "prove")
		s.byPipeline("v3.zip", time.Minute)
		s.Do(func() {
			d, _ := s.web.Release("bad.zip") // if it were refused, the stop would fail the test
			d.Stop()
		})
		time.Sleep(time.Minute)
		s.Resume(left, journal.Abandoned, "someone else has released s3://releases/v3.zip")
		s.serves(s.t, "v3.zip")
	})
}

func TestAKeyThatIsWrittenAgainIsAnotherRevision(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		put := func(content string) (name string) {
			time.Sleep(2 * time.Second)
			s.Do(func() { name = "app.zip@etag=" + s.S3.Put(codedeploy.Bucket, "app.zip", []byte(content)).ETag() })
			time.Sleep(2 * time.Second)
			return name
		}
		put("one")
		s.byPipeline("app.zip", time.Minute)
		s.Run(s.releasing("app.zip"), journal.Unneeded)
		for _, content := range []string{"two", "three"} {
			name := put(content)
			s.Run(s.releasing("app.zip"), journal.Succeeded, "there is no way back")
			s.serves(s.t, name)
		}
		s.Run(s.rollingBack, rollouttest.Refused, "has been written again", "under a new key")
	})
}

func TestAFirstReleaseThatFailsSaysWhatItLeaves(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.Do(func() {
			s.web = s.CodeDeploy.CreateGroup(spec{Application: "shop", Name: "new", TagFilters: s.web.TagFilters, Fails: sample.FailsIfBad})
		})
		s.ask.Fleet.Group = "new"
		s.Run(s.releasing("bad.zip"), journal.Abandoned, "no earlier revision to put back", "ship a fix")
		s.Rejected(s.releasing("bad.zip"))
		s.Run(s.rollingBack, rollouttest.Refused, "no earlier revision")
		s.ship("v1.zip")
		s.serves(s.t, "v1.zip")
	})
}

func TestWhatCannotWorkIsRefusedBeforeAnythingChanges(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		for revision, says := range map[string]string{
			"": "--revision is required", "releases/v2.zip": "must be s3://BUCKET/KEY", "s3://releases/": "must be s3://BUCKET/KEY",
			"s3://releases/v2.zip?versionId=": "must be s3://BUCKET/KEY", "s3://releases/v2.jar": "no known bundle type",
			"s3://elsewhere/v2.zip": "does not exist",
		} {
			r := s.ask
			r.Revision = revision
			s.Run(func() rollout.Request { return r }, rollouttest.Refused, says)
		}
		stopped := s.launch()
		s.Do(func() { s.EC2.Stop(stopped) })
		time.Sleep(time.Minute)
		s.Run(s.releasing("v2.zip"), rollouttest.Refused, stopped+" is stopped and still selected")
		s.Do(func() { s.web.BlueGreen = true })
		s.Run(s.releasing("v2.zip"), rollouttest.Refused, "blue/green")
		s.Run(s.rollingBack, rollouttest.Refused, "blue/green")
		s.ask.Fleet.Group = "wbe"
		s.Run(s.releasing("v2.zip"), rollouttest.Refused, "shop/wbe does not exist")
		rollouttest.WroteNothing(s.t, s.Sandbox)
	})
}

func TestABundleThatOnlyTheHostsMayReadIsReleased(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.Inject(gateway.Fault{Service: "s3", Failure: gateway.Deny})
		s.Run(s.releasing("v2.zip"), journal.Succeeded, "the bundle was not checked")
		s.Run(s.rollingBack, journal.Succeeded)
		s.serves(s.t, "v1.zip")
		s.Rejected(s.releasing("v2.zip"))
	})
}

func TestAnUndoIsNotMisledByAReadThatTrailsItsStop(t *testing.T) {
	for stale := range 3 {
		t.Run(fmt.Sprint("read ", stale), func(t *testing.T) {
			play(t, spec{}, func(s *scene) {
				s.RememberReads()
				s.Do(func() { s.CodeDeploy.Switches.StopWaitsForEvent = false })
				stopped, reads := false, 0
				s.Inject(gateway.Fault{Stale: 2400 * time.Millisecond, When: func(c gateway.Call) bool {
					if stopped = stopped || c.Operation == "StopDeployment"; !stopped || c.Operation != "BatchGetDeployments" {
						return false
					}
					reads++
					return reads-1 == stale
				}})
				abort := func(j *journal.Journal) { s.Colleague("alice").Abort(j, journal.Aborted) }
				s.During(s.releasing("v2.zip"), "deploy", 5500*time.Millisecond, abort, journal.Aborted)
				s.serves(s.t, "v1.zip")
			})
		})
	}
}

func TestAReleaseMendsAnInstanceThatItsLaunchHookTookBack(t *testing.T) {
	play(t, spec{IgnoreOutdated: true}, func(s *scene) {
		rollouttest.After(s.Sandbox, "GetDeploymentGroup", func() { s.hosts.ScaleTo(4) })
		s.ship("v2.zip")
		s.serves(s.t, "v2.zip")
	})
}

func TestAnUndoAlsoMendsAnInstanceThatHadNoRevision(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.launch() // CodeDeploy tries it first
		s.Run(s.releasing("bad.zip"), journal.Failed)
		s.serves(s.t, "v1.zip")
	})
}

func TestADeploymentThatChangesNothingDoesNotEndABake(t *testing.T) {
	for name, act := range map[string]func(*scene){
		"of the same revision": func(s *scene) { s.byPipeline("v2.zip", 20*time.Second) },
		"stopped at once": func(s *scene) {
			s.Do(func() {
				d, _ := s.web.Release("v3.zip") // if it were refused, the stop would fail the test
				d.Stop()
			})
			time.Sleep(20 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, spec{}, func(s *scene) {
				s.Safeguards = journal.Safeguards{Bake: time.Minute, Alarms: []string{sample.Alarm}}
				s.During(s.releasing("v2.zip"), "prove", time.Second, func(*journal.Journal) {
					act(s)
					s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
				}, journal.Failed)
				s.serves(s.t, "v1.zip")
			})
		})
	}
}

func TestAnUndoSendsNoBundleThatHasBeenWrittenOver(t *testing.T) {
	play(t, spec{}, func(s *scene) {
		s.Do(func() { s.S3.Put(codedeploy.Bucket, "app.zip", []byte("one")) })
		s.ship("app.zip")
		s.Safeguards.Approve = true
		j := s.Run(s.releasing("v3.zip"), journal.Paused)
		s.Do(func() { s.S3.Put(codedeploy.Bucket, "app.zip", []byte("two")) })
		s.Abort(j, journal.Abandoned, "cannot go back", "under a new key", "Serving now: s3://releases/v3.zip")
		s.serves(s.t, "v3.zip")
	})
}
