package doctor

import (
	"context"
	"maps"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
)

// readDeploymentGroups reads the subject's, with the Auto Scaling groups that it lists, and then its hosts' others.
func (e *examiner) readDeploymentGroups(ctx context.Context) error {
	if !e.Fleet.HasRollCall() {
		return nil
	}
	own, err := e.readDeploymentGroup(ctx, e.Fleet)
	if err != nil {
		return err
	}
	e.deploymentGroups = append(e.deploymentGroups, own)
	if own.group != nil {
		for _, name := range own.group.ScalingGroups {
			if _, _, err := e.group(ctx, name); err != nil {
				return err
			}
		}
	}
	for _, fleet := range e.otherFleets() {
		other, err := e.readDeploymentGroup(ctx, fleet)
		// The operator's policy may cover only what they named.
		if cloud.Classify(err) == cloud.Denied {
			e.denied = append(e.denied, fleet)
			continue
		}
		if err != nil {
			return err
		}
		e.deploymentGroups = append(e.deploymentGroups, other)
	}
	return nil
}

func (e *examiner) readDeploymentGroup(ctx context.Context, fleet roster.Fleet) (deploymentGroupFacts, error) {
	d := deploymentGroupFacts{Snapshot: roster.Snapshot{Fleet: fleet}}
	if i := slices.IndexFunc(e.snapshots, func(s roster.Snapshot) bool { return s.Fleet == fleet }); i >= 0 {
		d.Snapshot = e.snapshots[i]
	}
	client := awscodedeploy.New(e.cfg, fleet.Application, fleet.Group)
	g, err := client.Group(ctx)
	if awscodedeploy.IsMissingGroup(err) {
		return d, nil
	}
	d.group = &g
	if err != nil || !g.SelectsByTag() {
		return d, err
	}
	selected, err := client.Instances(ctx, g)
	d.stopped = slices.DeleteFunc(selected, func(m ec2instance.Machine) bool { return m.Up() || !g.Matches(m.Tags) })
	return d, err
}

// otherFleets returns the rest of the lists of the subject's hosts.
func (e *examiner) otherFleets() (others []roster.Fleet) {
	hosts := slices.Sorted(maps.Keys(e.daemons))
	if i := slices.IndexFunc(e.groups, func(g groupFacts) bool { return g.Name == e.ScalingGroup }); i >= 0 {
		hosts = memberIDs(e.groups[i].Live())
	}
	for _, id := range hosts {
		if !e.daemons[id].lists(e.Fleet) {
			continue
		}
		for _, fleet := range e.daemons[id].list() {
			if fleet != e.Fleet && !slices.Contains(others, fleet) {
				others = append(others, fleet)
			}
		}
	}
	return others
}

// readMachines reads only the instances whose tags or age a check needs.
func (e *examiner) readMachines(ctx context.Context) (err error) {
	ids := map[string]bool{}
	for _, d := range e.deploymentGroups {
		for _, n := range d.Nodes {
			ids[n.ID] = ids[n.ID] || d.byTurnTag()
		}
	}
	for _, g := range e.groups {
		_, hooked := g.hook(e.LaunchHook)
		for _, m := range g.Live() {
			ids[m.ID] = ids[m.ID] || hooked
		}
	}
	maps.DeleteFunc(ids, func(_ string, needed bool) bool { return !needed })
	e.machines, err = ec2instance.New(e.cfg).Describe(ctx, slices.Sorted(maps.Keys(ids)))
	return err
}

func (e *examiner) readAdvice(ctx context.Context, adviser *advice.Adviser) (err error) {
	var members []string
	for _, g := range e.groups {
		members = append(members, memberIDs(g.Live())...)
	}
	for i, d := range e.deploymentGroups {
		if e.deploymentGroups[i].advice, err = adviser.AboutMembers(ctx, d.Snapshot, members); err != nil {
			return err
		}
		members = nil // only the subject's own deployment group is known to be meant for them all
	}
	return nil
}
