package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/usage"
)

func addServiceFlags(cmd *cobra.Command, into *ecsservice.Name) {
	cmd.Flags().StringVar(&into.Cluster, usage.Cluster.Name(), "", "`name` or ARN of the cluster")
	cmd.Flags().StringVar(&into.Service, usage.Service.Name(), "", "`name` or ARN of the service")
}

func addRevisionFlags(cmd *cobra.Command, into *ecssteps.Revision) {
	cmd.Flags().StringVar(&into.Definition, usage.TaskDefinition.Name(), "", "`FAMILY[:REVISION]` or ARN to ship")
	cmd.Flags().StringArrayVar(&into.Images, usage.Image.Name(), nil, "`[CONTAINER=]REFERENCE` to ship, or a digest alone; may be repeated")
	addPreDeployFlag(cmd, &into.PreDeploy, "`command` that must exit 0, in one task of the new revision, before the service gets it")
	cmd.Flags().StringVar(&into.PreDeploy.Container, usage.PreDeployContainer.Name(), "",
		"`name` of the container that runs it (default: the only essential one)")
}

// addPreDeployFlag refuses a repeat, which would drop the first command.
func addPreDeployFlag(cmd *cobra.Command, into *ecssteps.PreDeploy, help string) {
	cmd.Flags().Func(usage.PreDeploy.Name(), help, func(command string) error {
		switch {
		case into.Command != "":
			return errors.New("it may be given once: write sh -c '... && ...' for two commands")
		case strings.TrimSpace(command) == "":
			return errors.New("it is empty: give it a command, or leave it out")
		}
		into.Command = command
		return nil
	})
}

func addNoLogsFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, usage.NoLogs.Name(), false, "show no lines of containers' logs")
}

func addImagePointerFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVar(into, usage.Parameter.Name(), nil,
		"`[CONTAINER=]NAME` of the SSM parameter that holds the image; may be repeated")
}

func addECSTimeoutFlag(cmd *cobra.Command, into *time.Duration) {
	addTimeoutFlag(cmd, into, "how long each wait may take, beyond what the service is set up to wait")
}

func addFreshHostsFlags(cmd *cobra.Command, raiseMax, moveOthers *bool, allowOutage *[]string) {
	addSurgeFlags(cmd, raiseMax, allowOutage)
	cmd.Flags().BoolVar(moveOthers, usage.MoveOthers.Name(), false, "also drain other tasks from the old hosts")
}

func addSurgeFlags(cmd *cobra.Command, raiseMax *bool, allowOutage *[]string) {
	cmd.Flags().BoolVar(raiseMax, usage.RaiseMax.Name(), false, "raise the group's maximum during the rollout, if the new hosts need it")
	cmd.Flags().StringArrayVar(allowOutage, usage.AllowOutage.Name(), nil,
		"let a drain stop the last task of the service with this `name` before another runs; may be repeated")
}
