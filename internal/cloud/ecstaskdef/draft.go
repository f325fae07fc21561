package ecstaskdef

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"
)

// Image is one container's image reference.
type Image struct {
	Container string `json:"container"`
	Reference string `json:"reference"`
}

// ImageOf returns a container's reference, or "" if it is not among the images.
func ImageOf(all []Image, container string) string {
	if i := slices.IndexFunc(all, func(image Image) bool { return image.Container == container }); i >= 0 {
		return all[i].Reference
	}
	return ""
}

// Image returns a container's reference, or "" if there is no such container.
func (d Definition) Image(container string) string { return ImageOf(d.Images(), container) }

// Images lists the definition's, in order.
func (d Definition) Images() []Image {
	images := make([]Image, len(d.ContainerDefinitions))
	for i, c := range d.ContainerDefinitions {
		images[i] = Image{aws.ToString(c.Name), aws.ToString(c.Image)}
	}
	return images
}

// Assign reads values of the form [CONTAINER=]VALUE, as flags give them. The
// container may be left out where there is only one.
func (d Definition) Assign(flag usage.Flag, values []string) ([]Image, error) {
	var names []string
	for _, image := range d.Images() {
		names = append(names, image.Container)
	}
	var assigned []Image
	for _, value := range values {
		container, rest, named := strings.Cut(value, "=")
		if !named && len(names) == 1 {
			container, rest = names[0], value
		}
		switch {
		case !named && len(names) != 1:
			return nil, fmt.Errorf("%s has several containers (%s): write %s CONTAINER=%s", d.Name(), strings.Join(names, ", "), flag, value)
		case !slices.Contains(names, container):
			return nil, fmt.Errorf("%s has no container %q; it has %s", d.Name(), container, strings.Join(names, ", "))
		case slices.ContainsFunc(assigned, func(i Image) bool { return i.Container == container }):
			return nil, fmt.Errorf("%s is given twice for the container %s", flag, container)
		case rest == "":
			return nil, fmt.Errorf("%s %q has nothing after the container's name", flag, value)
		}
		assigned = append(assigned, Image{container, rest})
	}
	return assigned, nil
}

// FencePrefix starts the name of the host attribute that keeps a revision off old hosts.
const FencePrefix = "rollcall.fence."

var fenceExpression = regexp.MustCompile(`^attribute:` + regexp.QuoteMeta(FencePrefix) + `\S+ !exists$`)

// Edit is how a copy differs from its source.
type Edit struct {
	Images []Image `json:"images,omitempty"`
	// Unfence drops the fences of earlier rollouts, and FARGATE as a required compatibility, beside which ECS takes no fence.
	Unfence bool `json:"unfence,omitempty"`
	// Fence, if set, is an attribute that a host must not have.
	Fence string `json:"fence,omitempty"`
}

// Draft is a definition that is yet to be registered.
type Draft struct{ input cloud.Document }

// Edited returns a copy that differs from the definition by the edit alone.
func (d Definition) Edited(e Edit) (Draft, error) {
	input := maps.Clone(d.input)
	var containers, constraints []cloud.Document
	if err := errors.Join(input.Get("containerDefinitions", &containers), input.Get("placementConstraints", &constraints)); err != nil {
		return Draft{}, err
	}
	var errs []error
	for _, image := range e.Images {
		i := slices.IndexFunc(d.Images(), func(have Image) bool { return have.Container == image.Container })
		if i < 0 {
			return Draft{}, fmt.Errorf("%s has no container %q", d.Name(), image.Container)
		}
		errs = append(errs, containers[i].Set("image", image.Reference))
	}
	errs = append(errs, input.Set("containerDefinitions", containers))
	if e.Unfence {
		errs = append(errs, input.Set("requiresCompatibilities", slices.DeleteFunc(slices.Clone(d.RequiresCompatibilities), isFargate)))
		if !slices.ContainsFunc(d.RequiresCompatibilities, func(c types.Compatibility) bool { return !isFargate(c) }) {
			delete(input, "requiresCompatibilities")
		}
		constraints = slices.DeleteFunc(constraints, func(c cloud.Document) bool {
			var expression string
			return c.Get("expression", &expression) == nil && fenceExpression.MatchString(expression)
		})
	}
	if e.Fence != "" {
		fence := cloud.Document{}
		errs = append(errs, fence.Set("type", "memberOf"), fence.Set("expression", "attribute:"+e.Fence+" !exists"))
		constraints = append(constraints, fence)
	}
	if constraints != nil {
		errs = append(errs, input.Set("placementConstraints", constraints))
	}
	return Draft{input}, errors.Join(errs...)
}

func isFargate(c types.Compatibility) bool { return c == types.CompatibilityFargate }

// RequiresFargate reports whether a fenced copy of it would lose that.
func (d Definition) RequiresFargate() bool {
	return slices.ContainsFunc(d.RequiresCompatibilities, isFargate)
}

// Constraints counts the draft's placement constraints.
func (d Draft) Constraints() int {
	var all []cloud.Document
	_ = d.input.Get("placementConstraints", &all) // Edited has read them
	return len(all)
}

// Matches reports whether registering the draft would give this definition.
func (d Draft) Matches(registered Definition) bool { return d.Equal(Draft{registered.input}) }

// Equal reports whether two drafts mean the same.
func (d Draft) Equal(other Draft) bool { return meaning(d.input).Equal(meaning(other.input)) }
