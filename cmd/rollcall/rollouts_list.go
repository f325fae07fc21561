package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

type rolloutList struct {
	Rollouts []journal.Journal `json:"rollouts"`
	// More counts the older ones that --limit left out. With MoreAtLeast, there are others besides.
	More        int      `json:"more,omitempty"`
	MoreAtLeast bool     `json:"more_at_least,omitempty"`
	Unreadable  []string `json:"unreadable,omitempty"`
}

var listedStatuses = []journal.Status{
	journal.Running, journal.Paused, journal.Interrupted, journal.Succeeded, journal.Failed, journal.Aborted, journal.Abandoned,
}

func (a *app) listCommand() *cobra.Command {
	var (
		filter   journal.Filter
		since    string
		statuses []string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List rollouts, newest first",
		Example: `  rollcall rollouts list --since 12h --status failed,paused
  rollcall rollouts list --target prod --limit 5`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if filter.Limit < 0 {
				return usage.Errorf("--limit must be 0 or more")
			}
			for _, s := range statuses {
				if !slices.Contains(listedStatuses, journal.Status(s)) {
					return usage.Errorf("--status %q is not one of %s", s, listedStatuses)
				}
				filter.Statuses = append(filter.Statuses, journal.Status(s))
			}
			if cmd.Flags().Changed("since") {
				age, err := parseAge(since)
				if err != nil || age <= 0 {
					return usage.Errorf("--since %q must be a length of time above zero, such as 90m, 12h or 7d", since)
				}
				filter.Since = time.Now().Add(-age)
			}
			_, table, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			list, err := listRollouts(cmd.Context(), journal.History{Table: table}, filter)
			if err != nil {
				return err
			}
			return show(a, list, list.lines(a.display(a.screen)))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Target, "target", "", "only this target: its whole `name`, its cluster or its service")
	flags.StringVar(&since, "since", "", "only those begun in the last `duration`, such as 12h or 7d")
	flags.StringSliceVar(&statuses, "status", nil, "only those with this `status`; may be repeated")
	flags.IntVar(&filter.Limit, "limit", 20, "how many to show; 0 shows all")
	return cmd
}

// parseAge is time.ParseDuration with days.
func parseAge(written string) (time.Duration, error) {
	if count, inDays := strings.CutSuffix(written, "d"); inDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(written)
}

func listRollouts(ctx context.Context, history journal.History, filter journal.Filter) (rolloutList, error) {
	found, err := history.Search(ctx, filter)
	list := rolloutList{Rollouts: []journal.Journal{}, More: found.More, MoreAtLeast: found.AtLeast}
	for _, bad := range found.Damaged {
		list.Unreadable = append(list.Unreadable, bad.Error())
	}
	if is[*store.UnreadableError](err) {
		list.Unreadable, err = append(list.Unreadable, err.Error()), nil
	}
	for _, j := range found.Rollouts {
		list.Rollouts = append(list.Rollouts, *j)
	}
	return list, err
}

func (l rolloutList) lines(d display) []line {
	lines := verbatim("No rollouts.")
	if len(l.Rollouts) > 0 {
		lines = l.table(d.width > 0 && d.width < 160)
	}
	switch {
	case l.MoreAtLeast:
		lines = append(lines, prose(plain, "And over %d older: --limit 0 shows all.", l.More))
	case l.More > 0:
		lines = append(lines, prose(plain, "And %d older: --limit 0 shows all.", l.More))
	}
	for _, damage := range l.Unreadable {
		lines = append(lines, prose(caution, "unreadable: %s", damage))
	}
	return lines
}

// table gives who and what a line of their own, where a terminal has no room for them in the row.
func (l rolloutList) table(narrow bool) []line {
	const fit = 6
	rows := [][]string{{"ID", "STARTED", "TOOK", "KIND", "TARGET", "STATUS", "BY", "CHANGE"}}
	for _, j := range l.Rollouts {
		status := string(j.Status)
		if j.Phase == journal.AwaitingApproval && !j.Status.Finished() {
			status += " (approval)"
		}
		rows = append(rows, []string{
			j.ID, j.Started.UTC().Format("Jan _2 15:04Z"), elapsed(j.Started, cmp.Or(j.Ended, time.Now())),
			j.Kind, j.Target, status, j.Operator, cmp.Or(j.From, "nothing") + " -> " + j.To,
		})
	}
	shown := slices.Clone(rows)
	for i := range shown {
		if narrow {
			shown[i] = shown[i][:fit]
		}
	}
	aligned := verbatim(columns(shown)...)
	aligned[0].tone = heading
	lines := slices.Clone(aligned[:1])
	for i, j := range l.Rollouts {
		row, cells := aligned[i+1], rows[i+1]
		if row.fit, row.hang = wrap, 2; j.Status != journal.Succeeded {
			row.tone = statusTone(j.Status)
		}
		if lines = append(lines, row); narrow {
			lines = append(lines, prose(aside, "  %s, by %s", cells[fit+1], cells[fit]))
		}
	}
	return lines
}
