// Package ecr is the sandbox's container registry: manifests and tags, with no
// layers. Methods assume that the world is held.
package ecr

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	indexType    = "application/vnd.oci.image.index.v1+json"
)

// Service is ECR, in every account and region.
type Service struct {
	wire.JSON
	w            *world.World
	repositories []*Repository
}

// Repository holds images.
type Repository struct {
	Account, Region, Name string
	w                     *world.World
	images                []*Image
}

// Image is a manifest, or an index of them.
type Image struct {
	Digest, Manifest, MediaType string
	Tags                        []string
	// Archived images are described, but cannot be pulled.
	Archived bool
	pushed   time.Time
}

// New returns an ECR with no repositories.
func New(w *world.World) *Service {
	s := &Service{w: w}
	s.JSON = wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{
		"DescribeRepositories": wire.OpWithRequest(s.describeRepositories),
		"DescribeImages":       wire.OpWithRequest(s.describeImages),
		"BatchGetImage":        wire.OpWithRequest(s.batchGetImage),
		"PutImage":             wire.OpWithRequest(s.putImage),
	}}
	return s
}

var reference = regexp.MustCompile(`^(\d{12})\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com/([^:@]+)(?::([^@]+))?(?:@(.+))?$`)

// Repository returns the one that an image reference names, and makes it if need be.
// It is nil for a reference to some other registry.
func (s *Service) Repository(image string) *Repository {
	m := reference.FindStringSubmatch(image)
	if m == nil {
		return nil
	}
	r := s.find(m[1], m[2], m[3])
	if r == nil {
		r = &Repository{Account: m[1], Region: m[2], Name: m[3], w: s.w}
		s.repositories = append(s.repositories, r)
	}
	return r
}

func (s *Service) find(account, region, name string) *Repository {
	for _, r := range s.repositories {
		if r.Account == account && r.Region == region && r.Name == name {
			return r
		}
	}
	return nil
}

// Pull returns the digest that an image reference names, and whether it can be
// pulled. An image of a repository that is not modelled can, with no digest.
func (s *Service) Pull(image string) (digest string, ok bool) {
	m := reference.FindStringSubmatch(image)
	if m == nil || s.find(m[1], m[2], m[3]) == nil {
		return "", true
	}
	id := imageID{Digest: m[5]}
	if id.Digest == "" {
		if id.Tag = m[4]; id.Tag == "" {
			id.Tag = "latest"
		}
	}
	if found := s.find(m[1], m[2], m[3]).image(id); found != nil && !found.Archived {
		return found.Digest, true
	}
	return "", false
}

// Push adds an image whose content is the given text, and moves the tag to it. An
// empty tag leaves it untagged.
func (r *Repository) Push(tag, content string) *Image {
	config := fmt.Sprintf(`{"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d}`, digestOf(content), len(content))
	return r.put(tag, manifestType, fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[]}`, manifestType, config))
}

// PushIndex adds an index over images, with an attestation as builders add one.
func (r *Repository) PushIndex(tag, attestation string, children ...*Image) *Image {
	var entries []string
	for _, child := range append(slices.Clip(children), r.Push("", attestation)) {
		os, architecture := "linux", []string{"amd64", "arm64"}[len(entries)%2]
		if len(entries) == len(children) {
			os, architecture = "unknown", "unknown"
		}
		entries = append(entries, fmt.Sprintf(`{"mediaType":%q,"digest":%q,"size":%d,"platform":{"os":%q,"architecture":%q}}`,
			child.MediaType, child.Digest, len(child.Manifest), os, architecture))
	}
	return r.put(tag, indexType, fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"manifests":[%s]}`, indexType, strings.Join(entries, ",")))
}

// Delete removes an image, as a lifecycle rule would.
func (r *Repository) Delete(digest string) {
	r.images = slices.DeleteFunc(r.images, func(i *Image) bool { return i.Digest == digest })
}

func digestOf(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }

func (r *Repository) put(tag, mediaType, manifest string) *Image {
	image := r.image(imageID{Digest: digestOf(manifest)})
	if image == nil {
		image = &Image{Digest: digestOf(manifest), Manifest: manifest, MediaType: mediaType, pushed: r.w.Now()}
		r.images = append(r.images, image)
	}
	if tag != "" {
		for _, other := range r.images {
			other.Tags = slices.DeleteFunc(other.Tags, func(t string) bool { return t == tag })
		}
		image.Tags = append(image.Tags, tag)
		r.w.Notef("%s:%s now names %s", r.Name, tag, image.Digest[:19])
	}
	return image
}

func (r *Repository) image(id imageID) *Image {
	for _, i := range r.images {
		if id != (imageID{}) && (id.Digest == "" || id.Digest == i.Digest) && (id.Tag == "" || slices.Contains(i.Tags, id.Tag)) {
			return i
		}
	}
	return nil
}

func mediaTypeOf(manifest string) (string, error) {
	var m struct{ MediaType string }
	if err := json.Unmarshal([]byte(manifest), &m); err != nil {
		return "", wire.Errorf("InvalidParameterException", "Invalid JSON syntax in the manifest")
	}
	return m.MediaType, nil
}

// IsIndex reports whether an image reference names an index.
func (s *Service) IsIndex(image string) bool {
	digest, _ := s.Pull(image)
	return digest != "" && s.Repository(image).image(imageID{Digest: digest}).MediaType == indexType
}
