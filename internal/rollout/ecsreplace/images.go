package ecsreplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/usage"
)

// resolve looks up what each of the requested revision's images names now. It refuses a given image that
// its registry lacks. A registry that cannot be read earns only a note: the hosts may have access that we lack.
func (s *survey) resolve(ctx context.Context, given []ecstaskdef.Image) error {
	for _, image := range s.requested.Images() {
		explicit := ecstaskdef.ImageOf(given, image.Container)
		ref, err := images.Parse(cmp.Or(explicit, image.Reference))
		if err != nil {
			continue // ECS took it, so it is for ECS to pull
		}
		digest, err := s.Resolver.Digest(ctx, ref)
		switch {
		case cloud.Transient(err), cloud.BadCredentials(err), explicit != "" && errors.Is(err, images.ErrMissing):
			return err
		case err != nil:
			s.notes, digest = append(s.notes, "the image of "+image.Container+" was not checked: "+cloud.Explain(err)), ref.Digest
		}
		s.changes = append(s.changes, ecssteps.Change{
			Container: image.Container, Before: s.Present(image.Container), After: ref.Pinned(digest).String(), Floats: ref.Digest == "",
		})
	}
	return nil
}

// runsAlready reports whether the service runs the requested revision and its digests. A fence makes
// no difference, and nor does a pin to the very digest that the tag names.
func (s *survey) runsAlready(ctx context.Context) (bool, error) {
	asRequested := ecstaskdef.Edit{Unfence: true}
	for _, c := range s.changes {
		ref, err := images.Parse(c.After)
		if err != nil || ref.Digest == "" {
			return false, err // unknown is not the same
		}
		runs, err := s.Running.Named(c.Container).Runs(ctx, s.Resolver, ref, ref.Digest)
		if !runs && !errors.Is(err, ecsservice.ErrUnreported) {
			return false, nil
		}
		if running := s.Blue.Image(c.Container); c.Floats && running != "" {
			asRequested.Images = append(asRequested.Images, ecstaskdef.Image{Container: c.Container, Reference: images.Unpinned(running)})
		}
	}
	wanted, err := s.requested.Edited(s.edit)
	if err != nil {
		return false, err
	}
	running, err := s.Blue.Edited(asRequested)
	return wanted.Equal(running), err
}

// point keeps the pointers that the service's rollouts have kept, or the next apply would revert this one.
func (s *survey) point(ctx context.Context) error {
	for i := range s.changes {
		c := &s.changes[i]
		name, err := s.Parameter(ctx, c.Container, "")
		if err == nil && name != "" {
			_, err = s.Point(ctx, c, name)
			s.edit.Images = append(slices.DeleteFunc(s.edit.Images, func(i ecstaskdef.Image) bool { return i.Container == c.Container }),
				ecstaskdef.Image{Container: c.Container, Reference: c.After})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refuseRolledBack keeps a pipeline that runs by itself from putting back what a person has taken away.
func (s *survey) refuseRolledBack() error {
	for _, c := range s.changes {
		digest := images.DigestOf(c.After)
		if verdict := s.History.Judge(c.Container, digest); verdict.RolledBack && digest != images.DigestOf(c.Before) {
			return rollout.Decline(fmt.Sprintf("%s %s, and %s still serves; ship another image, or run this without %s",
				c.After, verdict.Words, s.Blue.Name(), usage.IfNeeded))
		}
	}
	return nil
}
