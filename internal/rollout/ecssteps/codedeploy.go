package ecssteps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"go.yaml.in/yaml/v3"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// viaCodeDeploy is what a deployment by CodeDeploy needs to be stored.
type viaCodeDeploy struct {
	awscodedeploy.ServiceGroup
	// Hooks are the last AppSpec's, so that the team's own checks still run.
	Hooks []map[string]string `json:"hooks,omitempty"`
}

func (s *Deployer) prepareCodeDeploy(ctx context.Context, service ecsservice.Service, rel *Release) (cloud.Waits, error) {
	if len(service.LoadBalancers) == 0 {
		return nil, fmt.Errorf("%s has no load balancer, which CodeDeploy needs", s.Service.Name)
	}
	group, err := awscodedeploy.FindServiceGroup(ctx, s.AWS, s.Service.Cluster, s.Service.Service, service.Primary().External)
	if err != nil {
		return nil, err
	}
	client := awscodedeploy.New(s.AWS, group.Application, group.Name)
	history := client.History()
	if err := history.Refresh(ctx, time.Now()); err != nil {
		return nil, err
	}
	if d := history.Running(); d != nil {
		rel.Displaces = d.ID
		theirs, _ := s.lastAppSpec(ctx, client, group.After(d)) // it only tells a rollback more, and must not keep one out
		for _, resource := range theirs.Resources {
			rel.theirDefinition = resource.TargetService.Properties.TaskDefinition
		}
	}
	last, err := s.lastAppSpec(ctx, client, group)
	if err != nil {
		return nil, fmt.Errorf("cannot read the group's last AppSpec, whose hooks must run in this deployment too: %w", err)
	}
	waits, err := client.Waits(ctx, group)
	group.Longest = waits.Total()
	rel.CodeDeploy = &viaCodeDeploy{group, last.Hooks}
	return waits, err
}

// maxAppSpec is far above any real one.
const maxAppSpec = 1 << 20

// teamAppSpec is what rollcall reads of an AppSpec that anyone may have written.
type teamAppSpec struct {
	Resources []struct {
		TargetService struct {
			Properties struct {
				TaskDefinition string `yaml:"TaskDefinition"`
			} `yaml:"Properties"`
		} `yaml:"TargetService"`
	} `yaml:"Resources"`
	Hooks []map[string]string `yaml:"Hooks"`
}

func (s *Deployer) lastAppSpec(
	ctx context.Context, client *awscodedeploy.Client, group awscodedeploy.ServiceGroup,
) (spec teamAppSpec, err error) {
	var last string
	if at := group.AppSpecInS3(); at != nil {
		var text strings.Builder
		file := s3artifact.Artifact{Bucket: aws.ToString(at.Bucket), Key: aws.ToString(at.Key), Version: aws.ToString(at.Version)}
		err = s3artifact.New(s.AWS).Read(ctx, file, &text, maxAppSpec)
		last = text.String()
	} else {
		last, err = client.LastAppSpec(ctx, group)
	}
	// JSON may be indented with tabs, which YAML does not allow.
	if last = strings.TrimPrefix(last, "\ufeff"); err == nil && json.Unmarshal([]byte(last), &spec) != nil {
		err = yaml.Unmarshal([]byte(last), &spec)
	}
	if err != nil && !cloud.Transient(err) {
		err = fmt.Errorf("%w; mend that, or make one deployment with the AppSpec as text", err)
	}
	return spec, err
}

// codeDeploy is the CODE_DEPLOY controller.
type codeDeploy struct {
	*viaCodeDeploy
	client *awscodedeploy.Client
}

func (s *Deployer) codeDeploy(via *viaCodeDeploy) codeDeploy {
	return codeDeploy{via, awscodedeploy.New(s.AWS, via.Application, via.Name)}
}

