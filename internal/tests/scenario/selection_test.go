package scenario

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

func TestTagFiltersTakeWildcards(t *testing.T) {
	spec := allAtOnce
	spec.TagFilters = []codedeploy.TagFilter{{Key: "Name", Value: "sp*"}, {Value: "web.?"}}
	playShop(t, spec, func(s shop) {
		named := func(names ...string) (ids []string) {
			for _, name := range names {
				ids = append(ids, read(s.scene, func() string { return s.EC2.Launch(ec2.Spec{Tags: map[string]string{"Name": name}}).ID }))
			}
			return ids
		}
		selected, others := named("spare", "sp", "sp/a/re", "web.é"), named("wasp", "Spare", "web-1", "web.10")
		s.ready(3*time.Minute, "v1", selected...)
		s.reach(time.Minute, roster.Unselected, others...)
	})
}

func TestACatchUpIgnoresTheStopFailuresThatItsReleaseDid(t *testing.T) {
	playNewShop(t, allAtOnce, func(s shop) {
		s.Do(func() { s.web.SeedRelease("v1", 30*24*time.Hour).IgnoreStopFailures = true })
		// A launch deployment is now the last success, and it has no such setting.
		s.replace("blue", 0)
		s.ready(3*time.Minute, "v1", s.grow("blue", 1)...)
		s.Do(func() {
			s.web.Fails = func(string, string) *codedeploy.Failure { return &codedeploy.Failure{Event: "ApplicationStop"} }
		})
		s.ready(2*time.Minute, "v1", s.replace("green", 2)...)
		s.settle(1)
	})
}

// If one were taken for a release, it would seem to occupy the group.
func TestLaunchDeploymentsAreKnownHoweverTheyAreSpelt(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.CreatorInCamelCase = true })
		s.replace("blue", 0)
		s.Do(func() { s.CodeDeploy.ManualAgents = true })
		s.grow("blue", 1) // its launch deployment waits five minutes for an agent
		time.Sleep(15 * time.Second)
		id := s.replace("green", 1)[0]
		s.Do(func() { s.CodeDeploy.StartAgent(id) })
		time.Sleep(2 * time.Minute)
		if reason := s.fleet.Status(id).Reason; strings.Contains(reason, "waiting for deployment") {
			s.t.Error(reason)
		}
		s.ready(140*time.Second, "v1", id)
	})
}
