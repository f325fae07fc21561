package gate

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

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
}

func (b *observer) observe(ctx context.Context, r Request) (Observed, error) {
	groups, err := b.scaling.Groups(ctx, r.ScalingGroup)
	if err != nil || len(groups) == 0 {
		return Observed{}, err
	}
	members := groups[0].Live()
	snapshots, err := b.records.read(ctx, idsOf(members))
	if err != nil {
		return Observed{}, err
	}
	o := Observed{Now: b.table.Clock.Now(), Group: &groups[0], DeploymentGroups: map[roster.Fleet]DeploymentGroup{}}
	o.Records = match(members, snapshots, r.Fleet)
	if b.release != nil {
		if o.Release, err = b.release.read(ctx, o.Records, o.Now); err != nil {
			return Observed{}, err
		}
	}
	byFleet := map[roster.Fleet][]Record{}
	for id, record := range o.Records {
		record.MayHaveMoved = !b.records.sure(id)
		o.Records[id] = record
		byFleet[record.Fleet] = append(byFleet[record.Fleet], record)
	}
	for _, s := range snapshots {
		if !s.Fleet.HasRollCall() || len(byFleet[s.Fleet]) == 0 {
			continue
		}
		if o.DeploymentGroups[s.Fleet], err = b.groupReader(s.Fleet).read(ctx, byFleet[s.Fleet], s.Nodes, o.Now); err != nil {
			return Observed{}, err
		}
	}
	return o, nil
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
		client := awscodedeploy.New(b.aws, fleet.Application, fleet.Group)
		b.groups[fleet] = &groupReader{
			client: client, history: client.History(), ec2: ec2instance.New(b.aws),
			backoff: pace.Backoff{Min: b.poll, Max: slowestLook * b.poll},
		}
	}
	return b.groups[fleet]
}

// match gives each member its record. One that has none belongs to the named
// fleet, or else to the only fleet that the other members are in.
func match(members []asg.Member, snapshots []roster.Snapshot, named roster.Fleet) map[string]Record {
	all := map[string]Record{}
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			// A daemon whose settings changed leaves a record behind in its former fleet.
			if other, seen := all[n.ID]; !seen || heartbeat(n).After(heartbeat(other.Node)) {
				all[n.ID] = Record{Fleet: s.Fleet, Node: n, Ledger: s.Ledger}
			}
		}
	}
	home, fleets := named, map[roster.Fleet]bool{}
	for _, m := range members {
		if r, ok := all[m.ID]; ok {
			home, fleets[r.Fleet] = r.Fleet, true
		}
	}
	if len(fleets) > 1 {
		home = named
	}
	records := map[string]Record{}
	for _, m := range members {
		r, ok := all[m.ID]
		if !ok {
			r = Record{Fleet: home, Node: roster.Node{ID: m.ID}}
		}
		records[m.ID] = r
	}
	return records
}

func heartbeat(n roster.Node) time.Time {
	if n.Presence == nil {
		return time.Time{}
	}
	return n.Presence.Heartbeat
}
