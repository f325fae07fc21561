package main

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/pointers"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchswap"
)

func (a *app) batchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "batch",
		Short:   "Change Batch compute environments while their queues keep running",
		Example: "  rollcall batch replace --environment crunch --ami ami-0bbbbbbbbbbbbbbbb",
	}
	cmd.AddCommand(a.batchReplaceCommand())
	return cmd
}

func (a *app) batchReplaceCommand() *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{
		Use:   "replace --environment NAME",
		Short: "Give an environment a new AMI or new tags, and end no job",
		Long: `Give a compute environment a new AMI or new tags, and end no job.

A changed copy joins every queue, and the old environment is deleted once its jobs
have finished. A second swap then brings the name back, so that Terraform still
owns it. Top-level tags alone are changed in place.`,
		Example: `  rollcall batch replace --environment crunch --ami ami-0bbbbbbbbbbbbbbbb --canary work --parameter /rollcall/crunch/ami
  rollcall batch replace --environment crunch --instance-tag cost-center=42`,
		PreRunE: func(*cobra.Command, []string) error { return f.check() },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Environment, "environment", "", "`name` or ARN of the compute environment (required)")
	flags.StringVar(&f.AMI, "ami", "", "`id` of the AMI to run")
	flags.StringArrayVar(&f.instanceTags, "instance-tag", nil, "`KEY=VALUE` to put on its instances; may be repeated")
	flags.StringArrayVar(&f.tags, "tag", nil, "`KEY=VALUE` to put on the environment itself; may be repeated")
	flags.StringVar(&f.Canary, "canary", "", "job `definition` that must succeed on the copy before any queue uses it")
	flags.BoolVar(&f.KeepNewName, "keep-new-name", false, "skip the second swap, and end under the copy's name")
	flags.BoolVar(&f.AllowFullQueue, "allow-full-queue", false, "let a queue with three environments run on its other two meanwhile")
	flags.StringVar(&f.Parameter, "parameter", "", "`name` of the SSM parameter from which Terraform reads the AMI")
	flags.DurationVar(&f.Timeout, "timeout", 0, "how long the canary and each drain may take (default: 30m for the canary, no limit for a drain)")
	return a.rolloutCommand(cmd, func(e *rollout.Engine, _ []string) (rollout.Request, error) { return batchswap.New(e, f.Options), nil })
}

type batchFlags struct {
	batchswap.Options
	instanceTags, tags []string
}

var (
	environmentForm = regexp.MustCompile(`^(?:arn:[^/]+:compute-environment/)?([\w-]{1,128})$`)
	amiForm         = regexp.MustCompile(`^ami-([0-9a-f]{8}|[0-9a-f]{17})$`)
)

func (f *batchFlags) check() (err error) {
	name := environmentForm.FindStringSubmatch(f.Environment)
	switch {
	case name == nil:
		return usagef("--environment needs a compute environment's name or ARN, not %q", f.Environment)
	case f.AMI == "" && len(f.instanceTags)+len(f.tags) == 0:
		return usagef("say what to change, with --ami, --instance-tag or --tag")
	case f.AMI != "" && !amiForm.MatchString(f.AMI):
		return usagef("--ami %q is not an AMI's id", f.AMI)
	case f.Parameter != "" && f.AMI == "":
		return usagef("--parameter holds the AMI, so it needs --ami")
	case f.Timeout < 0:
		return usagef("--timeout must not be negative")
	}
	f.Environment = name[1]
	if f.Parameter != "" {
		if f.Parameter, err = pointers.Name(f.Parameter); err != nil {
			return usagef("--parameter: %w", err)
		}
	}
	if f.InstanceTags, err = parseTags("--instance-tag", f.instanceTags); err != nil {
		return err
	}
	f.Tags, err = parseTags("--tag", f.tags)
	return err
}

// AWS's limits on tags.
const maxTags, maxTagKey, maxTagValue = 50, 128, 256

func parseTags(flag string, written []string) (map[string]string, error) {
	if len(written) > maxTags {
		return nil, usagef("%s may be given at most %d times", flag, maxTags)
	}
	tags := map[string]string{}
	for _, pair := range written {
		key, value, ok := strings.Cut(pair, "=")
		switch _, twice := tags[key]; {
		case utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(value) > maxTagValue:
			return nil, usagef("%s: a key has at most %d characters, and a value %d", flag, maxTagKey, maxTagValue)
		case !ok || key == "" || !utf8.ValidString(pair):
			return nil, usagef("%s %q must be KEY=VALUE", flag, pair)
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return nil, usagef("%s %q: keys that start with aws: are reserved", flag, key)
		case twice:
			return nil, usagef("%s gives %q twice", flag, key)
		}
		tags[key] = value
	}
	return tags, nil
}
