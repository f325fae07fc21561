package simulation

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/tests/testmode"
)

// withThreeApplications is 12 hosts, and three deployment groups that each take a minute.
func withThreeApplications() (s *scaleOut, groups []*codedeploy.Group) {
	s = newScaleOut(shape{12, codedeploy.AllAtOnce, time.Minute})
	groups = []*codedeploy.Group{s.web}
	s.Do(func() {
		for _, name := range []string{"api", "logs"} {
			spec := s.web.GroupSpec
			spec.Name = name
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
			s, groups := withThreeApplications()
			defer s.Close()
			settings := sample.Settings("rollcall")
			settings.CodeDeploy.Then = []roster.Fleet{fleetOf(groups[1]), fleetOf(groups[2])}
			fleet := daemons.Start(s.Sandbox, daemons.Options{Config: settings})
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
		s, groups := withThreeApplications()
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
