// Package rolloutsim holds only tests. It runs the real rollouts and the real SDK against the sandbox
// in virtual time. A seed chooses the commands, the faults that strike them, and what other people
// do meanwhile. The rules in docs/promises.md are judged from the sandbox's own state.
//
// A seed does not fix the SDK's jitter, so a failing one may need a few runs to
// fail again: go test ./internal/tests/rolloutsim -run TestSeeds -seed N -count 20.
package rolloutsim
