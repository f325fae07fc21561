package ecscluster

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

func newHost(in types.ContainerInstance) Host {
	h := Host{
		ARN: aws.ToString(in.ContainerInstanceArn), Instance: aws.ToString(in.Ec2InstanceId),
		Status: Status(aws.ToString(in.Status)), Connected: in.AgentConnected, Provider: aws.ToString(in.CapacityProviderName),
		Registered: resources(in.RegisteredResources), Remaining: resources(in.RemainingResources),
	}
	for _, a := range in.Attributes {
		h.Attributes = append(h.Attributes, aws.ToString(a.Name))
		if aws.ToString(a.Name) == "ecs.instance-type" {
			h.Type = aws.ToString(a.Value)
		}
	}
	return h
}

// resources leaves Interfaces at zero: ECS does not report them.
func resources(in []types.Resource) (r Resources) {
	for _, resource := range in {
		switch aws.ToString(resource.Name) {
		case "CPU":
			r.CPU = int(resource.IntegerValue)
		case "MEMORY":
			r.MemoryMiB = int(resource.IntegerValue)
		case "GPU":
			r.GPUs = len(resource.StringSetValue)
		}
	}
	return r
}

// Hosts describes every host of the cluster that has not left it.
func (c *Cluster) Hosts(ctx context.Context) ([]Host, error) {
	var all []Host
	for pages := ecs.NewListContainerInstancesPaginator(c.api, &ecs.ListContainerInstancesInput{Cluster: c.name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		found, err := c.Describe(ctx, page.ContainerInstanceArns)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Describe reads hosts by ARN, leaving out those that ECS has forgotten.
func (c *Cluster) Describe(ctx context.Context, arns []string) ([]Host, error) {
	var found []Host
	for batch := range slices.Chunk(arns, 100) {
		out, err := c.api.DescribeContainerInstances(ctx, &ecs.DescribeContainerInstancesInput{Cluster: c.name, ContainerInstances: batch})
		if err == nil {
			err = failedToDescribe(out.Failures)
		}
		if err != nil {
			return nil, err
		}
		for _, in := range out.ContainerInstances {
			found = append(found, newHost(in))
		}
	}
	return found, nil
}

// HostsOf describes the hosts that the tasks are on, each once.
func (c *Cluster) HostsOf(ctx context.Context, tasks []Task) ([]Host, error) {
	var arns []string
	for _, t := range tasks {
		if t.Host != "" && !slices.Contains(arns, t.Host) {
			arns = append(arns, t.Host)
		}
	}
	return c.Describe(ctx, arns)
}

// Mark puts an attribute on hosts.
func (c *Cluster) Mark(ctx context.Context, arns []string, name, value string) error {
	for batch := range slices.Chunk(attributes(arns, name, &value), 10) {
		if _, err := c.api.PutAttributes(ctx, &ecs.PutAttributesInput{Cluster: c.name, Attributes: batch}); err != nil {
			return err
		}
	}
	return nil
}

// Unmark takes an attribute off every host that has it.
func (c *Cluster) Unmark(ctx context.Context, arns []string, name string) error {
	// One host that has gone would fail its whole batch.
	found, err := c.Describe(ctx, arns)
	if err != nil {
		return err
	}
	var marked []string
	for _, h := range found {
		if h.Status != Inactive && slices.Contains(h.Attributes, name) {
			marked = append(marked, h.ARN)
		}
	}
	for batch := range slices.Chunk(attributes(marked, name, nil), 10) {
		if _, err := c.api.DeleteAttributes(ctx, &ecs.DeleteAttributesInput{Cluster: c.name, Attributes: batch}); err != nil {
			return err
		}
	}
	return nil
}

func attributes(arns []string, name string, value *string) []types.Attribute {
	all := make([]types.Attribute, len(arns))
	for i := range arns {
		all[i] = types.Attribute{Name: &name, Value: value, TargetType: types.TargetTypeContainerInstance, TargetId: &arns[i]}
	}
	return all
}
