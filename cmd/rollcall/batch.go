package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/usage"
)

func (a *app) batchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "batch",
		Short:   "Change AWS Batch compute environments, and lose no job",
		Example: "  rollcall batch replace --environment crunch --ami ami-0fedcba9876543210",
	}
	cmd.AddCommand(a.batchReplaceCommand(), a.batchHandoverCommand())
	return cmd
}

func (a *app) batchReplaceCommand() *cobra.Command {
	var (
		req                batchreplace.Request
		instanceTags, tags []string
	)
	cmd := &cobra.Command{
		Use:   "replace --environment NAME",
		Short: "Give a compute environment a new AMI or new tags",
		Long: `Give a compute environment a new AMI or new tags, while its queues go on working.

A changed copy joins every queue, and the old environment is deleted once its jobs
have ended. A second swap then restores the name, so that Terraform still owns it.
No job is stopped. --tag alone changes the environment in place. With no change
named, it swaps if a $Latest or $Default launch template has a new version.`,
		Example: `  rollcall batch replace --environment crunch --ami ami-0fedcba9876543210 --canary work --parameter /rollcall/crunch/ami
  rollcall batch replace --environment crunch --instance-tag team=data --dry-run`,
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Environment, usage.Environment.Name(), "", "`name` or ARN of the compute environment (required)")
	flags.StringVar(&req.AMI, usage.AMI.Name(), "", "`id` of the new AMI")
	flags.StringArrayVar(&instanceTags, usage.InstanceTag.Name(), nil, "`KEY=VALUE` to set on its instances; may be repeated")
	flags.StringArrayVar(&tags, usage.Tag.Name(), nil, "`KEY=VALUE` to set on the environment itself; may be repeated")
	flags.BoolVar(&req.KeepNewName, "keep-new-name", false, "end on the copy's name, and save the second swap")
	flags.BoolVar(&req.Force, usage.Force.Name(), false, "swap even if nothing has changed, as for Batch's newest default AMI")
	flags.StringVar(&req.Parameter, usage.Parameter.Name(), "", "`name` of the SSM parameter from which Terraform reads the AMI")
	addSwapFlags(cmd, &req.Canary, &req.AllowFullQueue, &req.Timeout)
	return a.releaseCommand(cmd, func() (_ rollout.Request, err error) {
		if req.InstanceTags, err = parseTags(usage.InstanceTag, instanceTags); err == nil {
			req.Tags, err = parseTags(usage.Tag, tags)
		}
		return req, err
	})
}

func (a *app) batchHandoverCommand() *cobra.Command {
	var req batchreplace.Handover
	cmd := &cobra.Command{
		Use:   "handover --environment NEW --queue NAME",
		Short: "Move queues to a compute environment that Terraform has just created",
		Long: `Move queues to a compute environment that already exists, while they go on working.

The old environment is disabled, its jobs are waited for, and it leaves the queues.
It is not deleted: Terraform does that. No job is stopped.`,
		Example: `  rollcall batch handover --environment crunch-2 --queue jobs --canary work`,
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Environment, usage.Environment.Name(), "", "`name` or ARN of the new compute environment (required)")
	flags.StringArrayVar(&req.Queues, usage.Queue.Name(), nil, "`name` or ARN of each queue that lists the old one (required)")
	flags.StringVar(&req.Replaces, usage.Replaces.Name(), "", "`name` or ARN of the old one (default: the only one that the queues list)")
	addSwapFlags(cmd, &req.Canary, &req.AllowFullQueue, &req.Timeout)
	return a.releaseCommand(cmd, func() (rollout.Request, error) { return req, nil })
}

func addSwapFlags(cmd *cobra.Command, canary *string, allowFullQueue *bool, timeout *time.Duration) {
	flags := cmd.Flags()
	flags.StringVar(canary, usage.Canary.Name(), "", "job `definition` that must succeed on the new environment before any queue uses it")
	flags.BoolVar(allowFullQueue, usage.AllowFullQueue.Name(), false,
		"let a queue that has three environments run on the other two during a drain")
	flags.DurationVar(timeout, usage.Timeout.Name(), 0,
		"pause if a drain takes longer, and fail if the canary does (default: no limit, and 30m for the canary)")
}

func parseTags(flag usage.Flag, written []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, pair := range written {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usage.Errorf("%s %.80q must be KEY=VALUE", flag, pair)
		}
		if _, repeated := tags[key]; repeated {
			return nil, usage.Errorf("%s %.80q is given twice", flag, key)
		}
		tags[key] = value
	}
	return tags, nil
}
