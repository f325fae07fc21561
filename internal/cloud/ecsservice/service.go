// Package ecsservice reads ECS services, and starts and follows the deployments
// that ECS's own controller runs.
package ecsservice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/usage"
)

// Name is a service's canonical name.
type Name struct {
	Cluster string `json:"cluster"`
	Service string `json:"service"`
}

// Written returns the two names as a user gave them, for a check of their ARNs.
func (n Name) Written() []cloud.Name {
	return []cloud.Name{cloud.Cluster.Named(usage.Cluster, n.Cluster), cloud.Service.Named(usage.Service, n.Service)}
}

// Resolve takes names or ARNs to names, and requires both.
func (n Name) Resolve() (Name, error) {
	name := Name{cloud.LastPart(n.Cluster), cloud.LastPart(n.Service)}
	if err := usage.Require(usage.Cluster.Is(name.Cluster), usage.Service.Is(name.Service)); err != nil {
		return name, err
	}
	// A service's ARN also names its cluster, and the two must not disagree.
	if parts := strings.Split(n.Service, "/"); len(parts) == 3 && parts[1] != name.Cluster {
		return name, usage.Errorf("%s is in cluster %q, but %s is %q", usage.Service, parts[1], usage.Cluster, name.Cluster)
	}
	return name, nil
}

func (n Name) String() string { return n.Cluster + "/" + n.Service }

// Client calls ECS about one service.
type Client struct {
	Name
	api *ecs.Client
}

// New makes no call.
func New(api *ecs.Client, name Name) *Client { return &Client{name, api} }

// Service is a service as last read.
type Service struct{ types.Service }

// ErrUnknown means that the service or its cluster does not exist.
var ErrUnknown = errors.New("does not exist")

// Get reads the service, which must be ACTIVE.
func (c *Client) Get(ctx context.Context) (Service, error) {
	found, err := ecscluster.In(c.api, c.Cluster).Services(ctx, []string{c.Service})
	switch {
	case cloud.Is(err, "ClusterNotFoundException"):
		return Service{}, fmt.Errorf("cluster %q %w", c.Cluster, ErrUnknown)
	case err != nil:
		return Service{}, err
	case len(found) == 0 || aws.ToString(found[0].Status) != "ACTIVE":
		return Service{}, fmt.Errorf("service %q %w in cluster %s", c.Service, ErrUnknown, c.Cluster)
	}
	return Service{found[0]}, nil
}

// Matching reads the service or, if its name is "", all of the cluster's.
func (c *Client) Matching(ctx context.Context) ([]Service, error) {
	if c.Service != "" {
		service, err := c.Get(ctx)
		return []Service{service}, err
	}
	var all []Service
	pages := ecs.NewListServicesPaginator(c.api, &ecs.ListServicesInput{Cluster: &c.Cluster, MaxResults: aws.Int32(100)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if cloud.Is(err, "ClusterNotFoundException") {
			return nil, fmt.Errorf("cluster %q %w", c.Cluster, ErrUnknown)
		}
		if err != nil {
			return nil, err
		}
		found, err := ecscluster.In(c.api, c.Cluster).Services(ctx, page.ServiceArns)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			all = append(all, Service{s})
		}
	}
	return all, nil
}

// Controller is what deploys the service.
func (s Service) Controller() types.DeploymentControllerType {
	if s.DeploymentController == nil {
		return types.DeploymentControllerTypeEcs
	}
	return s.DeploymentController.Type
}

// Rolls reports whether ECS replaces its tasks a few at a time, within its
// deployment limits, rather than beside them.
func (s Service) Rolls() bool {
	c := s.DeploymentConfiguration
	return s.Controller() == types.DeploymentControllerTypeEcs &&
		(c == nil || c.Strategy == "" || c.Strategy == types.DeploymentStrategyRolling)
}

// Set is a deployment or a task set: the tasks of one definition.
type Set struct {
	// ID is what its tasks give as their starter, unless that is External.
	ID string
	// External is the CodeDeploy deployment that made it, if one did.
	External                  string
	Definition                string
	Primary                   bool
	Desired, Running, Pending int
	// Settled says that it has all its tasks, healthy. Failed says that ECS gave up.
	Settled, Failed bool
	Reason          string
}

// Started reports whether the set started the task.
func (s Set) Started(t ecscluster.Task) bool {
	return t.StartedBy != "" && (t.StartedBy == s.ID || t.StartedBy == s.External)
}

func (s Set) String() string {
	return fmt.Sprintf("%s has %d of %d tasks running", cloud.LastPart(s.Definition), s.Running, s.Desired)
}

