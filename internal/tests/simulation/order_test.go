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

// addApplications gives some fleets one or two further deployment groups, most of which select by their turn tags.
func (r *run) addApplications(dice *rand.Rand) {
	r.applications = []*codedeploy.Group{r.deployment}
	for _, name := range []string{"api", "logs"}[:max(dice.IntN(5)-2, 0)] {
		spec := codedeploy.GroupSpec{
			Application: "shop", Name: name, TagFilters: []codedeploy.TagFilter{{Key: "app", Value: "web"}}, IgnoreOutdated: true,
			InstallTime: time.Duration(1+dice.IntN(120)) * time.Second, Config: []string{codedeploy.AllAtOnce, codedeploy.OneAtATime}[dice.IntN(2)],
		}
		if dice.IntN(4) > 0 {
			spec.TagFilters = []codedeploy.TagFilter{{Key: turnTag(name), Value: "due"}}
		}
		r.Notef("then %+v", spec)
		g := r.CodeDeploy.CreateGroup(spec)
		g.Fails = r.failure
		var old []string
		// The old hosts may be from before this application was added.
		if group := r.AutoScaling.Group("old"); group != nil && dice.IntN(3) > 0 {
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

// byTurnTag reports whether a group selects by its turn tag, which is what the promise of order depends on.
func byTurnTag(g *codedeploy.Group) bool {
	return len(g.TagFilters) == 1 && g.TagFilters[0].Key == turnTag(g.Name)
}

func turnTag(group string) string { return "rollcall:shop/" + group }

// auditOrder requires that a group which selects by its turn tag installs on no host before that has finished
// the applications ahead of it. No fault excuses that, so a host's first installs never overlap.
func (r *run) auditOrder() (violations []string) {
	r.Do(func() {
		for i, g := range r.applications {
			for _, d := range g.Deployments() {
				for _, t := range d.Targets {
					lacks := func(earlier *codedeploy.Group) bool { return !hadBy(earlier, t.InstanceID, t.Began) }
					if at := slices.IndexFunc(r.applications[:i], lacks); byTurnTag(g) && !t.Began.IsZero() && at >= 0 {
						violations = append(violations, fmt.Sprintf("%s got %s before %s, in %s", t.InstanceID, g.Name, r.applications[at].Name, d.ID))
					}
				}
			}
		}
	})
	return violations
}

func hadBy(g *codedeploy.Group, id string, at time.Time) bool {
	return slices.ContainsFunc(g.Deployments(), func(d *codedeploy.Deployment) bool {
		t := d.Target(id)
		return t != nil && t.Status == codedeploy.Succeeded && !t.Ended.After(at)
	})
}
