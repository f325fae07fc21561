package main

import (
	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/usage"
)

func (a *app) lambdaReleaseCommand() *cobra.Command {
	var req lambdarelease.Release
	cmd := &cobra.Command{
		Use:   "release --function NAME (--source PATH --bucket NAME --parameter NAME | --image REFERENCE)",
		Short: "Make a zip or an image live, and keep a way back",
		Long: `Zip a folder or a file, or take a zip as it is, and keep it in S3 under its hash.
Then update the function, publish a version, move the alias and write the pointer.
Releasing the same source again changes nothing.

With --image, ship the digest that the reference names now.`,
		Example: `  rollcall lambda release --function thumbs --source ./build --bucket artifacts \
    --parameter /rollcall/thumbs/artifact --alias live --smoke --label v2.0.0
  rollcall lambda release --function resize --image 123456789012.dkr.ecr.us-east-1.amazonaws.com/resize:latest --alias live`,
	}
	addFunctionFlags(cmd, &req.Options)
	addShiftFlag(cmd, &req.Shift)
	addKeepVersionsFlag(cmd, &req.KeepVersions)
	payload := addSmokeFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&req.Image, usage.Image.Name(), "", "`reference` of an image in ECR, for a container-image function")
	flags.StringVar(&req.Source, usage.Source.Name(), "", "`path` of a folder, a file, or a .zip or .jar; or s3://BUCKET/KEY of a zip")
	flags.StringArrayVar(&req.Exclude, usage.Exclude.Name(), nil,
		"`pattern` to leave out of a folder, as in .rollcallignore; may be repeated")
	flags.StringVar((*string)(&req.Encryption.Method), usage.SSE.Name(), "", "`AES256` or aws:kms, for a bucket that demands it")
	flags.StringVar(&req.Encryption.Key, usage.SSEKey.Name(), "", "KMS `key` to encrypt the zip with; implies --sse aws:kms")
	flags.StringVar(&req.Bucket, usage.Bucket.Name(), "", "`name` of the bucket for zips, in the function's region")
	flags.StringVar(&req.Label, usage.Label.Name(), "", "`name` for this release, to roll back to")
	flags.BoolVar(&req.PointerOnly, usage.PointerOnly.Name(), false,
		"store the zip and write the pointer, and leave the deploying to Terraform")
	return a.releaseCommand(cmd, func() (rollout.Request, error) {
		req.Smoke = payload()
		return req, nil
	})
}
