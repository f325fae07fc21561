package ecscluster

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

func TestNeedsOf(t *testing.T) {
	two := []types.ContainerDefinition{
		{Cpu: 256, Memory: new(int32(1024)), MemoryReservation: new(int32(512))},
		{Cpu: 128, Memory: new(int32(100))},
	}
	port := func(host int32) []types.ContainerDefinition {
		return []types.ContainerDefinition{{PortMappings: []types.PortMapping{{HostPort: &host}}}}
	}
	gpus := []types.ContainerDefinition{{ResourceRequirements: []types.ResourceRequirement{{Type: types.ResourceTypeGpu, Value: new("2")}}}}
	for name, c := range map[string]struct {
		definition types.TaskDefinition
		want       Needs
	}{
		"a reservation beats a limit": {
			types.TaskDefinition{ContainerDefinitions: two},
			Needs{Resources: Resources{CPU: 384, MemoryMiB: 612}},
		},
		"the task's figures beat its containers'": {
			types.TaskDefinition{ContainerDefinitions: two, Cpu: new("1024"), Memory: new("2048")},
			Needs{Resources: Resources{CPU: 1024, MemoryMiB: 2048}},
		},
		"figures with units": {
			types.TaskDefinition{Cpu: new("0.5 vCPU"), Memory: new("2GB")},
			Needs{Resources: Resources{CPU: 512, MemoryMiB: 2048}},
		},
		"a fixed host port":   {types.TaskDefinition{ContainerDefinitions: port(80)}, Needs{Exclusive: true}},
		"a dynamic host port": {types.TaskDefinition{ContainerDefinitions: port(0)}, Needs{}},
		"the host's network": {
			types.TaskDefinition{ContainerDefinitions: port(0), NetworkMode: types.NetworkModeHost},
			Needs{Exclusive: true},
		},
		"awsvpc takes an interface, not a port": {
			types.TaskDefinition{ContainerDefinitions: port(80), NetworkMode: types.NetworkModeAwsvpc},
			Needs{Resources: Resources{Interfaces: 1}},
		},
		"GPUs": {types.TaskDefinition{ContainerDefinitions: gpus}, Needs{Resources: Resources{GPUs: 2}}},
		"an architecture": {
			types.TaskDefinition{RuntimePlatform: &types.RuntimePlatform{CpuArchitecture: types.CPUArchitectureArm64}},
			Needs{Architecture: "arm64"},
		},
	} {
		if got := NeedsOf(c.definition); got != c.want {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}

func TestSeats(t *testing.T) {
	task := Resources{CPU: 1024, MemoryMiB: 4096}
	for name, c := range map[string]struct {
		needs Needs
		room  Resources
		want  int
	}{
		"memory is scarcest":               {Needs{Resources: task}, Resources{CPU: 8192, MemoryMiB: 9000}, 2},
		"CPU is scarcest":                  {Needs{Resources: task}, Resources{CPU: 1024, MemoryMiB: 9000}, 1},
		"the nominal size is not all free": {Needs{Resources: task}, Offer(2, 4096, 3, 0), 0},
		"interfaces are scarcest":          {Needs{Resources: Resources{CPU: 1, Interfaces: 1}}, Offer(16, 65536, 3, 0), 2},
		"a fixed port":                     {Needs{Resources: task, Exclusive: true}, Offer(16, 65536, 3, 0), 1},
		"no GPU":                           {Needs{Resources: Resources{GPUs: 1}}, Offer(16, 65536, 3, 0), 0},
		"a host that is overdrawn":         {Needs{Resources: Resources{CPU: 1}}, Resources{CPU: 1024, MemoryMiB: -1}, 0},
	} {
		if got := c.needs.Seats(c.room); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestDeploymentLimits(t *testing.T) {
	for limits, want := range map[DeploymentLimits]bool{
		{1, 100, 200}: true,
		{1, 100, 150}: false, // the ceiling rounds down
		{1, 50, 100}:  false, // the floor rounds up
		{2, 50, 100}:  true,
		{0, 100, 100}: true,
	} {
		if got := limits.AllowMove(); got != want {
			t.Errorf("%s: a move is allowed: %t", limits, got)
		}
	}
}
