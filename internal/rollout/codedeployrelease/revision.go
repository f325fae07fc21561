package codedeployrelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout/record"
)

const artifactName = "revision"

// RevisionOf names a version's revision, or is "".
func RevisionOf(v record.Version) string {
	a, _ := v.Artifact(artifactName)
	return a.Source
}

// revision is a bundle with what S3 says of it. A key can be written again, so its name alone does not say what it holds.
type revision struct {
	awscodedeploy.Bundle
	// content stands for its bytes, or is "" if they are not known.
	content string
	// gone is why it cannot be installed, and unread why that could not be told.
	gone, unread error
}

func (r revision) version() record.Version {
	if r.Revision().IsZero() {
		return record.Version{}
	}
	return record.Version{Code: []record.Artifact{{Name: artifactName, Source: r.String(), Object: r.Version, Digest: r.content}}}
}

func (r revision) is(other revision) bool {
	return r.Revision().Is(other.Revision()) && r.version().SameCode(other.version())
}

// identify pins a bundle to the object that it names. If it has been released, that is the object of that time.
func (c clients) identify(ctx context.Context, b awscodedeploy.Bundle, released time.Time) (revision, error) {
	r := revision{Bundle: b, content: cmp.Or(b.ETag, b.Version)}
	if b.Key == "" {
		return r, nil
	}
	object, err := c.s3.Head(ctx, s3artifact.Artifact{Bucket: b.Bucket, Key: b.Key, Version: b.Version})
	named := b.Version != "" || b.ETag != "" || released.IsZero()
	switch {
	case errors.Is(err, s3artifact.ErrMissing):
		r.gone = err
	case cloud.Classify(err) == cloud.Denied && !cloud.BadCredentials(err): // the hosts may have access that we lack
		r.unread = err
	case err != nil:
		return r, err
	case cmp.Or(b.ETag, object.ETag) != object.ETag, !named && object.Modified.After(released):
		r.gone = fmt.Errorf("%s has been written again since it was released", b)
		r.content = cmp.Or(r.content, "of "+released.UTC().Format(time.DateOnly))
	default:
		r.Version, r.ETag, r.content = object.Version, object.ETag, object.ETag
	}
	return r, nil
}

// released is identify for a deployment's revision.
func (c clients) released(ctx context.Context, d *awscodedeploy.Deployment) (revision, error) {
	return c.identify(ctx, d.Revision.Bundle(), d.Created)
}
