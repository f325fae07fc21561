package status

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/newest"
)

const (
	// EC2 and CodeDeploy only add to the report, so they may neither hold it up nor be polled hard.
	askWithin            = 10 * time.Second
	askEC2AgainAfter     = 30 * time.Second
	askReleaseAgainAfter = 10 * time.Second
	roundsShown          = 20
	// failedReleaseShows is how long later catch-ups do not hide a release that failed.
	failedReleaseShows = 7 * 24 * time.Hour
)

// Reader makes reports. It is for one goroutine.
type Reader struct {
	aws     aws.Config
	table   *store.Table
	adviser *advice.Adviser

	machines map[string]machine
	ec2Err   error
	releases map[roster.Fleet]release
	settings settings
	outdated outdated
}

// release is what CodeDeploy said of a deployment group, and when.
type release struct {
	revision string
	latest   *Deployment
	failed   *Deployment
	err      error
	asked    time.Time
}

// NewReader makes no call.
func NewReader(cfg aws.Config, table *store.Table, adviser *advice.Adviser) *Reader {
	return &Reader{aws: cfg, table: table, adviser: adviser, machines: map[string]machine{}, releases: map[roster.Fleet]release{}}
}

// Read reports on every fleet that has a node which the query keeps.
func (r *Reader) Read(ctx context.Context, q Query) (Report, error) {
	snapshots, err := roster.ReadSnapshots(ctx, r.table)
	if err != nil {
		return Report{}, err
	}
	snapshots = newest.Only(snapshots)
	now, report := r.table.Clock.Now(), Report{Fleets: []Fleet{}}
	note := func(unknown string, err error) {
		if err != nil {
			report.Problem = cmp.Or(report.Problem, "cannot tell "+unknown+": "+cloud.Explain(err))
		}
	}
	r.readMachines(ctx, snapshots, now)
	if r.ec2Err != nil && q.ScalingGroup != "" {
		return Report{}, fmt.Errorf("cannot tell which nodes are in %s: %w", q.ScalingGroup, r.ec2Err)
	}
	note("each node's Auto Scaling group, or whether a silent node has been terminated", r.ec2Err)
	r.readSettings(ctx, snapshots, q, now)
	note("whether the hosts whose daemons have empty settings lack code", r.settings.err)
	all := hostsOf(snapshots, now)
	all.misconfigured = r.settings.misconfigured
	for _, s := range snapshots {
		f := summarise(s, now, r.machines, all, q)
		if q.Narrows() && len(f.Nodes)+f.Terminated == 0 {
			continue
		}
		if s.Fleet.HasRollCall() {
			seen := r.readRelease(ctx, s.Fleet, now)
			f.Revision, f.Latest, f.FailedRelease = seen.revision, seen.latest, seen.failed
			note("the revision of "+s.Fleet.String(), seen.err)
		}
		f.Advice, err = r.adviser.About(ctx, s)
		note("whether an Auto Scaling group is broken", err)
		if q.Rounds && s.Fleet.HasRollCall() {
			if f.Rounds, err = (&roster.Roster{Fleet: s.Fleet, Table: r.table}).Rounds(ctx, roundsShown); err != nil {
				return Report{}, err
			}
		}
		report.Fleets = append(report.Fleets, f)
	}
	found := r.readOutdated(ctx, report, q, now)
	report.Outdated = found.groups
	note("which hosts are outdated", found.err)
	return report, nil
}

// readMachines asks EC2 about each node once. It asks again about the silent, because
// an instance can end with no notice for its daemon to record.
func (r *Reader) readMachines(ctx context.Context, snapshots []roster.Snapshot, now time.Time) {
	var ids []string
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			m := r.machines[n.ID]
			if unsure := m.group == "" || n.Silent(now); unsure && !m.gone && now.Sub(m.asked) >= askEC2AgainAfter {
				m.asked = now
				ids, r.machines[n.ID] = append(ids, n.ID), m
			}
		}
	}
	if len(ids) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	var found map[string]ec2instance.Machine
	if found, r.ec2Err = ec2instance.New(r.aws).Describe(ctx, ids); r.ec2Err != nil {
		return
	}
	silent := map[string]bool{}
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			silent[n.ID] = silent[n.ID] || n.Silent(now)
		}
	}
	for _, id := range ids {
		// EC2 can be slow to show a new instance, so only a silent one is taken for gone.
		r.machines[id] = machine{group: cmp.Or(found[id].ScalingGroup(), r.machines[id].group), gone: silent[id] && found[id].Gone(), asked: now}
	}
}

func (r *Reader) readRelease(ctx context.Context, fleet roster.Fleet, now time.Time) release {
	if last := r.releases[fleet]; now.Sub(last.asked) < askReleaseAgainAfter {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	client := awscodedeploy.New(r.aws, fleet.Application, fleet.Group)
	group, err := client.Group(ctx)
	seen := release{revision: group.Revision.String(), err: err, asked: now}
	if group.Latest != "" {
		seen.latest, seen.failed, seen.err = readDeployments(ctx, client, group.Latest, now)
	}
	r.releases[fleet] = seen
	return seen
}

// readDeployments reads the newest deployment and, if that only brought new hosts up, a failed release that it would hide.
func readDeployments(ctx context.Context, client *awscodedeploy.Client, id string, now time.Time) (latest, hidden *Deployment, _ error) {
	d, err := client.History().Reread(ctx, id)
	if d == nil || d.Kind == awscodedeploy.Release {
		return deploymentOf(d), nil, err
	}
	release, err := client.UnmendedRelease(ctx, now.Add(-failedReleaseShows))
	if failed := deploymentOf(release); failed != nil && failed.Failed {
		hidden = failed
	}
	return deploymentOf(d), hidden, err
}

func deploymentOf(d *awscodedeploy.Deployment) *Deployment {
	if d == nil {
		return nil
	}
	return &Deployment{
		ID: d.ID, Status: string(d.Status), Revision: d.Revision.String(), Created: d.Created,
		Failed: d.Ended() && !d.Succeeded() && !d.FoundNoInstances(), Error: d.Error,
	}
}
