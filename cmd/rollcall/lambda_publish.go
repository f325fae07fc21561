package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
)

func (a *app) lambdaPublishCommand() *cobra.Command {
	var req lambdarelease.Publish
	cmd := &cobra.Command{
		Use:   "publish --function NAME --alias NAME",
		Short: "Carry a change of settings to the alias, without releasing code",
		Long: `Carry a change of settings to the alias. Terraform changes only $LATEST, so the
alias's callers see nothing until this runs. It refuses if the code is not the pointer's.`,
		Example: `  rollcall lambda publish --function thumbs --alias live`,
	}
	addFunctionFlags(cmd, &req.Options)
	addShiftFlag(cmd, &req.Shift)
	addKeepVersionsFlag(cmd, &req.KeepVersions)
	payload := addSmokeFlags(cmd)
	return a.releaseCommand(cmd, func() (rollout.Request, error) {
		req.Smoke = payload()
		return req, nil
	})
}
