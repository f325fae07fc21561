// Package rolloutsim holds only tests. It runs the real rollouts, the real provider and the real SDK against the sandbox
// in virtual time. A seed is of one of three sorts, and all are judged from the sandbox's own state.
//
// A run has only the CLI, with faults and other people's acts, and is held to the rules in docs/promises.md. An emergency has
// colleagues who stop, approve or roll back a release while it runs. A story has a target under Terraform, with edits,
// plans, applies and the CLI beside them, and is held to package model.
//
// A seed does not fix the SDK's jitter, so a failing one may need a few runs to
// fail again: go test ./internal/tests/rolloutsim -run TestSeeds -seed N -count 20.
package rolloutsim
