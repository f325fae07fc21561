package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/record"
)

// Difference is how a service stands against a Revision.
type Difference struct {
	rollout.Comparison
	// Source is the revision to ship, or to ship a copy of, and Changes has the containers that are followed.
	Source  ecstaskdef.Definition
	Changes []Change
	// Given are the images that the request names.
	Given     []ecstaskdef.Image
	PreDeploy PreDeploy
	// Unread is why a registry could not be asked, and Unreported why ECS could not. Each caller decides what that is worth.
	Unread, Unreported error
}

// Compare is the one answer to whether a service runs a revision. If the function, which
// may be nil, returns any containers of the source, only their tags are followed.
func (o *Observed) Compare(ctx context.Context, r Revision, only func(ecstaskdef.Definition) ([]string, error)) (d Difference, err error) {
	if d.Source, err = o.source(ctx, r.Definition); err != nil {
		return d, err
	}
	d.PreDeploy = r.PreDeploy
	d.Given, err = r.given(d.Source)
	var followed []string
	if err == nil && only != nil {
		followed, err = only(d.Source)
	}
	if err != nil {
		return d, err
	}
	named := d.Source.Images()
	for i, image := range named {
		explicit := ecstaskdef.ImageOf(d.Given, image.Container)
		named[i].Reference = cmp.Or(explicit, image.Reference)
		if len(followed) > 0 && !slices.Contains(followed, image.Container) {
			o.hold(&d, image)
			continue
		}
		if err := o.follow(ctx, &d, r, named[i], explicit != ""); err != nil {
			return d, err
		}
	}

	d.Serves, d.Serving = o.Serves, o.Serving()
	if d.Wanted, err = o.Version(d.Source, d.Changes); err != nil {
		return d, err
	}
	switch {
	case !maps.Equal(d.Wanted.Settings, d.Serves.Settings) || !sameTags(named, o.Blue):
		d.Differs = fmt.Sprintf("the service runs %s, and not %s", o.Blue.Name(), d.Source.Name())
	case o.Service.Primary().Failed:
		d.Differs = "its last deployment failed"
	}
	err = o.comparePreDeploy(&d)
	return d, err
}

// follow looks one container's image up, and compares it with what runs.
func (o *Observed) follow(ctx context.Context, d *Difference, r Revision, image ecstaskdef.Image, explicit bool) error {
	name, declared := image.Container, o.Deployer.Session.Declared()
	// Terraform ships the very digest that its plan showed.
	c := Change{Container: name, Before: o.Present(name), After: image.Reference}
	c.Floats = !explicit && !declared && r.MayFloat() && images.DigestOf(image.Reference) == ""
	ref, err := o.lookUp(ctx, r, image, explicit)
	runsTag := tagOf(image.Reference) == tagOf(o.Blue.Image(name))
	switch {
	case err == nil:
		c.After = ref.String()
	case cloud.Transient(err), cloud.BadCredentials(err), errors.Is(err, images.ErrBusy):
		return err
	case errors.Is(err, images.ErrMissing) && (explicit || (declared && !runsTag)):
		return err
	default: // the hosts may have access that we lack
		if declared && runsTag && images.DigestOf(c.After) == "" {
			c.After = o.Blue.Image(name) // so that a pin stays
		}
		c.Floats = !explicit && images.DigestOf(c.After) == ""
		if o.ownDenial(ref, err) && (c.After != image.Reference || o.rejects(name, c.After)) {
			d.Denied = fmt.Errorf("cannot tell what %s names now: %w", ref, err)
		}
		d.Unread = cmp.Or(d.Unread, err)
		d.Doubts = append(d.Doubts, "the image of "+name+" was not checked: "+cloud.Explain(err))
		ref, _ = images.Parse(c.After) // a malformed one has no digest
	}
	d.Changes = append(d.Changes, c)
	return o.compareDigest(ctx, d, c, ref)
}

