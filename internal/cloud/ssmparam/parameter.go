// Package ssmparam keeps the SSM parameters through which Terraform learns what
// a rollout has shipped. SSM has no compare-and-swap, so a rollout leases them.
package ssmparam

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"
)

// Client calls SSM.
type Client struct{ api *ssm.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{ssm.NewFromConfig(cfg)} }

var (
	nameForm = regexp.MustCompile(`^([\w.-]+|(/[\w.-]+){1,15})$`)
	reserved = regexp.MustCompile(`(?i)^/?(aws|ssm)`)
)

// Name returns a parameter's name, given that or its ARN. Its error is a usage.Error.
func Name(written string) (string, error) {
	name := written
	if _, path, isARN := strings.Cut(written, ":parameter/"); isARN && strings.HasPrefix(written, "arn:") {
		name = path
		if strings.Contains(path, "/") {
			name = "/" + path
		}
	}
	if len(name) > 1011 || !nameForm.MatchString(name) || reserved.MatchString(name) {
		return "", usage.Errorf("%s: %q is not a parameter name that can be written, such as /rollcall/app/image", usage.Parameter, written)
	}
	return name, nil
}

// Pointer is a parameter as last read. Its Version is zero if it does not exist.
type Pointer struct {
	Value   string
	Version int64
}

// Get reads a parameter, which must be plain text if it exists.
func (c *Client) Get(ctx context.Context, name string) (Pointer, error) {
	out, err := c.api.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if cloud.Is(err, "ParameterNotFound") {
		return Pointer{}, nil
	}
	if err != nil {
		return Pointer{}, err
	}
	// A write to an aws:ec2:image parameter can be dropped after it has been accepted.
	p := out.Parameter
	if kind := aws.ToString(p.DataType); p.Type != types.ParameterTypeString || kind != "" && kind != "text" {
		return Pointer{}, fmt.Errorf("parameter %s is a %s of data type %s; a pointer must be a String of data type text", name, p.Type, kind)
	}
	return Pointer{aws.ToString(p.Value), p.Version}, nil
}

// Set writes a value. It reports whether someone else wrote between the given
// read and this write, which is as much as SSM lets one know.
func (c *Client) Set(ctx context.Context, name, value string, read Pointer) (raced bool, err error) {
	out, err := c.api.PutParameter(ctx, &ssm.PutParameterInput{
		Name: &name, Value: &value, Type: types.ParameterTypeString, Overwrite: aws.Bool(true),
	},
		ssm.WithAPIOptions(cloud.SendOnce)) // a resend would look like a race
	if err != nil {
		return false, err
	}
	return out.Version != read.Version+1, nil
}
