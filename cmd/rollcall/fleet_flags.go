package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/usage"
)

func addFleetFlags(cmd *cobra.Command, fleet *roster.Fleet) {
	cmd.Flags().StringVar(&fleet.Application, usage.Application.Name(), "", "`name` of the CodeDeploy application")
	cmd.Flags().StringVar(&fleet.Group, usage.DeploymentGroup.Name(), "", "`name` of its deployment group")
}

func checkFleet(fleet roster.Fleet) error {
	if !fleet.HasRollCall() {
		return nil
	}
	return usage.Require(usage.Application.Is(fleet.Application), usage.DeploymentGroup.Is(fleet.Group))
}