// ownDenial reports whether a look-up was denied in the service's own account, where the caller's policy can allow it.
func (o *Observed) ownDenial(ref images.Reference, err error) bool {
	account, _ := ref.InECR()
	revision, _ := arn.Parse(o.Blue.ARN) // ECS gave it
	return cloud.Classify(err) == cloud.Denied && account == revision.AccountID && !o.Deployer.Session.ShippedOwn()
}

// rejects reports whether an image is rejected or, if it is only a tag, has named one that is.
func (o *Observed) rejects(container, image string) bool {
	return o.Record.Against(record.Version{}.With(artifact(container, image))) != nil
}

// hold pins a container that is not followed, if ECS might otherwise find a rejected image behind its tag.
func (o *Observed) hold(d *Difference, image ecstaskdef.Image) {
	present := o.Present(image.Container)
	if present != "" && tagOf(present) == tagOf(image.Reference) && images.DigestOf(image.Reference) == "" &&
		o.rejects(image.Container, image.Reference) {
		d.Changes = append(d.Changes, Change{Container: image.Container, Before: present, After: present})
	}
}

func (o *Observed) compareDigest(ctx context.Context, d *Difference, c Change, ref images.Reference) error {
	name := c.Container
	if ref.Digest == "" {
		return nil
	}
	runs, err := o.Running.Named(name).Runs(ctx, o.Resolver, ref, ref.Digest)
	switch {
	case runs:
		o.Serves = o.Serves.With(artifact(name, images.Unpinned(o.Blue.Image(name))+"@"+ref.Digest))
	case cloud.Transient(err), errors.Is(err, images.ErrBusy):
		return err
	case errors.Is(err, ecsservice.ErrUnreported) && cmp.Or(images.DigestOf(c.Before), ref.Digest) == ref.Digest:
		d.Unreported = cmp.Or(d.Unreported, fmt.Errorf("cannot tell whether %s has changed: %w", name, err))
	default:
		d.Differs = fmt.Sprintf("%s now names %s", ref.Followed(), images.Short(ref.Digest))
	}
	return nil
}

var errNotReviewed = errors.New("the plan could not read its registry")

// lookUp returns an image with the digest that it is to have.
func (o *Observed) lookUp(ctx context.Context, r Revision, image ecstaskdef.Image, explicit bool) (images.Reference, error) {
	session := o.Deployer.Session
	ref, err := images.Parse(image.Reference)
	if err != nil {
		return ref, err
	}
	if reviewed := session.Reviewed(); reviewed != nil {
		a, _ := reviewed.Artifact(image.Container)
		if a.Digest == "" {
			return ref, errNotReviewed
		}
		return ref.Pinned(a.Digest), nil
	}
	if kept := o.kept(image.Container); r.KeepTags && ref.Digest == "" && kept != "" && tagOf(kept) == ref.String() {
		return ref.Pinned(images.DigestOf(kept)), nil
	}
	// A digest that the operator names decides. The running one only marks where the tag was.
	if !explicit && r.Definition == "" && !session.Declared() {
		ref = ref.Followed()
	}
	digest, err := o.Resolver.Digest(ctx, ref)
	return ref.Pinned(digest), err
}

// kept is the image that a tag which is not followed stands for: the one that runs. But a rollback does not change what
// was asked for, or the settings that it took back would ship again on the earlier image.
func (o *Observed) kept(container string) string {
	reached := o.Deployer.Session.Reached()
	if reached != nil && o.Record.Last.Direction == record.Rollback && o.Record.Against(*reached) != nil {
		if a, _ := reached.Artifact(container); a.Digest != "" {
			return Image(a)
		}
	}
	return o.Present(container)
}

// NeverServed reports whether the service's first deployment has yet to get healthy, and something else is asked for.
// Waiting for that deployment would keep its own fix out.
func (o *Observed) NeverServed(d Difference) bool {
	return o.hasFirstDeployment() && d.Differs != ""
}

func (o *Observed) hasFirstDeployment() bool {
	unhealthy := o.Service.Deploying() || o.Service.Primary().Failed
	return len(o.Service.Sets()) == 1 && unhealthy
}
