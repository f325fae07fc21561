package sandbox_test

import (
	"fmt"
	"testing"
	"time"

	cdapi "github.com/aws/aws-sdk-go-v2/service/codedeploy"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

func (a *account) breakInstall(broken string) {
	a.group.Fails = func(id, _ string) *codedeploy.Failure {
		if id != broken {
			return nil
		}
		return &codedeploy.Failure{Script: "start.sh", LogTail: "boom"}
	}
}

func TestCatchUp(t *testing.T) {
	// Each want is the status, then targets that succeeded, failed and were skipped, then who deployed next.
	for name, c := range map[string]struct {
		setUp func(*account)
		want  string
	}{
		"only the outdated":   {func(*account) {}, "Succeeded 3 0 0"},
		"current are skipped": {func(a *account) { a.CodeDeploy.Switches.CurrentListedAsSkipped = true }, "Succeeded 3 0 2"},
		"none outdated":       {func(a *account) { a.group.SeedRelease("v2", 0, a.asg.InstanceIDs()...) }, "Failed 0 0 0"},
		"empty succeeds": {func(a *account) {
			a.CodeDeploy.Switches.EmptyCatchUpSucceeds = true
			a.group.SeedRelease("v2", 0, a.asg.InstanceIDs()...)
		}, "Succeeded 0 0 0"},
		"untried stay pending": {func(a *account) {
			a.CodeDeploy.Switches.UntriedStayPending = true
			a.breakInstall(a.fresh[0])
		}, "Failed 0 1 0"},
		"fresh run together": {func(a *account) {
			a.CodeDeploy.Switches.FreshRunTogether = true
			a.breakInstall(a.fresh[0])
		}, "Succeeded 2 1 0 CodeDeployAutoUpdate"},
		"blue/green copies": {func(a *account) { a.group.BlueGreen = true }, "Succeeded 5 0 0"},
		"by tag": {func(a *account) {
			a.group.Detach("web")
			a.group.TagSet = [][]codedeploy.TagFilter{{{Value: "web"}}}
		}, "Succeeded 3 0 0"},
		"first fails":  {func(a *account) { a.breakInstall(a.fresh[0]) }, "Failed 0 1 2"},
		"last fails":   {func(a *account) { a.breakInstall(a.fresh[2]) }, "Succeeded 2 1 0 CodeDeployAutoUpdate"},
		"silent agent": {func(a *account) { a.CodeDeploy.StopAgent(a.fresh[1]) }, "Failed 1 1 1"},
		"rollback":     {func(a *account) { a.group.AutoRollback = true; a.breakInstall(a.fresh[0]) }, "Failed 0 1 2 codeDeployRollback"},
		"target dies":  {func(a *account) { a.After(9*time.Second, func() { a.EC2.Terminate(a.fresh[0]) }) }, "Failed 0 1 2 autoscaling"},
	} {
		run(t, name, func(a *account) {
			ctx := a.t.Context()
			a.Do(func() { c.setUp(a) })
			id := must(a.catchUp(ctx)).DeploymentId
			a.equal(code(a.catchUp(ctx)), "DeploymentLimitExceededException")
			time.Sleep(2 * time.Hour)
			d := must(a.cd.GetDeployment(ctx, &cdapi.GetDeploymentInput{DeploymentId: id})).DeploymentInfo
			got := fmt.Sprintf("%s %d %d %d", d.Status, d.DeploymentOverview.Succeeded, d.DeploymentOverview.Failed, d.DeploymentOverview.Skipped)
			if newest := must(a.cd.ListDeployments(ctx, nil)).Deployments[:1]; newest[0] != *id {
				got += " " + string(must(a.cd.BatchGetDeployments(ctx,
					&cdapi.BatchGetDeploymentsInput{DeploymentIds: newest})).DeploymentsInfo[0].Creator)
			}
			a.equal(got, c.want)
		})
	}
}

func TestTargets(t *testing.T) {
	run(t, "a failure has diagnostics", func(a *account) {
		ctx := a.t.Context()
		a.Do(func() { a.breakInstall(a.fresh[0]) })
		in := &cdapi.GetDeploymentTargetInput{DeploymentId: must(a.catchUp(ctx)).DeploymentId, TargetId: &a.fresh[0]}
		a.equal(code(a.cd.GetDeploymentTarget(ctx, in)), "DeploymentNotStartedException")
		time.Sleep(time.Minute)
		event := must(a.cd.GetDeploymentTarget(ctx, in)).DeploymentTarget.InstanceTarget.LifecycleEvents[5]
		a.equal(*event.LifecycleEventName+" "+*event.Diagnostics.LogTail, "ApplicationStart boom")
		skipped := must(a.cd.ListDeploymentTargets(ctx, &cdapi.ListDeploymentTargetsInput{
			DeploymentId: in.DeploymentId, TargetFilters: map[string][]string{"TargetStatus": {"Skipped"}},
		}))
		a.equal(skipped.TargetIds, a.fresh[1:])
		g := must(a.cd.GetDeploymentGroup(ctx, &cdapi.GetDeploymentGroupInput{
			ApplicationName: new("shop"), DeploymentGroupName: new("web"),
		})).DeploymentGroupInfo
		a.equal(*g.TargetRevision.S3Location.Key+" "+string(g.LastAttemptedDeployment.Status), "v1 Failed")
	})
}

// BenchmarkRelease launches 1,000 instances through the launch hook, then releases to them one at a time.
func BenchmarkRelease(b *testing.B) {
	for b.Loop() {
		sb := sandbox.New(sandbox.Options{Speed: 1e9})
		var group *codedeploy.Group
		sb.Do(func() {
			sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 1000})
			group = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "web", AutoScalingGroups: []string{"web"}})
			group.SeedRelease("v1", time.Hour)
		})
		var release *codedeploy.Deployment
		sb.Do(func() { release = must(group.Release("v2")) })
		sb.Close()
		if release.Status != codedeploy.Succeeded || len(release.Targets) != 1000 {
			b.Fatalf("the release is %s with %d targets", release.Status, len(release.Targets))
		}
	}
}
