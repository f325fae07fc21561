package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/smithy-go"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/newest"
)

// examiner reads the facts. A failed read is an error, never a clean bill of health.
type examiner struct {
	facts
	cfg aws.Config
	// snapshots holds the present records. withFormer also holds those that a change of settings left behind.
	snapshots, withFormer []roster.Snapshot
}

// Examine reads the subject and what it is joined to, and checks it all.
func Examine(ctx context.Context, cfg aws.Config, table *store.Table, adviser *advice.Adviser, subject Subject) (Report, error) {
	e := &examiner{facts: facts{Subject: subject}, cfg: cfg}
	if err := e.readTable(ctx, table); err != nil {
		return Report{}, err
	}
	for _, read := range []func(context.Context) error{e.readNamedGroup, e.readServices, e.readDeploymentGroups, e.readMachines} {
		if err := read(ctx); err != nil {
			return Report{}, err
		}
	}
	if err := e.readSettings(ctx, table); err != nil {
		return Report{}, err
	}
	if err := e.readAdvice(ctx, adviser); err != nil {
		return Report{}, err
	}
	return diagnose(e.facts), nil
}

func (e *examiner) readTable(ctx context.Context, table *store.Table) (err error) {
	e.tableProblem = table.Check(ctx)
	if _, unread := errors.AsType[*smithy.OperationError](e.tableProblem); unread {
		return e.tableProblem
	}
	if e.tableProblem != nil {
		return nil //nolint:nilerr // it is a finding
	}
	expires, err := table.ExpiryOn(ctx)
	if err != nil {
		return err
	}
	e.expiryOff = !expires
	e.withFormer, err = roster.ReadSnapshots(ctx, table)
	e.snapshots = newest.Only(e.withFormer)
	e.now = table.Clock.Now()
	e.daemons = runningDaemons(e.snapshots, e.now)
	return err
}

// group reads a group once, and reports whether it exists.
func (e *examiner) group(ctx context.Context, name string) (g groupFacts, exists bool, err error) {
	if i := slices.IndexFunc(e.groups, func(g groupFacts) bool { return g.Name == name }); i >= 0 || slices.Contains(e.missingGroups, name) {
		if i >= 0 {
			g = e.groups[i]
		}
		return g, i >= 0, nil
	}
	api := asg.New(e.cfg)
	found, err := api.Groups(ctx, name)
	if err != nil || len(found) == 0 {
		e.missingGroups = append(e.missingGroups, name)
		return g, false, err
	}
	g.Group = found[0]
	if g.hooks, err = api.Hooks(ctx, name); err == nil {
		g.policies, err = api.Policies(ctx, name)
	}
	e.groups = append(e.groups, g)
	return g, true, err
}

// readNamedGroup also learns the group's first deployment group, from its members' records.
func (e *examiner) readNamedGroup(ctx context.Context) error {
	if e.ScalingGroup == "" {
		return nil
	}
	g, _, err := e.group(ctx, e.ScalingGroup)
	// A running daemon knows best: records outlast a change of settings.
	for _, m := range g.Members {
		e.Fleet = cmp.Or(e.Fleet, e.daemons[m.ID].fleet)
	}
	snapshots := e.snapshots
	// Empty settings may be a mistake, so the group that such a daemon has left is still the best guess.
	if len(e.membersWhose(g, daemon.unconfigured)) > 0 {
		snapshots = e.withFormer
	}
	for _, s := range snapshots {
		startsHere := func(n roster.Node) bool {
			_, member := g.Member(n.ID)
			return member && !n.HasEarlier(s.Fleet)
		}
		if !e.Fleet.HasRollCall() && slices.ContainsFunc(s.Nodes, startsHere) {
			e.Fleet = s.Fleet
		}
	}
	return err
}

func (e *examiner) readServices(ctx context.Context) error {
	if e.Service == (ecsservice.Name{}) {
		return nil
	}
	api, alone := ecscluster.NewAPI(e.cfg), e.Service.Service != ""
	services, err := ecsservice.New(api, e.Service).Matching(ctx)
	if err != nil {
		return err
	}
	for _, service := range services {
		// No drain moves a daemon's tasks or those on Fargate, and no replacement needs room for them.
		if !alone && (service.OnFargate() || service.SchedulingStrategy == types.SchedulingStrategyDaemon) {
			continue
		}
		if err := e.readService(ctx, api, service, alone); err != nil {
			return err
		}
	}
	return nil
}

func (e *examiner) readService(ctx context.Context, api *ecs.Client, service ecsservice.Service, alone bool) error {
	definition, err := ecstaskdef.New(api).Get(ctx, service.Primary().Definition)
	if err != nil {
		return err
	}
	name := ecsservice.Name{Cluster: e.Service.Cluster, Service: aws.ToString(service.ServiceName)}
	running, err := ecscluster.In(api, name.Cluster).Running(ctx, ec2instance.New(e.cfg), name.Service)
	if err != nil {
		return err
	}
	s, groups := serviceFacts{Service: service, name: name, needs: definition.Needs(), hosts: len(running)}, ecscluster.GroupsOf(running)
	if alone {
		// A service that fits no host runs on none, so the operator may have to name its group.
		groups = append(groups, e.ScalingGroup)
	}
	slices.Sort(groups)
	for _, group := range slices.Compact(groups) {
		if group == "" {
			continue
		}
		inGroup := slices.DeleteFunc(slices.Clone(running), func(h ecscluster.Placed) bool { return h.Group != group })
		if err := e.readPlacement(ctx, &s, group, inGroup); err != nil {
			return err
		}
	}
	if alone && s.homeless() && e.ScalingGroup == "" {
		return errors.New("none of the service's tasks has a host, so its group cannot be found: name it with --asg")
	}
	e.services = append(e.services, s)
	return nil
}

func (e *examiner) readPlacement(ctx context.Context, s *serviceFacts, name string, running []ecscluster.Placed) error {
	g, exists, err := e.group(ctx, name)
	if !exists || err != nil {
		return err
	}
	ec2, p := ec2instance.New(e.cfg), placement{group: g, hosts: len(running)}
	if p.subnets, err = ec2.Subnets(ctx, g.Subnets); err != nil {
		return err
	}
	if p.zones, err = ec2.Zones(ctx, s.Subnets()); err != nil {
		return err
	}
	launch, err := ec2.Launch(ctx, ec2instance.Template{ID: g.Template.ID, Version: g.Template.Version})
	if err != nil {
		return err
	}
	p.offers, err = ecscluster.Offers(ctx, ec2, g.Group, launch, running)
	s.placements = append(s.placements, p)
	return err
}
