package awslambda

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"rollcall/internal/cloud"
	"rollcall/internal/text"
)

// longestRun is a little over the longest that a function may run.
const longestRun = 31 * time.Minute

// tenant is whom rollcall's calls are for, in a function that keeps tenants apart.
const tenant = "rollcall"

// ErrFunction means that the function's own code failed.
var ErrFunction = errors.New("failed its smoke test")

func failure(version, why string) error {
	return fmt.Errorf("version %s %w: %s", version, ErrFunction, text.Head(why, 1000))
}

func (c *Client) call(f Function, payload string) *lambda.InvokeInput {
	in := &lambda.InvokeInput{FunctionName: c.name, Qualifier: &f.Version, Payload: []byte(payload)}
	if f.tenanted {
		in.TenantId = new(tenant)
	}
	return in
}

// Invoke calls a version once, and waits for it. A function that fails still gives HTTP 200.
func (c *Client) Invoke(ctx context.Context, f Function, payload string) error {
	ctx, cancel := cloud.Patient(ctx, longestRun)
	defer cancel()
	out, err := c.api.Invoke(ctx, c.call(f, payload), lambda.WithAPIOptions(cloud.SendOnce))
	if err == nil && out.FunctionError != nil {
		return failure(f.Version, string(out.Payload))
	}
	return err
}

// Start begins an execution of a durable function, which may refuse a call that waits. Its name makes this safe to repeat.
func (c *Client) Start(ctx context.Context, f Function, name, payload string) (arn string, _ error) {
	in := c.call(f, payload)
	in.InvocationType, in.DurableExecutionName = types.InvocationTypeEvent, &name
	out, err := c.api.Invoke(ctx, in)
	if err != nil {
		return "", err
	}
	return aws.ToString(out.DurableExecutionArn), nil
}

// Finished reports whether an execution has succeeded. Its error is ErrFunction if the function's own code has failed.
func (c *Client) Finished(ctx context.Context, arn string) (bool, error) {
	out, err := c.api.GetDurableExecution(ctx, &lambda.GetDurableExecutionInput{DurableExecutionArn: &arn})
	if err != nil {
		return false, err
	}
	why := "its execution is " + string(out.Status)
	if out.Error != nil {
		why += ": " + aws.ToString(out.Error.ErrorMessage)
	}
	switch out.Status {
	case types.ExecutionStatusFailed, types.ExecutionStatusTimedOut:
		return false, failure(aws.ToString(out.Version), why)
	case types.ExecutionStatusStopped:
		return false, errors.New("someone has stopped the smoke test's execution")
	default:
		return out.Status == types.ExecutionStatusSucceeded, nil
	}
}

// Wake calls a version that is Inactive. Lambda refuses that call without running the code, and begins to wake it.
// A durable function's call is queued instead, and has the name.
func (c *Client) Wake(ctx context.Context, f Function, name string) (err error) {
	if f.Durable {
		_, err = c.Start(ctx, f, name, "{}")
	} else {
		err = c.Invoke(ctx, f, "{}")
	}
	if errors.Is(err, ErrFunction) || cloud.Is(err, "ResourceNotReadyException", "SnapStartNotReadyException", "ResourceConflictException") {
		return nil
	}
	return err
}
