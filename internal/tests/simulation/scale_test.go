package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/codedeploy"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/testmode"
)

const bootSpread = 60 * time.Second

// shape is a scale-out's size and its deployment group's settings.
type shape struct {
	nodes   int
	config  string
	install time.Duration
}

// scaleOut is a replaced group whose instances finish booting over a minute.
type scaleOut struct {
	*sandbox.Sandbox
	web   *codedeploy.Group
	group *autoscaling.Group
	ids   []string
	// booted holds when each instance's agent came up, in order.
	booted []time.Time
}

func newScaleOut(of shape) *scaleOut {
	s := &scaleOut{Sandbox: sandbox.New(sandbox.Options{})}
	s.Do(func() {
		s.DynamoDB.MakeTable("rollcall")
		s.EC2.Observe(func(_ *ec2.Instance, event ec2.Event) {
			if event == ec2.Booted {
				s.booted = append(s.booted, s.Now())
			}
		})
		s.group = s.AutoScaling.CreateGroup(autoscaling.GroupSpec{
			Name: groupName, Desired: of.nodes, Stagger: bootSpread / time.Duration(max(of.nodes-1, 1)),
		})
		s.ids = s.group.InstanceIDs()
		s.web = s.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: sample.Application, Name: sample.DeploymentGroup, Config: of.config, InstallTime: of.install, IgnoreOutdated: true,
			TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: groupName}},
		})
		s.web.SeedRelease("v1", time.Hour)
	})
	return s
}

// startDaemons gives them no optional flag.
func (s *scaleOut) startDaemons(then ...*codedeploy.Group) *daemons.Fleet {
	settings := sample.Settings("rollcall")
	for _, g := range then {
		settings.CodeDeploy.Then = append(settings.CodeDeploy.Then, fleetOf(g))
	}
	return daemons.Start(s.Sandbox, daemons.Options{Config: settings})
}

// addHook must come before the first instance powers on.
func (s *scaleOut) addHook() {
	s.Do(func() {
		s.group.PutHook(autoscaling.Hook{Name: launchHook, Transition: autoscaling.Launching, Timeout: 10 * time.Minute})
	})
}

// inService reports whether an instance is InService and serves each group's application. It needs the world held.
func (s *scaleOut) inService(id string, groups ...*codedeploy.Group) bool {
	m := s.AutoScaling.Member(id)
	return m != nil && m.State == autoscaling.InService && !slices.ContainsFunc(groups, func(g *codedeploy.Group) bool { return !g.Serving(id) })
}

// startRecipe has each instance call CreateDeployment as it boots, with the SDK's usual retries.
func (s *scaleOut) startRecipe(then ...*codedeploy.Group) (wait func()) {
	var scripts sync.WaitGroup
	s.Do(func() {
		s.EC2.Observe(func(i *ec2.Instance, event ec2.Event) {
			if event == ec2.Booted {
				scripts.Go(func() {
					for n, g := range append([]*codedeploy.Group{s.web}, then...) {
						time.Sleep(time.Duration(min(n, 1)) * 10 * time.Minute)
						// User-data ignores the outcome, and the record has it.
						_, _ = sdk.NewFromConfig(s.HostConfig(i.ID)).CreateDeployment(context.Background(), &sdk.CreateDeploymentInput{
							ApplicationName: &g.Application, DeploymentGroupName: &g.Name, UpdateOutdatedInstancesOnly: true,
						})
					}
				})
			}
		})
	})
	return scripts.Wait
}

func (s *scaleOut) await(t *testing.T, fleet *daemons.Fleet, state roster.State) {
	for start, left := time.Now(), slices.Clone(s.ids); len(left) > 0; time.Sleep(100 * time.Millisecond) {
		for len(left) > 0 && fleet.Status(left[0]).State == state {
			left = left[1:]
		}
		if len(left) == 0 {
			return
		}
		if time.Since(start) > 20*time.Minute {
			t.Fatalf("%s is not %s: %+v", left[0], state, fleet.Status(left[0]))
		}
	}
}

// TestMeasureScale reports figures, and asserts only that each scale-out ends.
func TestMeasureScale(t *testing.T) {
	testmode.Measurement(t)
	for _, nodes := range []int{10, 100, 1000} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			of := shape{nodes, codedeploy.AllAtOnce, 30 * time.Second}
			synctest.Test(t, func(t *testing.T) { measureRollCall(t, of) })
			synctest.Test(t, func(t *testing.T) { measureRecipe(t, of) })
		})
	}
}

