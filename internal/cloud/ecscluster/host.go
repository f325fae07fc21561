// Package ecscluster is what rollcall knows about the EC2 hosts of an ECS cluster:
// whether one is empty, and if it is not, why.
package ecscluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
)

// Cluster calls ECS about one cluster.
type Cluster struct {
	api  *ecs.Client
	name *string
}

// NewAPI returns an ECS client that outlasts throttling. ECS's read limit is
// shared by the whole account, so in a large scale-in throttling is the rule,
// and giving up would waste the calls that a count of tasks had already made.
func NewAPI(cfg aws.Config) *ecs.Client {
	return ecs.NewFromConfig(cfg, func(o *ecs.Options) { o.Retryer, o.RetryMaxAttempts = cloud.PatientRetryer(), 0 })
}

// In returns the named cluster.
func In(api *ecs.Client, cluster string) *Cluster { return &Cluster{api, &cluster} }

// Name is the cluster's.
func (c *Cluster) Name() string { return *c.name }

// Status is a host's status in its cluster.
type Status string

// The statuses that rollcall tells apart.
const (
	Active   Status = "ACTIVE"
	Draining Status = "DRAINING"
	Inactive Status = "INACTIVE"
	// Unseen is a host that ECS does not describe: it is too new to show, or long gone.
	Unseen Status = "MISSING"
)

// Host is an instance as its cluster sees it.
type Host struct {
	ARN, Instance string
	Status        Status
	Connected     bool
	// Type is its instance type, or "" for a host outside EC2.
	Type string
	// Provider is its capacity provider, or "".
	Provider              string
	Registered, Remaining Resources
	// Attributes has their names alone.
	Attributes []string
}

// CustomAttributes counts those that are not ECS's own.
func (h Host) CustomAttributes() (n int) {
	for _, name := range h.Attributes {
		if !strings.HasPrefix(name, "ecs.") && !strings.HasPrefix(name, "com.amazonaws.") {
			n++
		}
	}
	return n
}

// Host describes one host.
func (c *Cluster) Host(ctx context.Context, arn string) (Host, error) {
	found, err := c.Describe(ctx, []string{arn})
	if err != nil || len(found) == 0 {
		return Host{ARN: arn, Status: Unseen}, err
	}
	return found[0], nil
}

// SetStatus makes a host ACTIVE or DRAINING. It succeeds if the host is so
// already, as when someone else got there first, or has left the cluster.
func (c *Cluster) SetStatus(ctx context.Context, arn string, status Status) error {
	out, err := c.api.UpdateContainerInstancesState(ctx, &ecs.UpdateContainerInstancesStateInput{
		Cluster: c.name, ContainerInstances: []string{arn}, Status: types.ContainerInstanceStatus(status),
	})
	if _, refused := errors.AsType[*types.InvalidParameterException](err); err != nil && !refused {
		return err
	}
	if err == nil {
		if err = failed(out.Failures); err == nil {
			return nil
		}
	}
	if host, unread := c.Host(ctx, arn); unread == nil && (host.Status == status || host.Status == Inactive || host.Status == Unseen) {
		return nil
	}
	return fmt.Errorf("set the host %s: %w", status, err)
}

// failedToDescribe is failed for a call that describes, where what is missing is just left out.
func failedToDescribe(failures []types.Failure) error {
	return failed(slices.DeleteFunc(failures, func(f types.Failure) bool { return aws.ToString(f.Reason) == "MISSING" }))
}

// failed turns the failures of a batch call, which come with HTTP 200, into an error.
func failed(failures []types.Failure) error {
	var all []error
	for _, f := range failures {
		all = append(all, fmt.Errorf("%s: %s %s", aws.ToString(f.Arn), aws.ToString(f.Reason), aws.ToString(f.Detail)))
	}
	return errors.Join(all...)
}

// Services describes services by name, leaving out those that do not exist.
func (c *Cluster) Services(ctx context.Context, names []string) ([]types.Service, error) {
	var services []types.Service
	for batch := range slices.Chunk(names, 10) {
		out, err := c.api.DescribeServices(ctx, &ecs.DescribeServicesInput{Cluster: c.name, Services: batch})
		if err == nil {
			err = failedToDescribe(out.Failures)
		}
		if err != nil {
			return nil, err
		}
		services = append(services, out.Services...)
	}
	return services, nil
}
