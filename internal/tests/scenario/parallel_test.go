package scenario

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// wantConfigs checks the configuration of each catch-up so far, and that none took
// a serving instance at any other pace than the group's.
func (s shop) wantConfigs(want ...string) {
	s.t.Helper()
	var got []string
	ours := s.catchUps()
	s.Do(func() {
		for _, d := range ours {
			got = append(got, d.Config)
			for _, target := range d.Targets {
				if target.WasServing && d.Config != s.web.Config {
					s.t.Errorf("%s took %s out of service with %s", d.ID, target.InstanceID, d.Config)
				}
			}
		}
	})
	if !slices.Equal(got, want) {
		s.t.Errorf("the catch-ups used %v, want %v", got, want)
	}
}

func TestNewHostsInstallTogether(t *testing.T) {
	spec := oneAtATime
	spec.TrafficTime = 15 * time.Second
	bothWays(t, spec, func(s shop) {
		s.serving(2)
		s.ready(5*time.Minute, "v1", s.grow("blue", 2)...) // by the launch hook
		s.ready(3*time.Minute, "v1", s.replace("green", 8)...)
		s.wantConfigs(codedeploy.AllAtOnce)
	})
}

func TestWithParallelOffTheGroupSetsThePace(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.ready(5*time.Minute, "v1", s.replace("green", 3)...)
		s.wantConfigs(codedeploy.OneAtATime)
	}, inBatches)
}

func TestABrokenGroupBlocksNobody(t *testing.T) {
	bothWays(t, oneAtATime, func(s shop) {
		s.serving(2)
		broken := s.replace("v4", 2)
		s.Do(func() { s.web.Detach("blue") })
		s.failOn("v1", func(id string) bool { return slices.Contains(broken, id) })
		s.reach(10*time.Minute, roster.Failed, broken...)

		s.ready(2*time.Minute, "v1", s.replace("v5", 2)...)
		s.ready(2*time.Minute, "v1", s.grow("blue", 1)...)
		s.wantConfigs(slices.Repeat([]string{codedeploy.AllAtOnce}, 5)...)
	})
}

// Each set-up leaves an instance that may be serving and outdated, and returns what must be said of it.
var doubts = map[string]func(s shop) (words string){
	"a release failed half way": func(s shop) string {
		ids := s.serving(3)
		s.failOn("v2", func(id string) bool { return id == ids[1] })
		s.release("v2")
		s.idle(10 * time.Minute)
		return "ended Failed"
	},
	"a release was stopped": func(s shop) string {
		ids := s.serving(3)
		s.release("v2")
		s.installing(ids[1])
		s.Do(func() { s.web.Deployments()[2].Stop() })
		return "ended Stopped"
	},
	"a host outside Auto Scaling missed a release while it was stopped": func(s shop) string {
		id := read(s.scene, func() string {
			id := s.EC2.Launch(ec2.Spec{Tags: webTag}).ID
			s.bare[id] = true
			s.EC2.FinishBoot(id)
			s.web.SeedRelease("v0", 20*time.Hour, id)
			s.web.SeedRelease("v1", 10*time.Hour)
			s.EC2.Stop(id)
			s.EC2.Start(id) // so its launch time is later than all its deployments
			return id
		})
		return id + " may be serving and outdated"
	},
	"a host got an earlier revision from the launch hook": func(s shop) string {
		s.Do(func() { s.web.SeedRelease("v0", 0) })
		s.replace("blue", 0)
		id := s.grow("blue", 1)[0]
		s.ready(3*time.Minute, "v0", id)
		s.Do(func() { s.web.Detach("blue"); s.web.SeedRelease("v1", -time.Minute) })
		time.Sleep(time.Minute)
		return id + " may be serving and outdated"
	},
	"a host succeeded in a catch-up that failed": func(s shop) string {
		ids := s.replace("blue", 2)
		s.Do(func() { s.CodeDeploy.StopAgent(ids[1]) })
		s.ready(6*time.Minute, "v1", ids[0])
		s.Do(func() { s.web.Deployments()[1].Stop() })
		s.must(func() error { return s.AutoScaling.Member(ids[1]).Terminate(true) })
		return ids[0] + " may be serving and outdated"
	},
	"history is too long to read": func(s shop) string {
		id := s.serving(1)[0]
		s.Do(func() {
			for age := 250; age > 0; age-- {
				s.web.SeedRelease("v1", time.Duration(age)*10*time.Second, "i-gone")
			}
		})
		return "too long to read for " + id
	},
	"the group selects servers on premises": func(s shop) string {
		s.Do(func() { s.web.OnPremises = true })
		return "on-premises"
	},
}

