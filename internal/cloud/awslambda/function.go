// Package awslambda is what rollcall knows about Lambda.
package awslambda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/usage"
)

// Latest is the function's one version that can change.
const Latest = "$LATEST"

// LatestPublished is what the bare name runs on Managed Instances.
const LatestPublished = "$LATEST.PUBLISHED"

var nameForm = regexp.MustCompile(`^(?:arn:[a-z-]+:lambda:[a-z0-9-]+:\d{12}:function:)?([\w-]{1,64})$`)

// Name returns a function's name, given that or its unqualified ARN.
func Name(written string) (string, error) {
	if m := nameForm.FindStringSubmatch(written); m != nil {
		return m[1], nil
	}
	return "", cmp.Or(usage.Require(usage.Function.Is(written)),
		usage.Errorf("%s: %q is not a function's name or its unqualified ARN", usage.Function, written))
}

// Client calls Lambda about one function.
type Client struct {
	api  *lambda.Client
	http aws.HTTPClient
	name *string
}

// New makes no call.
func New(cfg aws.Config, name string) *Client {
	api := lambda.NewFromConfig(cfg)
	return &Client{api, api.Options().HTTPClient, &name}
}

// Function is one version of a function.
type Function struct {
	Version, SHA256 string
	// Revision changes with every write, and again when an update ends.
	Revision string
	// Busy says what it is doing that makes it refuse writes, and Failure why it,
	// or its last update, failed. Both are usually "".
	Busy, Failure string
	// Inactive says that it has been idle for so long that calls fail until one has woken it.
	Inactive bool
	// Uncallable is any other state in which it takes no calls, or that is not known here.
	Uncallable string
	// Image is the repository of a container-image function, and "" for a zip's.
	Image string
	// Architecture is in a registry's words: amd64 or arm64.
	Architecture string
	// Managed says that it runs on Managed Instances, and Durable that a call starts an execution which may outlast it.
	Managed, Durable bool
	// Referenced is the zip that Lambda reads from S3, if it keeps no copy.
	Referenced s3artifact.Artifact
	// LayerBytes is zipped, and so the least that its layers take of the size limit.
	LayerBytes int64

	location, sourceKey, description string
	tenanted                         bool
	settings                         cloud.Document
}

// ErrUnknown means that the function, version or alias does not exist.
var ErrUnknown = errors.New("does not exist")

// Get reads a version. It uses GetFunction, whose rate limit is the generous one.
func (c *Client) Get(ctx context.Context, version string) (Function, error) {
	in := &lambda.GetFunctionInput{FunctionName: c.name}
	if version != Latest {
		in.Qualifier = &version
	}
	var reply cloud.Document
	out, err := c.api.GetFunction(ctx, in, lambda.WithAPIOptions(cloud.KeepReply(&reply)))
	if cloud.Is(err, "ResourceNotFoundException") {
		return Function{}, fmt.Errorf("function %q %w", strings.TrimSuffix(*c.name+":"+version, ":"+Latest), ErrUnknown)
	}
	if err != nil {
		return Function{}, err
	}
	config := out.Configuration
	f := Function{
		Version: aws.ToString(config.Version), SHA256: aws.ToString(config.CodeSha256), Revision: aws.ToString(config.RevisionId),
		Managed: config.CapacityProviderConfig != nil, Durable: config.DurableConfig != nil, Architecture: "amd64",
		description: aws.ToString(config.Description), tenanted: config.TenancyConfig != nil,
	}
	if slices.Contains(config.Architectures, types.ArchitectureArm64) {
		f.Architecture = "arm64"
	}
	if err := f.readCode(config.PackageType, cmp.Or(out.Code, &types.FunctionCodeLocation{})); err != nil {
		return Function{}, fmt.Errorf("function %q: %w", *c.name, err)
	}
	for _, layer := range config.Layers {
		f.LayerBytes += layer.CodeSize
	}
	f.readStates(config)
	return f, reply.Get("Configuration", &f.settings)
}

func (f *Function) readCode(packageType types.PackageType, code *types.FunctionCodeLocation) error {
	f.location, f.sourceKey = aws.ToString(code.Location), aws.ToString(code.SourceKMSKeyArn)
	if o := code.ResolvedS3Object; o != nil {
		f.Referenced = s3artifact.Artifact{Bucket: aws.ToString(o.S3Bucket), Key: aws.ToString(o.S3Key), Version: aws.ToString(o.S3ObjectVersion)}
	}
	switch packageType {
	case types.PackageTypeZip, "":
		return nil
	case types.PackageTypeImage:
		ref, err := images.Parse(aws.ToString(code.ImageUri))
		f.Image = ref.Pinned("").String()
		return err
	}
	return fmt.Errorf("rollcall does not know the package type %s", packageType)
}

// Code has no bucket and no key, since Lambda does not say where a zip came from.
func (f Function) Code() Code { return Code{s3artifact.Artifact{SHA256: f.SHA256}, f.Image} }

func (f *Function) readStates(config *types.FunctionConfiguration) {
	switch config.LastUpdateStatus {
	case types.LastUpdateStatusSuccessful, "":
	case types.LastUpdateStatusInProgress:
		f.Busy = "an update is in progress"
	case types.LastUpdateStatusFailed:
		f.Failure = fmt.Sprintf("%s: %s", config.LastUpdateStatusReasonCode, aws.ToString(config.LastUpdateStatusReason))
	default:
		f.Busy = "its last update is " + string(config.LastUpdateStatus)
	}
	switch config.State {
	case types.StateActive, "":
	case types.StatePending:
		f.Busy = "it is Pending"
	case types.StateInactive:
		f.Inactive = true
	case types.StateFailed:
		f.Failure = fmt.Sprintf("%s: %s", config.StateReasonCode, aws.ToString(config.StateReason))
	default:
		f.Uncallable = string(config.State)
	}
	if f.Busy != "" {
		f.Failure = "" // that was the update before
	}
}

// IsStale reports whether a write was refused because the function or alias was
// busy, or had changed since it was read. Read it again.
func IsStale(err error) bool {
	return cloud.Is(err, "ResourceConflictException", "PreconditionFailedException")
}
