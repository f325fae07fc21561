// Package images says which digest a container image's tag names now, in ECR or
// any other registry.
package images

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"rollcall/internal/text"
)

const (
	// maxReference is ECS's own limit, with room for a digest.
	maxReference = 512
	// maxName keeps a reference within maxReference once it has a tag and a digest.
	maxName = 255
)

// Reference is an image as a task definition names it.
type Reference struct {
	// Name is the repository as it was written, host and all.
	Name string
	// Tag is "" only for a reference by digest alone. Digest, if set, decides what runs.
	Tag, Digest string

	repository name.Repository
}

var (
	tagForm    = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	nameForm   = regexp.MustCompile(`^([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9]+([._-]+[a-z0-9]+)*(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)
)

// Parse reads repo, repo:tag, repo@digest or repo:tag@digest. It keeps the
// spelling, because Terraform compares the text.
func Parse(written string) (Reference, error) {
	var (
		r      Reference
		pinned bool
		err    error
	)
	r.Name, r.Digest, pinned = strings.Cut(written, "@")
	// A colon before the last slash belongs to a port.
	colon := strings.LastIndexByte(r.Name, ':')
	tagged := colon > strings.LastIndexByte(r.Name, '/')
	if tagged {
		r.Name, r.Tag = r.Name[:colon], r.Name[colon+1:]
	} else if !pinned {
		r.Tag = "latest"
	}
	problem := ""
	switch {
	case len(written) > maxReference:
		problem = fmt.Sprintf("it is longer than %d characters", maxReference)
	case len(r.Name) > maxName:
		problem = fmt.Sprintf("its repository is longer than %d characters", maxName)
	case pinned && !digestForm.MatchString(r.Digest):
		problem = "a digest is sha256: and 64 hexadecimal digits"
	case tagged && !tagForm.MatchString(r.Tag):
		problem = "a tag is 1 to 128 letters, digits, dots, dashes and underscores"
	case !nameForm.MatchString(r.Name):
		problem = "a repository is a host and a path in lower case, with no scheme"
	default:
		if r.repository, err = name.NewRepository(r.Name); err != nil {
			problem = err.Error()
		}
	}
	if problem != "" {
		return Reference{}, fmt.Errorf("malformed image reference %q: %s", text.Head(written, maxReference), problem)
	}
	return r, nil
}

func (r Reference) String() string {
	s := r.Name
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if r.Digest != "" {
		s += "@" + r.Digest
	}
	return s
}

// Pinned returns the reference with a digest. It keeps the tag, to be followed later.
func (r Reference) Pinned(digest string) Reference {
	r.Digest = digest
	return r
}

// Followed returns what is to be looked up: the tag if there is one, and otherwise the digest.
func (r Reference) Followed() Reference {
	if r.Tag != "" {
		r.Digest = ""
	}
	return r
}

// Short abbreviates a digest for people.
func Short(digest string) string { return text.Head(digest, len("sha256:")+12) }

var ecrHost = regexp.MustCompile(`^(\d{12})\.(?:dkr\.ecr(?:-fips)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?|` +
	`dkr-ecr(?:-fips)?\.([a-z0-9-]+)\.on\.(?:aws|amazonwebservices\.com\.cn))$`)

// InECR returns the account and region of a private ECR registry, or "".
func (r Reference) InECR() (account, region string) {
	if m := ecrHost.FindStringSubmatch(r.repository.RegistryStr()); m != nil {
		return m[1], m[2] + m[3]
	}
	return "", ""
}

// IsDigest reports whether s is a digest alone.
func IsDigest(s string) bool { return digestForm.MatchString(s) }

// DigestOf returns the digest in a written reference, or "".
func DigestOf(written string) string {
	_, digest, _ := strings.Cut(written, "@")
	return digest
}

// Unpinned returns a written reference without its digest.
func Unpinned(written string) string {
	name, _, _ := strings.Cut(written, "@")
	return name
}
