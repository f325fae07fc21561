package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/usage"
)

func (a *app) ecsRollbackCommand() *cobra.Command {
	var req ecsdeploy.Rollback
	cmd := &cobra.Command{
		Use:   "rollback --cluster NAME --service NAME",
		Short: "Go back to the digests that a service ran before",
		Long: `Go back to the digests that a service really ran before its last deploy or
replace. Each further rollback goes one release further. A release that came onto
fresh hosts goes back onto fresh hosts, and the service's pointers follow.

If someone's deployment is under way, it is displaced by what still serves.`,
		Example: `  rollcall ecs rollback --cluster prod --service worker`,
	}
	addServiceFlags(cmd, &req.Service)
	addECSTimeoutFlag(cmd, &req.Timeout)
	addNoLogsFlag(cmd, &req.NoLogs)
	addImagePointerFlag(cmd, &req.Parameters)
	cmd.Flags().StringVar(&req.Before, usage.Before.Name(), "", "go back to what ran before the rollout with this `id`")
	addFreshHostsFlags(cmd, &req.RaiseMax, &req.MoveOthers, &req.AllowOutage)
	return a.rollbackCommand(cmd, func() (rollout.Request, error) { return kinds.ECSRollback(req), nil })
}
