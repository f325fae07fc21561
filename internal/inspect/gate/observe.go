package gate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

// slowestLook is the longest time between looks at CodeDeploy, in polls.
const slowestLook = 8

// observer gathers what Decide needs.
type observer struct {
	aws     aws.Config
	table   *store.Table
	records *recordReader
	scaling *asg.Client
	poll    time.Duration
	groups  map[roster.Fleet]*groupReader
	// release is nil unless the request names a deployment.
	release *releaseReader
	serving servingReader
	// tableCreated is zero until it has been read.
	tableCreated time.Time

	arrivals arrivals
	// A departure is unexplained until a look has read all about it.
	departures, unexplained []Departure
}

// decide looks, and looks again in full before it lets a wait end on anything provisional.
func (b *observer) decide(ctx context.Context, r Request) (Decision, error) {
	o, err := b.observe(ctx, r, false)
	if err != nil {
		return Decision{}, err
	}
	d := Decide(r, o)
	if d.Outcome != Waiting && o.Provisional {
		if o, err = b.observe(ctx, r, true); err != nil {
			return Decision{}, err
		}
		d = Decide(r, o)
	}
	if d.Outcome == Passed && !r.Fleet.HasRollCall() {
		found, err := b.findUnlisted(ctx, o)
		if err != nil {
			return Decision{}, err
		}
		if found {
			return b.decide(ctx, r)
		}
	}
	passesUnrecorded := d.Outcome == Passed && d.Ready > 0 && !o.anyRecord(fromDaemon)
	if !passesUnrecorded {
		return d, nil
	}
	switch created, err := b.table.Created(ctx); {
	case err == nil:
		b.tableCreated = created
	case cloud.Classify(err) != cloud.Denied:
		return Decision{}, err
	case b.tableCreated.IsZero():
		b.tableCreated = o.Now // it may have been made just now, so the wait must outlast that doubt
	}
	o.TableCreated = b.tableCreated
	return Decide(r, o), nil
}

// observe makes one look. A full one is never provisional.
func (b *observer) observe(ctx context.Context, r Request, full bool) (Observed, error) {
	groups, err := b.scaling.Groups(ctx, r.ScalingGroup)
	if err != nil || len(groups) == 0 {
		return Observed{}, err
	}
	members := groups[0].Live()
	b.unexplained = append(b.unexplained, b.arrivals.note(groups[0], time.Now())...)
	full = full || len(b.unexplained) > 0 // a departed member's records are read only once
	everyone := withDeparted(members, b.unexplained)
	snapshots, err := b.records.read(ctx, idsOf(everyone), full)
	if err != nil {
		return Observed{}, err
	}
	o := Observed{
		Now: b.table.Clock.Now(), Group: &groups[0], Records: match(members, snapshots, r.Fleet),
		DeploymentGroups: map[roster.Fleet]DeploymentGroup{}, FirstSeen: b.arrivals.firstSeen, Provisional: b.records.putOff,
		TableCreated: b.tableCreated,
	}
	for id, records := range o.Records {
		for i := range records {
			records[i].MayHaveMoved = !b.records.sure(id)
		}
	}
	if err := b.serving.read(ctx, &o); err != nil {
		return Observed{}, err
	}
	if b.release != nil {
		if o.Release, err = b.release.read(ctx, o.Records, o.Now); err != nil {
			return Observed{}, err
		}
	}
	o.Departures = slices.Concat(b.departures, b.withRecords(o.Group.Name, everyone, snapshots, r.Fleet))
	if err := b.readDeploymentGroups(ctx, &o, snapshots, full); err != nil {
		return Observed{}, err
	}
	if err := b.readLaunchFailures(ctx, o.Departures[len(b.departures):], o.Now); err != nil {
		return Observed{}, err
	}
	b.departures, b.unexplained = o.Departures, nil
	return o, nil
}

// withRecords returns the unexplained departures with their records.
func (b *observer) withRecords(scalingGroup string, everyone []asg.Member, snapshots []roster.Snapshot, named roster.Fleet) []Departure {
	if len(b.unexplained) == 0 {
		return nil
	}
	records := match(everyone, snapshots, named)
	departed := slices.Clone(b.unexplained)
	for i, d := range departed {
		departed[i].Records = records[d.ID]
		if records[d.ID][0].Fleet.HasRollCall() {
			continue
		}
		// Only a deployment group that is attached has a launch hook.
		for _, fleet := range b.serving.selecting(scalingGroup, ec2instance.Machine{}) {
			departed[i].Records = append(departed[i].Records, Record{Fleet: fleet, Node: roster.Node{ID: d.ID}})
		}
	}
	return departed
}

func (b *observer) readLaunchFailures(ctx context.Context, departed []Departure, now time.Time) error {
	for i, d := range departed {
		for _, record := range d.Records {
			if !record.Fleet.HasRollCall() || record.Node.Abandoned() {
				continue
			}
			failure, err := b.groupReader(record.Fleet).launchFailure(ctx, d.ID, now)
			if err != nil {
				return err
			}
			departed[i].LaunchFailure = cmp.Or(departed[i].LaunchFailure, failure)
		}
	}
	return nil
}

func (b *observer) readDeploymentGroups(ctx context.Context, o *Observed, snapshots []roster.Snapshot, full bool) error {
	members := map[roster.Fleet][]Record{}
	// The departed are judged by their groups too, even while no member is in those.
	for _, d := range o.Departures {
		for _, record := range d.Records {
			members[record.Fleet] = nil
		}
	}
	for _, records := range o.Records {
		for _, record := range records {
			members[record.Fleet] = append(members[record.Fleet], record)
		}
	}
	delete(members, roster.Fleet{})
	nodes := map[roster.Fleet][]roster.Node{}
	for _, s := range snapshots {
		nodes[s.Fleet] = s.Nodes
	}
	for fleet := range members {
		reader := b.groupReader(fleet)
		if !full && !reader.due() {
			o.Provisional = true
		} else if err := reader.read(ctx, members[fleet], nodes[fleet], o.Now); err != nil {
			return err
		}
		o.DeploymentGroups[fleet] = reader.last
	}
	return nil
}

func idsOf(members []asg.Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}

func (b *observer) groupReader(fleet roster.Fleet) *groupReader {
	if b.groups[fleet] == nil {
		b.groups[fleet] = &groupReader{
			client: awscodedeploy.New(b.aws, fleet.Application, fleet.Group), ec2: ec2instance.New(b.aws),
			backoff: pace.Backoff{Min: b.poll, Max: slowestLook * b.poll},
		}
	}
	return b.groups[fleet]
}
