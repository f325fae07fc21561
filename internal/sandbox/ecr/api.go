package ecr

import (
	"cmp"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

type imageID struct {
	Digest string `json:"imageDigest,omitempty"`
	Tag    string `json:"imageTag,omitempty"`
}

type repositoryInput struct{ RegistryID, RepositoryName string }

type imagesInput struct {
	repositoryInput
	ImageIDs []imageID
}

// named is strict about the region, but for the sandbox's own repositories, which
// are served in any.
func (s *Service) named(request *wire.Request, in repositoryInput) (*Repository, error) {
	account := cmp.Or(in.RegistryID, world.Account)
	r := s.find(account, request.Region, in.RepositoryName)
	if r == nil && in.RegistryID == "" {
		r = s.find(account, world.Region, in.RepositoryName)
	}
	if r == nil {
		return nil, wire.Errorf("RepositoryNotFoundException",
			"The repository with name '%s' does not exist in the registry with id '%s'", in.RepositoryName, account)
	}
	return r, nil
}

type imageDetail struct {
	Registry   string     `json:"registryId"`
	Repository string     `json:"repositoryName"`
	Digest     string     `json:"imageDigest"`
	Tags       []string   `json:"imageTags,omitempty"`
	MediaType  string     `json:"imageManifestMediaType"`
	Status     string     `json:"imageStatus"`
	Pushed     wire.Epoch `json:"imagePushedAt"`
}

type detailsOutput struct {
	Details []imageDetail `json:"imageDetails"`
}

func (s *Service) describeImages(request *wire.Request, in imagesInput) (out detailsOutput, _ error) {
	r, err := s.named(request, in.repositoryInput)
	if err != nil {
		return out, err
	}
	images := r.images
	if len(in.ImageIDs) > 0 {
		images = nil
	}
	for _, id := range in.ImageIDs {
		images = append(images, r.image(id))
		if r.image(id) == nil {
			return out, wire.Errorf("ImageNotFoundException",
				"The image with imageId %+v does not exist within the repository with name '%s'", id, r.Name)
		}
	}
	for _, i := range images {
		status := "ACTIVE"
		if i.Archived {
			status = "ARCHIVED"
		}
		out.Details = append(out.Details, imageDetail{r.Account, r.Name, i.Digest, i.Tags, i.MediaType, status, wire.Epoch{Time: i.pushed}})
	}
	return out, nil
}

type imageInfo struct {
	Repository string  `json:"repositoryName"`
	ID         imageID `json:"imageId"`
	Manifest   string  `json:"imageManifest"`
	MediaType  string  `json:"imageManifestMediaType"`
}

type imageFailure struct {
	ID   imageID `json:"imageId"`
	Code string  `json:"failureCode"`
}

type imagesOutput struct {
	Images   []imageInfo    `json:"images"`
	Failures []imageFailure `json:"failures"`
}

func (s *Service) batchGetImage(request *wire.Request, in imagesInput) (out imagesOutput, _ error) {
	r, err := s.named(request, in.repositoryInput)
	if err != nil {
		return out, err
	}
	for _, id := range in.ImageIDs {
		if i := r.image(id); i != nil {
			out.Images = append(out.Images, imageInfo{r.Name, imageID{i.Digest, id.Tag}, i.Manifest, i.MediaType})
		} else {
			out.Failures = append(out.Failures, imageFailure{id, "ImageNotFound"})
		}
	}
	return out, nil
}

type putInput struct {
	repositoryInput
	ImageManifest, ImageManifestMediaType, ImageTag string
}

type putOutput struct {
	Image imageInfo `json:"image"`
}

// putImage does not check that the manifest's layers exist.
func (s *Service) putImage(request *wire.Request, in putInput) (out putOutput, _ error) {
	r, err := s.named(request, in.repositoryInput)
	if err != nil {
		return out, err
	}
	mediaType, err := mediaTypeOf(in.ImageManifest)
	if err != nil {
		return out, err
	}
	if r.image(imageID{digestOf(in.ImageManifest), in.ImageTag}) != nil {
		return out, wire.Errorf("ImageAlreadyExistsException", "The image already exists in the repository with name '%s'", r.Name)
	}
	i := r.put(in.ImageTag, cmp.Or(in.ImageManifestMediaType, mediaType, manifestType), in.ImageManifest)
	return putOutput{imageInfo{r.Name, imageID{i.Digest, in.ImageTag}, i.Manifest, i.MediaType}}, nil
}

type repositoriesInput struct {
	RegistryID      string
	RepositoryNames []string
}

type repositoryInfo struct {
	Registry string `json:"registryId"`
	Name     string `json:"repositoryName"`
	URI      string `json:"repositoryUri"`
}

type repositoriesOutput struct {
	Repositories []repositoryInfo `json:"repositories"`
}

func (s *Service) describeRepositories(request *wire.Request, in repositoriesInput) (out repositoriesOutput, _ error) {
	if len(in.RepositoryNames) == 0 {
		return out, wire.NotModelled("listing every repository")
	}
	for _, name := range in.RepositoryNames {
		r, err := s.named(request, repositoryInput{in.RegistryID, name})
		if err != nil {
			return out, err
		}
		out.Repositories = append(out.Repositories, repositoryInfo{
			r.Account, r.Name, r.Account + ".dkr.ecr." + r.Region + ".amazonaws.com/" + r.Name,
		})
	}
	return out, nil
}
