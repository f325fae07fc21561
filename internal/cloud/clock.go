package cloud

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// clockTolerance covers the Date header's whole seconds, and a reply's time on its way.
const clockTolerance = 3 * time.Second

// Clock tells the time by the Date header of AWS's replies. Machines that compare
// stored times then agree, however wrong their own clocks are. It is safe for concurrent use.
type Clock struct {
	// Local is this machine's wall clock. It defaults to time.Now.
	Local func() time.Time
	last  atomic.Pointer[clockReading]
}

type clockReading struct {
	aws time.Time
	at  time.Time // monotonic
}

// Watch returns a copy of cfg whose replies set the clock.
func (c *Clock) Watch(cfg aws.Config) aws.Config {
	step := middleware.DeserializeMiddlewareFunc("rollcall.clock", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		sent := time.Now()
		out, meta, err := next.HandleDeserialize(ctx, in)
		// A slow reply does not say when in its time the date was true.
		if date, ok := awsmiddleware.GetServerTime(meta); ok && time.Since(sent) < clockTolerance {
			c.last.Store(&clockReading{aws: date, at: time.Now()})
		}
		return out, meta, err
	})
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(step, middleware.Before)
	})
	return cfg
}

// Now returns the time in UTC, with no monotonic reading, so that it compares as a
// stored time does. It uses the finer local clock while that agrees with AWS's.
func (c *Clock) Now() time.Time {
	now := time.Now()
	if c.Local != nil {
		now = c.Local()
	}
	if last := c.last.Load(); last != nil {
		if told := last.aws.Add(time.Since(last.at)); now.Sub(told).Abs() > clockTolerance {
			now = told
		}
	}
	return now.Round(0).UTC()
}
