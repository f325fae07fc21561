package owned

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
)

func (a Account) ownsInECS(tags []types.Tag) bool {
	return a.owns(tagValue(tags, Tag, func(t types.Tag) (_, _ *string) { return t.Key, t.Value }))
}

func (a Account) clusters(ctx context.Context) (found []Resource, _ error) {
	api := ecs.NewFromConfig(a.aws)
	arns, err := every(ctx, ecs.NewListClustersPaginator(api, nil), func(p *ecs.ListClustersOutput) []string { return p.ClusterArns })
	for _, arn := range arns {
		name := cloud.LastPart(arn)
		if !named(&name) {
			continue
		}
		withTags := []types.ClusterField{types.ClusterFieldTags}
		out, err := api.DescribeClusters(ctx, &ecs.DescribeClustersInput{Clusters: []string{arn}, Include: withTags})
		if err != nil {
			return nil, err
		}
		if len(out.Clusters) > 0 && aws.ToString(out.Clusters[0].Status) != "INACTIVE" {
			found = append(found, Resource{Name: name, Own: a.ownsInECS(out.Clusters[0].Tags), remove: func(ctx context.Context) error {
				return removeCluster(ctx, api, name)
			}})
		}
	}
	return found, err
}

// removeCluster leaves a service of another name, and so fails for as long as that is there.
func removeCluster(ctx context.Context, api *ecs.Client, cluster string) error {
	services, err := every(ctx, ecs.NewListServicesPaginator(api, &ecs.ListServicesInput{Cluster: &cluster}),
		func(p *ecs.ListServicesOutput) []string { return p.ServiceArns })
	for _, arn := range services {
		if name := cloud.LastPart(arn); named(&name) {
			err = errors.Join(err, failure(api.DeleteService(ctx, &ecs.DeleteServiceInput{Cluster: &cluster, Service: &name, Force: new(true)})))
		}
	}
	// A host whose agent was disconnected stays registered after its end, and keeps the cluster from being deleted.
	hosts, unlisted := every(ctx, ecs.NewListContainerInstancesPaginator(api, &ecs.ListContainerInstancesInput{Cluster: &cluster}),
		func(p *ecs.ListContainerInstancesOutput) []string { return p.ContainerInstanceArns })
	for _, arn := range hosts {
		in := ecs.DeregisterContainerInstanceInput{Cluster: &cluster, ContainerInstance: &arn, Force: new(true)}
		err = errors.Join(err, failure(api.DeregisterContainerInstance(ctx, &in)))
	}
	return errors.Join(err, unlisted, failure(api.DeleteCluster(ctx, &ecs.DeleteClusterInput{Cluster: &cluster})))
}

func (a Account) taskDefinitions(ctx context.Context) (found []Resource, _ error) {
	api := ecs.NewFromConfig(a.aws)
	arns, err := every(ctx, ecs.NewListTaskDefinitionsPaginator(api, &ecs.ListTaskDefinitionsInput{Status: types.TaskDefinitionStatusActive}),
		func(p *ecs.ListTaskDefinitionsOutput) []string { return p.TaskDefinitionArns })
	for _, arn := range arns {
		name := cloud.LastPart(arn)
		if !named(&name) {
			continue
		}
		withTags := []types.TaskDefinitionField{types.TaskDefinitionFieldTags}
		out, err := api.DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &arn, Include: withTags})
		if err != nil {
			return nil, err
		}
		if out.TaskDefinition.Status == types.TaskDefinitionStatusActive {
			found = append(found, Resource{Name: name, Own: a.ownsInECS(out.Tags), remove: func(ctx context.Context) error {
				return failure(api.DeregisterTaskDefinition(ctx, &ecs.DeregisterTaskDefinitionInput{TaskDefinition: &arn}))
			}})
		}
	}
	return found, err
}
