package main

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
)

// release starts a deployment of shop/web. The revision "bad" fails on the given instances, or on all.
func (s shell) release(a *sample.Account, revision string, on ...string) (id string) {
	s.Helper()
	a.Do(func() {
		web := a.CodeDeploy.Groups()[0]
		web.Fails = func(id, revision string) *codedeploy.Failure {
			if revision != "bad" || len(on) > 0 && !slices.Contains(on, id) {
				return nil
			}
			return &codedeploy.Failure{Script: "start.sh", LogTail: "listen tcp :80: address already in use\n"}
		}
		d, err := web.Release(revision)
		must(s, err)
		id = d.ID
	})
	return id
}

func (s shell) wantInstalled(sb *sandbox.Sandbox, revision string) {
	s.Helper()
	sb.Do(func() {
		for _, id := range sb.AutoScaling.Group("web").InstanceIDs() {
			if got := sb.CodeDeploy.Groups()[0].Installed(id); got != revision {
				s.Errorf("%s has %q, want %q", id, got, revision)
			}
		}
	})
}

func TestWaitJudgesMembersByTheNamedDeployment(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		bad := s.release(a, "bad")
		s.expect(exitNo, "wait --asg web --deployment "+bad, bad+" ended as Failed")
		s.expect(exitDone, "wait --asg web") // the old revision still counts without the flag

		good := s.release(a, "good")
		s.expect(exitDone, "wait --asg web --deployment "+good, "3 of 3 ready")
		s.wantInstalled(a.Sandbox, "good")
		s.expect(exitNo, "wait --asg web --deployment "+bad)
	})
}

func TestWaitFailsWhereASucceededDeploymentFailedOnAMember(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.CodeDeploy.Groups()[0].Config = codedeploy.AllAtOnce })
		broken := a.Daemons.IDs()[1]
		id := s.release(a, "bad", broken)
		s.expect(exitNo, "wait --asg web --deployment "+id, "2 of 3", "is Succeeded", broken, "start.sh", "| listen tcp")
	})
}

func TestWaitCoversInstancesThatTheDeploymentMissed(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.Do(func() { a.CodeDeploy.Groups()[0].InstallTime = 10 * time.Minute })
		id := s.release(a, "next")
		time.Sleep(2 * time.Second)
		a.Do(func() { a.AutoScaling.Group("web").ScaleTo(4) }) // its launch hook gives it the old revision
		s.expect(exitDone, "wait --asg web --deployment "+id, "4 of 4")
		s.wantInstalled(a.Sandbox, "next")
		a.Do(func() { a.AutoScaling.Group("web").ScaleTo(5) })
		s.expect(exitDone, "wait --asg web --deployment "+id, "5 of 5")
		s.wantInstalled(a.Sandbox, "next")
	})
}

func TestWaitForAFirstRelease(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		addWeb(sb, codedeploy.GroupSpec{InstallTime: 10 * time.Minute})
		defer startDaemons(sb).Close()
		s.expect(exitDone, "wait --asg web --deployment "+s.release(&sample.Account{Sandbox: sb}, "one"), "2 of 2 ready")
		s.wantInstalled(sb, "one")
	})
}

func TestWaitRefusesTheWrongDeployment(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		s.expect(exitUsage, "wait --asg web --deployment=", "not a deployment's id")
		s.expect(exitNo, "wait --asg web --deployment d-NOSUCH123", "there is no deployment d-NOSUCH123")
		var other string
		a.Do(func() {
			other = a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "other"}).SeedRelease("x", 0).ID
		})
		s.expectAtOnce(exitNo, "wait --asg web --deployment "+other, "is of shop/other")
	})
}
