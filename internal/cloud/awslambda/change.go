package awslambda

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/text"
)

// SetCode changes $LATEST, if it is still as it was read. That check also makes a
// resend harmless.
func (c *Client) SetCode(ctx context.Context, read Function, code s3artifact.Artifact) error {
	in := &lambda.UpdateFunctionCodeInput{FunctionName: c.name, RevisionId: &read.Revision, S3Bucket: &code.Bucket, S3Key: &code.Key}
	if code.Version != "" {
		in.S3ObjectVersion = &code.Version
	}
	if read.sourceKey != "" {
		in.SourceKMSKeyArn = &read.sourceKey // or Lambda would fall back to a key of its own
	}
	if read.ByReference {
		in.S3ObjectStorageMode = types.S3ObjectStorageModeReference
	}
	_, err := c.api.UpdateFunctionCode(ctx, in)
	return err
}

// Publish freezes $LATEST as it was read. With nothing changed since the last
// version, Lambda returns that one.
func (c *Client) Publish(ctx context.Context, read Function) (version string, err error) {
	out, err := c.api.PublishVersion(ctx, &lambda.PublishVersionInput{
		FunctionName: c.name, RevisionId: &read.Revision, CodeSha256: &read.SHA256,
	})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.Version), nil
}

// Route is where an alias sends its calls.
type Route struct {
	Version string `json:"version"`
	// Weights gives another version's share.
	Weights map[string]float64 `json:"weights,omitempty"`
}

// Alias reads an alias, and its revision.
func (c *Client) Alias(ctx context.Context, name string) (route Route, revision string, err error) {
	out, err := c.api.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: c.name, Name: &name})
	if cloud.Is(err, "ResourceNotFoundException") {
		err = fmt.Errorf("alias %q of %s %w: create it, pointing at any version", name, *c.name, ErrUnknown)
	}
	if err != nil {
		return Route{}, "", err
	}
	route.Version = aws.ToString(out.FunctionVersion)
	if out.RoutingConfig != nil {
		route.Weights = out.RoutingConfig.AdditionalVersionWeights
	}
	return route, aws.ToString(out.RevisionId), nil
}

// SetAlias moves an alias, if it is still at the revision.
func (c *Client) SetAlias(ctx context.Context, name, revision string, to Route) error {
	if to.Weights == nil {
		to.Weights = map[string]float64{} // leaving it out might keep the old ones
	}
	_, err := c.api.UpdateAlias(ctx, &lambda.UpdateAliasInput{
		FunctionName: c.name, Name: &name, RevisionId: &revision, FunctionVersion: &to.Version,
		RoutingConfig: &types.AliasRoutingConfiguration{AdditionalVersionWeights: to.Weights},
	})
	return err
}

// longestRun is a little over the longest that a function may run.
const longestRun = 16 * time.Minute

// ErrFunction means that the function's own code failed.
var ErrFunction = errors.New("failed its smoke test")

// Invoke calls a version once. A function that fails still gives HTTP 200.
func (c *Client) Invoke(ctx context.Context, version, payload string) error {
	ctx, cancel := cloud.Patient(ctx, longestRun)
	defer cancel()
	out, err := c.api.Invoke(ctx, &lambda.InvokeInput{FunctionName: c.name, Qualifier: &version, Payload: []byte(payload)},
		lambda.WithAPIOptions(cloud.SendOnce))
	if err == nil && out.FunctionError != nil {
		return fmt.Errorf("version %s %w: %s", version, ErrFunction, text.Head(string(out.Payload), 1000))
	}
	return err
}

// Wake calls a version that is Inactive. Lambda refuses that call without running the code, and begins to wake it.
func (c *Client) Wake(ctx context.Context, version string) error {
	err := c.Invoke(ctx, version, "{}")
	if errors.Is(err, ErrFunction) || cloud.Is(err, "ResourceNotReadyException", "SnapStartNotReadyException", "ResourceConflictException") {
		return nil
	}
	return err
}

// Download copies a version's zip, of at most limit bytes.
func (c *Client) Download(ctx context.Context, f Function, into io.Writer, limit int64) error {
	ctx, cancel := context.WithTimeout(ctx, s3artifact.TransferTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.location, nil)
	if err != nil {
		return errors.New("no address is given for the zip")
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the address is signed, and must not reach a log
	}
	if err != nil {
		return cloud.Passing(err)
	}
	if response.StatusCode == http.StatusOK {
		_, err = io.Copy(into, io.LimitReader(response.Body, limit))
	} else {
		err = fmt.Errorf("HTTP %d", response.StatusCode)
	}
	_, local := errors.AsType[*fs.PathError](err)
	if err != nil && !local && (response.StatusCode/100 != 4 || response.StatusCode == http.StatusTooManyRequests) {
		err = cloud.Passing(err)
	}
	return errors.Join(err, response.Body.Close())
}
