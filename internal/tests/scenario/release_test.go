package scenario

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/codedeploy"
)

// These are rollcall's own releases, beside the daemons.

// pipeline is the caller that makes them, which has not the hosts' policy.
const pipeline = "pipeline"

var shopWeb = codedeployrelease.Options{Fleet: roster.Fleet{Application: "shop", Group: "web"}}

func (s shop) rollOut(request rollout.Request, g journal.Safeguards) {
	s.t.Helper()
	cfg := s.Config()
	cfg.Credentials = credentials.NewStaticCredentialsProvider(pipeline, "sandbox", "")
	if _, err := kinds.NewEngine(rollout.Options{AWS: cfg, Safeguards: g}).Start(s.t.Context(), request); err != nil {
		s.t.Error(err)
	}
}

func (s shop) catchUpUnderWay() (d *codedeploy.Deployment) {
	s.t.Helper()
	s.until(10*time.Minute, "a catch-up", func() bool {
		all := s.catchUps()
		if len(all) > 0 {
			d = all[len(all)-1]
		}
		return d != nil && read(s.scene, func() bool { return d.Status == codedeploy.InProgress })
	})
	return d
}

func TestAReleaseWaitsForACatchUpAndARollbackStopsOne(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.serving(2)
		hosts := s.launch("second", 1)
		awaited := s.catchUpUnderWay()
		s.rollOut(codedeployrelease.Release{Options: shopWeb, Revision: "s3://releases/v2.zip"}, journal.Safeguards{})
		s.ready(time.Minute, "v2.zip", hosts...)

		hosts = append(hosts, s.launch("third", 1)...)
		stopped := s.catchUpUnderWay()
		s.rollOut(codedeployrelease.Rollback{Options: shopWeb}, journal.Safeguards{})
		s.ready(time.Minute, "v1", hosts...)
		s.Do(func() {
			all := s.web.Deployments()
			if awaited.Status != codedeploy.Succeeded || stopped.Status != codedeploy.Stopped || all[len(all)-2] != stopped {
				s.t.Errorf("the catch-ups are %s and %s, and %s came before the rollback", awaited.Status, stopped.Status, all[len(all)-2].ID)
			}
		})
		s.ready(3*time.Minute, "v1", s.launch("fourth", 1)...) // the rollback's stop was no person's
	})
}

func TestAHostThatLaunchesDuringABakeGetsItsCode(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.serving(1)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			s.rollOut(codedeployrelease.Release{Options: shopWeb, Revision: "s3://releases/v2.zip"}, journal.Safeguards{Bake: 8 * time.Minute})
		}()
		time.Sleep(2 * time.Minute)
		s.ready(3*time.Minute, "v2.zip", s.launch("second", 1)...)
		<-ended
	})
}

func TestNoCatchUpStartsWhileARolloutHasTheGroup(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		records := &roster.Roster{Fleet: shopWeb.Fleet, Table: store.Open(s.Config(), store.DefaultName)}
		hosts := s.launch("web", 1)
		for range 12 {
			if err := records.Reserve(s.t.Context(), "20300102-030405-3fa9c1", roster.ReservedFor); err != nil {
				s.t.Fatal(err)
			}
			time.Sleep(roster.ReservedFor / 3)
		}
		if made := s.catchUps(); len(made) > 0 {
			s.t.Errorf("the catch-up %s has started", made[0].ID)
		}
		s.ready(2*time.Minute, "v1", hosts...) // the rollout has died
	})
}

func TestNoCatchUpFollowsAPersonsStopForFiveMinutes(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		hosts := s.launch("web", 2)
		stopped := s.catchUpUnderWay()
		s.Do(stopped.Stop)
		next := s.catchUpUnderWay()
		if gap := next.CreateTime.Sub(stopped.EndTime); gap < 5*time.Minute || gap > 6*time.Minute {
			s.t.Errorf("the next followed after %s", gap)
		}
		s.ready(5*time.Minute, "v1", hosts...)
	})
}
