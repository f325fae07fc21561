package gate

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
)

// servingReader asks CodeDeploy which deployment groups select the members that nothing else places in one.
type servingReader struct {
	catalog *awscodedeploy.Catalog
	ec2     *ec2instance.Client
}

// read adds a record in each such group. It makes no call unless a daemon's settings are in doubt.
func (t servingReader) read(ctx context.Context, o *Observed) error {
	members, inDoubt := o.unplaced()
	if !inDoubt {
		return nil
	}
	if err := t.catalog.Load(ctx); err != nil {
		return fmt.Errorf("cannot tell whether CodeDeploy serves the instances whose daemons name no deployment group: %w", err)
	}
	o.Hidden = t.catalog.Hidden()
	machines, err := t.machines(ctx, members)
	if err != nil {
		return err
	}
	for _, m := range members {
		own := o.Records[m.ID][0]
		own.TagsUnknown = t.byTag() && machines[m.ID].ScalingGroup() == ""
		hasDaemon := own.Node.Presence != nil
		var records []Record
		for _, fleet := range t.selecting(o.Group.Name, machines[m.ID]) {
			records = append(records, Record{Fleet: fleet, Node: roster.Node{ID: m.ID}, NotInSettings: hasDaemon})
		}
		if hasDaemon || records == nil || own.TagsUnknown {
			records = append(records, own)
		}
		o.Records[m.ID] = records
	}
	return nil
}

func (t servingReader) byTag() bool {
	return slices.ContainsFunc(t.catalog.Groups, func(g awscodedeploy.NamedGroup) bool { return g.SelectsByTag() })
}

// machines reads the members' tags, if any deployment group selects by them.
func (t servingReader) machines(ctx context.Context, members []asg.Member) (map[string]ec2instance.Machine, error) {
	if !t.byTag() {
		return nil, nil
	}
	return t.ec2.Describe(ctx, idsOf(members))
}

// selecting goes by the groups that have been read.
func (t servingReader) selecting(scalingGroup string, m ec2instance.Machine) (fleets []roster.Fleet) {
	for _, g := range t.catalog.Groups {
		if g.Attaches(scalingGroup) || g.Matches(m.Tags) {
			fleets = append(fleets, roster.Fleet{Application: g.Application, Group: g.Name})
		}
	}
	return fleets
}

// unplaced lists the members that are in no deployment group. inDoubt says that one of them has a daemon
// which may belong in one: its settings are empty, or other members have deployment groups.
func (o Observed) unplaced() (members []asg.Member, inDoubt bool) {
	var hasDaemon, othersPlaced bool
	for _, m := range o.Group.Live() {
		first := o.Records[m.ID][0]
		if first.Fleet.HasRollCall() {
			othersPlaced = true
			continue
		}
		if first.Node.Unreadable != nil {
			continue
		}
		members = append(members, m)
		hasDaemon = hasDaemon || first.Node.Presence != nil
		inDoubt = inDoubt || first.Fleet.Unconfigured(first.Node.Presence)
	}
	return members, inDoubt || (hasDaemon && othersPlaced)
}
