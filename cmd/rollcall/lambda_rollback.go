package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
)

func (a *app) lambdaRollbackCommand() *cobra.Command {
	var (
		function functionFlags
		o        lambdarelease.RollbackOptions
	)
	cmd := &cobra.Command{
		Use:   "rollback --function NAME",
		Short: "Move the alias, $LATEST and the pointer back together",
		Long: `Move the alias, $LATEST and the pointer back to what ran before the last release or
publish. Each further rollback goes one further. The alias and the pointer are those
that the release used.`,
		Example: `  rollcall lambda rollback --function thumbs
  rollcall lambda rollback --function thumbs --to v2.0.0`,
		PreRunE: func(*cobra.Command, []string) error { return function.check() },
	}
	function.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.To, "to", "", "`label` of a release, or a rollout's id, to return to")
	flags.BoolVar(&o.KeepSettings, "keep-settings", false, "run the old code with today's settings, not the old version's")
	flags.BoolVar(&function.PointerOnly, "pointer-only", false, "write only the pointer, and leave the deploying to Terraform")
	return a.rolloutCommand(cmd, func(e *rollout.Engine) rollout.Request {
		o.Options = function.Options
		return lambdarelease.Rollback(e, o)
	})
}