// Sets lists the service's deployments, or its task sets.
func (s Service) Sets() []Set {
	var sets []Set
	for _, t := range s.TaskSets {
		sets = append(sets, Set{
			ID: aws.ToString(t.Id), External: aws.ToString(t.ExternalId), Definition: aws.ToString(t.TaskDefinition),
			Primary: aws.ToString(t.Status) == "PRIMARY", Settled: t.StabilityStatus == types.StabilityStatusSteadyState,
			Desired: int(t.ComputedDesiredCount), Running: int(t.RunningCount), Pending: int(t.PendingCount),
		})
	}
	if s.Controller() != types.DeploymentControllerTypeEcs {
		return sets
	}
	for _, d := range s.Deployments {
		// Behind a Classic Load Balancer there is no rollout state.
		alone := d.RolloutState == "" && len(s.Deployments) == 1 && d.RunningCount == d.DesiredCount
		sets = append(sets, Set{
			ID: aws.ToString(d.Id), Definition: aws.ToString(d.TaskDefinition), Primary: aws.ToString(d.Status) == "PRIMARY",
			Desired: int(d.DesiredCount), Running: int(d.RunningCount), Pending: int(d.PendingCount),
			Settled: alone || d.RolloutState == types.DeploymentRolloutStateCompleted,
			Failed:  d.RolloutState == types.DeploymentRolloutStateFailed, Reason: aws.ToString(d.RolloutStateReason),
		})
	}
	return sets
}

// Set returns the first set that match accepts, or the zero Set.
func (s Service) Set(match func(Set) bool) Set {
	sets := s.Sets()
	if i := slices.IndexFunc(sets, match); i >= 0 {
		return sets[i]
	}
	return Set{}
}

// Primary is the set that the service is meant to be running.
func (s Service) Primary() Set {
	primary := s.Set(func(set Set) bool { return set.Primary })
	primary.Definition = cmp.Or(primary.Definition, aws.ToString(s.TaskDefinition))
	return primary
}

// Serving is the set that callers get. While ECS's own controller deploys, or after it has
// failed to, that is the earlier set with the most tasks.
func (s Service) Serving() Set {
	serving := s.Primary()
	if serving.Settled || s.Controller() != types.DeploymentControllerTypeEcs {
		return serving
	}
	most := 0
	for _, set := range s.Sets() {
		if !set.Primary && !set.Failed && set.Running > most {
			serving, most = set, set.Running
		}
	}
	return serving
}

// HasBreaker reports whether ECS itself gives up on a deployment whose tasks keep failing.
func (s Service) HasBreaker() bool {
	c := s.DeploymentConfiguration
	return s.Controller() == types.DeploymentControllerTypeEcs && c != nil && c.DeploymentCircuitBreaker != nil &&
		c.DeploymentCircuitBreaker.Enable
}

// Deploying reports whether ECS's own controller has a deployment under way. Only
// CodeDeploy can say that of its own, since a failed one leaves its task set behind.
func (s Service) Deploying() bool {
	primary := s.Primary()
	return s.Controller() == types.DeploymentControllerTypeEcs && !primary.Failed && !primary.Settled
}

// Unsteady says what keeps the service from being at rest, or returns "".
func (s Service) Unsteady() string {
	switch primary := s.Primary(); {
	case primary.Failed:
		return "its last deployment failed: " + primary.Reason
	case s.Deploying():
		return "a deployment is under way: " + primary.String()
	case slices.ContainsFunc(s.TaskSets, func(t types.TaskSet) bool { return aws.ToString(t.Status) == "ACTIVE" }):
		return "it has a second task set, of a deployment that is under way or was not rolled back"
	case !primary.Settled || primary.Running != int(s.DesiredCount) || primary.Pending > 0:
		return "it is not steady: " + primary.String()
	}
	return ""
}

// Strategy is the capacity provider strategy in force.
func (s Service) Strategy() []types.CapacityProviderStrategyItem {
	for _, t := range s.TaskSets {
		if aws.ToString(t.Status) == "PRIMARY" && len(t.CapacityProviderStrategy) > 0 {
			return t.CapacityProviderStrategy
		}
	}
	return s.CapacityProviderStrategy
}

// OnFargate reports whether any of its tasks run without hosts of the user's.
func (s Service) OnFargate() bool {
	return s.LaunchType != "" && s.LaunchType != types.LaunchTypeEc2 ||
		slices.ContainsFunc(s.Strategy(), func(i types.CapacityProviderStrategyItem) bool {
			return strings.HasPrefix(aws.ToString(i.CapacityProvider), "FARGATE")
		})
}

// Subnets are those of an awsvpc service. Its tasks can use only hosts in their zones.
func (s Service) Subnets() []string {
	if n := s.NetworkConfiguration; n != nil && n.AwsvpcConfiguration != nil {
		return n.AwsvpcConfiguration.Subnets
	}
	return nil
}

// TargetGroups lists those that the primary set's tasks may be registered in.
func (s Service) TargetGroups() []string {
	balancers := s.LoadBalancers
	for _, t := range s.TaskSets {
		if aws.ToString(t.Status) == "PRIMARY" && len(t.LoadBalancers) > 0 {
			balancers = t.LoadBalancers
		}
	}
	var arns []string
	for _, b := range balancers {
		arns = append(arns, aws.ToString(b.TargetGroupArn))
		if b.AdvancedConfiguration != nil {
			arns = append(arns, aws.ToString(b.AdvancedConfiguration.AlternateTargetGroupArn))
		}
	}
	return slices.DeleteFunc(arns, func(arn string) bool { return arn == "" })
}

// EventsSince returns the service's events after a time, oldest first.
func (s Service) EventsSince(since time.Time) (events []types.ServiceEvent) {
	for _, e := range slices.Backward(s.Events) {
		if aws.ToTime(e.CreatedAt).After(since) {
			events = append(events, e)
		}
	}
	return events
}
