package ec2

import (
	"cmp"
	"slices"
	"strings"

	"rollcall/internal/sandbox/wire"
)

const (
	maxTypes = 100
	// typesPage is short, as EC2's pages may be, so that callers must follow tokens.
	typesPage = 25
)

type typesInput struct {
	InstanceType []string
	MaxResults   int
	NextToken    string
}

type typesOutput struct {
	Types     []typeInfo `xml:"instanceTypeSet>item"`
	NextToken string     `xml:"nextToken,omitempty"`
}

type typeInfo struct {
	Name         string   `xml:"instanceType"`
	Current      bool     `xml:"currentGeneration"`
	BareMetal    bool     `xml:"bareMetal"`
	Burstable    bool     `xml:"burstablePerformanceSupported"`
	UsageClasses []string `xml:"supportedUsageClasses>item"`
	Architecture string   `xml:"processorInfo>supportedArchitectures>item"`
	VCPUs        int      `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB    int      `xml:"memoryInfo>sizeInMiB"`
	Interfaces   int      `xml:"networkInfo>maximumNetworkInterfaces"`
	GPU          *gpuInfo `xml:"gpuInfo"`
}

type gpuInfo struct {
	Manufacturer string `xml:"gpus>item>manufacturer"`
	Count        int    `xml:"gpus>item>count"`
}

func describeInstanceTypes(in typesInput) (out typesOutput, err error) {
	unknown := slices.DeleteFunc(slices.Clone(in.InstanceType), func(name string) bool { return hardware[name] != Hardware{} })
	switch {
	case len(in.InstanceType) > maxTypes:
		return out, wire.Errorf("InvalidParameterValue", "At most %d instance types may be named", maxTypes)
	case in.MaxResults != 0 && (in.MaxResults < 5 || in.MaxResults > maxTypes):
		return out, wire.Errorf("InvalidMaxResults", "maxResults must be between 5 and %d", maxTypes)
	case len(unknown) > 0:
		return out, wire.Errorf("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", strings.Join(unknown, ", "))
	}
	names := slices.DeleteFunc(InstanceTypes(), func(name string) bool {
		return len(in.InstanceType) > 0 && !slices.Contains(in.InstanceType, name)
	})
	page, next, ok := wire.Page(names, in.NextToken, min(cmp.Or(in.MaxResults, maxTypes), typesPage))
	if !ok {
		return out, wire.Errorf("InvalidParameterValue", "Unable to parse pagination token")
	}
	out.NextToken = next
	for _, name := range page {
		h := hardware[name]
		info := typeInfo{
			Name: name, Current: h.Current, Burstable: strings.HasPrefix(name, "t"), UsageClasses: []string{"on-demand", "spot"},
			Architecture: h.Architecture, VCPUs: h.VCPUs, MemoryMiB: h.NominalMiB, Interfaces: h.Interfaces,
		}
		if h.GPUs > 0 {
			info.GPU = &gpuInfo{"NVIDIA", h.GPUs}
		}
		out.Types = append(out.Types, info)
	}
	return out, nil
}
