package awslambda

import (
	"crypto/sha256"
	"strings"

	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/s3artifact"
)

// Code is a zip in S3, or an image in ECR. Its SHA256 is as Lambda gives it: in base64 for a zip, and in hexadecimal for an image.
type Code struct {
	s3artifact.Artifact
	// Image is the repository, with the tag if it was named by one. It is "" for a zip.
	Image string `json:"image,omitempty"`
}

const digestPrefix = "sha256:"

// ImageCode is the image that a repository has under a digest.
func ImageCode(image, digest string) Code {
	return Code{s3artifact.Artifact{SHA256: strings.TrimPrefix(digest, digestPrefix)}, image}
}

// IsDigest tells an image's digest from a zip's hash.
func IsDigest(hash string) bool { return strings.HasPrefix(hash, digestPrefix) }

// Hash is a zip's as it is, and an image's as a registry writes it.
func (c Code) Hash() string {
	if len(c.SHA256) == 2*sha256.Size {
		return digestPrefix + c.SHA256
	}
	return c.SHA256
}

// Short abbreviates its hash for people.
func (c Code) Short() string {
	if hash := c.Hash(); IsDigest(hash) {
		return images.Short(hash)
	}
	return s3artifact.Short(c.SHA256)
}

// Located reports whether it is known where the code is kept.
func (c Code) Located() bool { return c.Key != "" || c.Image != "" }

// Pinned names an image by its digest alone.
func (c Code) Pinned() (images.Reference, error) {
	ref, err := images.Parse(c.Image)
	ref.Tag = ""
	return ref.Pinned(c.Hash()), err
}

func (c Code) String() string {
	if c.Image != "" {
		return c.Image + " (" + c.Short() + ")"
	}
	return c.Artifact.String()
}
