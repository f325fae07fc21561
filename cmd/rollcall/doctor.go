package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/agent/config"
	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/doctor"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

func (a *app) doctorCommand() *cobra.Command {
	var (
		subject doctor.Subject
		service ecsservice.Name
		ignore  []string
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Look for set-ups that make scale-outs, drains or replacements go wrong",
		Long: `Look for set-ups that make scale-outs, drains or replacements go wrong, and give
the fix for each. It only reads, and exits 3 if it finds any.

It examines the table, what the flags name, and the groups that those lead to.`,
		Example: `  rollcall doctor --asg web
  rollcall doctor --codedeploy-application shop --codedeploy-group web
  rollcall doctor --cluster prod --ignore no_headroom`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := checkFleet(subject.Fleet); err != nil {
				return err
			}
			for _, check := range ignore {
				if !slices.Contains(doctor.Checks, check) {
					return usage.Errorf("--ignore %.80q is not a check; they are %s", check, strings.Join(doctor.Checks, ", "))
				}
			}
			if subject.Service.Cluster = cloud.LastPart(service.Cluster); service.Service != "" {
				if subject.Service, err = service.Resolve(); err != nil {
					return err
				}
			}
			cfg, table, err := a.connect(cmd.Context(), service.Written()...)
			if err != nil {
				return err
			}
			found, err := doctor.Examine(cmd.Context(), cfg, table, advice.New(cfg, table, a.profile), subject)
			if err != nil {
				return err
			}
			if err := addUnfinished(cmd.Context(), table, subject, &found); err != nil {
				return err
			}
			found.Ignore(ignore)
			if err := show(a, found, doctorLines(found)); err != nil || len(found.Findings) == 0 {
				return err
			}
			return checkFailedf("%s", text.Count(len(found.Findings), "finding"))
		},
	}
	addServiceFlags(cmd, &service)
	addFleetFlags(cmd, &subject.Fleet)
	flags, drain := cmd.Flags(), config.Default().Drain
	flags.StringVar(&subject.ScalingGroup, "asg", "", "`name` of an Auto Scaling group")
	flags.StringSliceVar(&ignore, "ignore", nil, "a `check` whose findings do not count; may be repeated")
	flags.StringVar(&subject.Hook, "drain-hook", drain.Hook, "the daemons' setting of that `name`")
	flags.StringVar(&subject.LaunchHook, "launch-hook", config.Default().Launch.Hook, "the daemons' setting of that `name`")
	flags.DurationVar(&subject.DrainTimeout, "drain-timeout", drain.Timeout, "the daemons' setting of that name")
	return cmd
}

// addUnfinished makes a finding of each stopped rollout that concerns the subject, and a note of any other.
func addUnfinished(ctx context.Context, table *store.Table, s doctor.Subject, r *doctor.Report) error {
	if r.TableUnusable {
		return nil
	}
	unfinished, err := (&journal.Unfinished{History: journal.History{Table: table}}).Read(ctx)
	for _, j := range unfinished {
		f := doctor.Finding{Check: doctor.UnfinishedRollout, Subject: j.Target, Problem: "rollout " + unfinishedWords(j), Fix: j.NextMoves()}
		switch {
		case j.Status == journal.Running:
		case len(r.Examined) == 1 || j.Concerns(s.ScalingGroup, s.Service.Cluster, s.Service.Service):
			r.Findings = append(r.Findings, f)
		default:
			r.Notes = append(r.Notes, f)
		}
	}
	if is[*store.UnreadableError](err) {
		r.Notes = append(r.Notes, doctor.Finding{
			Check: doctor.UnfinishedRollout, Subject: "the table", Problem: err.Error(),
			Fix: "mend the record, or delete it if nothing is left half done",
		})
		return nil
	}
	return err
}

func doctorLines(r doctor.Report) (lines []line) {
	for _, f := range r.Findings {
		lines = slices.Concat(lines, []line{prose(bad, "%s: %s", f.Subject, f.Check)}, fixLines(f.Problem, f.Fix, f.Command), verbatim(""))
	}
	for _, f := range r.Notes {
		lines = append(lines, prose(caution, "%s: %s (a note, not a finding)", f.Subject, f.Check),
			prose(plain, "  %s", f.Problem), prose(plain, "  option: %s", f.Fix), line{})
	}
	lines = append(lines, prose(plain, "Examined %s.", strings.Join(r.Examined, ", ")))
	if len(r.Ignored) > 0 {
		lines = append(lines, prose(plain, "Ignored %s.", text.Count(len(r.Ignored), "finding")))
	}
	if len(r.Findings) == 0 {
		lines = append(lines, prose(good, "Nothing found."))
	}
	if len(r.Examined) == 1 {
		lines = append(lines, prose(plain, "To examine more, pass --asg, --cluster, or --codedeploy-application and --codedeploy-group."))
	}
	return lines
}
