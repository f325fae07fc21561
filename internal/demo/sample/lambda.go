package sample

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/lambda"
)

// The names of the Lambda set-up.
const (
	Function = "thumbs"
	Alias    = "live"
	Bucket   = "artifacts"
	// ImageFunction runs ResizeImage.
	ImageFunction = "resize"
	ResizeImage   = "123456789012.dkr.ecr.us-east-1.amazonaws.com/resize:latest"
	// FirstKey is where Terraform put the function's first zip.
	FirstKey = "thumbs.zip"
	// SourceKey is the key that Lambda keeps its code under.
	SourceKey = "arn:aws:kms:us-east-1:123456789012:key/7d1c0de0-0000-4000-8000-000000000001"
	// A zip with a file of one of these names has that flaw.
	FailsWhenInvoked = "fails-when-invoked"
	FailsToDeploy    = "fails-to-deploy"
)

// AddThumbs adds a function from before rollcall, with its alias at version 1 and
// no pointer. Call it inside Do.
func AddThumbs(sb *sandbox.Sandbox) *lambda.Function {
	var code bytes.Buffer
	archive := zip.NewWriter(&code)
	must(io.WriteString(must(archive.Create("main.py")), "def handle(event, context): return 1\n"))
	must(0, archive.Close())
	sb.S3.Put(Bucket, FirstKey, code.Bytes())
	sb.Lambda.Flaw = func(names []string) lambda.Flaw {
		switch {
		case slices.Contains(names, FailsWhenInvoked):
			return lambda.FailsWhenInvoked
		case slices.Contains(names, FailsToDeploy):
			return lambda.FailsToDeploy
		}
		return 0
	}
	f := must(sb.Lambda.Create(Function, code.Bytes()))
	f.Latest.SourceKey = SourceKey
	f.Point(Alias, f.Publish().Number)
	return f
}

// AddResize adds a container-image function, with its alias at version 1. Call it inside Do.
func AddResize(sb *sandbox.Sandbox) *lambda.Function {
	sb.ECR.Repository(ResizeImage).Push("latest", "resize 1")
	f := must(sb.Lambda.CreateFromImage(ImageFunction, ResizeImage))
	f.Point(Alias, f.Publish().Number)
	return f
}