func TestMeasureOneAtATime(t *testing.T) {
	testmode.Measurement(t)
	of := shape{12, codedeploy.OneAtATime, time.Minute}
	var took []float64
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			s := newScaleOut(of)
			defer s.Close()
			s.addHook()
			var last time.Time
			s.Do(func() { s.AutoScaling.Observe(func(*autoscaling.Member) { last = s.Now() }) })
			fleet := s.startDaemons()
			defer fleet.Close()
			s.await(t, fleet, roster.Ready)
			time.Sleep(time.Minute)
			s.Do(func() {
				if slices.ContainsFunc(s.ids, func(id string) bool { return !s.inService(id, s.web) }) {
					t.Error("some are not in service")
				}
				took = append(took, float64(last.Sub(s.booted[of.nodes-1]))/float64(of.install))
			})
		})
	}
	slices.Sort(took)
	t.Logf("rollcall: last agent to all in service, in install times: median %.3f, longest %.3f", took[len(took)/2], took[len(took)-1])
	synctest.Test(t, func(t *testing.T) { measureRecipe(t, of) })
}

func measureRollCall(t *testing.T, of shape) {
	s := newScaleOut(of)
	defer s.Close()
	fleet := s.startDaemons()
	defer fleet.Close()
	s.await(t, fleet, roster.Ready)
	s.Do(func() {
		ours, took := s.web.Deployments()[1:], s.Now().Sub(s.booted[0])
		t.Logf("rollcall: %d CreateDeployment calls, %d deployments, created %s after the last agent, all ready %s after its end, %s in all",
			len(s.Calls("codedeploy:CreateDeployment")), len(ours), ours[0].CreateTime.Sub(s.booted[of.nodes-1]).Round(10*time.Millisecond),
			s.Now().Sub(ours[len(ours)-1].EndTime).Round(100*time.Millisecond), took.Round(100*time.Millisecond))

		calls, scarce := s.Calls(), 0
		for _, c := range calls {
			if c.Service == "codedeploy" || c.Service == "autoscaling" {
				scarce++
			}
		}
		var nodeMinutes, reads, writes float64
		for _, at := range s.booted {
			nodeMinutes += s.Now().Sub(at).Minutes()
		}
		usage := s.DynamoDB.Usage("rollcall", "fleet#shop/web")
		for _, from := range usage {
			var r, w float64
			for _, u := range usage {
				if since := u.Second.Sub(from.Second); since >= 0 && since < 10*time.Second {
					r, w = r+u.Read, w+u.Write
				}
			}
			reads, writes = max(reads, r/10), max(writes, w/10)
		}
		t.Logf("rollcall: %.2f CodeDeploy and Auto Scaling calls a second, %.1f calls per node per minute, "+
			"busiest 10 s of DynamoDB %.0f read and %.0f write units a second",
			float64(scarce)/took.Seconds(), float64(len(calls))/nodeMinutes, reads, writes)
	})
}

func measureRecipe(t *testing.T, of shape) {
	s := newScaleOut(of)
	defer s.Close()
	wait := s.startRecipe()
	time.Sleep(20 * time.Minute)
	wait()
	s.Do(func() {
		ours := s.web.Deployments()[1:]
		early := len(ours[0].Targets) - len(slices.DeleteFunc(slices.Clone(s.booted), func(at time.Time) bool {
			return at.After(ours[0].StartTime)
		}))
		bare := slices.DeleteFunc(slices.Clone(s.ids), func(id string) bool { return s.web.Installed(id) != "" })
		calls := len(s.Calls("codedeploy:CreateDeployment"))
		end := ours[len(ours)-1].EndTime
		t.Logf("recipe:   %d CreateDeployment calls, %d refused, %d targets with no agent up at the start, %d left with no code",
			calls, calls-len(ours), early, len(bare))
		t.Logf("recipe:   %s in all, %.2f install times from the last agent",
			end.Sub(s.booted[0]).Round(100*time.Millisecond), float64(end.Sub(s.booted[of.nodes-1]))/float64(of.install))
	})
}
