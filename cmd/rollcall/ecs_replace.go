package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsreplace"
)

func (a *app) ecsReplaceCommand() *cobra.Command {
	var (
		target   serviceFlags
		revision revisionFlags
		o        ecsreplace.Options
	)
	cmd := &cobra.Command{
		Use:   "replace --cluster NAME --service NAME",
		Short: "Move a service onto fresh hosts, and retire the old ones",
		Long: `Move a service onto fresh hosts: new instance, new task on it, health check,
old task stops, old instance goes. Old and new tasks never share a host.

With --task-definition or --image it ships that revision. With neither it moves
the running one, as after a change of AMI.`,
		Example: `  rollcall ecs replace --cluster prod --service api --task-definition api:2
  rollcall ecs replace --cluster prod --service api --dry-run`,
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
	flags := cmd.Flags()
	flags.BoolVar(&o.IfNeeded, "if-needed", false, "wait for the service to settle, and do nothing if the revision runs on current hosts")
	flags.BoolVar(&o.RaiseMax, "raise-max", false, "raise the group's maximum during the rollout, if the new hosts need it")
	flags.BoolVar(&o.MoveOthers, "move-others", false, "also drain other tasks from the old hosts")
	return a.rolloutCommand(cmd, func(e *rollout.Engine) rollout.Request { return ecsreplace.New(e, o) })
}
