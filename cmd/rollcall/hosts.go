package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/usage"
)

func (a *app) hostsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts",
		Short: "Put every host of an Auto Scaling group on a new AMI, or go back",
		Example: `  rollcall hosts replace --asg web --launch-template-version 2
  rollcall hosts rollback --asg web`,
	}
	cmd.AddCommand(a.hostsReplaceCommand(), a.hostsRollbackCommand())
	return cmd
}

func (a *app) hostsReplaceCommand() *cobra.Command {
	var req hostsreplace.Replace
	cmd := &cobra.Command{
		Use:   "replace --asg NAME",
		Short: "Replace each host that is outdated, a batch at a time",
		Long: `Have a group launch a version of its template, and replace each host that is of
another version or AMI. New hosts must prove themselves before old ones go. If
the first batch fails, the group is put back as it was.`,
		Example: `  rollcall hosts replace --asg web --launch-template-version 2
  rollcall hosts replace --asg web --launch-template-version '$Latest' --dry-run`,
	}
	addHostsFlags(cmd, &req.Options)
	cmd.Flags().StringVar(&req.Version, usage.TemplateVersion.Name(), "",
		"`version` to ship: a number, $Latest or $Default (default: the one that the group names)")
	return a.releaseCommand(cmd, func() (rollout.Request, error) { return req, nil })
}

func (a *app) hostsRollbackCommand() *cobra.Command {
	var req hostsreplace.Rollback
	cmd := &cobra.Command{
		Use:   "rollback --asg NAME",
		Short: "Go back to the version and the AMI that the hosts had before",
		Long: `Go back to the version and the AMI that the hosts had before, a batch at a time.
A replacement that is under way, or that has paused, is stopped and taken back
instead. Each further rollback goes one release further.`,
		Example: "  rollcall hosts rollback --asg web",
	}
	addHostsFlags(cmd, &req.Options)
	return a.rollbackCommand(cmd, func() (rollout.Request, error) { return req, nil })
}

func addHostsFlags(cmd *cobra.Command, into *hostsreplace.Options) {
	cmd.Flags().StringVar(&into.Group, usage.ScalingGroup.Name(), "", "`name` of the Auto Scaling group (required)")
	cmd.Flags().IntVar(&into.BatchSize, usage.BatchSize.Name(), 0, "replace this `many` hosts at a time (default: a fifth of the group)")
	addSurgeFlags(cmd, &into.RaiseMax, &into.AllowOutage)
	addTimeoutFlag(cmd, &into.Timeout, "how long each wait may take, such as that for a batch to prove itself")
}
