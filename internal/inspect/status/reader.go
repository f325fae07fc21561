package status

import (
	"cmp"
	"context"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
)

const (
	// EC2 only tidies the report, so it may neither hold it up nor be polled hard.
	ec2Timeout    = 5 * time.Second
	askAgainAfter = 30 * time.Second
)

// Reader makes reports. It is for one goroutine.
type Reader struct {
	table   *store.Table
	ec2     *ec2instance.Client
	adviser *advice.Adviser

	gone    map[string]bool
	asked   map[string]time.Time
	problem string
}

// NewReader makes no call.
func NewReader(table *store.Table, ec2 *ec2instance.Client, adviser *advice.Adviser) *Reader {
	return &Reader{table: table, ec2: ec2, adviser: adviser, gone: map[string]bool{}, asked: map[string]time.Time{}}
}

// Read reports on every fleet. With all, it lists terminated instances too.
func (r *Reader) Read(ctx context.Context, all bool) (Report, error) {
	snapshots, err := roster.ReadSnapshots(ctx, r.table)
	if err != nil {
		return Report{}, err
	}
	now := r.table.Clock.Now()
	r.findGone(ctx, snapshots, now)
	report := Report{Fleets: make([]Fleet, len(snapshots)), Problem: r.problem}
	for i, s := range snapshots {
		report.Fleets[i] = summarise(s, now, r.gone, all)
		if report.Fleets[i].Advice, err = r.adviser.About(ctx, s); err != nil {
			report.Problem = cmp.Or(report.Problem, "cannot tell whether an Auto Scaling group is broken: "+cloud.Explain(err))
		}
	}
	return report, nil
}

// findGone asks EC2 about the silent, because an instance can end with no notice
// for its daemon to record.
func (r *Reader) findGone(ctx context.Context, snapshots []roster.Snapshot, now time.Time) {
	var ids []string
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			if n.Silent(now) && !r.gone[n.ID] && now.Sub(r.asked[n.ID]) >= askAgainAfter {
				ids, r.asked[n.ID] = append(ids, n.ID), now
			}
		}
	}
	if len(ids) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ec2Timeout)
	defer cancel()
	found, err := r.ec2.Describe(ctx, ids)
	if err != nil {
		r.problem = "some silent nodes may have been terminated: " + cloud.Explain(err)
		return
	}
	r.problem = ""
	for _, id := range ids {
		r.gone[id] = found[id].Gone()
	}
}
