// Package compute calls AWS Batch. Its writes return at once and have no token,
// so callers read until they see what they asked for.
package compute

import (
	"context"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"rollcall/internal/cloud"
)

// Client calls Batch.
type Client struct{ api *batch.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{batch.NewFromConfig(cfg)} }

func sendOnce(o *batch.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 }

// Batch's refusals share one code, and differ only in their words.
func says(err error, words string) bool {
	return cloud.Is(err, "ClientException") && strings.Contains(strings.ToLower(err.Error()), words)
}

// Busy reports a refusal that passes once an earlier change has settled.
func Busy(err error) bool {
	return says(err, "being modified") || says(err, "existing jobqueue relationship")
}

// Taken reports that a name is in use, perhaps by something just deleted.
func Taken(err error) bool { return says(err, "already exists") }

// Standing is the condition of an environment or a queue.
type Standing struct {
	Name, ARN      string
	Enabled        bool
	Status, Reason string
}

// Gone reports that it was deleted, or never was.
func (s Standing) Gone() bool { return s.Status == "" || s.Status == "DELETED" }

// Valid reports that it is sound, and that no change is under way.
func (s Standing) Valid() bool { return s.Status == "VALID" }

// Invalid reports that Batch cannot use it.
func (s Standing) Invalid() bool { return s.Status == "INVALID" }

// Changing reports that it is being created, updated or deleted.
func (s Standing) Changing() bool { return !s.Gone() && !s.Valid() && !s.Invalid() }

// Working reports that it takes jobs, as far as Batch knows.
func (s Standing) Working() bool { return s.Enabled && (s.Valid() || s.Status == "UPDATING") }

func (s Standing) String() string {
	switch {
	case s.Gone():
		return s.Name + " does not exist"
	case s.Invalid():
		return s.Name + " is INVALID: " + s.Reason
	case s.Valid() && !s.Enabled:
		return s.Name + " is DISABLED"
	}
	return s.Name + " is " + s.Status
}

// Environment is a compute environment.
type Environment struct {
	Standing
	// UUID tells it from an earlier one of the same name and ARN.
	UUID, Cluster string
	// Kind is UNMANAGED, EKS, or the type of its resources, such as EC2 or FARGATE.
	Kind               string
	Tags, InstanceTags map[string]string
	InstanceTypes      []string
	// AMI is "" if a launch template or Batch chooses it.
	AMI      string
	Policy   *UpdatePolicy
	Document cloud.Document
}

// UpdatePolicy is the one setting that cannot be given at creation.
type UpdatePolicy = types.UpdatePolicy

// Environment reads one by name. If there is none, the result is Gone.
func (c *Client) Environment(ctx context.Context, name string) (Environment, error) {
	var (
		reply cloud.Document
		raw   []cloud.Document
	)
	out, err := c.api.DescribeComputeEnvironments(ctx, &batch.DescribeComputeEnvironmentsInput{ComputeEnvironments: []string{name}},
		batch.WithAPIOptions(cloud.KeepReply(&reply)))
	if err == nil {
		err = reply.Get("computeEnvironments", &raw)
	}
	if err != nil {
		return Environment{}, err
	}
	for i, in := range out.ComputeEnvironments {
		if in.Status != types.CEStatusDeleted {
			return newEnvironment(in, raw[i]), nil
		}
	}
	return Environment{Standing: Standing{Name: name}}, nil
}

func newEnvironment(in types.ComputeEnvironmentDetail, raw cloud.Document) Environment {
	e := Environment{
		Standing: Standing{
			aws.ToString(in.ComputeEnvironmentName), aws.ToString(in.ComputeEnvironmentArn),
			in.State == types.CEStateEnabled, string(in.Status), aws.ToString(in.StatusReason),
		},
		UUID: aws.ToString(in.Uuid), Cluster: aws.ToString(in.EcsClusterArn), Kind: string(in.Type),
		Tags: in.Tags, Policy: in.UpdatePolicy, Document: raw,
	}
	if r := in.ComputeResources; r != nil && in.Type == types.CETypeManaged {
		e.Kind, e.InstanceTags, e.InstanceTypes = string(r.Type), r.Tags, r.InstanceTypes
		e.AMI = aws.ToString(r.ImageId) //nolint:staticcheck // deprecated, but older environments have it
		if len(r.Ec2Configuration) > 0 && aws.ToString(r.Ec2Configuration[0].ImageIdOverride) != "" {
			e.AMI = *r.Ec2Configuration[0].ImageIdOverride
		}
	}
	if in.ContainerOrchestrationType == types.OrchestrationTypeEks {
		e.Kind = "EKS"
	}
	return e
}

// Create sends a document from Environment.Copy, once, under a name.
func (c *Client) Create(ctx context.Context, name string, request cloud.Document) error {
	body := maps.Clone(request)
	if err := body.Set("computeEnvironmentName", name); err != nil {
		return err
	}
	_, err := c.api.CreateComputeEnvironment(ctx, &batch.CreateComputeEnvironmentInput{ComputeEnvironmentName: &name, Type: types.CETypeManaged},
		sendOnce, batch.WithAPIOptions(cloud.SendInstead(body)))
	return err
}

// SetEnabled lets an environment take jobs, or stops it. Running jobs carry on.
func (c *Client) SetEnabled(ctx context.Context, name string, enabled bool) error {
	state := types.CEStateDisabled
	if enabled {
		state = types.CEStateEnabled
	}
	_, err := c.api.UpdateComputeEnvironment(ctx, &batch.UpdateComputeEnvironmentInput{ComputeEnvironment: &name, State: state})
	return err
}

// SetPolicy sets an environment's update policy.
func (c *Client) SetPolicy(ctx context.Context, name string, policy *UpdatePolicy) error {
	_, err := c.api.UpdateComputeEnvironment(ctx, &batch.UpdateComputeEnvironmentInput{ComputeEnvironment: &name, UpdatePolicy: policy})
	return err
}

// Tag adds or overwrites top-level tags.
func (c *Client) Tag(ctx context.Context, arn string, tags map[string]string) error {
	_, err := c.api.TagResource(ctx, &batch.TagResourceInput{ResourceArn: &arn, Tags: tags})
	return err
}

// Delete deletes an environment that is disabled and in no queue.
func (c *Client) Delete(ctx context.Context, name string) error {
	_, err := c.api.DeleteComputeEnvironment(ctx, &batch.DeleteComputeEnvironmentInput{ComputeEnvironment: &name})
	return err
}
