package awsbatch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ec2instance"
)

// Environment is a compute environment.
type Environment struct {
	Name string `json:"computeEnvironmentName"`
	ARN  string `json:"computeEnvironmentArn"`
	// UUID tells apart two that had the same name, and so the same ARN.
	UUID          string
	State         State
	Status        Status
	Reason        string `json:"statusReason"`
	Type          string
	Orchestration string `json:"containerOrchestrationType"`
	Cluster       string `json:"ecsClusterArn"`
	Tags          map[string]string
	UpdatePolicy  cloud.Document
	Resources     Resources `json:"computeResources"`

	raw cloud.Document
}

// Resources are an environment's instances.
type Resources struct {
	Type           string
	InstanceTypes  []string
	ImageID        string
	Images         []struct{ ImageType, ImageIDOverride string } `json:"ec2Configuration"`
	LaunchTemplate *struct {
		ec2instance.Template
		// Overrides are for some of the instance types. An AMI in one beats every other.
		Overrides []ec2instance.Template
	}
	Tags map[string]string
}

// Settings says, by name, what it launches. How much it launches is left out, since that changes in place.
func (e Environment) Settings() (map[string]string, error) {
	var resources cloud.Document
	err := e.raw.Get("computeResources", &resources)
	for _, size := range []string{"minvCpus", "maxvCpus", "desiredvCpus"} {
		delete(resources, size)
	}
	settings := map[string]string{"type": e.Type}
	resources.Flatten("computeResources.", settings)
	return settings, err
}

// Working reports whether it takes jobs.
func (e Environment) Working() bool {
	return e.State == Enabled && (e.Status == Valid || e.Status == Updating)
}

// Environments returns all that have not been deleted, by name.
func (c *Client) Environments(ctx context.Context) (map[string]Environment, error) {
	all := map[string]Environment{}
	for pages := batch.NewDescribeComputeEnvironmentsPaginator(c.api, nil); pages.HasMorePages(); {
		var reply cloud.Document
		if _, err := pages.NextPage(ctx, batch.WithAPIOptions(cloud.KeepReply(&reply))); err != nil {
			return nil, err
		}
		var described []json.RawMessage
		if err := reply.Get("computeEnvironments", &described); err != nil {
			return nil, err
		}
		for _, raw := range described {
			e, err := parse(raw)
			if err != nil {
				return nil, fmt.Errorf("read a compute environment: %w", err)
			}
			if e.Status != deleted {
				all[e.Name] = e
			}
		}
	}
	return all, nil
}

func parse(raw []byte) (e Environment, err error) {
	if err = json.Unmarshal(raw, &e); err == nil {
		err = json.Unmarshal(raw, &e.raw)
	}
	return e, err
}

// Create makes an environment. Its name makes the call safe to repeat.
func (c *Client) Create(ctx context.Context, name string, spec Spec) error {
	request := cloud.Document(maps.Clone(spec))
	if err := request.Set("computeEnvironmentName", name); err != nil {
		return err
	}
	in := &batch.CreateComputeEnvironmentInput{ComputeEnvironmentName: &name, Type: types.CETypeManaged}
	_, err := c.api.CreateComputeEnvironment(ctx, in, batch.WithAPIOptions(cloud.SendInstead(request)))
	return err
}

// SetState enables or disables an environment. Running jobs are not touched.
func (c *Client) SetState(ctx context.Context, name string, state State) error {
	_, err := c.api.UpdateComputeEnvironment(ctx, &batch.UpdateComputeEnvironmentInput{ComputeEnvironment: &name, State: types.CEState(state)})
	return err
}

// SetUpdatePolicy sets what Create cannot. It sends the state too, since GovCloud refuses an update that has only a policy.
func (c *Client) SetUpdatePolicy(ctx context.Context, name string, policy cloud.Document) error {
	request := cloud.Document{}
	err := errors.Join(request.Set("computeEnvironment", name), request.Set("updatePolicy", policy), request.Set("state", Enabled))
	if err != nil {
		return err
	}
	_, err = c.api.UpdateComputeEnvironment(ctx, &batch.UpdateComputeEnvironmentInput{ComputeEnvironment: &name},
		batch.WithAPIOptions(cloud.SendInstead(request)))
	return err
}

// Delete needs the environment to be disabled, and in no queue.
func (c *Client) Delete(ctx context.Context, name string) error {
	_, err := c.api.DeleteComputeEnvironment(ctx, &batch.DeleteComputeEnvironmentInput{ComputeEnvironment: &name})
	return err
}

// Tag sets top-level tags, and removes others by key.
func (c *Client) Tag(ctx context.Context, arn string, set map[string]string, remove []string) (err error) {
	if len(set) > 0 {
		_, err = c.api.TagResource(ctx, &batch.TagResourceInput{ResourceArn: &arn, Tags: set})
	}
	if len(remove) > 0 && err == nil {
		_, err = c.api.UntagResource(ctx, &batch.UntagResourceInput{ResourceArn: &arn, TagKeys: remove})
	}
	return err
}
