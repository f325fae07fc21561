package ecssteps

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
)

// Digests are by container.
type Digests map[string]string

// Wish is what a service is to run.
type Wish struct {
	// Definition is a family, a revision or an ARN. If it is "", the revision that serves is meant.
	Definition string
	// Reviewed, unless it is nil, stands for what the tags name. No registry is asked.
	Reviewed Digests
	// KeepTags takes a tag that already runs to name what runs.
	KeepTags bool
}

// Difference is how a service stands against a Wish.
type Difference struct {
	rollout.Comparison
	// Revision is the wish, pinned.
	Revision
	// Running is the ARN of the revision that serves.
	Running string
	// Runs and Wanted leave out the containers whose registry cannot be read.
	Runs, Wanted Digests
}

// Compare only reads.
func (st *Standing) Compare(ctx context.Context, wish Wish) (d Difference, _ error) {
	requested, err := st.declared(ctx, wish.Definition)
	if err != nil {
		return d, err
	}
	d = Difference{Revision: Revision{Definition: requested.ARN, Judged: true}, Running: st.Blue.ARN, Runs: Digests{}, Wanted: Digests{}}
	d.Serves = describe(st.Service.Serving(), st.Running)
	for _, image := range requested.Images() {
		if err := st.compareImage(ctx, &d, wish, image); err != nil {
			return d, err
		}
	}
	d.Version = fmt.Sprint(requested.ARN, d.Wanted)
	same, err := sameButPins(requested, st.Blue)
	switch served := st.History.served(); {
	case d.Differs != "":
	case !same && len(served) > 0 && served[0].Kind == RollbackKind:
		d.Bad = fmt.Sprintf("rollout %s has rolled the service back from %s", served[0].ID, requested.Name())
		fallthrough
	case !same:
		d.Differs = fmt.Sprintf("the service runs %s, and not %s", st.Blue.Name(), requested.Name())
	case st.Service.Primary().Failed:
		d.Differs = "its last deployment failed"
	}
	return d, err
}

// declared goes behind rollcall's own pinned copies, unless one is named by its revision.
func (st *Standing) declared(ctx context.Context, name string) (d ecstaskdef.Definition, err error) {
	d = st.Blue
	if name != "" && name != st.Blue.ARN {
		d, err = st.Requested(ctx, name)
	}
	for p, isCopy := st.History.copier(d.ARN); isCopy && err == nil && !strings.Contains(name, ":"); p, isCopy = st.History.copier(d.ARN) {
		d, err = st.deployer.Definitions.Get(ctx, p.Work.source())
	}
	return d, err
}

func (st *Standing) compareImage(ctx context.Context, d *Difference, wish Wish, image ecstaskdef.Image) error {
	name, running := image.Container, st.Running.Named(image.Container)
	ref, err := images.Parse(image.Reference)
	digest := wish.Reviewed[name]
	switch {
	case err != nil, wish.Reviewed != nil:
	case wish.KeepTags && ref.Digest == "" && images.Unpinned(st.Blue.Image(name)) == ref.String():
		digest = running.Digest()
	default:
		digest, err = st.Resolver.Digest(ctx, ref)
	}
	switch {
	case cloud.Transient(err), cloud.BadCredentials(err):
		return err
	case errors.Is(err, images.ErrMissing):
		d.Images = append(d.Images, name+"="+image.Reference) // so that a rollout refuses it
		fallthrough
	case err != nil:
		d.Notes = append(d.Notes, "the image of "+name+" is not followed: "+cloud.Explain(err))
		return nil
	case digest == "":
		return nil
	}
	d.Images, d.Wanted[name], d.Runs[name] = append(d.Images, name+"="+ref.Pinned(digest).String()), digest, digest
	runs, err := running.Runs(ctx, st.Resolver, ref, digest)
	switch {
	case runs, errors.Is(err, ecsservice.ErrUnreported), running.Digest() == "":
		return nil
	case cloud.Transient(err):
		return err
	}
	d.Runs[name], d.Differs = running.Digest(), fmt.Sprintf("%s now names %s", ref.Followed(), images.Short(digest))
	if why := st.History.Judge(name, digest).Words; why != "" {
		d.Bad = fmt.Sprintf("%s (%s) %s", ref.Followed(), images.Short(digest), why)
	}
	return nil
}

// sameButPins leaves out what rollcall adds to its copies: digests, and a fence.
func sameButPins(a, b ecstaskdef.Definition) (bool, error) {
	plain := func(d ecstaskdef.Definition) (ecstaskdef.Draft, error) {
		edit := ecstaskdef.Edit{Unfence: true}
		for _, image := range d.Images() {
			edit.Images = append(edit.Images, ecstaskdef.Image{Container: image.Container, Reference: images.Unpinned(image.Reference)})
		}
		return d.Edited(edit)
	}
	first, err := plain(a)
	if err != nil {
		return false, err
	}
	second, err := plain(b)
	return first.Equal(second), err
}
