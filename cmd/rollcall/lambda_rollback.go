package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/usage"
)

func (a *app) lambdaRollbackCommand() *cobra.Command {
	var req lambdarelease.Rollback
	cmd := &cobra.Command{
		Use:   "rollback --function NAME",
		Short: "Move the alias, $LATEST and the pointer back together",
		Long: `Move the alias, $LATEST and the pointer back to what ran before the last release or
publish. Each further rollback goes one further. The alias and the pointer are those
that the release used.`,
		Example: `  rollcall lambda rollback --function thumbs
  rollcall lambda rollback --function thumbs --to v2.0.0`,
	}
	addFunctionFlags(cmd, &req.Options)
	addKeepVersionsFlag(cmd, &req.KeepVersions)
	flags := cmd.Flags()
	flags.StringVar(&req.To, usage.To.Name(), "", "`label` of a release, or a rollout's id, to return to")
	flags.BoolVar(&req.KeepSettings, usage.KeepSettings.Name(), false, "run the old code with today's settings, not the old version's")
	flags.BoolVar(&req.PointerOnly, usage.PointerOnly.Name(), false, "write only the pointer, and leave the deploying to Terraform")
	return a.rollbackCommand(cmd, func() (rollout.Request, error) { return req, nil })
}