func TestAnyDoubtKeepsTheGroupsPace(t *testing.T) {
	for name, setUp := range doubts {
		t.Run(name, func(t *testing.T) {
			bothWays(t, oneAtATime, func(s shop) {
				words := setUp(s)
				var before []string
				for _, d := range s.catchUps() {
					before = append(before, d.Config)
				}
				ids := s.replace("green", 2)
				s.installing(ids...)
				time.Sleep(20 * time.Second)
				s.wantReason(ids[1], "the group's own configuration", words)
				s.ready(10*time.Minute, "v1", ids...)
				s.wantConfigs(append(before, codedeploy.OneAtATime)...)
			})
		})
	}
}

func TestAReleaseEndsTheDoubt(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		doubts["a release failed half way"](s)
		s.release("v3")
		s.idle(10 * time.Minute)
		s.ready(2*time.Minute, "v3", s.replace("green", 3)...)
		s.wantConfigs(codedeploy.AllAtOnce)
	})
}

func TestAReleaseThatFailsDuringTheSurveyIsSeen(t *testing.T) {
	spec := oneAtATime
	spec.InstallTime = time.Second
	playShop(t, spec, func(s shop) {
		s.serving(3)
		s.failOn("v2", func(string) bool { return true })
		// The leader lists the tagged instances after it has read history.
		s.Inject(gateway.Fault{
			Operation: "DescribeInstances", Times: 1,
			When: func(c gateway.Call) bool { return bytes.Contains(c.Body, []byte("instance-state-name")) },
			Before: func(gateway.Call) {
				s.release("v2")
				time.Sleep(5 * time.Second)
			},
		})
		s.ready(3*time.Minute, "v1", s.replace("green", 2)...)
		s.wantConfigs(codedeploy.OneAtATime)
	})
}

func TestTheLeaderLearnsHowCodeDeployCountsAStoppedCatchUp(t *testing.T) {
	const all, one = codedeploy.AllAtOnce, codedeploy.OneAtATime
	for name, c := range map[string]struct {
		switches codedeploy.Switches
		want     []string
	}{
		"current, and not listed": {codedeploy.Switches{}, []string{all, one, all, all}},
		"current, and skipped":    {codedeploy.Switches{CurrentListedAsSkipped: true, ReadLag: 4 * time.Second}, []string{all, one, all, all}},
		"still outdated":          {codedeploy.Switches{PartialSuccessOutdated: true, CurrentListedAsSkipped: true}, []string{all, one, all, one}},
	} {
		t.Run(name, func(t *testing.T) {
			playShop(t, oneAtATime, func(s shop) {
				s.Do(func() { s.CodeDeploy.Switches = c.switches })
				for _, name := range []string{"a", "b"} {
					s.ready(3*time.Minute, "v1", s.loseOne(s.launch(name, 3))...)
					s.idle(2 * time.Minute)
					s.ready(6*time.Minute, "v1", s.launch(name+"-next", 2)...)
					s.idle(5 * time.Minute)
					time.Sleep(time.Minute) // the next round has another leader
				}
				s.wantConfigs(c.want...)
			})
		})
	}
}

func TestAnInstanceThatIsStoppedInMidInstallStallsNoRound(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		off := read(s.scene, func() string { return s.EC2.Launch(ec2.Spec{Tags: webTag}).ID })
		first := s.launch("green", 2)
		s.installing(off)
		s.Do(func() { s.EC2.Stop(off) })
		s.ready(2*time.Minute, "v1", first...)
		// Its tag still selects it, so each later catch-up meets it too.
		for _, name := range []string{"second", "third"} {
			s.ready(5*time.Minute, "v1", s.launch(name, 3)...)
		}
		s.idle(time.Minute)
		s.wantNothingCutShort()
		time.Sleep(time.Minute)
		rounds, err := s.roster().Rounds(s.t.Context(), 1)
		if err != nil || !strings.Contains(rounds[0].Cause, "start it") {
			s.t.Fatalf("got %+v, %v", rounds, err)
		}
		s.Do(func() { s.EC2.Start(off) })
		s.ready(3*time.Minute, "v1", off)
	})
}

func TestAStoppedInstanceDoesNotHaveServingHostsInstalledAtEachScaleOut(t *testing.T) {
	spec := oneAtATime
	spec.Config = codedeploy.AllAtOnce
	playShop(t, spec, func(s shop) {
		s.Do(func() {
			s.CodeDeploy.Switches.PartialSuccessOutdated = true
			s.EC2.Stop(s.EC2.Launch(ec2.Spec{Tags: webTag}).ID)
		})
		for _, name := range []string{"a", "b", "c", "d"} {
			s.ready(3*time.Minute, "v1", s.launch(name, 1)...)
			s.idle(6 * time.Minute)
			time.Sleep(time.Minute)
		}
		// The second catch-up is the one that shows how CodeDeploy counts.
		for _, d := range s.catchUps()[2:] {
			if read(s.scene, func() bool {
				return slices.ContainsFunc(d.Targets, func(t *codedeploy.Target) bool { return t.WasServing })
			}) {
				s.t.Errorf("%s installed on a host that served", d.ID)
			}
		}
	})
}
