package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/usage"
)

func (a *app) lambdaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lambda",
		Short: "Release Lambda zips and images, with a way back",
		Example: `  rollcall lambda release --function thumbs --source ./build --bucket artifacts --parameter /thumbs/artifact --alias live
  rollcall lambda rollback --function thumbs`,
	}
	cmd.AddCommand(a.lambdaReleaseCommand(), a.lambdaPublishCommand(), a.lambdaRollbackCommand())
	return cmd
}

func addFunctionFlags(cmd *cobra.Command, into *lambdarelease.Options) {
	flags := cmd.Flags()
	flags.StringVar(&into.Function, usage.Function.Name(), "", "`name` or ARN of the function (required)")
	flags.StringVar(&into.Alias, usage.Alias.Name(), "", "`name` of the alias to move")
	flags.StringVar(&into.Parameter, usage.Parameter.Name(), "", "`name` of the SSM parameter that Terraform reads")
	addTimeoutFlag(cmd, &into.Timeout, "how long each wait may take")
}

// addSmokeFlags returns a function that gives the payload, or "" for no smoke test.
func addSmokeFlags(cmd *cobra.Command) func() string {
	smoke := cmd.Flags().Bool(usage.Smoke.Name(), false, "invoke the new version before the alias moves")
	payload := cmd.Flags().String(usage.SmokePayload.Name(), "", "`JSON` to invoke it with; implies --smoke (default {})")
	return func() string {
		if *smoke {
			return cmp.Or(*payload, "{}")
		}
		return *payload
	}
}

func addShiftFlag(cmd *cobra.Command, into *[]int) {
	cmd.Flags().IntSliceVar(into, usage.Shift.Name(), nil, "`PERCENT,...` of the calls that the new version gets in turn, baking at each")
}

func addKeepVersionsFlag(cmd *cobra.Command, into *int) {
	cmd.Flags().IntVar(into, usage.KeepVersions.Name(), 0,
		"delete the versions that rollcall has published and no alias uses, but the newest `N` (default: keep all)")
}
