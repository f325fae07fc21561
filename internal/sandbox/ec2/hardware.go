package ec2

import (
	"maps"
	"slices"
)

// Hardware is what an instance type offers.
type Hardware struct {
	VCPUs int
	// NominalMiB is the size that EC2 states. MemoryMiB is what the kernel leaves of it.
	NominalMiB, MemoryMiB int
	// Interfaces includes the one that the instance itself uses.
	Interfaces   int
	GPUs         int
	Architecture string
	// Current says that the type is of the current generation.
	Current bool
	// HourlyUSD is a sample on-demand price for Linux.
	HourlyUSD float64
}

const x86, arm = "x86_64", "arm64"

var hardware = map[string]Hardware{
	"t2.micro":      {1, 1024, 960, 2, 0, x86, true, 0.0116},
	"t2.small":      {1, 2048, 1950, 3, 0, x86, true, 0.023},
	"t2.medium":     {2, 4096, 3900, 3, 0, x86, true, 0.0464},
	"t2.large":      {2, 8192, 7950, 3, 0, x86, true, 0.0928},
	"t2.xlarge":     {4, 16384, 15990, 3, 0, x86, true, 0.1856},
	"t3.micro":      {2, 1024, 940, 2, 0, x86, true, 0.0104},
	"t3.small":      {2, 2048, 1930, 3, 0, x86, true, 0.0208},
	"t3.medium":     {2, 4096, 3900, 3, 0, x86, true, 0.0416},
	"t3.large":      {2, 8192, 7950, 3, 0, x86, true, 0.0832},
	"t3.xlarge":     {4, 16384, 15790, 4, 0, x86, true, 0.1664},
	"t3.2xlarge":    {8, 32768, 31720, 4, 0, x86, true, 0.3328},
	"t3a.medium":    {2, 4096, 3880, 3, 0, x86, true, 0.0376},
	"t3a.large":     {2, 8192, 7870, 3, 0, x86, true, 0.0752},
	"t4g.small":     {2, 2048, 1890, 3, 0, arm, true, 0.0168},
	"t4g.medium":    {2, 4096, 3830, 3, 0, arm, true, 0.0336},
	"t4g.large":     {2, 8192, 7810, 3, 0, arm, true, 0.0672},
	"c4.large":      {2, 3840, 3700, 3, 0, x86, false, 0.1},
	"c5.large":      {2, 4096, 3700, 3, 0, x86, false, 0.085},
	"c5.xlarge":     {4, 8192, 7680, 4, 0, x86, false, 0.17},
	"c5.2xlarge":    {8, 16384, 15500, 4, 0, x86, false, 0.34},
	"c6i.large":     {2, 4096, 3810, 3, 0, x86, true, 0.085},
	"c6i.xlarge":    {4, 8192, 7780, 4, 0, x86, true, 0.17},
	"c6g.large":     {2, 4096, 3810, 3, 0, arm, true, 0.068},
	"c6g.xlarge":    {4, 8192, 7760, 4, 0, arm, true, 0.136},
	"m4.large":      {2, 8192, 7985, 2, 0, x86, false, 0.1},
	"m5.large":      {2, 8192, 7680, 3, 0, x86, false, 0.096},
	"m5.xlarge":     {4, 16384, 15500, 4, 0, x86, false, 0.192},
	"m5.2xlarge":    {8, 32768, 31300, 4, 0, x86, false, 0.384},
	"m5.4xlarge":    {16, 65536, 62900, 8, 0, x86, false, 0.768},
	"m7i.large":     {2, 8192, 7780, 3, 0, x86, true, 0.1008},
	"m7i.xlarge":    {4, 16384, 15700, 4, 0, x86, true, 0.2016},
	"m7i.4xlarge":   {16, 65536, 63200, 8, 0, x86, true, 0.8064},
	"m6g.medium":    {1, 4096, 3810, 2, 0, arm, true, 0.0385},
	"m6g.large":     {2, 8192, 7760, 3, 0, arm, true, 0.077},
	"m6g.xlarge":    {4, 16384, 15660, 4, 0, arm, true, 0.154},
	"r5.large":      {2, 16384, 15740, 3, 0, x86, false, 0.126},
	"r5.xlarge":     {4, 32768, 31700, 4, 0, x86, false, 0.252},
	"r6g.medium":    {1, 8192, 7760, 2, 0, arm, true, 0.0504},
	"g4dn.xlarge":   {4, 16384, 15730, 3, 1, x86, true, 0.526},
	"g4dn.12xlarge": {48, 196608, 191100, 8, 4, x86, true, 3.912},
	"g5.xlarge":     {4, 16384, 15800, 4, 1, x86, true, 1.006},
	"g5g.xlarge":    {4, 8192, 7760, 4, 1, arm, true, 0.42},
}

// HardwareOf looks an instance type up. It is not ok for one that is not modelled.
func HardwareOf(instanceType string) (h Hardware, ok bool) {
	h, ok = hardware[instanceType]
	return h, ok
}

// InstanceTypes names the types that are modelled, in order.
func InstanceTypes() []string { return slices.Sorted(maps.Keys(hardware)) }