// appSpec always names the capacity provider strategy. Without it the service
// would lose its own, and managed scaling would ignore it from then on.
func appSpec(service ecsservice.Service, definition string, hooks []map[string]string) (string, error) {
	if len(service.LoadBalancers) == 0 {
		return "", errors.New("the service has no load balancer")
	}
	type object = map[string]any
	balancer := service.LoadBalancers[0]
	properties := object{
		"TaskDefinition":   definition,
		"LoadBalancerInfo": object{"ContainerName": aws.ToString(balancer.ContainerName), "ContainerPort": aws.ToInt32(balancer.ContainerPort)},
	}
	var strategy []object
	for _, item := range service.Strategy() {
		strategy = append(strategy, object{"CapacityProvider": aws.ToString(item.CapacityProvider), "Base": item.Base, "Weight": item.Weight})
	}
	if strategy != nil {
		properties["CapacityProviderStrategy"] = strategy
	}
	if service.PlatformVersion != nil {
		properties["PlatformVersion"] = *service.PlatformVersion
	}
	spec := object{
		"version":   json.Number("0.0"),
		"Resources": []object{{"TargetService": object{"Type": "AWS::ECS::Service", "Properties": properties}}},
	}
	if len(hooks) > 0 {
		spec["Hooks"] = hooks
	}
	encoded, err := json.Marshal(spec)
	return string(encoded), err
}

func (c codeDeploy) send(ctx context.Context, service ecsservice.Service, dep *deployment, token string) error {
	spec, err := appSpec(service, dep.Definition, c.Hooks)
	if err == nil {
		dep.ID, err = c.client.SendAppSpec(ctx, spec, token)
	}
	return err
}

func (c codeDeploy) find(ctx context.Context, dep *deployment, token string, since time.Time) error {
	history := c.client.History()
	err := history.Refresh(ctx, since)
	if d := history.Newest(func(d *awscodedeploy.Deployment) bool { return d.Description == token }); d != nil {
		dep.ID = d.ID
	}
	return err
}

func (c codeDeploy) judge(ctx context.Context, service ecsservice.Service, dep *deployment) (phase, string, error) {
	d, err := c.client.History().Reread(ctx, dep.ID)
	ours, primary := dep.set(service), service.Primary()
	switch {
	case err != nil || d == nil:
		return underWay, "CodeDeploy does not show the deployment yet", err
	case d.Succeeded() && ours.Primary:
		return succeeded, "", nil
	case d.Succeeded() && ours.ID == "" && primary.External != "" && !dep.precededBy(primary):
		return displaced, fmt.Sprintf("%s now ships %s", primary.External, cloud.LastPart(primary.Definition)), nil
	case d.Ended() && !d.Succeeded():
		return failed, fmt.Sprintf("CodeDeploy says %s is %s: %s %s", d.ID, d.Status, d.ErrorCode, d.Error), nil
	case d.AwaitsApproval():
		return underWay, "green is ready, and the deployment group waits for approval: " + usage.ContinueDeployment(d.ID), nil
	case ours.Primary:
		return underWay, "traffic is on green; CodeDeploy keeps blue for its termination wait", nil
	case ours.ID != "":
		return underWay, ours.String(), nil
	}
	return underWay, "CodeDeploy is starting green", nil
}

func (c codeDeploy) stop(ctx context.Context, service ecsservice.Service, dep *deployment) (rollout.Move, error) {
	history := c.client.History()
	d, err := history.Reread(ctx, dep.ID)
	switch {
	case err != nil || d == nil || d.Succeeded():
		return rollout.Move{}, err
	case !d.Ended():
		return rollout.Move{Says: "stopping " + dep.ID, Write: func(ctx context.Context) error {
			return c.client.StopAndRollBack(ctx, dep.ID)
		}}, nil
	}
	// The rollback is a deployment of its own, which may not have started yet. Blue
	// is still there if it is to come.
	if err = history.Refresh(ctx, d.Created); history.Running() != nil || dep.set(service).Primary && len(service.Sets()) > 1 {
		return rollout.Await("CodeDeploy is rolling %s back", dep.ID), err
	}
	return rollout.Move{}, err
}

// makeWay stops the other deployment, since a group runs only one at a time.
func (c codeDeploy) makeWay(ctx context.Context, service ecsservice.Service, rel *Release) (rollout.Move, error) {
	if move, err := c.stop(ctx, service, &deployment{ID: rel.Displaces}); !move.Reached() || err != nil {
		return move, err
	}
	// If it had moved the traffic, or has just done so, something else serves than the plan saw.
	if primary := service.Primary(); primary.ID != rel.BlueSet {
		rel.Blue, rel.BlueSet, rel.Pins = primary.Definition, primary.ID, nil
	}
	return rollout.Move{Confirm: rollout.StaleFor}, nil // its rollback may be about to begin
}
