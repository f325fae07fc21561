package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// checkImage refuses a reference that Lambda could never pull.
func checkImage(written string) error {
	ref, err := images.Parse(written)
	if err != nil {
		return usage.Errorf("%s: %w", usage.Image, err)
	}
	if account, _ := ref.InECR(); account == "" || strings.Contains(ref.Name, "ecr-fips.") {
		return usage.Errorf("%s: Lambda pulls only from private ECR, and not through a FIPS endpoint: copy %s there", usage.Image, ref)
	}
	return nil
}

// checkPackage refuses an image for a zip's function, and the reverse. No update changes which a function takes.
func (p *planner) checkPackage(isImage bool) error {
	switch takesImage := p.latest.Image != ""; {
	case p.latest.SHA256 == "", isImage == takesImage:
		return nil
	case isImage:
		return usage.Errorf("%s: %s runs a zip, and cannot be given an image", usage.Image, p.Function)
	}
	return usage.Errorf("%s is required, since %s is a container-image function, and cannot be given a zip", usage.Image, p.Function)
}

// resolveImage returns what a reference names now, or named at Terraform's plan. Lambda takes no index, so it is never one.
func (p *planner) resolveImage(ctx context.Context, written string) (awslambda.Code, error) {
	ref, _ := images.Parse(written) // checkImage has passed it
	if _, region := ref.InECR(); region != p.session.AWS().Region {
		return awslambda.Code{}, usage.Errorf("%s: %s is in %s, and Lambda pulls only from the function's own region, %s: replicate it there",
			usage.Image, ref, region, p.session.AWS().Region)
	}
	if reviewed := p.session.Reviewed(); reviewed != nil && CodeOf(*reviewed).Image != "" {
		ref = ref.Pinned(CodeOf(*reviewed).Hash())
	}
	digest, err := images.NewResolver(p.session.AWS()).DigestOn(ctx, ref, p.latest.Architecture)
	if errors.Is(err, images.ErrNoPlatform) {
		err = usage.Errorf("%s: %w, which %s runs on", usage.Image, err, p.Function)
	}
	return awslambda.ImageCode(images.Unpinned(written), digest), err
}

// verifyImage asks afresh each time, since a lifecycle rule may delete an image at any moment.
func (c clients) verifyImage(ctx context.Context, image awslambda.Code) error {
	ref, err := image.Pinned()
	if err == nil {
		_, err = images.NewResolver(c.session.AWS()).Digest(ctx, ref)
	}
	return err
}

// verify requires that code is still where it was kept.
func (c clients) verify(ctx context.Context, code awslambda.Code) (_ awslambda.Code, err error) {
	if code.Image == "" {
		code.Artifact, err = c.s3.Verify(ctx, code.Artifact)
		return code, err
	}
	if err = c.verifyImage(ctx, code); errors.Is(err, images.ErrMissing) {
		err = fmt.Errorf("%w, so Lambda could not pull it: push it again, or choose another release", err)
	}
	return code, err
}

func (w *work) pull(ctx context.Context, _ *rollout.Run) error {
	_, err := w.verify(ctx, w.After.Code)
	return err
}

// pullable keeps callers off a version whose image has gone since the plan, in an undo too.
func (w *work) pullable(ctx context.Context, to awslambda.Route) error {
	if w.After.Code.Image == "" {
		return nil
	}
	gaining := slices.Collect(maps.Keys(to.Weights))
	if gaining == nil {
		gaining = []string{to.Version}
	}
	f, err := w.lambda.Get(ctx, gaining[0])
	if err == nil {
		_, err = w.verify(ctx, f.Code())
	}
	return err
}
