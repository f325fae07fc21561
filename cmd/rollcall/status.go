package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/status"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

func (a *app) statusCommand() *cobra.Command {
	var watch, all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each node's state, the leader and the round",
		Long: `Show every fleet in the table: each node's state and the reason for it, the
leader, and the current or last round. To act on readiness, use wait.`,
		Example: `  rollcall status --watch
  rollcall status --json | jq '.fleets[].nodes[] | select(.state != "ready")'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, table, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			reader := status.NewReader(table, ec2instance.New(cfg), advice.New(cfg, table, a.profile))
			if watch {
				return a.watchStatus(cmd.Context(), reader, all)
			}
			r, err := reader.Read(cmd.Context(), all)
			if err != nil {
				return err
			}
			return report(a, r, allLines(statusRows(r))...)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep looking: redraw on a terminal, and otherwise print what changes")
	cmd.Flags().BoolVar(&all, "all", false, "list terminated instances too")
	return cmd
}

// watchStatus runs until it is interrupted, which is its ordinary end.
func (a *app) watchStatus(ctx context.Context, reader *status.Reader, all bool) error {
	seen := changes{}
	for ctx.Err() == nil {
		switch r, err := reader.Read(ctx, all); {
		case ctx.Err() != nil:
		case err == nil:
			if err := a.showChange(r, seen); err != nil {
				return err
			}
		case cloud.Transient(err):
			a.retrying(err)
		default:
			return err
		}
		_ = pace.Sleep(ctx, a.poll) // the loop's condition sees the same error
	}
	return nil
}

func (a *app) showChange(r status.Report, seen changes) error {
	rows := statusRows(r)
	if width, height, err := a.screen(); err == nil && !a.json {
		return a.redraw(allLines(rows), width, height)
	}
	changed := allLines(seen.since(rows))
	if len(changed) == 0 {
		return nil
	}
	for i := range changed {
		changed[i] = time.Now().UTC().Format(time.RFC3339) + " " + changed[i]
	}
	return report(a, r, changed...)
}

// redraw replaces the screen with as many lines as fit, so that the first stay in view.
func (a *app) redraw(lines []string, width, height int) error {
	used := 0
	for i, line := range lines {
		if used += 1 + len(line)/max(width, 1); height > 2 && used > height-2 {
			lines = append(lines[:i], "... and "+text.Count(len(lines)-i, "more line"))
			break
		}
	}
	fmt.Fprint(a.stdout, "\x1b[H\x1b[2J")
	return printLines(a.stdout, lines...)
}

func statusRows(r status.Report) []row {
	var rows []row
	if len(r.Fleets) == 0 {
		rows = append(rows, plainRow("empty", "No node has registered in this table yet."))
	}
	for _, f := range r.Fleets {
		rows = append(rows, fleetRows(f)...)
	}
	if r.Problem != "" {
		rows = append(rows, plainRow("problem", "Note: "+r.Problem))
	}
	return rows
}

func fleetRows(f status.Fleet) []row {
	var rows []row
	add := func(key, format string, args ...any) {
		rows = append(rows, plainRow(f.String()+"/"+key, fmt.Sprintf(format, args...)))
	}
	add("count", "%s: %d of %s ready", f.Fleet, f.Ready, text.Count(len(f.Nodes), "node"))
	if f.Problem != "" {
		add("problem", "  lease: %s", f.Problem)
	}
	rows = append(rows, adviceRows(f.String(), f.Advice)...)
	switch l := f.Leader; {
	case l != nil && l.Stale:
		add("leader", "  leader: %s (stale: it has fallen silent, and the next node that needs the lease will take it)", l.ID)
	case l != nil:
		add("leader", "  leader: %s", l.ID)
	case f.HasRollCall() && f.Problem == "":
		add("leader", "  leader: none")
	}
	if f.Round != nil {
		add("round", "  %s", roundWords(*f.Round))
	}
	if f.Round != nil && f.Round.NotParallel != "" && !f.Round.Open {
		add("not parallel", "  it kept the group's own configuration because %s", f.Round.NotParallel)
	}
	if f.Setback != "" {
		add("setback", "  setback: %s", f.Setback)
	}
	if f.Redundant > 0 {
		add("redundant", "  redundant deployments: %d", f.Redundant)
	}
	for _, n := range f.Nodes {
		if n.Terminated {
			n.State, n.Reason = "terminated", "last "+string(n.State)
		}
		rows = append(rows, nodeRow(f.String()+"/"+n.ID, n.ID, n.NodeStatus))
	}
	if f.Terminated > 0 {
		add("terminated", "  and %s (--all lists them)", text.Count(f.Terminated, "terminated instance"))
	}
	return rows
}

func roundWords(r status.Round) string {
	which, news := "last round", r.Outcome
	if r.Open {
		which, news = "round", r.Reason
	}
	words := fmt.Sprintf("%s: %d, started %s", which, r.Number, r.StartedAt.UTC().Format(time.RFC3339))
	if !strings.Contains(news, r.Deployment) {
		words += ", deployment " + r.Deployment
	}
	if r.Parallel {
		words += ", all at once"
	}
	if news != "" {
		words += " (" + news + ")"
	}
	return words
}
