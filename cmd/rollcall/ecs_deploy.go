package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
)

func (a *app) ecsDeployCommand() *cobra.Command {
	var (
		target   serviceFlags
		revision revisionFlags
		o        ecsdeploy.DeployOptions
	)
	cmd := &cobra.Command{
		Use:   "deploy --cluster NAME --service NAME",
		Short: "Redeploy a service if one of its tags names another digest",
		Long: `Redeploy a service if one of its tags names another digest than it runs.

It is safe to run on a schedule: a digest that failed or was rolled back is not
tried again without --force. With --parameter it pins the digest and keeps the SSM
parameter that Terraform reads, so that the next apply does not undo it.`,
		Example: `  rollcall ecs deploy --cluster prod --service worker
  rollcall ecs deploy --cluster prod --service worker --parameter /rollcall/worker/image`,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if o.Service, err = target.name(); err != nil {
				return err
			}
			o.Definition, o.Images, o.Timeout = revision.definition, revision.images, revision.timeout
			return revision.check()
		},
	}
	target.add(cmd)
	revision.add(cmd)
	addImagePointerFlag(cmd, &o.Parameters)
	cmd.Flags().StringArrayVar(&o.Containers, "container", nil, "follow only this container's tag; may be repeated")
	cmd.Flags().BoolVar(&o.Force, "force", false, "deploy even if nothing has changed, or the digest has failed before")
	return a.rolloutCommand(cmd, func(e *rollout.Engine) rollout.Request { return ecsdeploy.Deploy(e, o) })
}
