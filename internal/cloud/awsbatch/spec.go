package awsbatch

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"rollcall/internal/cloud"
)

// Spec is a request to create an environment, but for its name.
type Spec cloud.Document

// Change is how a copy differs from its original. Tags are added to those there are.
type Change struct {
	AMI          string            `json:"ami,omitempty"`
	InstanceTags map[string]string `json:"instance_tags,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
}

// AMIs gives the distinct images that the environment names. "" stands for one
// that is left to a launch template or to Batch.
func (r Resources) AMIs() []string {
	if len(r.Images) == 0 {
		return []string{r.ImageID}
	}
	var all []string
	for _, image := range r.Images {
		all = append(all, cmp.Or(image.ImageIDOverride, r.ImageID))
	}
	return slices.Compact(all)
}

// UsesImageID reports whether the AMI is named by the deprecated imageId alone.
func (r Resources) UsesImageID() bool {
	for _, image := range r.Images {
		if image.ImageIDOverride != "" {
			return false
		}
	}
	return r.ImageID != ""
}

// Launches reports whether the environment's instances already have the change.
func (e Environment) Launches(c Change) bool {
	// AWS's pages disagree on whether imageId or imageIdOverride wins, so both must have it.
	r := e.Resources
	return (c.AMI == "" || slices.Equal(r.AMIs(), []string{c.AMI}) && cmp.Or(r.ImageID, c.AMI) == c.AMI) && HasTags(r.Tags, c.InstanceTags)
}

// UsesAmazonLinux2 reports whether it leaves its AMI to an image type for which Batch creates no more environments.
func (r Resources) UsesAmazonLinux2() bool {
	for _, image := range r.Images {
		if cmp.Or(image.ImageIDOverride, r.ImageID) == "" && slices.Contains([]string{"ECS_AL1", "ECS_AL2", "ECS_AL2_NVIDIA"}, image.ImageType) {
			return true
		}
	}
	return false
}

// HasTags reports whether all the wanted tags are there.
func HasTags(have, want map[string]string) bool {
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// Merged returns both sets of tags, less AWS's own, which nobody may set.
func Merged(old, added map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, old)
	maps.Copy(all, added)
	maps.DeleteFunc(all, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	return all
}

// Copy gives the spec of a changed copy. It keeps members that this program does not know.
func (e Environment) Copy(c Change) (Spec, error) {
	spec, resources := maps.Clone(e.raw), cloud.Document{}
	if err := spec.Get("computeResources", &resources); err != nil {
		return nil, err
	}
	for _, member := range []string{
		"computeEnvironmentName", "computeEnvironmentArn", "status", "statusReason",
		"ecsClusterArn", "uuid", "containerOrchestrationType", "updatePolicy",
	} {
		delete(spec, member)
	}
	delete(resources, "desiredvCpus")
	err := errors.Join(
		e.Resources.setImages(resources, c.AMI),
		setTags(resources, Merged(e.Resources.Tags, c.InstanceTags)),
		setTags(spec, Merged(e.Tags, c.Tags)),
		spec.Set("computeResources", resources),
	)
	return Spec(spec), err
}

// setTags leaves out an empty map, which Batch would refuse as too short.
func setTags(d cloud.Document, tags map[string]string) error {
	if len(tags) == 0 {
		delete(d, "tags")
		return nil
	}
	return d.Set("tags", tags)
}

var gpuFamily = regexp.MustCompile(`^(p|g|gr)\d`)

// setImages puts the AMI, if there is one, wherever the old one is named, which is where Terraform looks.
func (r Resources) setImages(resources cloud.Document, ami string) error {
	var images []cloud.Document
	err := resources.Get("ec2Configuration", &images)
	if ami != "" && r.ImageID != "" {
		err = errors.Join(err, resources.Set("imageId", ami))
	}
	overrides := ami != "" && !r.UsesImageID()
	if overrides && len(images) == 0 {
		images = r.defaultImages()
	}
	for _, image := range images {
		delete(image, "batchImageStatus") // it is read-only
		if overrides {
			err = errors.Join(err, image.Set("imageIdOverride", ami))
		}
	}
	if len(images) == 0 {
		return err
	}
	return errors.Join(err, resources.Set("ec2Configuration", images))
}

// defaultImages has an entry for each sort of instance type, since Batch picks the entry by that.
func (r Resources) defaultImages() (images []cloud.Document) {
	gpus := len(slices.DeleteFunc(slices.Clone(r.InstanceTypes), func(name string) bool { return !gpuFamily.MatchString(name) }))
	if gpus == 0 || gpus < len(r.InstanceTypes) {
		images = append(images, cloud.Document{"imageType": []byte(`"ECS_AL2023"`)})
	}
	if gpus > 0 {
		images = append(images, cloud.Document{"imageType": []byte(`"ECS_AL2023_NVIDIA"`)})
	}
	return images
}
