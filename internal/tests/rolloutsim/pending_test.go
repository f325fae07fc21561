package rolloutsim

import (
	"rollcall/internal/rollout"
	"rollcall/internal/tests/terraformtest"
)

// These stand in for what the product does not offer yet.

// isRejection is to look for a *rollout.RejectedError.
func isRejection(error) bool { return false }

// setRetry is to set Options.Retry.
func setRetry(*rollout.Options, []string) {}

// declareRetry is to set the argument retry.
func declareRetry(terraformtest.Block, string) {}
