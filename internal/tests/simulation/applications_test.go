package simulation

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/tests/testmode"
)

// withThreeApplications has three deployment groups that each take a minute. The recipe sets no turn tags.
func withThreeApplications(hosts int, config string, byTurnTags bool) (s *scaleOut, groups []*codedeploy.Group) {
	s = newScaleOut(shape{hosts, config, time.Minute})
	groups = []*codedeploy.Group{s.web}
	s.Do(func() {
		for _, name := range []string{"api", "logs"} {
			spec := s.web.GroupSpec
			if spec.Name = name; byTurnTags {
				spec.TagFilters = []codedeploy.TagFilter{{Key: turnTag(name), Value: "due"}}
			}
			groups = append(groups, s.CodeDeploy.CreateGroup(spec))
			groups[len(groups)-1].SeedRelease("v1", time.Hour)
		}
	})
	return s, groups
}

func TestMeasureApplications(t *testing.T) {
	testmode.Measurement(t)
	var took []time.Duration
	for run := range 20 {
		synctest.Test(t, func(t *testing.T) {
			s, groups := withThreeApplications(12, codedeploy.AllAtOnce, true)
			defer s.Close()
			fleet := s.startDaemons(groups[1:]...)
			defer fleet.Close()
			s.await(t, fleet, roster.Ready)
			s.Do(func() { took = append(took, time.Since(s.booted[len(s.booted)-1])) })
			if created := len(s.Calls("codedeploy:CreateDeployment")); created != 3 {
				t.Errorf("%d deployments", created)
			}
			if run == 0 {
				time.Sleep(time.Minute)
				s.ForgetCalls()
				time.Sleep(30 * time.Minute)
				t.Logf("a settled node makes %.2f writes a minute", float64(len(s.Calls("dynamodb:UpdateItem")))/12/30)
			}
		})
	}
	slices.Sort(took)
	t.Logf("rollcall: last agent to all ready, median %s, longest %s", took[len(took)/2], took[len(took)-1])

	// In the recipe each host asks for each application in turn, with ten minutes between them.
	synctest.Test(t, func(t *testing.T) {
		s, groups := withThreeApplications(12, codedeploy.AllAtOnce, false)
		defer s.Close()
		wait := s.startRecipe(groups[1:]...)
		time.Sleep(time.Hour)
		wait()
		calls := len(s.Calls("codedeploy:CreateDeployment"))
		s.Do(func() {
			last := groups[2].Deployments()[1]
			t.Logf("the recipe: %s, with %d calls", last.EndTime.Sub(s.booted[len(s.booted)-1]), calls)
		})
	})
}

// A new host arrives every minute for an hour, and the groups install one host at a time.
func TestMeasureStream(t *testing.T) {
	testmode.Measurement(t)
	arrivals := arrivals{every: time.Minute, lasts: time.Hour}
	synctest.Test(t, func(t *testing.T) {
		s, groups := withThreeApplications(1, codedeploy.OneAtATime, true)
		defer s.Close()
		s.addHook()
		defer s.startDaemons(groups[1:]...).Close()
		s.churn(t, "rollcall", arrivals, groups...)
	})
	synctest.Test(t, func(t *testing.T) {
		s, groups := withThreeApplications(1, codedeploy.OneAtATime, false)
		defer s.Close()
		defer s.startRecipe(groups[1:]...)()
		s.churn(t, "recipe", arrivals, groups...)
	})
}

// outOfOrder counts the instances that began to install an application before they had the one ahead of it. It needs the world held.
func outOfOrder(groups []*codedeploy.Group) int {
	early := map[string]bool{}
	for i, g := range groups[1:] {
		for _, d := range g.Deployments() {
			for _, t := range d.Targets {
				if !t.Began.IsZero() && !hadBy(groups[i], t.InstanceID, t.Began) {
					early[t.InstanceID] = true
				}
			}
		}
	}
	return len(early)
}
