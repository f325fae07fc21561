package cloud

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
)

// PatientRetryer is for a service whose throttling is routine. It backs off as
// the SDK's own does, but tries for longer and has no quota of retries to run out.
func PatientRetryer() aws.Retryer {
	return retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.MaxBackoff, r.RateLimiter = 5, 8*time.Second, ratelimit.None
	})
}

// SendOnce is an API option that keeps the SDK from sending a call again. It is for
// a call with no idempotency token, where a resend after a lost reply would have a
// second effect. If the outcome is Unknown, look for the effect before another try.
func SendOnce(stack *middleware.Stack) error {
	step := middleware.FinalizeMiddlewareFunc("rollcall.once", func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		out, meta, err := next.HandleFinalize(ctx, in)
		if err != nil {
			err = notRetryable{err}
		}
		return out, meta, err
	})
	return stack.Finalize.Insert(step, "Retry", middleware.After)
}

type notRetryable struct{ error }

func (e notRetryable) Unwrap() error      { return e.error }
func (notRetryable) RetryableError() bool { return false }
