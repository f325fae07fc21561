package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/usage"
)

func (a *app) ecsRollbackCommand() *cobra.Command {
	var req ecsdeploy.Rollback
	cmd := &cobra.Command{
		Use:   "rollback --cluster NAME --service NAME",
		Short: "Go back to the digests that a service ran before",
		Long: `Go back to the digests that a service really ran before its last deploy. Each
further rollback goes one deploy further. It keeps the pointers that the deploy kept.`,
		Example: `  rollcall ecs rollback --cluster prod --service worker`,
	}
	addServiceFlags(cmd, &req.Service)
	addECSTimeoutFlag(cmd, &req.Timeout)
	addImagePointerFlag(cmd, &req.Parameters)
	cmd.Flags().StringVar(&req.Before, usage.Before.Name(), "", "go back to what ran before the rollout with this `id`")
	return a.rolloutCommand(cmd, func() (rollout.Request, error) { return req, nil })
}
