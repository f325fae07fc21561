package ecssteps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Revision chooses what an ECS rollout ships. The zero Revision is the running one.
type Revision struct {
	// Definition is FAMILY[:REVISION] or an ARN.
	Definition string
	// Images are each [CONTAINER=]REFERENCE. A digest alone is one of the repository that the container names.
	Images []string
	// KeepTags takes a tag that already runs to name what runs.
	KeepTags  bool
	PreDeploy PreDeploy
}

// Check refuses a malformed image, and returns the name that may be an ARN.
func (r Revision) Check() (cloud.Name, error) {
	for _, image := range r.Images {
		written := Assigned(image)
		if strings.HasPrefix(written, "sha256:") && !images.IsDigest(written) {
			return cloud.Name{}, usage.Errorf("%s: %.80q is no digest, which is sha256: and 64 hexadecimal digits", usage.Image, written)
		}
		if _, err := images.Parse(written); err != nil {
			return cloud.Name{}, usage.Errorf("%s: %w", usage.Image, err)
		}
	}
	return cloud.TaskDefinition.Named(usage.TaskDefinition, r.Definition), r.PreDeploy.Check()
}

// Assigned returns the value of a [CONTAINER=]VALUE.
func Assigned(written string) string { return written[strings.IndexByte(written, '=')+1:] }

// Arguments is its canonical form, for an Intent.
func (r Revision) Arguments() string {
	r.Definition, r.Images = cloud.LastPart(r.Definition), slices.Sorted(slices.Values(r.Images))
	if r.PreDeploy.given() {
		r.PreDeploy.Command = "(" + r.PreDeploy.fingerprint() + ")"
	}
	return strings.Join(r.Words(), " ")
}

// Words gives it as a command line's arguments.
func (r Revision) Words() (words []string) {
	if r.Definition != "" {
		words = append(words, usage.TaskDefinition.String(), r.Definition)
	}
	for _, image := range r.Images {
		words = append(words, usage.Image.String(), image)
	}
	if r.PreDeploy.given() {
		words = append(words, usage.PreDeploy.String(), r.PreDeploy.Command)
	}
	if r.PreDeploy.Container != "" {
		words = append(words, usage.PreDeployContainer.String(), r.PreDeploy.Container)
	}
	return words
}

// given returns the images that the request names, by container.
func (r Revision) given(source ecstaskdef.Definition) ([]ecstaskdef.Image, error) {
	given, err := source.Assign(usage.Image, r.Images)
	for i, image := range given {
		if images.IsDigest(image.Reference) {
			given[i].Reference = images.Unpinned(source.Image(image.Container)) + "@" + image.Reference
		}
	}
	return given, err
}

// MayFloat reports whether ECS may be left to choose a tag's digest. A pre-deploy task and the service could get different ones.
func (r Revision) MayFloat() bool { return !r.PreDeploy.given() }

// source reads the revision that a request starts from.
func (o *Observed) source(ctx context.Context, name string) (ecstaskdef.Definition, error) {
	session := o.Deployer.Session
	switch reviewed := session.Reviewed(); {
	case reviewed != nil:
		name = reviewed.Revision
	case name == "" && session.Declared(): // it has just been imported
		name = o.Serves.Origin
	}
	if name == "" || name == o.Blue.ARN {
		return o.Blue, nil
	}
	d, err := o.Deployer.Definitions.Get(ctx, name)
	if err != nil || name != aws.ToString(d.Family) {
		return d, err
	}
	if d, err = o.newestOwn(ctx, d); err == nil && !session.Declared() && o.keepsImages(d) {
		return o.Blue, nil
	}
	return d, err
}

// newestOwn is what a family names: its newest active revision that is not one of rollcall's copies.
// If the user has deregistered all their own, the latest will have to do.
func (o *Observed) newestOwn(ctx context.Context, latest ecstaskdef.Definition) (ecstaskdef.Definition, error) {
	copies, err := o.Deployer.withUnfinished(ctx, o.Record.Copies)
	if err != nil {
		return latest, err
	}
	for revision := int(latest.Revision); revision > 0; revision-- {
		arn := latest.WithRevision(int32(revision))
		if below, isCopy := copies.Below(arn); isCopy {
			revision = below + 1
			continue
		}
		if arn == latest.ARN {
			break
		}
		d, err := o.Deployer.Definitions.Get(ctx, arn)
		if d.Active() || (err != nil && !errors.Is(err, ecstaskdef.ErrUnknown)) {
			return d, err
		}
	}
	return latest, nil
}

// keepsImages reports whether what serves is the user's revision with images that a pointer or a person has chosen since.
// A command that names the family must not take those back.
func (o *Observed) keepsImages(own ecstaskdef.Definition) bool {
	chosen := !sameTags(own.Images(), o.Blue) && o.Record.Last.Direction != record.Rollback
	return o.Serves.Origin == own.ARN && (chosen || len(o.Record.Pointers) > 0)
}

// sameTags reports whether a revision names these images, digests aside.
func sameTags(wanted []ecstaskdef.Image, d ecstaskdef.Definition) bool {
	return !slices.ContainsFunc(wanted, func(image ecstaskdef.Image) bool {
		return tagOf(image.Reference) != tagOf(d.Image(image.Container))
	})
}

// tagOf spells out the tag that is meant where none is written.
func tagOf(image string) string {
	ref, err := images.Parse(image)
	if err != nil {
		return image
	}
	return ref.Pinned("").String()
}
