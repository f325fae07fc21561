package ecscluster

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud"
)

// maxSought keeps a filter within ECS's 2,000 characters.
const maxSought = 80

// Find names the clusters that have any of some instances. It asks only about the first of a long list.
func Find(ctx context.Context, api *ecs.Client, instances []string) (names []string, _ error) {
	if len(instances) == 0 {
		return nil, nil
	}
	filter := aws.String("ec2InstanceId in [" + strings.Join(instances[:min(len(instances), maxSought)], ", ") + "]")
	for pages := ecs.NewListClustersPaginator(api, &ecs.ListClustersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, arn := range page.ClusterArns {
			out, err := api.ListContainerInstances(ctx, &ecs.ListContainerInstancesInput{Cluster: &arn, Filter: filter})
			if err != nil && !cloud.Is(err, "ClusterNotFoundException") {
				return nil, err
			}
			if err == nil && len(out.ContainerInstanceArns) > 0 {
				names = append(names, cloud.LastPart(arn))
			}
		}
	}
	return names, nil
}
