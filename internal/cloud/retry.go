package cloud

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// PatientRetryer is for a service whose throttling is routine. It backs off as
// the SDK's own does, but tries for longer and has no quota of retries to run out.
func PatientRetryer() aws.Retryer {
	return retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.MaxBackoff, r.RateLimiter = 5, 8*time.Second, ratelimit.None
	})
}
