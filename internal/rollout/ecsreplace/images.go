package ecsreplace

import (
	"context"
	"errors"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
)

// checkImages refuses an image that its registry lacks, before hosts are launched for it.
// A registry that cannot be read earns only a note: the hosts may have access that we lack.
func checkImages(ctx context.Context, resolver *images.Resolver, given []ecstaskdef.Image) (notes []string, _ error) {
	for _, image := range given {
		ref, err := images.Parse(image.Reference)
		if err != nil {
			return nil, err
		}
		if _, err = resolver.Digest(ctx, ref); errors.Is(err, images.ErrMissing) {
			return nil, err
		} else if err != nil {
			notes = append(notes, "the image of "+image.Container+" was not checked: "+cloud.Explain(err))
		}
	}
	return notes, nil
}
