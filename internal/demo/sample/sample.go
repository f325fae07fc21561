// Package sample is the account that `rollcall sandbox` serves.
package sample

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

// The names in the account.
const (
	Application     = "shop"
	DeploymentGroup = "web"
	ScalingGroup    = "web"
	Revision        = "shop-1.zip"
	Alarm           = "errors"
)

// Speed makes one of AWS's minutes pass in a second.
const Speed = 60

// SettleScale shortens a rollout's safety windows to suit that speed.
const SettleScale = 0.1

// Account is the sample account, running.
type Account struct {
	*sandbox.Sandbox
	// Daemons run on the web group, and HostDaemons on the hosts that AddECS adds.
	Daemons, HostDaemons *daemons.Fleet
	API, Worker, Site    *Setup
	// Spare is an instance that the deployment group selects by tag. It has no
	// revision and no daemon, so that a person can give it a real one.
	Spare string
}

// Empty returns a sandbox at Speed that holds only the table.
func Empty(ctx context.Context, table string) (*sandbox.Sandbox, error) {
	sb := sandbox.New(sandbox.Options{Speed: Speed})
	if _, err := store.Open(sb.Config(), table).Create(ctx, 20*time.Millisecond); err != nil {
		sb.Close()
		return nil, fmt.Errorf("make the sandbox's table: %w", err)
	}
	return sb, nil
}

// Settings are those of a daemon in the account's deployment group.
func Settings(table string) config.Config {
	c := config.Default()
	c.Table, c.CodeDeploy.Application, c.CodeDeploy.Group = table, Application, DeploymentGroup
	return c
}

// Open builds the account and starts its daemons.
func Open(ctx context.Context, table string) (*Account, error) {
	sb, err := Empty(ctx, table)
	if err != nil {
		return nil, err
	}
	a := &Account{Sandbox: sb}
	sb.Do(a.addWeb)
	sb.Do(func() { sb.CloudWatch.SetState(Alarm, cloudwatch.OK) })
	sb.Do(func() { AddThumbs(sb) })
	sb.Do(func() { AddCrunch(sb) })
	sb.Do(func() { AddResize(sb) })
	a.Daemons = daemons.Start(sb, daemons.Options{
		Config: Settings(table),
		Wanted: func(i *ec2.Instance) bool { return i.Tags[autoscaling.GroupTag] == ScalingGroup },
	})
	return a, nil
}

// AddECS adds the api, worker and site services, and starts daemons on their hosts.
func (a *Account) AddECS(table string) {
	a.Do(func() {
		a.API, a.Worker = AddAPI(a.Sandbox, Options{Daemons: true}), AddWorker(a.Sandbox, Options{Daemons: true})
		a.Site = AddSite(a.Sandbox, Options{})
	})
	settings := config.Default()
	settings.Table = table
	a.HostDaemons = daemons.Start(a.Sandbox, daemons.Options{
		Config: settings,
		Wanted: func(i *ec2.Instance) bool {
			group := i.Tags[autoscaling.GroupTag]
			return group == APIHosts || group == WorkerHosts
		},
	})
}

func (a *Account) addWeb() {
	web := a.AutoScaling.CreateGroup(autoscaling.GroupSpec{
		Name: ScalingGroup, Desired: 3, Max: 50, Stagger: 10 * time.Second,
		LaunchTemplate: a.EC2.CreateLaunchTemplate(ScalingGroup, ec2.Spec{}), TemplateVersion: "1",
	})
	web.FinishBoots()
	a.Spare = a.EC2.Launch(ec2.Spec{Tags: map[string]string{"Name": "spare"}}).ID
	a.EC2.FinishBoot(a.Spare)
	a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
		Application: Application, Name: DeploymentGroup,
		AutoScalingGroups: []string{ScalingGroup},
		TagFilters:        []codedeploy.TagFilter{{Key: "Name", Value: "spare"}},
		Fails:             FailsIfBad,
	}).SeedRelease(Revision, 0, web.InstanceIDs()...)
}

// FailsIfBad is a deployment group's Fails, by which no revision starts whose key has "bad" in it.
func FailsIfBad(_, revision string) *codedeploy.Failure {
	if key, _, _ := strings.Cut(revision, "@"); !strings.Contains(key, "bad") {
		return nil
	}
	return &codedeploy.Failure{Script: "start.sh", Message: "Script failed with exit code 1", LogTail: "start.sh: line 4: java: not found\n"}
}

// Handler serves the AWS API, and the spare instance's metadata.
func (a *Account) Handler() http.Handler { return a.HostHandler(a.Spare) }

// Close stops the daemons and the clock.
func (a *Account) Close() {
	a.Daemons.Close()
	if a.HostDaemons != nil {
		a.HostDaemons.Close()
	}
	a.Sandbox.Close()
}
