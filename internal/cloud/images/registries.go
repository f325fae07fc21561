package images

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	media "github.com/google/go-containerregistry/pkg/v1/types"

	"rollcall/internal/cloud"
)

// privateECR is one account's registry in one region.
type privateECR struct {
	api     *ecr.Client
	account *string
}

func newECR(cfg aws.Config, account, region string) privateECR {
	return privateECR{ecr.NewFromConfig(cfg, func(o *ecr.Options) { o.Region = region }), &account}
}

func imageID(ref Reference) []types.ImageIdentifier {
	if ref.Digest != "" {
		return []types.ImageIdentifier{{ImageDigest: &ref.Digest}}
	}
	return []types.ImageIdentifier{{ImageTag: &ref.Tag}}
}

// describe does not fetch by tag, which ECR may answer with a converted manifest.
func (e privateECR) describe(ctx context.Context, ref Reference) (found, error) {
	out, err := e.api.DescribeImages(ctx, &ecr.DescribeImagesInput{
		RegistryId: e.account, RepositoryName: aws.String(ref.repository.RepositoryStr()), ImageIds: imageID(ref),
	})
	switch {
	case cloud.Is(err, "RepositoryNotFoundException"):
		return found{}, fmt.Errorf("%w: its repository does not exist", ErrMissing)
	case cloud.Is(err, "ImageNotFoundException"), err == nil && len(out.ImageDetails) == 0:
		return found{}, ErrMissing
	case err != nil:
		return found{}, err
	}
	image := out.ImageDetails[0]
	if status := image.ImageStatus; status != "" && status != types.ImageStatusActive {
		return found{}, fmt.Errorf("%w: it is %s", ErrMissing, status)
	}
	return found{aws.ToString(image.ImageDigest), media.MediaType(aws.ToString(image.ImageManifestMediaType)).IsIndex()}, nil
}

func (e privateECR) manifest(ctx context.Context, ref Reference) ([]byte, error) {
	out, err := e.api.BatchGetImage(ctx, &ecr.BatchGetImageInput{
		RegistryId: e.account, RepositoryName: aws.String(ref.repository.RepositoryStr()), ImageIds: imageID(ref),
	})
	if err != nil {
		return nil, err
	}
	if len(out.Images) == 0 {
		return nil, ErrMissing
	}
	return []byte(aws.ToString(out.Images[0].ImageManifest)), nil
}

// elsewhere is any other registry, with the user's Docker credentials.
type elsewhere struct{}

const registryTimeout = 30 * time.Second

func (r Reference) remote() name.Reference {
	if r.Digest != "" {
		return r.repository.Digest(r.Digest)
	}
	return r.repository.Tag(r.Tag)
}

// describe asks with HEAD, which Docker Hub does not count against its pull limit.
func (e elsewhere) describe(ctx context.Context, ref Reference) (found, error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	head, err := remote.Head(ref.remote(), options(ctx)...)
	if _, answered := errors.AsType[*transport.Error](err); err != nil && !answered && ctx.Err() == nil {
		// Some registries leave the digest out of that reply.
		var whole *remote.Descriptor
		if whole, err = remote.Get(ref.remote(), options(ctx)...); err == nil {
			head = &whole.Descriptor
		}
	}
	if err != nil {
		return found{}, explain(ref, err)
	}
	return found{head.Digest.String(), head.MediaType.IsIndex()}, nil
}

func (elsewhere) manifest(ctx context.Context, ref Reference) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	whole, err := remote.Get(ref.remote(), options(ctx)...)
	if err != nil {
		return nil, explain(ref, err)
	}
	return whole.Manifest, nil
}

func options(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}

func explain(ref Reference, err error) error {
	reply, answered := errors.AsType[*transport.Error](err)
	switch host := ref.repository.RegistryStr(); {
	case !answered:
		return err
	case reply.StatusCode == http.StatusNotFound:
		return ErrMissing
	case reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("%w: %w", ErrBusy, err)
	case reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s denied access, as it may also for a repository that does not exist: try `docker login %[1]s`", host)
	}
	return err
}
