package rightsize

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
)

// The architectures, as EC2 names them.
const (
	X86 = "x86_64"
	ARM = "arm64"
)

// Question names a task by its definition, or else its size, or else its service.
type Question struct {
	TaskDefinition string
	CPU, MemoryMiB int
	Service        ecsservice.Name
	// Architecture overrides the definition's, which overrides that of today's hosts.
	Architecture string
}

// Ask reads AWS and gives its advice. It does without prices if it cannot get them.
func Ask(ctx context.Context, cfg aws.Config, q Question) (*Advice, error) {
	api := ecscluster.NewAPI(cfg)
	var (
		on  footprint
		err error
	)
	if q.Service != (ecsservice.Name{}) {
		if on, err = readFootprint(ctx, api, q.Service); err != nil {
			return nil, err
		}
	}
	a := &Advice{Daemons: on.daemons, Notes: on.notes, RankedBy: ByPrice}
	if name := cmp.Or(q.TaskDefinition, on.definition); name != "" {
		d, err := ecstaskdef.New(api).Get(ctx, name)
		if err != nil {
			return nil, err
		}
		a.TaskDefinition, a.Task = d.Name(), d.Needs()
	}
	if q.MemoryMiB > 0 {
		a.Task.CPU, a.Task.MemoryMiB = q.CPU, q.MemoryMiB
	}
	if a.Task.Unread != "" && q.MemoryMiB == 0 {
		return nil, fmt.Errorf("cannot understand %s in %s: give the task's CPU and memory", a.Task.Unread, a.TaskDefinition)
	}
	if a.Task.MemoryMiB <= 0 {
		return nil, errors.New("the task states no memory, so any number would fit any host")
	}

	all, err := readCatalog(ctx, cfg)
	if err != nil {
		return nil, err
	}
	built := cmp.Or(a.Task.Architecture, all.architectureOf(on.commonest))
	if a.Task.Architecture = cmp.Or(q.Architecture, built); a.Task.Architecture != built && a.TaskDefinition != "" {
		a.Notes = append(a.Notes, fmt.Sprintf("%s needs images and an AMI for %s to run on these.", a.TaskDefinition, a.Task.Architecture))
	}
	prices, err := readPrices(ctx, cfg)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		a.RankedBy, a.Notes = BySize, append(a.Notes, "There are no prices, so the types are ranked by size: "+cloud.Explain(err))
	}
	if on.tasks > 0 {
		a.Today = &Today{InstanceType: on.commonest, Hosts: len(on.hostTypes), Tasks: on.tasks, HourlyUSD: prices.total(on.hostTypes)}
	}
	types, err := all.suited(a.Task, prices)
	if err != nil {
		return nil, fmt.Errorf("select instance types: %w", err)
	}
	a.choose(types)
	return a, nil
}
