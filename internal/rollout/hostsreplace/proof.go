package hostsreplace

import (
	"context"
	"path"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout/hostpool"
)

// doubt is what a host lacks, in words that follow its id. The zero doubt is none.
type doubt struct {
	why string
	// final says that waiting would not help.
	final bool
}

// doubts has the first thing that each host lacks.
func (w *work) doubts(ctx context.Context, g asg.Group, joined []ecscluster.Host, hosts []asg.Member) (map[string]doubt, error) {
	if err := w.learnAMIs(ctx, hosts); err != nil {
		return nil, err
	}
	all, daemons := map[string]doubt{}, daemonReader{w, map[roster.Fleet]roster.Snapshot{}, len(hosts) > fewHosts}
	for _, m := range hosts {
		found := hostpool.Among(joined, []string{m.ID})
		switch {
		case m.Lifecycle != asg.InService:
			all[m.ID] = doubt{why: "is " + string(m.Lifecycle)}
		case w.To.Indirect && w.amis[m.ID] == "":
			all[m.ID] = doubt{why: "is not shown by EC2 yet"}
		case w.Cluster != "" && (len(found) == 0 || !found[0].Connected):
			all[m.ID] = doubt{why: "has not joined cluster " + w.Cluster}
		case w.Cluster != "" && found[0].Status != ecscluster.Active:
			all[m.ID] = doubt{why: "is " + string(found[0].Status) + " in its cluster"}
		default:
			var err error
			if all[m.ID], err = daemons.doubt(ctx, m.ID); err != nil {
				return nil, err
			}
		}
	}
	for _, arn := range g.TargetGroups {
		passing, err := ecsservice.PassingTargets(ctx, w.elb, arn)
		if err != nil {
			return nil, err
		}
		for _, m := range hosts {
			if all[m.ID].why == "" && !slices.Contains(passing, m.ID) {
				all[m.ID] = doubt{why: "is not healthy in the target group " + path.Base(path.Dir(arn))}
			}
		}
	}
	return all, nil
}

// daemonReader reads what the daemons say, in one look.
type daemonReader struct {
	*work
	read map[roster.Fleet]roster.Snapshot
	// whole says to read each fleet's records at once.
	whole bool
}

// fewHosts is as many records as cost less to read one by one.
const fewHosts = 10

// doubt requires a daemon if the old hosts had one. It heeds one in any case.
func (d daemonReader) doubt(ctx context.Context, id string) (doubt, error) {
	n, fleet, err := d.find(ctx, id)
	switch {
	case err != nil || n.Presence == nil && len(d.Fleets) == 0:
		return doubt{}, err
	case n.Presence == nil:
		return doubt{why: "has no record from rollcalld, which the old hosts run"}, nil
	case !fleet.HasRollCall() && slices.ContainsFunc(d.Fleets, roster.Fleet.HasRollCall):
		return doubt{why: "has a rollcalld that names no deployment group, as those of the old hosts do"}, nil
	}
	order := n.Order()
	if len(order) == 0 {
		order = []roster.Fleet{fleet}
	}
	for _, next := range order {
		if next != fleet {
			if n, err = d.node(ctx, next, id); err != nil {
				return doubt{}, err
			}
		}
		fleet = next
		snapshot, err := d.snapshot(ctx, fleet)
		if err != nil {
			return doubt{}, err
		}
		s := fleet.StatusOf(n, snapshot.Ledger, d.session.Table().Clock.Now())
		if s.State == roster.NoRevision { // it has all that there is to have
			break
		}
		if s.State != roster.Ready {
			return doubt{"is not ready: " + s.Reason, s.State == roster.Failed}, nil
		}
	}
	return doubt{}, nil
}

// snapshot has no nodes unless fleets are read whole.
func (d daemonReader) snapshot(ctx context.Context, fleet roster.Fleet) (s roster.Snapshot, err error) {
	switch known, found := d.read[fleet]; {
	case found:
		return known, nil
	case d.whole:
		s, err = roster.ReadSnapshot(ctx, d.session.Table(), fleet)
	default:
		s, err = roster.SnapshotOf(ctx, d.session.Table(), fleet, nil)
	}
	d.read[fleet] = s
	return s, err
}

func (d daemonReader) node(ctx context.Context, fleet roster.Fleet, id string) (roster.Node, error) {
	if !d.whole {
		return (&roster.Roster{Fleet: fleet, Table: d.session.Table()}).Node(ctx, id)
	}
	s, err := d.snapshot(ctx, fleet)
	if i := slices.IndexFunc(s.Nodes, func(n roster.Node) bool { return n.ID == id }); i >= 0 {
		return s.Nodes[i], err
	}
	return roster.Node{}, err
}

// find looks in the old hosts' fleets if the directory gives none, since an older daemon does not list itself there.
func (d daemonReader) find(ctx context.Context, id string) (n roster.Node, in roster.Fleet, _ error) {
	if _, known := d.fleets[id]; !known && (len(d.Fleets) > 0 || !slices.Contains(d.Batch.Members, id)) {
		listed, err := roster.FleetOf(ctx, d.session.Table(), id)
		if err != nil {
			return n, in, err
		}
		if listed != nil {
			d.fleets[id] = *listed
		}
	}
	fleets := d.Fleets
	if listed, known := d.fleets[id]; known {
		fleets = []roster.Fleet{listed}
	}
	for _, fleet := range fleets {
		if n, err := d.node(ctx, fleet, id); err != nil || n.Presence != nil {
			return n, fleet, err
		}
	}
	return n, in, nil
}
