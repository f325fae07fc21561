package demo

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

const appsHosts = 3

func appsStory() Story {
	return Story{
		Name:    "apps",
		Summary: "three applications on each host: CodeDeploy's hooks collide, and rollcall orders them",
		play:    playApps,
	}
}

func playApps(ctx context.Context, say narrator) ([]Count, error) {
	sb, err := sample.Empty(ctx, scaleOutTable)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	var groups []*codedeploy.Group
	sb.Do(func() {
		for _, name := range []string{sample.DeploymentGroup, "api", "logs"} {
			g := sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
				Application: sample.Application, Name: name, Config: codedeploy.AllAtOnce, InstallTime: 3 * time.Minute,
				TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "ordered"}},
			})
			g.SeedRelease(sample.Revision, time.Hour)
			groups = append(groups, g)
		}
	})
	lost := collideHooks(ctx, sb, groups, say)

	say("Now the hooks are gone, the daemons have --codedeploy-then, and each later group selects by its turn tag.")
	settings := sample.Settings(scaleOutTable)
	for _, g := range groups[1:] {
		later := roster.Fleet{Application: g.Application, Group: g.Name}
		settings.CodeDeploy.Then = append(settings.CodeDeploy.Then, later)
		sb.Do(func() { g.TagFilters = []codedeploy.TagFilter{codedeploy.TagFilter(later.TurnTag())} })
	}
	fleet := daemons.Start(sb, daemons.Options{
		Config: settings, Wanted: func(i *ec2.Instance) bool { return i.Tags[autoscaling.GroupTag] == "ordered" },
	})
	defer fleet.Close()
	var ids []string
	sb.Do(func() {
		ids = sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "ordered", Desired: appsHosts}).InstanceIDs()
	})
	for _, g := range groups {
		if holds(ctx, sb, func() bool { return !slices.ContainsFunc(ids, func(id string) bool { return !g.Serving(id) }) }) {
			say("one deployment has installed %s on all %d hosts", g.Name, appsHosts)
		}
	}
	ready := until(ctx, func() bool { return !slices.ContainsFunc(ids, func(id string) bool { return !fleet.Status(id).Ready }) })

	inOrder := 0
	sb.Do(func() {
		for _, id := range ids {
			inOrder += oneIf(installedInOrder(id, groups))
		}
	})
	return []Count{
		{"instances that the hooks lost", oneIf(lost), 1},
		{"deployments that rollcall created", len(sb.Calls("codedeploy:CreateDeployment")), len(groups)},
		{"hosts that got all three in order", inOrder, appsHosts},
		{"fleets ready", oneIf(ready), 1},
	}, nil
}

// collideHooks launches one instance under all the launch hooks, and reports whether it was lost to them.
func collideHooks(ctx context.Context, sb *sandbox.Sandbox, groups []*codedeploy.Group, say narrator) bool {
	var hooked *autoscaling.Group
	sb.Do(func() {
		hooked = sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "hooked", Max: 1})
		for _, g := range groups {
			g.Attach(hooked.Name)
		}
		hooked.ScaleTo(1)
	})
	say("An instance launches in a group that has three launch hooks. Each install takes 3 minutes.")
	var failed *codedeploy.Deployment
	if !holds(ctx, sb, func() bool {
		all := sb.CodeDeploy.Deployments()
		if i := slices.IndexFunc(all, func(d *codedeploy.Deployment) bool { return d.Status == codedeploy.Failed }); i >= 0 {
			failed = all[i]
		}
		return failed != nil
	}) {
		return false
	}
	id := failed.Targets[0].InstanceID
	say("%s waited 5 minutes for the agent, and failed: %s", failed.Group.Name, failed.Targets[0].Failure.Message)
	lost := holds(ctx, sb, func() bool { return !sb.EC2.Instance(id).Up })
	say("Auto Scaling terminates %s. Its replacement would meet the same end.", id)
	sb.Do(func() {
		hooked.ScaleTo(0)
		for _, g := range groups {
			g.Detach(hooked.Name)
		}
	})
	return lost
}

func installedInOrder(id string, groups []*codedeploy.Group) bool {
	var free time.Time
	for _, g := range groups {
		all := g.Deployments()
		t := all[len(all)-1].Target(id)
		if t == nil || t.Status != codedeploy.Succeeded || t.Began.Before(free) {
			return false
		}
		free = t.Ended
	}
	return true
}
