package ecscluster

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// Resources is what a host offers, or a task takes.
type Resources struct {
	CPU       int `json:"cpu"` // 1,024 to a vCPU
	MemoryMiB int `json:"memory_mib"`
	// Interfaces counts network interfaces for tasks, so not a host's own.
	Interfaces int `json:"interfaces"`
	GPUs       int `json:"gpus"`
}

// Plus returns the sum.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPU + o.CPU, r.MemoryMiB + o.MemoryMiB, r.Interfaces + o.Interfaces, r.GPUs + o.GPUs}
}

// Minus returns the difference, which may be negative.
func (r Resources) Minus(o Resources) Resources {
	return r.Plus(Resources{-o.CPU, -o.MemoryMiB, -o.Interfaces, -o.GPUs})
}

func (r Resources) String() string {
	s := fmt.Sprintf("%d CPU and %d MiB", r.CPU, r.MemoryMiB)
	if r.GPUs > 0 {
		s += fmt.Sprintf(" and %d GPU", r.GPUs)
	}
	return s
}

// Needs is what one task asks of a host.
type Needs struct {
	Resources
	// Architecture is EC2's name for it, or "" if the definition does not say.
	Architecture string `json:"architecture,omitempty"`
	// Exclusive says that it binds a fixed host port, so that a host takes only one.
	Exclusive bool `json:"exclusive,omitempty"`
}

// NeedsOf adds up a definition as ECS does for placement: the task's own figure if
// it has one, and otherwise its containers', for which a reservation beats a limit.
func NeedsOf(d types.TaskDefinition) Needs {
	var n Needs
	for _, c := range d.ContainerDefinitions {
		n.CPU += int(c.Cpu)
		if c.MemoryReservation != nil {
			n.MemoryMiB += int(*c.MemoryReservation)
		} else {
			n.MemoryMiB += int(aws.ToInt32(c.Memory))
		}
		for _, r := range c.ResourceRequirements {
			if gpus, err := strconv.Atoi(aws.ToString(r.Value)); err == nil && r.Type == types.ResourceTypeGpu {
				n.GPUs += gpus
			}
		}
		for _, p := range c.PortMappings {
			n.Exclusive = n.Exclusive || d.NetworkMode == types.NetworkModeHost ||
				d.NetworkMode != types.NetworkModeAwsvpc && aws.ToInt32(p.HostPort) > 0
		}
	}
	if cpu, ok := amount(d.Cpu, "vcpu"); ok {
		n.CPU = cpu
	}
	if memory, ok := amount(d.Memory, "gb"); ok {
		n.MemoryMiB = memory
	}
	if d.NetworkMode == types.NetworkModeAwsvpc {
		n.Interfaces = 1
	}
	if p := d.RuntimePlatform; p != nil {
		n.Architecture = strings.ToLower(string(p.CpuArchitecture))
	}
	return n
}

// amount reads "1024", or the same as "1 vCPU" or "1 GB".
func amount(text *string, unit string) (int, bool) {
	number, inUnits := strings.CutSuffix(strings.ToLower(aws.ToString(text)), unit)
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inUnits {
		value *= 1024
	}
	return int(value), err == nil
}

// Seats is how many such tasks fit in the room.
func (n Needs) Seats(room Resources) int {
	seats := math.MaxInt32
	if n.Exclusive {
		seats = 1
	}
	for _, pair := range [][2]int{{room.CPU, n.CPU}, {room.MemoryMiB, n.MemoryMiB}, {room.Interfaces, n.Interfaces}, {room.GPUs, n.GPUs}} {
		if has, needs := pair[0], pair[1]; has < 0 {
			return 0
		} else if needs > 0 {
			seats = min(seats, has/needs)
		}
	}
	return seats
}

// Offer estimates what an instance type registers with ECS. Its memory is what
// the kernel leaves, which varies with the type and the image, so the estimate
// errs low: 8% and 64 MiB less than the nominal size.
func Offer(vCPUs, nominalMiB, interfaces, gpus int) Resources {
	return Resources{CPU: vCPUs * 1024, MemoryMiB: nominalMiB - nominalMiB*8/100 - 64, Interfaces: interfaces - 1, GPUs: gpus}
}
