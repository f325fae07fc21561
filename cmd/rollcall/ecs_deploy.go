package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/usage"
)

func (a *app) ecsDeployCommand() *cobra.Command {
	var req ecsdeploy.Deploy
	cmd := &cobra.Command{
		Use:   "deploy --cluster NAME --service NAME",
		Short: "Redeploy a service if one of its tags names another digest",
		Long: `Redeploy a service if one of its tags names another digest than it runs.

A digest that failed or was rolled back is refused, with exit status 3; on a schedule,
pass --skip-rejected. With --parameter it pins the digest and keeps the SSM parameter
that Terraform reads, so that the next apply does not undo it.`,
		Example: `  rollcall ecs deploy --cluster prod --service worker
  rollcall ecs deploy --cluster prod --service site --pre-deploy 'bin/migrate up'
  rollcall ecs deploy --cluster prod --service worker --parameter /rollcall/worker/image`,
	}
	addServiceFlags(cmd, &req.Service)
	addRevisionFlags(cmd, &req.Revision)
	addECSTimeoutFlag(cmd, &req.Timeout)
	addNoLogsFlag(cmd, &req.NoLogs)
	addImagePointerFlag(cmd, &req.Parameters)
	cmd.Flags().StringArrayVar(&req.Containers, usage.Container.Name(), nil, "follow only this container's tag; may be repeated")
	cmd.Flags().BoolVar(&req.Force, usage.Force.Name(), false,
		"deploy even if nothing has changed, the version is rejected, or a deployment is under way")
	return a.releaseCommand(cmd, func() (rollout.Request, error) { return req, nil })
}
