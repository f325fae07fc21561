package main

import (
	"strings"

	"github.com/spf13/cobra"

	"rollcall/agent/config"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/doctor"
	"rollcall/internal/text"
)

func (a *app) doctorCommand() *cobra.Command {
	var (
		subject doctor.Subject
		service ecsservice.Name
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Look for set-ups that make scale-outs, drains or replacements go wrong",
		Long: `Look for set-ups that make scale-outs, drains or replacements go wrong, and give
the fix for each. It only reads, and exits 3 if it finds any.

It examines the table, what the flags name, and the groups that those lead to.`,
		Example: `  rollcall doctor --asg web
  rollcall doctor --codedeploy-application shop --codedeploy-group web
  rollcall doctor --cluster prod --service api`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := checkFleet(subject.Fleet); err != nil {
				return err
			}
			if service != (ecsservice.Name{}) {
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
			if err := report(a, found, doctorLines(found)...); err != nil || len(found.Findings) == 0 {
				return err
			}
			return checkFailedf("%s", text.Count(len(found.Findings), "finding"))
		},
	}
	addServiceFlags(cmd, &service)
	addFleetFlags(cmd, &subject.Fleet)
	flags, drain := cmd.Flags(), config.Default().Drain
	flags.StringVar(&subject.ScalingGroup, "asg", "", "`name` of an Auto Scaling group")
	flags.StringVar(&subject.Hook, "drain-hook", drain.Hook, "the daemons' setting of that `name`")
	flags.DurationVar(&subject.DrainTimeout, "drain-timeout", drain.Timeout, "the daemons' setting of that name")
	return cmd
}

func doctorLines(r doctor.Report) (lines []string) {
	for _, f := range r.Findings {
		lines = append(lines, f.Subject+": "+f.Check, "  "+f.Problem, "  fix: "+f.Fix)
		if f.Command != "" {
			lines = append(lines, "    "+f.Command)
		}
		lines = append(lines, "")
	}
	for _, f := range r.Notes {
		lines = append(lines, f.Subject+": "+f.Check+" (a note, not a finding)", "  "+f.Problem, "  option: "+f.Fix, "")
	}
	lines = append(lines, "Examined "+strings.Join(r.Examined, ", ")+".")
	if len(r.Findings) == 0 {
		lines = append(lines, "Nothing found.")
	}
	if len(r.Examined) == 1 {
		lines = append(lines, "To examine more, pass --asg, --codedeploy-application and --codedeploy-group, or --cluster and --service.")
	}
	return lines
}
