package rolloutsim

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/rollout/lambdarelease/bundle"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/sandbox/s3"
)

const artifactPointer = "/rollcall/thumbs/artifact"

// function is the sample's thumbs.
type function struct {
	*run
	thumbs *lambda.Function
	ask    lambdarelease.Release
	pushes int
	// theirs is a version that someone has published and moved the alias to, since the last rollout began.
	theirs string
}

func newFunction(r *run) target {
	f := &function{run: r, thumbs: sample.AddThumbs(r.Sandbox)}
	f.ask.Options = lambdarelease.Options{
		Function: sample.Function, Alias: pick(r, sample.Alias, sample.Alias, ""), Parameter: artifactPointer, Smoke: "{}", Timeout: timeout,
	}
	f.ask.Bucket = sample.Bucket
	if f.ask.Alias != "" && r.chance(40) {
		f.ask.Shift = []int{10, 50}
	}
	r.SSM.Put(artifactPointer, s3artifact.Artifact{Bucket: sample.Bucket, Key: sample.FirstKey}.Pointer())
	r.Lambda.Switches = lambda.Switches{SameBytesSameVersion: r.chance(50), VersionsStartPending: r.chance(50)}
	if r.chance(20) {
		f.thumbs.Point(sample.Alias, lambda.Latest)
	}
	if r.elaborate {
		f.becomeImage()
	}
	r.Notef("== the function %s with the alias %q", f.ask.Function, f.ask.Alias)
	return f
}

// becomeImage makes the seed one of the sample's resize, which has no pointer.
func (f *function) becomeImage() {
	f.thumbs = sample.AddResize(f.Sandbox)
	f.ask.Function, f.ask.Image, f.ask.Bucket, f.ask.Parameter = sample.ImageFunction, sample.ResizeImage, "", ""
}

// pushImage moves the tag to an index, as buildx does.
func (f *function) pushImage(flawed bool) version {
	images := f.ECR.Repository(sample.ResizeImage)
	image := images.Push("", fmt.Sprint(f.pushes))
	if images.PushIndex("latest", "provenance", image); flawed {
		f.Lambda.ImageFlaws[image.Digest] = pick(f.run, lambda.FailsWhenInvoked, lambda.FailsToDeploy)
	}
	return version(strings.TrimPrefix(image.Digest, "sha256:"))
}

func (f *function) push(flawed bool) version {
	if f.pushes++; f.ask.Image != "" {
		return f.pushImage(flawed)
	}
	name := "main.py"
	if flawed {
		name = pick(f.run, sample.FailsWhenInvoked, sample.FailsToDeploy)
	}
	f.ask.Source = f.t.TempDir()
	if err := os.WriteFile(filepath.Join(f.ask.Source, name), fmt.Append(nil, f.pushes), 0o600); err != nil {
		f.t.Error(err)
	}
	b, err := bundle.Open(f.t.Context(), f.ask.Source, nil, nil)
	if err != nil || b.Close() != nil {
		f.t.Error(err)
		return ""
	}
	return version(s3artifact.Hash(b.SHA256[:]))
}

func (f *function) release() rollout.Request { return f.ask }

func (f *function) rollback() rollout.Request {
	return lambdarelease.Rollback{Options: lambdarelease.Options{Function: f.ask.Function, Timeout: timeout}}
}

func (f *function) serving() version { return version(f.thumbs.Resolve(f.ask.Alias).SHA256) }

func (f *function) pointed() version {
	if f.ask.Image != "" {
		return version(f.thumbs.Latest.SHA256)
	}
	value, _ := f.SSM.Get(artifactPointer)
	artifact, _ := s3artifact.ParsePointer(value)
	if object := f.S3.Get(artifact.Bucket, artifact.Key); object != nil {
		return version(s3.Hash(object.Content))
	}
	return ""
}

func (f *function) missing(v version) string {
	if f.serving() != v || version(f.thumbs.Latest.SHA256) != v || f.pointed() != v {
		return fmt.Sprintf("there is %s, and not %.8s", f.original(), v)
	}
	return ""
}

func (f *function) original() string {
	return fmt.Sprintf("%.8s serving, at version %s, %.8s in $LATEST, and %.8s at the pointer",
		f.serving(), f.thumbs.Aliases[sample.Alias].Version, f.thumbs.Latest.SHA256, f.pointed())
}

func (f *function) untidy(bool) string {
	if weights := f.thumbs.Aliases[sample.Alias].Weights; len(weights) > 0 {
		return fmt.Sprint("the alias has the weights ", weights)
	}
	return ""
}

func (f *function) overridden() string {
	theirs := f.theirs
	f.theirs = ""
	if now := f.thumbs.Aliases[sample.Alias].Version; theirs != "" && now != theirs {
		return fmt.Sprintf("someone moved the alias to version %s, and it is at %s", theirs, now)
	}
	return ""
}

func (f *function) meddle() (what string) {
	act := pick(f.run, "alias", "settings", "point")
	f.Do(func() {
		switch act {
		case "alias":
			theirs := *f.thumbs.Versions[0]
			theirs.Number = fmt.Sprint(len(f.thumbs.Versions) + 1)
			f.thumbs.Versions = append(f.thumbs.Versions, &theirs, nil)
			f.thumbs.Point(sample.Alias, theirs.Number)
			if f.open != nil {
				f.theirs = theirs.Number
			}
			what = "moves the alias"
		case "settings":
			f.thumbs.Latest.MemoryMiB += 64
			what = "changes the memory"
		case "point":
			f.SSM.Put(artifactPointer, s3artifact.Artifact{Bucket: sample.Bucket, Key: sample.FirstKey}.Pointer())
			what = "writes the pointer"
		}
	})
	return what
}

func (*function) surplus() bool            { return false }
func (*function) mend()                    {}
func (*function) harm(gateway.Call) string { return "" }
func (*function) gap() time.Duration       { return 2 * timeout }
