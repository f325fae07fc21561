// Package wait polls an account for the acceptance run.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rollcall/internal/pace"
)

// Condition looks once. An error ends the wait.
type Condition func() (bool, error)

// Until reports whether the condition comes to hold within the limit.
func Until(ctx context.Context, poll, limit time.Duration, holds Condition) (bool, error) {
	for giveUp := time.Now().Add(limit); ; {
		late := time.Now().After(giveUp)
		if held, err := holds(); held || late || err != nil {
			return held && err == nil, err
		}
		if err := pace.Sleep(ctx, poll); err != nil {
			return false, err
		}
	}
}

// ErrInVain marks a wait that has run out.
var ErrInVain = errors.New("it waited in vain")

// For is Until for what has to happen.
func For(ctx context.Context, what string, poll, limit time.Duration, holds Condition) error {
	held, err := Until(ctx, poll, limit, holds)
	if err == nil && !held {
		return fmt.Errorf("%w for %s, for %s", ErrInVain, what, limit)
	}
	return err
}
