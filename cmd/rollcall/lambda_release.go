package main

import (
	"regexp"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
)

var labelForm = regexp.MustCompile(`^[\w][\w.+/-]{0,99}$`)

func (a *app) lambdaReleaseCommand() *cobra.Command {
	var (
		function functionFlags
		o        lambdarelease.ReleaseOptions
	)
	cmd := &cobra.Command{
		Use:   "release --function NAME --source PATH --bucket NAME --parameter NAME",
		Short: "Zip a source, keep it under its hash, and make it live",
		Long: `Zip a folder or a file, or take a zip as it is, and keep it in S3 under its hash.
Then update the function, publish a version, move the alias and write the pointer.
Releasing the same source again changes nothing.`,
		Example: `  rollcall lambda release --function thumbs --source ./build --bucket artifacts \
    --parameter /rollcall/thumbs/artifact --alias live --smoke --label v2.0.0`,
		PreRunE: func(*cobra.Command, []string) error {
			switch {
			case o.Source == "" || o.Bucket == "" || function.Parameter == "":
				return usagef("give --function, --source, --bucket and --parameter")
			case !s3artifact.IsBucket(o.Bucket):
				return usagef("--bucket %q is not a bucket's name", o.Bucket)
			case o.Label != "" && (!labelForm.MatchString(o.Label) || rollout.IsID(o.Label)):
				return usagef("--label takes up to 100 letters, digits and . + / - _, and must not look like a rollout's id")
			}
			return function.check()
		},
	}
	function.add(cmd)
	function.addSmoke(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.Source, "source", "", "`path` of a folder, a file, or a .zip or .jar")
	flags.StringVar(&o.Bucket, "bucket", "", "`name` of the bucket for zips, in the function's region")
	flags.StringVar(&o.Label, "label", "", "`name` for this release, to roll back to")
	flags.BoolVar(&function.PointerOnly, "pointer-only", false, "store the zip and write the pointer, and leave the deploying to Terraform")
	return a.rolloutCommand(cmd, func(e *rollout.Engine) rollout.Request {
		o.Options = function.Options
		return lambdarelease.Release(e, o)
	})
}
