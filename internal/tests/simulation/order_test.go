package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

// addApplications gives some fleets one or two further deployment groups, which select by tag.
func (r *run) addApplications(dice *rand.Rand) {
	r.applications = []*codedeploy.Group{r.deployment}
	for _, name := range []string{"api", "logs"}[:max(dice.IntN(5)-2, 0)] {
		spec := codedeploy.GroupSpec{
			Application: "shop", Name: name, TagFilters: []codedeploy.TagFilter{{Key: "app", Value: "web"}}, IgnoreOutdated: true,
			InstallTime: time.Duration(1+dice.IntN(120)) * time.Second, Config: []string{codedeploy.AllAtOnce, codedeploy.OneAtATime}[dice.IntN(2)],
		}
		r.Notef("then %+v", spec)
		g := r.CodeDeploy.CreateGroup(spec)
		g.Fails = r.failure
		var old []string
		if group := r.AutoScaling.Group("old"); group != nil {
			old = group.InstanceIDs()
		}
		g.SeedRelease("v1", time.Hour, old...)
		r.applications, r.settings.CodeDeploy.Then = append(r.applications, g), append(r.settings.CodeDeploy.Then, fleetOf(g))
	}
}

func fleetOf(g *codedeploy.Group) roster.Fleet {
	return roster.Fleet{Application: g.Application, Group: g.Name}
}

// addLateJoiner often launches a host at the worst moment: as the second group's catch-up is created.
func (r *run) addLateJoiner() {
	if len(r.applications) < 2 || r.chance(40) {
		return
	}
	r.Inject(gateway.Fault{
		Operation: "CreateDeployment", Times: 1, When: func(c gateway.Call) bool { return strings.Contains(string(c.Body), `"api"`) },
		After: func(gateway.Call) { r.Do(func() { r.group.ScaleTo(r.group.Desired + 1) }) },
	})
}

// deployments lists those of every application. It needs the world held.
func (r *run) deployments() (all []*codedeploy.Deployment) {
	for _, g := range r.applications {
		all = append(all, g.Deployments()...)
	}
	return all
}

func creationOf(calls []gateway.Call, d *codedeploy.Deployment) gateway.Call {
	return calls[slices.IndexFunc(calls, func(c gateway.Call) bool {
		return c.Operation == "CreateDeployment" && strings.Contains(string(c.Body), d.Description+`"`)
	})]
}

// auditOrder requires that no instance is in two catch-ups at once, or gets an application before those ahead of it.
// A request that lands very late is excused, as it is for the count of deployments, and so is an instance that was being terminated.
func (r *run) auditOrder(calls []gateway.Call) (violations []string) {
	r.Do(func() {
		ours := slices.DeleteFunc(r.deployments(), func(d *codedeploy.Deployment) bool {
			return !isOurs(d) || creationOf(calls, d).At.Sub(creationOf(calls, d).Sent) > lateAfter
		})
		for i, d := range ours {
			for _, t := range d.Targets {
				if t.Began.IsZero() || !r.EC2.Instance(t.InstanceID).Up || t.InstanceID == r.departed {
					continue
				}
				if lacked := r.lackedBefore(t, d, creationOf(calls, d).Sent); lacked != "" {
					violations = append(violations, fmt.Sprintf("%s got %s before %s, in %s", t.InstanceID, d.Group.Name, lacked, d.ID))
				}
				for _, earlier := range ours[:i] {
					other := earlier.Target(t.InstanceID)
					if other != nil && earlier.Group != d.Group && other.Ended.After(d.CreateTime) && t.Ended.After(earlier.CreateTime) {
						violations = append(violations, fmt.Sprintf("%s was in two catch-ups at once: %s and %s", t.InstanceID, earlier.ID, d.ID))
					}
				}
			}
		}
	})
	return violations
}

// lackedBefore names an earlier application that a target lacked. It excuses a host that launched after
// the leader's last look, and one that has failed that application, or been passed over in three catch-ups.
func (r *run) lackedBefore(t *codedeploy.Target, d *codedeploy.Deployment, sent time.Time) string {
	if r.bare[t.InstanceID] || r.EC2.Instance(t.InstanceID).Created.After(sent.Add(-surveyAge)) {
		return ""
	}
	for _, g := range r.applications[:slices.Index(r.applications, d.Group)] {
		has, tries := false, 0
		for _, before := range g.Deployments() {
			if earlier := before.Target(t.InstanceID); earlier != nil && before.CreateTime.Before(t.Began) {
				has, tries = has || earlier.Status == codedeploy.Succeeded && !earlier.Ended.After(t.Began), tries+1
			}
		}
		switch {
		case has:
		case tries >= 3:
			return ""
		default:
			return g.Name
		}
	}
	return ""
}
