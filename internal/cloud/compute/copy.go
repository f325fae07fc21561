package compute

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"rollcall/internal/cloud"
)

// Change is what is to differ in an environment. Tags are added to those it has.
type Change struct {
	AMI          string            `json:"ami,omitempty"`
	InstanceTags map[string]string `json:"instance_tags,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
}

// HasInstances reports whether the environment's instances are as the change wants.
func (e Environment) HasInstances(c Change) bool {
	return (c.AMI == "" || c.AMI == e.AMI) && includes(e.InstanceTags, c.InstanceTags)
}

// HasTags reports whether its top-level tags are as the change wants.
func (e Environment) HasTags(c Change) bool { return includes(e.Tags, c.Tags) }

func includes(have, want map[string]string) bool {
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// merged leaves out the tags that only AWS may set.
func merged(have, add map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, have)
	maps.Copy(all, add)
	maps.DeleteFunc(all, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	return all
}

// Copy returns the request that creates this environment again, with the change.
// It works on AWS's own JSON, so that settings newer than the SDK are kept.
func (e Environment) Copy(c Change) (cloud.Document, error) {
	request, resources := maps.Clone(e.Document), cloud.Document{}
	for member := range strings.FieldsSeq("computeEnvironmentArn state status statusReason ecsClusterArn uuid containerOrchestrationType updatePolicy tags") {
		delete(request, member)
	}
	err := errors.Join(request.Get("computeResources", &resources), request.Set("state", "ENABLED"))
	delete(resources, "desiredvCpus")
	if tags := merged(e.Tags, c.Tags); len(tags) > 0 {
		err = errors.Join(err, request.Set("tags", tags))
	}
	if len(c.InstanceTags) > 0 {
		err = errors.Join(err, resources.Set("tags", merged(e.InstanceTags, c.InstanceTags)))
	}
	if c.AMI != "" {
		err = errors.Join(err, e.setAMI(resources, c.AMI))
	}
	return request, errors.Join(err, request.Set("computeResources", resources))
}

// setAMI writes where the AMI is written now, which is where Terraform will look.
func (e Environment) setAMI(resources cloud.Document, ami string) error {
	var images []cloud.Document
	if err := resources.Get("ec2Configuration", &images); err != nil {
		return err
	}
	switch {
	case len(images) > 1:
		return fmt.Errorf("%s has %d image types, and one AMI cannot stand for them all", e.Name, len(images))
	case e.AMI != "" && (len(images) == 0 || images[0]["imageIdOverride"] == nil):
		return resources.Set("imageId", ami)
	case len(images) == 0:
		images = []cloud.Document{{"imageType": []byte(`"ECS_AL2023"`)}}
	}
	return errors.Join(images[0].Set("imageIdOverride", ami), resources.Set("ec2Configuration", images))
}
