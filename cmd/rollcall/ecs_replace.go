package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/usage"
)

func (a *app) ecsReplaceCommand() *cobra.Command {
	var req ecsreplace.Request
	cmd := &cobra.Command{
		Use:   "replace --cluster NAME --service NAME",
		Short: "Move a service onto fresh hosts, and retire the old ones",
		Long: `Move a service onto fresh hosts: new instance, new task on it, health check,
old task stops, old instance goes. Old and new tasks never share a host.

With --task-definition or --image it ships that revision. With neither it moves
the running one, as after a change of AMI.`,
		Example: `  rollcall ecs replace --cluster prod --service api --task-definition api:2
  rollcall ecs replace --cluster prod --service api --dry-run`,
	}
	addServiceFlags(cmd, &req.Service)
	addRevisionFlags(cmd, &req.Revision)
	addECSTimeoutFlag(cmd, &req.Timeout)
	addNoLogsFlag(cmd, &req.NoLogs)
	cmd.Flags().BoolVar(&req.IfNeeded, usage.IfNeeded.Name(), false,
		"wait for the service to settle, and do nothing if the revision runs on current hosts")
	cmd.Flags().IntVar(&req.BatchSize, usage.BatchSize.Name(), 0,
		"move this `many` hosts at a time, with the revision unchanged (default: all)")
	addFreshHostsFlags(cmd, &req.RaiseMax, &req.MoveOthers, &req.AllowOutage)
	return a.releaseCommand(cmd, func() (rollout.Request, error) { return req, nil })
}
