package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/status"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// statusResult is the JSON of status.
type statusResult struct {
	status.Report
	// Rollouts are those that have not finished.
	Rollouts []journal.Journal `json:"rollouts,omitempty"`
}

// statusReader reads the fleets and the rollouts.
type statusReader struct {
	query    status.Query
	fleets   *status.Reader
	rollouts journal.Unfinished
	engine   *rollout.Engine
	// previous has each fleet's way back, by its latest deployment and how that stands.
	previous map[status.Deployment]string
}

// wayBack asks a rollback's own planner, so that the two cannot disagree. It is "" if that finds none, or cannot tell.
func (r *statusReader) wayBack(ctx context.Context, f status.Fleet) string {
	if f.Latest == nil {
		return ""
	}
	if known, asked := r.previous[*f.Latest]; asked {
		return known
	}
	ctx, cancel := context.WithTimeout(ctx, askWayBackWithin)
	defer cancel()
	a, err := r.engine.Assess(ctx, codedeployrelease.Rollback{Options: codedeployrelease.Options{Fleet: f.Fleet}, ByName: true})
	if !cloud.Transient(err) {
		r.previous[*f.Latest] = codedeployrelease.RevisionOf(a.Wanted)
	}
	return r.previous[*f.Latest]
}

// askWayBackWithin keeps a long history from holding the report up.
const askWayBackWithin = 5 * time.Second

func (r *statusReader) read(ctx context.Context) (result statusResult, err error) {
	if result.Report, err = r.fleets.Read(ctx, r.query); err != nil {
		return result, err
	}
	shown := map[string]bool{}
	for i, f := range result.Fleets {
		result.Fleets[i].Previous, shown[journal.FleetTarget(f.Application, f.Group)] = r.wayBack(ctx, f), true
	}
	unfinished, err := r.rollouts.Read(ctx)
	if err != nil {
		result.Problem = cmp.Or(result.Problem, "cannot tell whether a rollout is unfinished: "+cloud.Explain(err))
	}
	for _, j := range unfinished {
		if q := r.query; !q.Narrows() || shown[j.Target] || j.Concerns(q.ScalingGroup, q.Cluster, "") {
			result.Rollouts = append(result.Rollouts, *j)
		}
	}
	return result, ctx.Err()
}

func (a *app) statusCommand() *cobra.Command {
	var (
		watch bool
		query status.Query
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what needs a person, and then every fleet and cluster",
		Long: `Show what needs a person: broken nodes, failed deployments and unfinished rollouts.
Then show each fleet and cluster, by Auto Scaling group. To act on readiness, use wait.`,
		Example: `  rollcall status --watch
  rollcall status --asg web --rounds
  rollcall status --json | jq '.fleets[].nodes[] | select(.state != "ready")'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, table, err := a.connect(cmd.Context(), ecsservice.Name{Cluster: query.Cluster}.Written()...)
			if err != nil {
				return err
			}
			query.Cluster = cloud.LastPart(query.Cluster)
			reader := &statusReader{
				query: query, fleets: status.NewReader(cfg, table, advice.New(cfg, table, a.profile)),
				rollouts: journal.Unfinished{History: journal.History{Table: table}},
				engine:   a.newEngine(rollout.Options{AWS: cfg, Table: a.table}), previous: map[status.Deployment]string{},
			}
			if watch {
				return a.watchStatus(cmd.Context(), reader)
			}
			r, err := reader.read(cmd.Context())
			if err != nil {
				return err
			}
			return show(a, r, allLines(statusRows(r, query, a.display(a.screen))))
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&watch, "watch", "w", false, "keep looking: redraw on a terminal, and otherwise print what changes")
	flags.BoolVar(&query.All, "all", false, "give every instance its own row, terminated ones too")
	flags.StringVar(&query.ScalingGroup, usage.ScalingGroup.Name(), "", "only the Auto Scaling group with this `name`")
	flags.StringVar(&query.Cluster, usage.Cluster.Name(), "", "only the ECS cluster with this `name` or ARN")
	flags.BoolVar(&query.Rounds, "rounds", false, "list each fleet's recent rounds, with their outcome and cause")
	return cmd
}

// watchStatus runs until it is interrupted, which is its ordinary end.
func (a *app) watchStatus(ctx context.Context, reader *statusReader) error {
	seen := changes{}
	for ctx.Err() == nil {
		switch r, err := reader.read(ctx); {
		case ctx.Err() != nil:
		case err == nil:
			if err := a.showChange(r, statusRows(r, reader.query, a.display(a.screen)), seen); err != nil {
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

func (a *app) showChange(r statusResult, rows []row, seen changes) error {
	if d := a.display(a.screen); d.width > 0 && !a.json {
		return a.redraw(d, allLines(rows))
	}
	changed := slices.DeleteFunc(allLines(seen.since(rows)), func(l line) bool { return l.text == "" })
	if len(changed) == 0 {
		return nil
	}
	for i := range changed {
		changed[i].text = time.Now().UTC().Format(time.RFC3339) + " " + changed[i].text
	}
	return show(a, r, changed)
}

// redraw replaces the screen with as many lines as fit, so that the first stay in view.
func (a *app) redraw(d display, lines []line) error {
	used := 0
	for i, l := range lines {
		for _, part := range d.fitted(l) {
			used += 1 + len(part)/d.width
		}
		if used > d.height-2 {
			lines = append(lines[:i], line{text: "... and " + text.Count(len(lines)-i, "more line")})
			break
		}
	}
	fmt.Fprint(a.stdout, "\x1b[H\x1b[2J")
	return d.print(a.stdout, lines...)
}
