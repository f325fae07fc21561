package ecsservice

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
)

// MaxOverrides is how many characters of JSON a task's overrides may take.
const MaxOverrides = 8192

// Override gives one container another command.
type Override struct {
	Container string   `json:"name"`
	Command   []string `json:"command"`
}

// Size is what counts against MaxOverrides.
func (o Override) Size() int {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(o) // strings always encode
	return len(`{"containerOverrides":[]}`) + len(strings.TrimSpace(encoded.String()))
}

// OneOff is a task to run beside a service.
type OneOff struct {
	Override
	Definition string
	// Token keeps a second request from starting a second task. StartedBy and Group are for finding it.
	Token, StartedBy, Group string
}

// Run starts a task where the service's own would run. ECS may answer with a reason, and no task.
func (c *Client) Run(ctx context.Context, like Service, task OneOff) (arn, refusal string, _ error) {
	in := like.hosting()
	in.Cluster, in.TaskDefinition = &c.Cluster, &task.Definition
	in.ClientToken, in.StartedBy, in.Group = &task.Token, &task.StartedBy, &task.Group
	in.Overrides = &types.TaskOverride{ContainerOverrides: []types.ContainerOverride{{Name: &task.Container, Command: task.Command}}}
	out, err := c.api.RunTask(ctx, in, ecs.WithAPIOptions(cloud.SendOnce))
	// The token has started a task already, and the service's settings have changed since.
	if conflict, found := errors.AsType[*types.ConflictException](err); found && len(conflict.ResourceIds) > 0 {
		return conflict.ResourceIds[0], "", nil
	}
	switch {
	case err != nil:
		return "", "", err
	case len(out.Tasks) > 0:
		return aws.ToString(out.Tasks[0].TaskArn), "", nil
	}
	var reasons []string
	for _, f := range out.Failures {
		reasons = append(reasons, strings.TrimSpace(aws.ToString(f.Reason)+" "+aws.ToString(f.Detail)))
	}
	return "", cmp.Or(strings.Join(reasons, "; "), "it gave no reason"), nil
}

// hosting has the capacity and the network that are in force. Under CodeDeploy they are the primary task set's.
func (s Service) hosting() *ecs.RunTaskInput {
	in := &ecs.RunTaskInput{
		LaunchType: s.LaunchType, NetworkConfiguration: s.NetworkConfiguration, PlatformVersion: s.PlatformVersion,
		PlacementConstraints: s.PlacementConstraints,
	}
	for _, set := range s.TaskSets {
		if aws.ToString(set.Status) == "PRIMARY" {
			in.LaunchType = cmp.Or(set.LaunchType, in.LaunchType)
			in.NetworkConfiguration = cmp.Or(set.NetworkConfiguration, in.NetworkConfiguration)
			in.PlatformVersion = cmp.Or(set.PlatformVersion, in.PlatformVersion)
		}
	}
	if strategy := s.Strategy(); len(strategy) > 0 { // ECS refuses the two together
		in.LaunchType, in.CapacityProviderStrategy = "", strategy
	}
	return in
}
