package rightsize

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/text"
)

// footprint is what a service takes up today.
type footprint struct {
	definition string
	tasks      int
	// hostTypes has an entry for each host that runs one of its tasks.
	hostTypes []string
	commonest string
	daemons   ecscluster.Resources
	notes     []string
}

func readFootprint(ctx context.Context, api *ecs.Client, name ecsservice.Name) (f footprint, err error) {
	service, err := ecsservice.New(api, name).Get(ctx)
	if err != nil {
		return f, err
	}
	f.definition = service.Primary().Definition

	cluster := ecscluster.In(api, name.Cluster)
	tasks, err := cluster.OfService(ctx, name.Service, false)
	if err != nil {
		return f, err
	}
	tasks = slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return t.Host == "" })
	used, err := cluster.HostsOf(ctx, tasks)
	if err != nil {
		return f, err
	}
	byType := map[string][]string{}
	for _, h := range used {
		if h.Type != "" {
			byType[h.Type] = append(byType[h.Type], h.ARN)
		}
	}
	if len(byType) == 0 {
		f.notes = []string{name.Service + " has no task on an EC2 host, so there are no daemon tasks to count and no saving to show."}
		return f, nil
	}
	f.tasks = len(tasks)
	for _, t := range slices.Sorted(maps.Keys(byType)) {
		f.hostTypes = append(f.hostTypes, slices.Repeat([]string{t}, len(byType[t]))...)
		if len(byType[t]) >= len(byType[f.commonest]) {
			f.commonest = t
		}
	}
	err = f.addNeighbours(ctx, api, name, byType[f.commonest][0])
	return f, err
}

// addNeighbours counts the daemons that run on one of the service's hosts. That
// leaves out those whose constraints keep them to other hosts of the cluster.
func (f *footprint) addNeighbours(ctx context.Context, api *ecs.Client, own ecsservice.Name, host string) error {
	cluster := ecscluster.In(api, own.Cluster)
	tasks, err := cluster.OnHost(ctx, host)
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, t := range tasks {
		if t.Service != "" && t.Service != own.Service {
			names[t.Service] = true
		}
	}
	neighbours, err := cluster.Services(ctx, slices.Sorted(maps.Keys(names)))
	if err != nil {
		return err
	}
	var others []string
	for _, n := range neighbours {
		if n.SchedulingStrategy != types.SchedulingStrategyDaemon {
			others = append(others, aws.ToString(n.ServiceName))
			continue
		}
		d, err := ecstaskdef.New(api).Get(ctx, ecsservice.Service{Service: n}.Primary().Definition)
		if err != nil {
			return err
		}
		f.daemons = f.daemons.Plus(d.Needs().Resources)
	}
	if len(others) > 0 {
		f.notes = append(f.notes, "Today's hosts also run "+text.Some(others, 5)+", which the saving leaves no room for.")
	}
	return nil
}
