package main

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
)

func (a *app) batchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "batch",
		Short:   "Change AWS Batch compute environments, and lose no job",
		Example: "  rollcall batch replace --environment crunch --ami ami-0fedcba9876543210",
	}
	cmd.AddCommand(a.batchReplaceCommand())
	return cmd
}

func (a *app) batchReplaceCommand() *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{
		Use:   "replace --environment NAME",
		Short: "Give a compute environment a new AMI or new tags",
		Long: `Give a compute environment a new AMI or new tags, while its queues go on working.

A changed copy joins every queue, and the old environment is deleted once its jobs
have ended. A second swap then restores the name, so that Terraform still owns it.
No job is stopped. --tag alone changes the environment in place.`,
		Example: `  rollcall batch replace --environment crunch --ami ami-0fedcba9876543210 --canary work --parameter /rollcall/crunch/ami
  rollcall batch replace --environment crunch --instance-tag team=data --dry-run`,
		PreRunE: func(*cobra.Command, []string) error { return f.check() },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.environment, "environment", "", "`name` or ARN of the compute environment (required)")
	flags.StringVar(&f.AMI, "ami", "", "`id` of the new AMI")
	flags.StringArrayVar(&f.instanceTags, "instance-tag", nil, "`KEY=VALUE` to set on its instances; may be repeated")
	flags.StringArrayVar(&f.tags, "tag", nil, "`KEY=VALUE` to set on the environment itself; may be repeated")
	flags.StringVar(&f.Canary, "canary", "", "job `definition` that must succeed on the copy before any queue uses it")
	flags.BoolVar(&f.KeepNewName, "keep-new-name", false, "end on the copy's name, and save the second swap")
	flags.BoolVar(&f.AllowFullQueue, "allow-full-queue", false, "let a queue that has three environments run on the other two during a drain")
	flags.StringVar(&f.Parameter, "parameter", "", "`name` of the SSM parameter from which Terraform reads the AMI")
	flags.DurationVar(&f.Timeout, "timeout", 0, "pause if a drain takes longer, and fail if the canary does (default: no limit, and 30m for the canary)")
	return a.rolloutCommand(cmd, func(e *rollout.Engine) rollout.Request {
		return batchreplace.Replace(e, f.Options)
	})
}

type batchFlags struct {
	batchreplace.Options
	environment        string
	instanceTags, tags []string
}

func (f *batchFlags) check() (err error) {
	if f.Environment, err = awsbatch.Name(f.environment); err != nil {
		return usagef("--environment: %w", err)
	}
	if f.InstanceTags, err = parseTags("--instance-tag", f.instanceTags); err != nil {
		return err
	}
	if f.Tags, err = parseTags("--tag", f.tags); err != nil {
		return err
	}
	if f.Parameter, err = pointerName(f.Parameter); err != nil {
		return err
	}
	switch {
	case f.AMI == "" && len(f.InstanceTags)+len(f.Tags) == 0:
		return usagef("say what to change, with --ami, --instance-tag or --tag")
	case f.AMI != "" && !batchreplace.IsAMI(f.AMI):
		return usagef("--ami %q is not an AMI's id", f.AMI)
	case f.Timeout < 0:
		return usagef("--timeout must not be negative")
	}
	return nil
}

// parseTags holds tags to AWS's limits.
func parseTags(flag string, written []string) (map[string]string, error) {
	if len(written) > 50 {
		return nil, usagef("%s may be given at most 50 times", flag)
	}
	tags := map[string]string{}
	for _, pair := range written {
		key, value, ok := strings.Cut(pair, "=")
		switch _, repeated := tags[key]; {
		case !ok || key == "" || !utf8.ValidString(pair) || strings.ContainsFunc(pair, unicode.IsControl):
			return nil, usagef("%s %.80q must be KEY=VALUE, in printable text", flag, pair)
		case utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
			return nil, usagef("%s %.80q: a key has at most 128 characters, and a value 256", flag, pair)
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return nil, usagef("%s %q: keys that start with aws: are AWS's own", flag, key)
		case repeated:
			return nil, usagef("%s %q is given twice", flag, key)
		}
		tags[key] = value
	}
	return tags, nil
}
