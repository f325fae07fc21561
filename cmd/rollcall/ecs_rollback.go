package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
)

func (a *app) ecsRollbackCommand() *cobra.Command {
	var (
		target   serviceFlags
		revision revisionFlags
		o        ecsdeploy.RollbackOptions
	)
	cmd := &cobra.Command{
		Use:   "rollback --cluster NAME --service NAME",
		Short: "Go back to the digests that a service ran before",
		Long: `Go back to the digests that a service really ran before its last deploy. Each
further rollback goes one deploy further. It keeps the pointers that the deploy kept.`,
		Example: `  rollcall ecs rollback --cluster prod --service worker`,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if o.Service, err = target.name(); err != nil {
				return err
			}
			o.Timeout = revision.timeout
			return revision.check()
		},
	}
	target.add(cmd)
	revision.addTimeout(cmd)
	addImagePointerFlag(cmd, &o.Parameters)
	cmd.Flags().StringVar(&o.Before, "before", "", "go back to what ran before the rollout with this `id`")
	return a.rolloutCommand(cmd, func(e *rollout.Engine) rollout.Request { return ecsdeploy.Rollback(e, o) })
}
