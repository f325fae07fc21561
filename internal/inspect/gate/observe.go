package gate

import (
	"context"
	"slices"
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

// decide looks, and looks again in full before it lets a wait end on anything provisional.
func (b *observer) decide(ctx context.Context, r Request) (Decision, error) {
	o, err := b.observe(ctx, r, false)
	if err != nil {
		return Decision{}, err
	}
	if d := Decide(r, o); d.Outcome == Waiting || !o.Provisional {
		return d, nil
	}
	if o, err = b.observe(ctx, r, true); err != nil {
		return Decision{}, err
	}
	return Decide(r, o), nil
}

// observe makes one look. A full one is never provisional.
func (b *observer) observe(ctx context.Context, r Request, full bool) (Observed, error) {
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
	for id, records := range o.Records {
		for i := range records {
			records[i].MayHaveMoved = !b.records.sure(id)
		}
	}
	if b.release != nil {
		if o.Release, err = b.release.read(ctx, o.Records, o.Now); err != nil {
			return Observed{}, err
		}
	}
	err = b.readDeploymentGroups(ctx, &o, snapshots, full)
	return o, err
}

func (b *observer) readDeploymentGroups(ctx context.Context, o *Observed, snapshots []roster.Snapshot, full bool) error {
	members := map[roster.Fleet][]Record{}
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

// match gives each member its records. One that has none belongs to the named
// fleet, or else to the only fleets that the other members are in.
func match(members []asg.Member, snapshots []roster.Snapshot, named roster.Fleet) map[string][]Record {
	index, ledgers, newest := roster.Link(snapshots), map[roster.Fleet]roster.Ledger{}, map[string]Record{}
	for _, s := range snapshots {
		ledgers[s.Fleet] = s.Ledger
		for _, n := range s.Nodes {
			// A daemon whose settings changed leaves a record behind in its former fleet.
			if other, seen := newest[n.ID]; !seen || heartbeat(n).After(heartbeat(other.Node)) {
				newest[n.ID] = Record{Fleet: s.Fleet, Node: n}
			}
		}
	}
	orders, usual, alike := map[string][]roster.Fleet{}, []roster.Fleet(nil), true
	for _, m := range members {
		r, listed := newest[m.ID]
		if !listed || r.Node.Presence == nil {
			continue
		}
		if orders[m.ID] = r.Node.Order(); len(orders[m.ID]) == 0 {
			orders[m.ID] = []roster.Fleet{r.Fleet}
		}
		usual, alike = orders[m.ID], alike && (usual == nil || slices.Equal(usual, orders[m.ID]))
	}
	records := map[string][]Record{}
	for _, m := range members {
		order := orders[m.ID]
		switch judged, listed := newest[m.ID]; {
		case order != nil:
		case usual != nil && alike && (!listed || slices.Contains(usual, judged.Fleet)):
			order = usual
		case listed:
			order = []roster.Fleet{judged.Fleet}
		default:
			order = []roster.Fleet{named}
		}
		for _, fleet := range order {
			n := index[fleet][m.ID]
			n.ID = m.ID
			records[m.ID] = append(records[m.ID], Record{Fleet: fleet, Node: n, Ledger: ledgers[fleet]})
		}
	}
	return records
}

func heartbeat(n roster.Node) time.Time {
	if n.Presence == nil {
		return time.Time{}
	}
	return n.Presence.Heartbeat
}
