package ec2instance

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Launch is what one version of a launch template starts.
type Launch struct{ Version, Type, AMI string }

// Launch reads a template's version, which may be $Latest or $Default. It is zero
// for a group that has no template.
func (c *Client) Launch(ctx context.Context, template, version string) (Launch, error) {
	if template == "" {
		return Launch{}, nil
	}
	out, err := c.api.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &template, Versions: []string{cmp.Or(version, "$Default")},
	})
	if err != nil {
		return Launch{}, err
	}
	if len(out.LaunchTemplateVersions) != 1 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return Launch{}, fmt.Errorf("launch template %s has no version %s", template, version)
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
