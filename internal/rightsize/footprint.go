package rightsize

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/hosts"
	"rollcall/internal/text"
)

// describeLimit is the most that ECS describes, or lists, in one call.
const describeLimit = 100

// footprint is what a service takes up today.
type footprint struct {
	definition string
	tasks      int
	// hostTypes has an entry for each host that runs one of its tasks.
	hostTypes []string
	commonest string
	daemons   hosts.Resources
	notes     []string
}

// survey reads one cluster.
type survey struct {
	api     *ecs.Client
	cluster string
}

func readFootprint(ctx context.Context, api *ecs.Client, cluster, name string) (f footprint, err error) {
	services, err := hosts.In(api, cluster).Services(ctx, []string{name})
	if err != nil {
		return f, fmt.Errorf("cluster %s: %w", cluster, err)
	}
	if len(services) == 0 || aws.ToString(services[0].Status) != "ACTIVE" {
		return f, fmt.Errorf("cluster %s has no active service %s", cluster, name)
	}
	s, service := survey{api, cluster}, services[0]
	f.definition, name = definitionOf(service), aws.ToString(service.ServiceName)
	tasks, err := s.tasks(ctx, ecs.ListTasksInput{ServiceName: &name})
	if err != nil {
		return f, err
	}
	used := map[string]bool{}
	for _, t := range tasks {
		if t.ContainerInstanceArn != nil {
			used[*t.ContainerInstanceArn] = true
			f.tasks++
		}
	}
	byType, err := s.hostsByType(ctx, slices.Sorted(maps.Keys(used)))
	if err != nil {
		return f, err
	}
	if len(byType) == 0 {
		f.tasks, f.notes = 0, []string{name + " has no task on an EC2 host, so there are no daemon tasks to count and no saving to show."}
		return f, nil
	}
	for _, t := range slices.Sorted(maps.Keys(byType)) {
		f.hostTypes = append(f.hostTypes, slices.Repeat([]string{t}, len(byType[t]))...)
		if len(byType[t]) >= len(byType[f.commonest]) {
			f.commonest = t
		}
	}
	return f, s.addNeighbours(ctx, &f, byType[f.commonest][0], name)
}

// definitionOf follows the primary task set of a service that has them.
func definitionOf(s types.Service) string {
	for _, set := range s.TaskSets {
		if aws.ToString(set.Status) == "PRIMARY" {
			return aws.ToString(set.TaskDefinition)
		}
	}
	return aws.ToString(s.TaskDefinition)
}

// addNeighbours counts the daemons that run on one of the service's hosts. That
// leaves out those whose constraints keep them to other hosts of the cluster.
func (s survey) addNeighbours(ctx context.Context, f *footprint, host, own string) error {
	tasks, err := s.tasks(ctx, ecs.ListTasksInput{ContainerInstance: &host})
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, t := range tasks {
		if name, ok := strings.CutPrefix(aws.ToString(t.Group), "service:"); ok && name != own {
			names[name] = true
		}
	}
	neighbours, err := hosts.In(s.api, s.cluster).Services(ctx, slices.Sorted(maps.Keys(names)))
	if err != nil {
		return err
	}
	var others []string
	for _, n := range neighbours {
		if n.SchedulingStrategy != types.SchedulingStrategyDaemon {
			others = append(others, aws.ToString(n.ServiceName))
			continue
		}
		_, needs, err := readNeeds(ctx, s.api, definitionOf(n))
		if err != nil {
			return err
		}
		f.daemons = f.daemons.Plus(needs.Resources)
	}
	if len(others) > 0 {
		f.notes = append(f.notes, "Today's hosts also run "+text.Some(others, 5)+", which the saving leaves no room for.")
	}
	return nil
}

func (s survey) tasks(ctx context.Context, in ecs.ListTasksInput) ([]types.Task, error) {
	var tasks []types.Task
	in.Cluster, in.MaxResults = &s.cluster, aws.Int32(describeLimit)
	for pages := ecs.NewListTasksPaginator(s.api, &in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		if len(page.TaskArns) == 0 {
			continue
		}
		out, err := s.api.DescribeTasks(ctx, &ecs.DescribeTasksInput{Cluster: &s.cluster, Tasks: page.TaskArns})
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, out.Tasks...)
	}
	return tasks, nil
}

func (s survey) hostsByType(ctx context.Context, arns []string) (map[string][]string, error) {
	byType := map[string][]string{}
	for batch := range slices.Chunk(arns, describeLimit) {
		out, err := s.api.DescribeContainerInstances(ctx, &ecs.DescribeContainerInstancesInput{Cluster: &s.cluster, ContainerInstances: batch})
		if err != nil {
			return nil, err
		}
		for _, host := range out.ContainerInstances {
			for _, a := range host.Attributes {
				if t := aws.ToString(a.Value); aws.ToString(a.Name) == "ecs.instance-type" {
					byType[t] = append(byType[t], aws.ToString(host.ContainerInstanceArn))
				}
			}
		}
	}
	return byType, nil
}

// readNeeds also returns the definition's name, as FAMILY:REVISION.
func readNeeds(ctx context.Context, api *ecs.Client, definition string) (string, hosts.Needs, error) {
	out, err := api.DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &definition})
	if err != nil {
		return "", hosts.Needs{}, fmt.Errorf("task definition %s: %w", definition, err)
	}
	return hosts.LastPart(aws.ToString(out.TaskDefinition.TaskDefinitionArn)), hosts.NeedsOf(*out.TaskDefinition), nil
}
