package ec2instance

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Launch is what one version of a launch template starts.
type Launch struct{ Version, Type, AMI string }

// Indirect reports whether the AMI is named by an SSM parameter, and so can move while the version stays.
func (l Launch) Indirect() bool { return strings.HasPrefix(l.AMI, "resolve:ssm:") }

// Template names a version of a launch template, which may be $Latest or $Default. It has an ID or a Name.
type Template struct {
	ID      string `json:"launchTemplateId"`
	Name    string `json:"launchTemplateName"`
	Version string `json:"version"`
}

func (t Template) String() string { return cmp.Or(t.Name, t.ID) }

// Launch reads a template's version. It is zero for a group that has no template.
func (c *Client) Launch(ctx context.Context, t Template) (Launch, error) {
	return c.launch(ctx, t, nil)
}

// Resolved is Launch with an indirect AMI looked up, which takes ssm:GetParameters.
func (c *Client) Resolved(ctx context.Context, t Template) (Launch, error) {
	return c.launch(ctx, t, aws.Bool(true))
}

func (c *Client) launch(ctx context.Context, t Template, resolve *bool) (Launch, error) {
	in := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{cmp.Or(t.Version, "$Default")}, ResolveAlias: resolve}
	switch {
	case t.ID != "":
		in.LaunchTemplateId = &t.ID
	case t.Name != "":
		in.LaunchTemplateName = &t.Name
	default:
		return Launch{}, nil
	}
	out, err := c.api.DescribeLaunchTemplateVersions(ctx, in)
	if err != nil {
		return Launch{}, err
	}
	if len(out.LaunchTemplateVersions) != 1 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return Launch{}, fmt.Errorf("launch template %s has no version %s", t, t.Version)
	}
	v := out.LaunchTemplateVersions[0]
	return Launch{
		Version: strconv.FormatInt(aws.ToInt64(v.VersionNumber), 10),
		Type:    string(v.LaunchTemplateData.InstanceType), AMI: aws.ToString(v.LaunchTemplateData.ImageId),
	}, nil
}

// Subnet is a subnet and its zone.
type Subnet struct{ ID, Zone string }

// Subnets describes subnets by id.
func (c *Client) Subnets(ctx context.Context, ids []string) ([]Subnet, error) {
	if len(ids) == 0 {
		return nil, nil // an empty list would mean all
	}
	out, err := c.api.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: ids})
	if err != nil {
		return nil, err
	}
	subnets := make([]Subnet, len(out.Subnets))
	for i, s := range out.Subnets {
		subnets[i] = Subnet{aws.ToString(s.SubnetId), aws.ToString(s.AvailabilityZone)}
	}
	return subnets, nil
}

// Zones returns the zones of some subnets.
func (c *Client) Zones(ctx context.Context, subnetIDs []string) (zones []string, err error) {
	subnets, err := c.Subnets(ctx, subnetIDs)
	for _, s := range subnets {
		zones = append(zones, s.Zone)
	}
	return zones, err
}

// Hardware is an instance type's nominal size.
type Hardware struct {
	VCPUs, MemoryMiB, Interfaces, GPUs int
	Architectures                      []string
}

// Hardware describes an instance type.
func (c *Client) Hardware(ctx context.Context, instanceType string) (Hardware, error) {
	out, err := c.api.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{
		InstanceTypes: []types.InstanceType{types.InstanceType(instanceType)},
	})
	if err != nil {
		return Hardware{}, err
	}
	if len(out.InstanceTypes) != 1 {
		return Hardware{}, fmt.Errorf("EC2 does not know the instance type %q", instanceType)
	}
	return HardwareOf(out.InstanceTypes[0]), nil
}

// HardwareOf reads EC2's description of a type.
func HardwareOf(t types.InstanceTypeInfo) (h Hardware) {
	if t.VCpuInfo != nil && t.MemoryInfo != nil {
		h.VCPUs, h.MemoryMiB = int(aws.ToInt32(t.VCpuInfo.DefaultVCpus)), int(aws.ToInt64(t.MemoryInfo.SizeInMiB))
	}
	if t.NetworkInfo != nil {
		h.Interfaces = int(aws.ToInt32(t.NetworkInfo.MaximumNetworkInterfaces))
	}
	if t.GpuInfo != nil {
		for _, gpu := range t.GpuInfo.Gpus {
			h.GPUs += int(aws.ToInt32(gpu.Count))
		}
	}
	if t.ProcessorInfo != nil {
		for _, a := range t.ProcessorInfo.SupportedArchitectures {
			h.Architectures = append(h.Architectures, string(a))
		}
	}
	return h
}
