package cloud

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// CallTimeout is how long a command gives one call, its retries included.
const CallTimeout = 30 * time.Second

// WithTimeout bounds each call made with cfg, its retries included. The SDK by
// itself would wait for a reply for ever.
func WithTimeout(cfg aws.Config, limit time.Duration) aws.Config {
	return Around(cfg, "rollcall.timeout", func(ctx context.Context, _ string, call func(context.Context) error) error {
		if ctx.Value(patient{}) != nil {
			return call(ctx)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return call(ctx)
	})
}

type patient struct{}

// Patient gives calls a limit of their own in place of WithTimeout's: for a large
// transfer, or a reply that is read after the call returns.
func Patient(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, patient{}, true), limit)
}

// Around returns a copy of cfg whose calls all pass through wrap, which is told
// the call's IAM action. The name must be new to cfg.
func Around(cfg aws.Config, name string, wrap func(ctx context.Context, action string, call func(context.Context) error) error) aws.Config {
	step := middleware.InitializeMiddlewareFunc(name, func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (out middleware.InitializeOutput, meta middleware.Metadata, err error) {
		action := Action(awsmiddleware.GetServiceID(ctx), middleware.GetOperationName(ctx))
		err = wrap(ctx, action, func(ctx context.Context) (err error) {
			out, meta, err = next.HandleInitialize(ctx, in)
			return err
		})
		return out, meta, err
	})
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(step, middleware.After)
	})
	return cfg
}

// AfterEachAttempt returns a copy of cfg that reports how each request ended, the SDK's own retries included.
func AfterEachAttempt(cfg aws.Config, name string, report func(action string, err error)) aws.Config {
	step := middleware.FinalizeMiddlewareFunc(name, func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		out, meta, err := next.HandleFinalize(ctx, in)
		report(Action(awsmiddleware.GetServiceID(ctx), middleware.GetOperationName(ctx)), err)
		return out, meta, err
	})
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Finalize.Add(step, middleware.After)
	})
	return cfg
}
