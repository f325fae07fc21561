package rightsize

import (
	"context"
	"math"
	"slices"

	"github.com/aws/amazon-ec2-instance-selector/v2/pkg/ec2pricing"
	"github.com/aws/amazon-ec2-instance-selector/v2/pkg/instancetypes"
	"github.com/aws/amazon-ec2-instance-selector/v2/pkg/selector"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ec2v1 "github.com/aws/aws-sdk-go/service/ec2"    //nolint:staticcheck // the selector speaks in these types
	"github.com/aws/aws-sdk-go/service/ec2/ec2iface" //nolint:staticcheck // and asks for this interface

	"rollcall/internal/cloud/ecscluster"
)

// catalog is a region's instance types. The instance selector is built on the
// first AWS SDK, which would not follow the user's endpoint or credentials. So
// the types are read with the second, and the catalog stands in for its client.
type catalog struct {
	ec2iface.EC2API // nil: without a location filter the selector makes only one call
	types           []*ec2v1.InstanceTypeInfo
}

func readCatalog(ctx context.Context, cfg aws.Config) (catalog, error) {
	var c catalog
	for pages := ec2.NewDescribeInstanceTypesPaginator(ec2.NewFromConfig(cfg), &ec2.DescribeInstanceTypesInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return c, err
		}
		for _, t := range page.InstanceTypes {
			if t.ProcessorInfo != nil && t.VCpuInfo != nil && t.MemoryInfo != nil && t.NetworkInfo != nil {
				c.types = append(c.types, forSelector(t))
			}
		}
	}
	return c, nil
}

// DescribeInstanceTypesPages answers the selector.
func (c catalog) DescribeInstanceTypesPages(
	_ *ec2v1.DescribeInstanceTypesInput, each func(*ec2v1.DescribeInstanceTypesOutput, bool) bool,
) error {
	each(&ec2v1.DescribeInstanceTypesOutput{InstanceTypes: c.types}, true)
	return nil
}

// forSelector copies what is filtered on, and fills in what the selector follows
// without a check for nil.
func forSelector(t types.InstanceTypeInfo) *ec2v1.InstanceTypeInfo {
	info := &ec2v1.InstanceTypeInfo{
		InstanceType:                  new(string(t.InstanceType)),
		CurrentGeneration:             new(aws.ToBool(t.CurrentGeneration)),
		BurstablePerformanceSupported: t.BurstablePerformanceSupported,
		SupportedUsageClasses:         pointers(t.SupportedUsageClasses),
		ProcessorInfo:                 &ec2v1.ProcessorInfo{SupportedArchitectures: pointers(t.ProcessorInfo.SupportedArchitectures)},
		VCpuInfo:                      &ec2v1.VCpuInfo{DefaultVCpus: widen(t.VCpuInfo.DefaultVCpus)},
		MemoryInfo:                    &ec2v1.MemoryInfo{SizeInMiB: new(aws.ToInt64(t.MemoryInfo.SizeInMiB))},
		NetworkInfo:                   &ec2v1.NetworkInfo{MaximumNetworkInterfaces: widen(t.NetworkInfo.MaximumNetworkInterfaces)},
		PlacementGroupInfo:            &ec2v1.PlacementGroupInfo{},
		EbsInfo:                       &ec2v1.EbsInfo{},
		GpuInfo:                       &ec2v1.GpuInfo{},
	}
	if t.GpuInfo != nil {
		for _, gpu := range t.GpuInfo.Gpus {
			info.GpuInfo.Gpus = append(info.GpuInfo.Gpus, &ec2v1.GpuDeviceInfo{
				Count: widen(gpu.Count), Manufacturer: new(aws.ToString(gpu.Manufacturer)),
			})
		}
	}
	return info
}

func widen(n *int32) *int64 { return new(int64(aws.ToInt32(n))) }

func pointers[S ~string](values []S) []*string {
	var all []*string
	for _, v := range values {
		all = append(all, new(string(v)))
	}
	return all
}

// unpriced keeps the selector from looking prices up: it logs each one that it misses.
type unpriced struct{ ec2pricing.EC2PricingIface }

func (unpriced) OnDemandCacheCount() int { return 0 }
func (unpriced) SpotCacheCount() int     { return 0 }

// suited returns the current types of the task's architecture, with GPUs only if it uses them.
func (c catalog) suited(task ecscluster.Needs, prices priceList) ([]Type, error) {
	filters := selector.Filters{
		CurrentGeneration: new(true), UsageClass: new("on-demand"), CPUArchitecture: &task.Architecture,
		GpusRange: &selector.IntRangeFilter{},
	}
	if task.GPUs > 0 {
		filters.GpusRange = &selector.IntRangeFilter{LowerBound: task.GPUs, UpperBound: math.MaxInt32}
		filters.GPUManufacturer = new("NVIDIA") // ECS assigns no others
	}
	// With no time to live, the provider neither reads nor writes a cache file.
	s := selector.Selector{EC2: c, EC2Pricing: unpriced{}, InstanceTypesProvider: instancetypes.NewProvider("", "", 0, c)}
	found, err := s.FilterVerbose(filters) //nolint:staticcheck // its replacement is not in this major version
	var suited []Type
	for _, d := range found {
		vCPUs, memory, gpus := int(*d.VCpuInfo.DefaultVCpus), int(*d.MemoryInfo.SizeInMiB), 0
		for _, gpu := range d.GpuInfo.Gpus {
			gpus += int(*gpu.Count)
		}
		suited = append(suited, Type{
			Name: *d.InstanceType, VCPUs: vCPUs, MemoryMiB: memory,
			Registers: ecscluster.Offer(vCPUs, memory, int(*d.NetworkInfo.MaximumNetworkInterfaces), gpus),
			Burstable: aws.ToBool(d.BurstablePerformanceSupported), HourlyUSD: prices[*d.InstanceType],
		})
	}
	return suited, err
}

// architectureOf takes a type that it does not know, or none, for x86.
func (c catalog) architectureOf(name string) string {
	if slices.ContainsFunc(c.types, func(t *ec2v1.InstanceTypeInfo) bool {
		return *t.InstanceType == name && slices.Contains(aws.ToStringSlice(t.ProcessorInfo.SupportedArchitectures), ARM)
	}) {
		return ARM
	}
	return X86
}
