package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/usage"
)

func addFleetFlags(cmd *cobra.Command, fleet *roster.Fleet) {
	cmd.Flags().StringVar(&fleet.Application, "codedeploy-application", "", "`name` of the CodeDeploy application")
	cmd.Flags().StringVar(&fleet.Group, "codedeploy-group", "", "`name` of its deployment group")
}

func checkFleet(fleet roster.Fleet) error {
	if (fleet.Application == "") != (fleet.Group == "") {
		return usage.Errorf("give both --codedeploy-application and --codedeploy-group, or neither")
	}
	return nil
}
