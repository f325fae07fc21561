package ec2instance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"rollcall/internal/cloud"
)

// Launch is what one version of a launch template starts.
type Launch struct {
	Version, Type, AMI string
	Spot               bool
	// Data is all that it says, by EC2's names.
	Data cloud.Document
}

// ErrNoVersion means that a launch template, or that version of it, does not exist.
var ErrNoVersion = errors.New("no such version")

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
	missing := cloud.Is(err, "InvalidLaunchTemplateId.VersionNotFound", "InvalidLaunchTemplateId.NotFound")
	if err != nil && !missing {
		return Launch{}, err
	}
	if missing || len(out.LaunchTemplateVersions) != 1 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return Launch{}, fmt.Errorf("launch template %s has %w: %s", t, ErrNoVersion, t.Version)
	}
	v := out.LaunchTemplateVersions[0]
	data := v.LaunchTemplateData
	l := Launch{
		Version: strconv.FormatInt(aws.ToInt64(v.VersionNumber), 10),
		Type:    string(data.InstanceType), AMI: aws.ToString(data.ImageId), Spot: data.InstanceMarketOptions != nil,
	}
	encoded, err := json.Marshal(data)
	return l, errors.Join(err, json.Unmarshal(encoded, &l.Data))
}

// WithAMI adds a version that is a copy of one, but for its AMI. The token makes it safe to repeat.
func (c *Client) WithAMI(ctx context.Context, t Template, ami, token string) (version string, _ error) {
	out, err := c.api.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &t.ID, SourceVersion: &t.Version, ClientToken: &token,
		LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: &ami},
		VersionDescription: aws.String("rollcall: version " + t.Version + " with " + ami),
	})
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(aws.ToInt64(out.LaunchTemplateVersion.VersionNumber), 10), nil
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
