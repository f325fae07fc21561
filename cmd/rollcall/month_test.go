package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

const apiTurnTag = "rollcall:shop/api"

// settledShop is a group of two in service, with the launch hook, two applications and a ready check.
type settledShop struct {
	shell
	sb       *sandbox.Sandbox
	asg      *autoscaling.Group
	web, api *codedeploy.Group
	settings config.Config
	fleet    *daemons.Fleet
	// checkFails is what the ready check does from now on.
	checkFails atomic.Bool
	first      string
}

func inSettledShop(t *testing.T, story func(*settledShop)) {
	atFullLength(t, func(sh shell, sb *sandbox.Sandbox) {
		s := &settledShop{shell: sh, sb: sb, settings: sample.Settings("rollcall")}
		group := func(name string, filters []codedeploy.TagFilter) *codedeploy.Group {
			g := sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
				Application: "shop", Name: name, TagFilters: filters, InstallTime: time.Minute,
				Fails: func(_, revision string) *codedeploy.Failure {
					return map[string]*codedeploy.Failure{"bad": {Script: "start.sh", LogTail: "boom"}}[revision]
				},
			})
			g.SeedRelease("v1", time.Hour)
			return g
		}
		sb.Do(func() {
			hook := autoscaling.Hook{Name: "rollcall-launch", Transition: autoscaling.Launching, Timeout: 10 * time.Minute}
			s.asg = sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 2, Max: 20, Hooks: []autoscaling.Hook{hook}})
			s.web, s.api = group("web", inWeb), group("api", []codedeploy.TagFilter{{Key: apiTurnTag, Value: "due"}})
			s.first = s.asg.InstanceIDs()[0]
		})
		s.settings.CodeDeploy.Then = []roster.Fleet{{Application: "shop", Group: "api"}}
		s.settings.Launch.ReadyCheck = "curl localhost"
		s.startDaemons()
		defer func() { s.fleet.Close() }()
		s.passesAndServes()
		story(s)
	})
}

func (s *settledShop) startDaemons() {
	s.fleet = daemons.Start(s.sb, daemons.Options{Config: s.settings, ReadyCheck: func(context.Context, string) (string, error) {
		if s.checkFails.Load() {
			return "refused", errors.New("exit status 7")
		}
		return "", nil
	}})
}

// release returns once the deployment has had time to end.
func (s *settledShop) release(g *codedeploy.Group, revision string) {
	var err error
	s.sb.Do(func() { _, err = g.Release(revision) })
	must(s, err)
	time.Sleep(4 * time.Minute)
}

func (s *settledShop) deleteTurnTag() {
	s.sb.Do(func() { delete(s.sb.EC2.Instance(s.first).Tags, apiTurnTag) })
}

// passesAndServes requires the gate to pass, and every member to serve the current revisions by then.
func (s *settledShop) passesAndServes() {
	s.Helper()
	s.gateOnWeb(s.sb, exitDone, "--poll 10s")
	s.sb.Do(func() {
		for _, id := range s.asg.InstanceIDs() {
			for _, g := range []*codedeploy.Group{s.web, s.api} {
				if !g.Serving(id) || g.Installed(id) != g.Revision {
					s.Errorf("%s has %q of %s (serving: %t), want %q", id, g.Installed(id), g.Name, g.Serving(id), g.Revision)
				}
			}
		}
	})
}

func TestAHostThatLostItsTurnTagIsRefusedUntilARestartCatchesItUp(t *testing.T) {
	inSettledShop(t, func(s *settledShop) {
		s.deleteTurnTag()
		s.release(s.api, "v2")
		s.expect(exitNo, "wait --asg web --timeout 1m", "1 of 2", "passed it by", "restart rollcalld")
		s.fleet.Stop(s.first)
		s.fleet.Run(s.first)
		s.passesAndServes()
	})
}

func TestAnApplicationIsTakenOffTheListAndPutBack(t *testing.T) {
	inSettledShop(t, func(s *settledShop) {
		restartWith := func(then []roster.Fleet) {
			s.fleet.Close()
			s.settings.CodeDeploy.Then = then
			s.startDaemons()
		}
		then := s.settings.CodeDeploy.Then
		restartWith(nil)
		s.deleteTurnTag()
		s.release(s.api, "v2")
		restartWith(then)
		s.passesAndServes()
	})
}

func TestWaitPassesNoRebootingHostBeforeItsCheck(t *testing.T) {
	inSettledShop(t, func(s *settledShop) {
		s.checkFails.Store(true)
		s.sb.Do(func() { s.sb.EC2.Reboot(s.first) })
		time.Sleep(5 * time.Second)
		s.expect(exitNo, "wait --asg web --timeout 3m", "1 of 2", "may be rebooting")
		s.checkFails.Store(false)
		s.passesAndServes()
	})
}

func TestAScaleOutDoesNotHideAFailedReleaseFromStatus(t *testing.T) {
	inSettledShop(t, func(s *settledShop) {
		s.release(s.web, "bad")
		s.sb.Do(func() { s.asg.ScaleTo(3) })
		time.Sleep(6 * time.Minute)
		s.expect(exitDone, "status", "its latest release", "rollcall wait names them")
		s.gateOnWeb(s.sb, exitNo, "", "2 of 3", "boom")
		s.release(s.web, "v2")
		s.sb.Do(func() { s.asg.ScaleTo(4) })
		s.passesAndServes()
		s.expect(exitDone, "status", "Nothing needs attention")
	})
}
