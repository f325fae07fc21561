package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/gate"
)

const (
	askSettingsAgainAfter = 30 * time.Second
	// searchAgainAfter lets a watch see new deployment groups. A search reads every one in the region.
	searchAgainAfter = 10 * time.Minute
)

// settings is what the gate said of the daemons with empty settings, and when.
type settings struct {
	check           *gate.SettingsCheck
	searched, asked time.Time
	groups          []string
	// misconfigured is by instance id.
	misconfigured map[string]gate.Misconfigured
	err           error
}

// readSettings makes no call unless a daemon with empty settings runs in one of the query's Auto Scaling groups.
func (r *Reader) readSettings(ctx context.Context, snapshots []roster.Snapshot, q Query, now time.Time) {
	s := &r.settings
	groups := groupsWithEmptySettings(snapshots, r.machines, q, now)
	if slices.Equal(groups, s.groups) && now.Sub(s.asked) < askSettingsAgainAfter {
		return
	}
	*s = settings{check: s.check, searched: s.searched, asked: now, groups: groups, misconfigured: map[string]gate.Misconfigured{}}
	if len(groups) == 0 {
		return
	}
	if now.Sub(s.searched) >= searchAgainAfter {
		s.check = gate.NewSettingsCheck(r.aws, r.table)
		s.searched = now
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	for _, group := range groups {
		found, err := s.check.Misconfigured(ctx, group)
		if err != nil {
			s.err = err
		}
		for _, m := range found {
			s.misconfigured[m.ID] = m
		}
	}
	if hidden := s.check.Hidden(); s.err == nil && hidden > 0 {
		s.err = fmt.Errorf("IAM hides %d of CodeDeploy's applications and deployment groups", hidden)
	}
}

func groupsWithEmptySettings(snapshots []roster.Snapshot, machines map[string]machine, q Query, now time.Time) (groups []string) {
	for _, s := range snapshots {
		for _, n := range s.Nodes {
			group := machines[n.ID].group
			empty := s.Fleet.Unconfigured(n.Presence) && !n.Silent(now)
			if empty && group != "" && q.keeps(Node{ScalingGroup: group}) {
				groups = append(groups, group)
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}
