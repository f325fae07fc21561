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
	// Exclusive says that it binds a fixed host port or takes every GPU, so that a host takes only one.
	Exclusive bool `json:"exclusive,omitempty"`
	// Unread is a figure in the definition that could not be understood, or "".
	Unread string `json:"-"`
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
			if r.Type == types.ResourceTypeGpu {
				n.addGPUs(aws.ToString(r.Value))
			}
		}
		for _, p := range c.PortMappings {
			n.Exclusive = n.Exclusive || d.NetworkMode == types.NetworkModeHost ||
				d.NetworkMode != types.NetworkModeAwsvpc && aws.ToInt32(p.HostPort) > 0
		}
	}
	n.CPU, n.MemoryMiB = n.amount(d.Cpu, "vcpu", n.CPU), n.amount(d.Memory, "gb", n.MemoryMiB)
	if d.NetworkMode == types.NetworkModeAwsvpc {
		n.Interfaces = 1
	}
	if p := d.RuntimePlatform; p != nil {
		n.Architecture = strings.ToLower(string(p.CpuArchitecture))
	}
	return n
}

func (n *Needs) addGPUs(value string) {
	switch gpus, err := strconv.Atoi(value); {
	case err == nil:
		n.GPUs += gpus
	case value == "ALL":
		n.GPUs, n.Exclusive = max(n.GPUs, 1), true
	case value == "": // it shares one
		n.GPUs = max(n.GPUs, 1)
	default:
		n.Unread = fmt.Sprintf("the GPU count %q", value)
	}
}

// amount reads "1024", or the same as "1 vCPU" or "1 GB".
func (n *Needs) amount(text *string, unit string, otherwise int) int {
	if aws.ToString(text) == "" {
		return otherwise
	}
	number, inUnits := strings.CutSuffix(strings.ToLower(*text), unit)
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inUnits {
		value *= 1024
	}
	if err != nil || !(value >= 0 && value < math.MaxInt32) {
		n.Unread = fmt.Sprintf("the size %q", *text)
		return otherwise
	}
	return int(value)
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
