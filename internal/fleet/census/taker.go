package census

import (
	"cmp"
	"context"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/store"
)

const (
	// EC2 only tidies the report, so it may neither hold it up nor be polled hard.
	ec2Timeout    = 5 * time.Second
	askAgainAfter = 30 * time.Second
)

// Taker makes reports. It is for one goroutine.
type Taker struct {
	table  *store.Table
	ec2    *ec2instance.Client
	advise Adviser

	gone    map[string]bool
	asked   map[string]time.Time
	problem string
}

// Adviser finds what an operator must do about a fleet. With an error, it returns what it has.
type Adviser func(context.Context, Snapshot) ([]Advice, error)

// NewTaker makes no call.
func NewTaker(table *store.Table, ec2 *ec2instance.Client, advise Adviser) *Taker {
	return &Taker{table: table, ec2: ec2, advise: advise, gone: map[string]bool{}, asked: map[string]time.Time{}}
}

// Take reports on every fleet. With all, it lists terminated instances too.
func (t *Taker) Take(ctx context.Context, all bool) (Report, error) {
	snapshots, err := ReadAll(ctx, t.table)
	if err != nil {
		return Report{}, err
	}
	now := t.table.Clock.Now()
	t.findGone(ctx, snapshots, now)
	report := Report{Fleets: make([]Fleet, len(snapshots)), Problem: t.problem}
	for i, s := range snapshots {
		report.Fleets[i] = s.Summarise(now, t.gone, all)
		if report.Fleets[i].Advice, err = t.advise(ctx, s); err != nil {
			report.Problem = cmp.Or(report.Problem, "cannot tell whether an Auto Scaling group is broken: "+cloud.Explain(err))
		}
	}
	return report, nil
}

// findGone asks EC2 about the silent, because an instance can end with no notice
// for its daemon to record.
func (t *Taker) findGone(ctx context.Context, snapshots []Snapshot, now time.Time) {
	var ids []string
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			if n.Silent(now) && !t.gone[n.ID] && now.Sub(t.asked[n.ID]) >= askAgainAfter {
				ids, t.asked[n.ID] = append(ids, n.ID), now
			}
		}
	}
	if len(ids) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ec2Timeout)
	defer cancel()
	found, err := t.ec2.Describe(ctx, ids)
	if err != nil {
		t.problem = "some silent nodes may have been terminated: " + cloud.Explain(err)
		return
	}
	t.problem = ""
	for _, id := range ids {
		t.gone[id] = found[id].Gone()
	}
}
