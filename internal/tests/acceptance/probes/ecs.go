package probes

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
)

// InstanceType is that of the probes' hosts.
const InstanceType = "t3.small"

func (t *trial) ecs() *ecs.Client { return ecs.NewFromConfig(t.AWS) }

func (t *trial) containerInstances(ctx context.Context) ([]types.ContainerInstance, error) {
	list, err := t.ecs().ListContainerInstances(ctx, &ecs.ListContainerInstancesInput{Cluster: new(Name)})
	if err != nil || len(list.ContainerInstanceArns) == 0 {
		return nil, err
	}
	out, err := t.ecs().DescribeContainerInstances(ctx,
		&ecs.DescribeContainerInstancesInput{Cluster: new(Name), ContainerInstances: list.ContainerInstanceArns})
	if err != nil {
		return nil, err
	}
	return out.ContainerInstances, nil
}

func (t *trial) anyContainerInstance(ctx context.Context) (types.ContainerInstance, error) {
	all, err := t.containerInstances(ctx)
	if len(all) == 0 {
		return types.ContainerInstance{}, errors.Join(errors.New("no host of the cluster could be read"), err)
	}
	return all[0], nil
}

func registeredMemory(ctx context.Context, t *trial) (f Finding, _ error) {
	host, err := t.anyContainerInstance(ctx)
	if err != nil {
		return f, err
	}
	offers, err := ecscluster.Offers(ctx, ec2instance.New(t.AWS), asg.Group{}, ec2instance.Launch{Type: InstanceType}, nil)
	if err != nil {
		return f, err
	}
	i := slices.IndexFunc(host.RegisteredResources, func(r types.Resource) bool { return aws.ToString(r.Name) == "MEMORY" })
	if i < 0 {
		return f, errors.New("the host has registered no memory")
	}
	registered, least, most := int(host.RegisteredResources[i].IntegerValue), offers[0].MemoryMiB, offers[0].AtBest().MemoryMiB
	return found(least <= registered && registered <= most,
		"a %s registered %d MiB, and rollcall expects %d to %d", InstanceType, registered, least, most)
}

func drainTwice(ctx context.Context, t *trial) (f Finding, _ error) {
	host, err := t.anyContainerInstance(ctx)
	if err != nil {
		return f, err
	}
	set := func(to types.ContainerInstanceStatus) (refusal string, _ error) {
		out, err := t.ecs().UpdateContainerInstancesState(ctx,
			&ecs.UpdateContainerInstancesStateInput{Cluster: new(Name), ContainerInstances: []string{*host.ContainerInstanceArn}, Status: to})
		switch {
		case cloud.Is(err, "InvalidParameterException", "ClientException"):
			return cloud.Explain(err), nil
		case err == nil && len(out.Failures) > 0:
			return "a failure with the reason " + aws.ToString(out.Failures[0].Reason), nil
		}
		return "", err
	}
	first, firstErr := set(types.ContainerInstanceStatusDraining)
	second, secondErr := set(types.ContainerInstanceStatusDraining)
	_, err = set(types.ContainerInstanceStatusActive)
	switch err = errors.Join(firstErr, secondErr, err); {
	case err != nil:
		return f, err
	case first != "":
		return f, errors.New("the first drain was refused: " + first)
	case second != "":
		return found(true, "%s", second)
	}
	return found(false, "it accepted the second call")
}

func (t *trial) service(ctx context.Context) (types.Service, error) {
	out, err := t.ecs().DescribeServices(ctx, &ecs.DescribeServicesInput{Cluster: new(Name), Services: []string{Name}})
	if err != nil || len(out.Services) == 0 {
		return types.Service{}, errors.Join(errors.New("the service "+Name+" could not be read"), err)
	}
	return out.Services[0], nil
}

func (t *trial) updateService(ctx context.Context, in ecs.UpdateServiceInput) error {
	in.Cluster, in.Service = new(Name), new(Name)
	_, err := t.ecs().UpdateService(ctx, &in)
	return err
}

// constraints gives a running service a constraint that no host meets, and then asks for a second task.
func constraints(ctx context.Context, t *trial) (f Finding, err error) {
	var s types.Service
	unplaced := func() int {
		return len(slices.DeleteFunc(slices.Clone(s.Events), func(e types.ServiceEvent) bool {
			return !strings.Contains(aws.ToString(e.Message), "unable to place")
		}))
	}
	if err = t.updateService(ctx, ecs.UpdateServiceInput{DesiredCount: new(int32(1))}); err == nil {
		err = t.await(ctx, "the service's first task", func() (_ bool, err error) {
			s, err = t.service(ctx)
			return s.RunningCount == 1, err
		})
	}
	unplacedBefore := unplaced()
	if err == nil {
		nowhere := types.PlacementConstraint{Type: types.PlacementConstraintTypeMemberOf, Expression: new("attribute:" + Name + " == yes")}
		err = t.updateService(ctx, ecs.UpdateServiceInput{PlacementConstraints: []types.PlacementConstraint{nowhere}})
	}
	if err == nil {
		err = t.updateService(ctx, ecs.UpdateServiceInput{DesiredCount: new(int32(2))})
	}
	if err == nil {
		err = t.await(ctx, "ECS to place a second task or say that it cannot", func() (_ bool, err error) {
			s, err = t.service(ctx)
			return s.RunningCount+s.PendingCount > 1 || unplaced() > unplacedBefore, err
		})
	}
	switch err = errors.Join(err, t.updateService(ctx, ecs.UpdateServiceInput{DesiredCount: new(int32(0))})); {
	case err != nil:
		return f, err
	case len(s.Deployments) > 1:
		return f, errors.New("the change of constraints started a deployment, which the sandbox does not model")
	}
	placed := s.RunningCount+s.PendingCount > 1
	return found(placed, "ECS placed a task against the new constraint: %t", placed)
}
