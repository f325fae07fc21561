package ec2

// Hardware is what an instance type offers, as its kernel sees it.
type Hardware struct {
	VCPUs int
	// MemoryMiB is below the nominal size, because the kernel keeps some.
	MemoryMiB int
	// Interfaces includes the one that the instance itself uses.
	Interfaces int
}

var hardware = map[string]Hardware{
	"t2.micro":   {1, 960, 2},
	"t2.medium":  {2, 3900, 3},
	"t2.large":   {2, 7950, 3},
	"t3.medium":  {2, 3900, 3},
	"t3.large":   {2, 7950, 3},
	"m4.large":   {2, 7985, 2},
	"m5.large":   {2, 7680, 3},
	"m5.xlarge":  {4, 15500, 4},
	"m5.4xlarge": {16, 62900, 8},
}

// HardwareOf looks an instance type up. It is not ok for one that is not modelled.
func HardwareOf(instanceType string) (h Hardware, ok bool) {
	h, ok = hardware[instanceType]
	return h, ok
}
