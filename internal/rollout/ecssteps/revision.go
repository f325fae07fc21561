package ecssteps

import (
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/images"
	"rollcall/internal/usage"
)

// Revision chooses what an ECS rollout ships. The zero Revision is the running one.
type Revision struct {
	// Definition is FAMILY[:REVISION] or an ARN.
	Definition string
	// Images are each [CONTAINER=]REFERENCE.
	Images []string
	// Judged says that the caller has looked the images up, and has weighed what history says of them. No other tag is followed.
	Judged bool
}

// Check refuses a malformed image, and returns the name that may be an ARN.
func (r Revision) Check() (cloud.Name, error) {
	for _, image := range r.Images {
		if _, err := images.Parse(Assigned(image)); err != nil {
			return cloud.Name{}, usage.Errorf("%s: %w", usage.Image, err)
		}
	}
	return cloud.TaskDefinition.Named(usage.TaskDefinition, r.Definition), nil
}

// Assigned returns the value of a [CONTAINER=]VALUE.
func Assigned(written string) string { return written[strings.IndexByte(written, '=')+1:] }

// Arguments is its canonical form, for an Intent.
func (r Revision) Arguments() string {
	r.Definition, r.Images = cloud.LastPart(r.Definition), slices.Sorted(slices.Values(r.Images))
	return strings.Join(r.Words(), " ")
}

// Words gives it as a command line's arguments.
func (r Revision) Words() (words []string) {
	if r.Definition != "" {
		words = append(words, usage.TaskDefinition.String(), r.Definition)
	}
	for _, image := range r.Images {
		words = append(words, usage.Image.String(), image)
	}
	return words
}
