// Package awslambda is what rollcall knows about Lambda.
package awslambda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"
)

// Latest is the function's one version that can change.
const Latest = "$LATEST"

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
	Image      bool
	// ByReference says that Lambda reads the zip from S3, and keeps no copy.
	ByReference bool
	// LayerBytes is zipped, and so the least that its layers take of the size limit.
	LayerBytes int64

	location, sourceKey string
	settings            cloud.Document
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
		Image: config.PackageType == types.PackageTypeImage,
	}
	if code := out.Code; code != nil {
		f.location, f.ByReference = aws.ToString(code.Location), code.ResolvedS3Object != nil
		f.sourceKey = aws.ToString(code.SourceKMSKeyArn)
	}
	for _, layer := range config.Layers {
		f.LayerBytes += layer.CodeSize
	}
	f.readStates(config)
	return f, reply.Get("Configuration", &f.settings)
}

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
