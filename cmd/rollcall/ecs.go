package main

import "github.com/spf13/cobra"

func (a *app) ecsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ecs",
		Short: "Roll out and size ECS services",
		Example: `  rollcall ecs replace --cluster prod --service api --task-definition api:2
  rollcall ecs rightsize --task-definition api:2`,
	}
	cmd.AddCommand(a.ecsDeployCommand(), a.ecsDriftCommand(), a.ecsRollbackCommand(), a.ecsReplaceCommand(), a.rightsizeCommand())
	return cmd
}
