package awslambda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/s3artifact"
)

// SetCode changes $LATEST, if it is still as it was read. That check also makes a
// resend harmless.
func (c *Client) SetCode(ctx context.Context, read Function, code Code) error {
	in := &lambda.UpdateFunctionCodeInput{FunctionName: c.name, RevisionId: &read.Revision}
	if code.Image == "" {
		in.S3Bucket, in.S3Key = &code.Bucket, &code.Key
	} else if ref, err := code.Pinned(); err == nil {
		in.ImageUri = new(ref.String())
	} else {
		return err
	}
	if code.Version != "" {
		in.S3ObjectVersion = &code.Version
	}
	if read.sourceKey != "" {
		in.SourceKMSKeyArn = &read.sourceKey // or Lambda would fall back to a key of its own
	}
	if read.Referenced.Key != "" {
		in.S3ObjectStorageMode = types.S3ObjectStorageModeReference
	}
	_, err := c.api.UpdateFunctionCode(ctx, in)
	return adviseIfFull(err)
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

// ProvisioningFailure says why an alias's provisioned concurrency has failed. It is "" if that has not, or if it has none.
func (c *Client) ProvisioningFailure(ctx context.Context, alias string) (string, error) {
	in := &lambda.GetProvisionedConcurrencyConfigInput{FunctionName: c.name, Qualifier: &alias}
	out, err := c.api.GetProvisionedConcurrencyConfig(ctx, in)
	switch {
	case cloud.Is(err, "ProvisionedConcurrencyConfigNotFoundException"):
		return "", nil
	case err != nil:
		return "", err
	case out.Status != types.ProvisionedConcurrencyStatusEnumFailed:
		return "", nil
	}
	return cmp.Or(aws.ToString(out.StatusReason), "Lambda gives no reason"), nil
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
